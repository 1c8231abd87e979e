"""What a file's name and its sidecar text say about it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from openmontage.core.errors import Refused

LONGEST_DESCRIPTION = 300

_SIDECAR_ENDINGS = (".txt", ".md", ".TXT")
_LARGEST_SIDECAR = 1_000_000
_CREDIT = re.compile(r"(author|credit|licen[cs]e|origin|source)\s*:\s*(.*)", re.IGNORECASE)
_CREDIT_FIELDS = {"credit": "author", "license": "licence", "source": "origin"}
_TIMED = re.compile(r"(\d+):([0-5]\d(?:\.\d+)?)\s+(.+)")
_CAMERA_WORDS = re.compile(
    r"(img|image|dsc[fn]?|dcim|mvi|vid|video|mov|movie|gopro?|g[hxl]|dji|pxl|clip|file|untitled|photo|pic|copy|wa|"
    r"apple|canon|media|av|hevc|prores|hdr|hlg|u?hd|vfr|fps|bit|[a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Caption:
    description: str = ""
    keywords: str = ""  # searched, but not shown
    timed: dict[float, str] = field(default_factory=dict)  # what is seen from each time on
    author: str | None = None
    licence: str | None = None
    origin: str | None = None
    folders: str = ""  # the words of the folders that it lies in

    def at(self, seconds: float) -> str:
        begun = [time for time in self.timed if time <= seconds]
        return self.timed[max(begun)] if begun else self.description


def name_words(name: str) -> str:
    """The words in a file's name, less what cameras put there."""
    name = re.sub(r"(?<![^\W_])(?=[a-f]*\d)[0-9a-f]{4,}(?![^\W_])", " ", name, flags=re.IGNORECASE)
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    found = re.findall(r"(?:[^\W\d_]|[\u0300-\u036f])+", name)
    return " ".join(word for word in found if not _CAMERA_WORDS.fullmatch(word))


def read_caption(path: Path, root: Path) -> Caption:
    """`root` is the folder that the user named; the names of folders below it count as well."""
    named = name_words(path.stem)
    folders = name_words(" ".join(path.parent.relative_to(root).parts))
    lines, timed, credits = [], {}, {}
    for line in map(str.strip, _sidecar_text(path).splitlines()):
        if credit := _CREDIT.fullmatch(line):
            key = credit[1].lower()
            credits[_CREDIT_FIELDS.get(key, key)] = _tidy(credit[2]) or None
        elif moment := _TIMED.fullmatch(line):
            timed[int(moment[1]) * 60 + float(moment[2])] = _tidy(moment[3])
        elif line.strip("#*-=` "):
            lines.append(line.lstrip("#*- "))
    description = _tidy(" ".join(lines)) or named
    return Caption(description, " ".join([named, folders, *lines])[:5_000], timed, folders=folders, **credits)


def _tidy(words: str) -> str:
    return " ".join(words.split())[:LONGEST_DESCRIPTION]


def _sidecar_text(path: Path) -> str:
    for sidecar in (path.with_name(name + ending) for name in (path.name, path.stem) for ending in _SIDECAR_ENDINGS):
        if sidecar.is_file():
            if sidecar.stat().st_size > _LARGEST_SIDECAR:
                raise Refused(f"{sidecar} is over 1 MB, too long to describe {path.name}. Shorten or rename it.")
            try:
                words = sidecar.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                raise Refused(f"{sidecar} is not UTF-8 text. Save it again as UTF-8.") from None
            return words
    return ""
