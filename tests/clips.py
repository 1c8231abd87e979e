"""Tiny clips, stills and tones, made on the spot so that the repository carries no media."""

import subprocess
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np
from PIL import ImageColor


def run_ffmpeg(*arguments):
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)


def _source(picture, size, fps):
    """`picture` is a colour ("red", "#204060") or a lavfi source with any filters ("testsrc2", "testsrc2,hflip")."""
    head, comma, filters = picture.partition(",")
    if head in ImageColor.colormap or head.startswith(("#", "0x")):
        head = f"color=c={head}"
    return f"{head}{':' if '=' in head else '='}s={size[0]}x{size[1]}:r={fps}{comma}{filters}"


def _target(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return f"file:{Path(path).absolute()}"


def make_clip(path, picture="testsrc2", seconds=2.0, size=(160, 90), fps=30, tone=None, options=()):
    """A list of pictures makes one shot of `seconds` from each. `tone` adds sound; `options` go to the encoder."""
    shots = [picture] if isinstance(picture, str) else list(picture)
    graph = "".join(f"{_source(shot, size, fps)},trim=duration={seconds}[s{n}];" for n, shot in enumerate(shots))
    graph += "".join(f"[s{n}]" for n in range(len(shots))) + f"concat=n={len(shots)},fps={fps}"
    sound = ("-f", "lavfi", "-i", f"sine={tone}:d={seconds * len(shots)}") if tone else ()
    h264 = ("-preset", "veryfast", "-pix_fmt", "yuv420p") if Path(path).suffix in (".mp4", ".mov", ".mkv") else ()
    run_ffmpeg("-f", "lavfi", "-i", graph, *sound, *h264, *options, _target(path))
    return Path(path)


def make_still(path, picture="testsrc2", size=(320, 180)):
    run_ffmpeg("-f", "lavfi", "-i", _source(picture, size, 1), "-frames:v", 1, "-update", 1, _target(path))
    return Path(path)


def make_tone(path, seconds=2.0, frequency=440, filters="anull", options=()):
    run_ffmpeg("-f", "lavfi", "-i", f"sine={frequency}:d={seconds}:r=48000", "-af", filters, *options, _target(path))
    return Path(path)


def read_frames(path):
    """Every frame of a film, as an array of frame, row, column and RGB."""
    with av.open(f"file:{path}") as container:
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], dtype=np.int16)


def read_sound(path):
    """The first channel of a film's sound."""
    with av.open(f"file:{path}") as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def make_clicks(path, bpm, seconds, first=0.0):
    """A click on every beat from `first` on."""
    click = f"gte(t,{first})*sin(6000*t)*exp(-80*mod(t-{first},60/{bpm}))"
    run_ffmpeg("-f", "lavfi", "-i", f"aevalsrc='{click}':d={seconds}:s=48000", _target(path))
    return Path(path)
