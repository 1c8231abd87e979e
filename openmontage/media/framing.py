"""How a picture of one shape sits in a frame of another."""

from dataclasses import dataclass

from openmontage.media.probe import MediaInfo

# The least share of a picture that a crop to fill the frame may keep.
_LANDSCAPE_KEEPS = 0.55
_UPRIGHT_KEEPS = 0.75
# Heads are nearer the top than feet are to the bottom, so this share of a crop comes off the top.
_FROM_TOP = 0.28

Size = tuple[int, int]


@dataclass(frozen=True)
class Framing:
    """The source is scaled to `scaled` and cropped to `shown`. A blur of it fills what is left of `frame`."""

    frame: Size
    scaled: Size
    shown: Size

    @property
    def box(self) -> tuple[int, int, int, int]:
        left, top = (self.scaled[0] - self.shown[0]) // 2, int((self.scaled[1] - self.shown[1]) * _FROM_TOP)
        return left, top, left + self.shown[0], top + self.shown[1]

    @property
    def crop_filter(self) -> str:
        return f"crop={self.shown[0]}:{self.shown[1]}:{self.box[0]}:{self.box[1]}"


def even(value: float) -> int:
    return max(2 * round(value / 2), 2)


def frame_picture(info: MediaInfo, width: int, height: int) -> Framing:
    aspect = info.width / info.height
    kept = min(aspect * height / width, width / height / aspect)
    if kept >= (_LANDSCAPE_KEEPS if aspect > 1.1 else _UPRIGHT_KEEPS):
        scaled = (max(even(height * aspect), width), max(even(width / aspect), height))
        return Framing((width, height), scaled, (width, height))
    if aspect < width / height:
        whole = (even(height * aspect), height)
        return Framing((width, height), whole, whole)
    # A wide picture in a tall frame gives up its margins, so as not to be a thin strip.
    across = even(width / 0.75)
    scaled = (across, min(even(across / aspect), height))
    return Framing((width, height), scaled, (width, scaled[1]))
