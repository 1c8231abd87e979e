"""Reads the footage and the music before a run begins, so that nothing is spent on a film that cannot be made."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path

from openmontage.core.content import JsonObject
from openmontage.core.errors import OpenmontageError, Refused
from openmontage.core.plugin import Context, Diagnosis, Preparation
from openmontage.film import meaning, sample
from openmontage.film.analysis import analyse
from openmontage.film.captions import Caption, read_caption
from openmontage.film.library import Shot, captioned_files, index, longest_film
from openmontage.film.settings import ffmpeg_of, font_of
from openmontage.film.timing import TOLERANCE
from openmontage.media.ffmpeg import Ffmpeg, MediaError
from openmontage.media.tag import missing_glyphs

SHORTEST_FILM_SECONDS = 3
LONGEST_FILM_SECONDS = 600
_MOST_LINES = 10


@dataclass(frozen=True)
class Material:
    """What a run has to work with."""

    topic: str | None
    shots: list[Shot]
    music: JsonObject | None

    @classmethod
    def of(cls, context: Context) -> "Material":
        found = context.prepared
        return cls(found["topic"], [Shot(**shot) for shot in found["shots"]], found["music"])


async def prepare(preparation: Preparation) -> JsonObject:
    inputs, progress = preparation.inputs, preparation.progress
    if inputs.get("music") and inputs.get("no_music"):
        raise Refused("--music and --no-music cannot both apply. Leave one out.")
    ffmpeg = ffmpeg_of(preparation.settings)
    await ffmpeg.check()
    _require_font(preparation.settings)
    topic, files = _source(preparation)
    music = await _music(ffmpeg, Path(inputs["music"])) if inputs.get("music") else None
    shots, skipped = await index(ffmpeg, files, progress)
    lines = skipped[:_MOST_LINES] + [f"… and {len(skipped) - _MOST_LINES} more files."] * (len(skipped) > _MOST_LINES)
    if not shots:
        fix = "Give --footage a folder of clips (MP4, MOV, MKV, WebM…) or stills (JPEG, PNG…)."
        raise Refused(
            "\n".join([f"There is no usable footage in {', '.join(inputs['footage'])}.", *lines, fix]),
            code="no_footage",
        )
    for line in lines:
        progress.note(f"Left out: {line}")
    _require_length(shots, inputs.get("duration"))
    if preparation.compact and not preparation.dry_run:
        await meaning.MODEL.fetch(progress)
    return asdict(Material(topic, shots, music))


def _source(preparation: Preparation) -> tuple[str | None, dict[Path, Caption]]:
    topic = preparation.inputs.get("topic")
    if footage := preparation.inputs.get("footage"):
        return topic, captioned_files(footage)
    if topic:
        raise Refused(
            "There is no footage for this topic, and this version cannot search the open archives. Name your own "
            "clips and stills with --footage FOLDER, or leave the topic out to make the sample film.",
            code="no_footage",
        )
    files = sample.sample_files()
    preparation.progress.note(f'No topic and no footage, so this makes the sample film, "{sample.TOPIC}".')
    return sample.TOPIC, files


async def _music(ffmpeg: Ffmpeg, path: Path) -> JsonObject:
    try:
        analysis = await analyse(ffmpeg, path)
    except (MediaError, IsADirectoryError) as error:
        raise Refused(f"--music cannot be used: {error}") from None
    if not analysis.info.has_audio:
        raise Refused(f"--music names {path}, which holds no sound. Name an MP3, WAV, FLAC, OGG or M4A file.")
    caption = read_caption(path, path.parent)
    return {
        "path": str(path),
        "sha256": analysis.sha256,
        "title": analysis.info.title or path.stem,
        "author": caption.author or analysis.info.artist or None,
        "origin": caption.origin or path.name,
        "licence": caption.licence or "supplied by the film's maker",
    }


def _require_length(shots: list[Shot], wanted: float | None) -> None:
    longest = longest_film(shots)
    if longest < max((wanted or 0) * (1 - TOLERANCE), SHORTEST_FILM_SECONDS):
        shorter = f", or ask for --duration {math.floor(longest)}" if longest >= SHORTEST_FILM_SECONDS else ""
        raise Refused(
            f"The longest film that this footage supports is {longest:.1f} s, using each shot once, and "
            f"{wanted or SHORTEST_FILM_SECONDS:g} s is needed. Add footage{shorter}.",
            code="not_enough_footage",
        )


def _require_font(settings: JsonObject) -> None:
    try:
        missing_glyphs("a", font_of(settings))
    except MediaError as error:
        raise Refused(f"plugins.film.font in config.yaml cannot be used: {error.message}") from None


async def diagnose(settings: JsonObject) -> list[Diagnosis]:
    try:
        _require_font(settings)
        found = [Diagnosis("ffmpeg", "ok", await ffmpeg_of(settings).check())]
    except OpenmontageError as error:
        found = [Diagnosis("ffmpeg", "problem", error.message)]
    try:
        return [*found, Diagnosis("sample footage", "ok", f"{len(sample.sample_files())} files")]
    except Refused:
        return [*found, Diagnosis("sample footage", "note", f"not installed. {sample.HOW_TO_GET}")]
