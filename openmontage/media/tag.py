"""The end tag: a line of serif type over a short rule."""

import unicodedata
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from openmontage.media.ffmpeg import MediaError
from openmontage.media.timeline import PALETTES, EndTag

_LEADING = 1.3
_SMALLEST_TYPE = 7
_NO_SUCH_CHARACTER = "\U0010ffff"


@dataclass(frozen=True)
class _Layout:
    font: ImageFont.FreeTypeFont
    lines: list[str]
    top: float

    @property
    def bottom(self) -> float:
        return self.top + len(self.lines) * self.font.size * _LEADING


def missing_glyphs(text: str, font: Path | None = None) -> str:
    """The characters of `text` that would come out as empty boxes, each once."""
    face = load_font(font, 32, ImageFont.Layout.BASIC)

    def drawn(character: str) -> bytes:
        image = Image.new("L", (96, 96))
        ImageDraw.Draw(image).text((24, 24), character, 255, face)
        return image.tobytes()

    box = drawn(_NO_SUCH_CHARACTER)
    return "".join(c for c in dict.fromkeys(_clean(text)) if not c.isspace() and drawn(c) == box)


def lettering(tag: EndTag, width: int, height: int) -> Image.Image:
    """White letters on black, where `draw_tag` puts them."""
    return _letters(_lay_out(tag, width, height), width, height)


def draw_tag(tag: EndTag, width: int, height: int) -> Image.Image:
    """A whole frame in RGBA: opaque for a card, and for an overlay clear but for the type and the shade behind it."""
    if missing := missing_glyphs(tag.text, tag.font):
        name = tag.font or "Source Serif Pro"
        raise MediaError(f'The font {name} cannot draw "{missing}". Reword the end tag, or name a font that can.')
    palette, layout = PALETTES[tag.palette], _lay_out(tag, width, height)
    letters, size = _letters(layout, width, height), layout.font.size
    rule = Image.new("L", (width, height))
    rule_top, thickness = round(layout.bottom + 0.45 * size), max(round(size / 30), 1)
    rule.paste(255, (round(width / 2 - 0.8 * size), rule_top, round(width / 2 + 0.8 * size), rule_top + thickness))

    shade = _shade(layout, letters) if tag.mode == "overlay" else Image.new("L", (width, height), 255)
    frame = Image.new("RGBA", (width, height))
    for colour, mask in ((palette.ground, shade), (palette.accent, rule), (palette.ink, letters)):
        layer = Image.new("RGB", (width, height), colour)
        layer.putalpha(mask)
        frame.alpha_composite(layer)
    return frame


def _shade(layout: _Layout, letters: Image.Image) -> Image.Image:
    """Deepens towards the type with no edge to notice, so that the line can be read even on white."""
    rows = np.arange(letters.height, dtype=np.float32)[:, None]
    rise = ((rows - layout.top) / (10 * layout.font.size) + 0.72).clip(0, 1)
    halo = np.asarray(letters.filter(ImageFilter.GaussianBlur(layout.font.size / 5)), dtype=np.float32) / 255
    clear = (1 - 0.72 * rise * rise * (3 - 2 * rise)) * (1 - (1.2 * halo).clip(0, 0.4))
    return Image.fromarray((255 * (1 - clear)).round().astype(np.uint8))


def _letters(layout: _Layout, width: int, height: int) -> Image.Image:
    image = Image.new("L", (width, height))
    for number, line in enumerate(layout.lines):
        middle = layout.top + (number + 0.5) * layout.font.size * _LEADING
        ImageDraw.Draw(image).text((width / 2, middle), line, 255, layout.font, anchor="mm")
    return image


def _lay_out(tag: EndTag, width: int, height: int) -> _Layout:
    measure = min(0.82 * width, 1.3 * height)
    for size in range(max(round(min(width, height) / 15), 12), _SMALLEST_TYPE - 1, -1):
        font = load_font(tag.font, size)
        lines = [line for text in _clean(tag.text).strip().splitlines() for line in _balance(text, font, measure)]
        tall = len(lines) * size * _LEADING
        if tall <= (0.3 if size > min(width, height) / 26 and size > _SMALLEST_TYPE else 0.6) * height:
            # An overlay sits low, clear of faces; in a tall frame, above where phones put their buttons.
            middle = 0.48 if tag.mode == "concat" else 0.77 if width >= height else 0.7
            return _Layout(font, lines, min(middle * height - tall / 2, 0.92 * height - 0.6 * size - tall))
    raise MediaError(f"An end tag of {len(tag.text)} characters does not fit in {width}x{height}. Shorten it.")


def _balance(text: str, font: ImageFont.FreeTypeFont, measure: float) -> list[str]:
    """The narrowest setting that takes no more lines, so that no word is left alone on the last."""
    lines = _wrap(text, font, measure)
    longest_word = max((font.getlength(word) for word in text.split()), default=0.0)
    narrowest = longest_word if longest_word <= measure else font.size
    while len(lines) > 1 and (measure := 0.96 * measure) >= narrowest:
        narrower = _wrap(text, font, measure)
        if len(narrower) > len(lines):
            break
        lines = narrower
    return lines


def _wrap(text: str, font: ImageFont.FreeTypeFont, measure: float) -> list[str]:
    lines = [""]
    for word in text.split():
        # A word wider than the line, or a script with no spaces, breaks between characters.
        for number, piece in enumerate([word] if font.getlength(word) <= measure else word):
            longer = f"{lines[-1]}{'' if number else ' '}{piece}".lstrip()
            if lines[-1] and font.getlength(longer) > measure:
                lines.append(piece)
            else:
                lines[-1] = longer
    return lines


def _clean(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def load_font(font: Path | None, size: int, layout: ImageFont.Layout | None = None) -> ImageFont.FreeTypeFont:
    path = str(font or files("font_source_serif_pro") / "files" / "SourceSerifPro-Regular.otf")
    try:
        return ImageFont.FreeTypeFont(path, size, layout_engine=layout)
    except OSError as error:
        raise MediaError(f"The font {path} cannot be read ({error}). Name a TrueType or OpenType file.") from error
