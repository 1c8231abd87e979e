"""Measures a finished film against its timeline. Every figure comes from the file."""

import asyncio
import struct
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from openmontage.media import inspection
from openmontage.media.arrangement import RATE, RAW, WINDOW, arrange, levels, read_raw
from openmontage.media.ffmpeg import LOCAL_ONLY, Ffmpeg, MediaError, file_url, media_input
from openmontage.media.soundtrack import LUFS_TOLERANCE, METER, PEAK_LIMIT_DB, TARGET_LUFS, read_meter
from openmontage.media.timeline import Timeline

_SILENT_DB = -60
_SILENT_WINDOWS = RATE // WINDOW // 2
_PLAINLY_HEARD_DB = 30  # below the music's loud passages


@dataclass
class Measurement:
    """Spans are [start, end] in seconds, explained or not. `end_tag_seen` is None where the edit has no tag."""

    duration_seconds: float
    width: int
    height: int
    fps: float
    video_codec: str
    pixel_format: str
    colour_space: str
    colour_primaries: str
    colour_transfer: str
    colour_range: str
    audio_codec: str | None
    sample_rate: int | None
    channels: int | None
    faststart: bool
    frames: int = 0
    sound_seconds: float = 0.0
    loudness_lufs: float | None = None
    true_peak_db: float | None = None
    black_spans: list[list[float]] = field(default_factory=list)
    frozen_spans: list[list[float]] = field(default_factory=list)
    silent_spans: list[list[float]] = field(default_factory=list)
    end_tag_seen: bool | None = None
    mismatches: list[str] = field(default_factory=list)


async def measure(ffmpeg: Ffmpeg, timeline: Timeline, film: Path) -> Measurement:
    found = await asyncio.to_thread(_read_header, film)
    with TemporaryDirectory(prefix="openmontage-") as folder:
        scratch = Path(folder)
        log = await ffmpeg.run(
            *media_input(film), *_outputs(timeline, found, scratch), doing=f"measure {film}", level="info"
        )
        faults = await _measure_picture(ffmpeg, timeline, found, scratch)
        if found.audio_codec:
            loudness = read_meter(log)
            found.loudness_lufs, found.true_peak_db = loudness.lufs, loudness.true_peak_db
            faults += await _measure_sound(ffmpeg, timeline, found, scratch)
    found.mismatches = _format_mismatches(timeline, found) + faults
    return found


def _read_header(film: Path) -> Measurement:
    try:
        with av.open(file_url(film), container_options=dict(LOCAL_ONLY), metadata_errors="replace") as container:
            if not container.streams.video:
                raise MediaError(f"{film} has no picture. Render it again.")
            video = container.streams.video[0]
            codec = video.codec_context
            audio = container.streams.audio[0] if container.streams.audio else None
            return Measurement(
                duration_seconds=round((container.duration or 0) / av.time_base, 3),
                width=video.width,
                height=video.height,
                fps=round(float(video.average_rate or 0), 3),
                video_codec=codec.name,
                pixel_format=codec.pix_fmt or "unknown",
                colour_space=_colour_tag(codec.colorspace),
                colour_primaries=_colour_tag(codec.color_primaries),
                colour_transfer=_colour_tag(codec.color_trc),
                colour_range={1: "limited", 2: "full"}.get(codec.color_range, "untagged"),
                audio_codec=audio.codec_context.name if audio else None,
                sample_rate=audio.sample_rate if audio else None,
                channels=audio.channels if audio else None,
                faststart=_index_comes_first(film),
            )
    except (av.FFmpegError, OSError) as error:
        raise MediaError(f"{film} cannot be read ({error.strerror}). Render it again.") from error


def _colour_tag(code: int) -> str:
    return {1: "bt709", 2: "untagged"}.get(code, f"H.273 code {code}")


def _index_comes_first(film: Path) -> bool:
    with film.open("rb") as file:
        while len(header := file.read(8)) == 8:
            size, kind = struct.unpack(">I4s", header)
            if kind in (b"moov", b"mdat") or size < 8:
                return bool(kind == b"moov")
            file.seek(size - 8, 1)
    return False


def _outputs(timeline: Timeline, found: Measurement, scratch: Path) -> list[str]:
    """One decoding gives a thumbnail of each frame, the whole frame that should show the tag, and the sound."""

    def grey(filters: str, name: str) -> list[str]:
        raw = ("-fps_mode", "passthrough", "-pix_fmt", "gray", "-f", "rawvideo")
        return ["-map", "0:v:0", "-vf", f"{filters}:out_range=pc", *raw, file_url(scratch / name)]

    width, height = inspection.thumbnail_size(timeline.width, timeline.height)
    outputs = grey(f"scale={width}:{height}:flags=area", "thumbnails.raw")
    if timeline.end_tag:
        frame = timeline.clearest_tag_frame()[0]
        outputs += grey(f"select='eq(n,{frame})',scale={timeline.width}:{timeline.height}", "tag.raw")
    if found.audio_codec:
        outputs += ["-map", "0:a:0", *RAW, file_url(scratch / "sound.raw")]
        outputs += ["-map", "0:a:0", "-af", METER, "-f", "null", "-"]
    return outputs


async def _measure_picture(ffmpeg: Ffmpeg, timeline: Timeline, found: Measurement, scratch: Path) -> list[str]:
    width, height = inspection.thumbnail_size(timeline.width, timeline.height)
    film = np.fromfile(scratch / "thumbnails.raw", np.uint8).reshape(-1, height, width)
    black = await asyncio.to_thread(inspection.black_runs, film, timeline.fps)
    frozen = await asyncio.to_thread(inspection.frozen_runs, film, timeline.fps)
    found.frames = len(film)
    found.black_spans, found.frozen_spans = _spans(black, timeline.fps), _spans(frozen, timeline.fps)
    faults = await inspection.unexplained(ffmpeg, timeline, black, frozen)
    if tag := timeline.end_tag:
        frame, strength = timeline.clearest_tag_frame()
        found.end_tag_seen = False
        if pixels := (scratch / "tag.raw").read_bytes():
            image = Image.frombytes("L", (timeline.width, timeline.height), pixels)
            found.end_tag_seen = await asyncio.to_thread(inspection.shows_tag, image, tag, strength)
        if not found.end_tag_seen:
            faults.append(f"The end tag cannot be seen at {frame / timeline.fps:.2f} s.")
    return faults


async def _measure_sound(ffmpeg: Ffmpeg, timeline: Timeline, found: Measurement, scratch: Path) -> list[str]:
    heard, found.sound_seconds = await asyncio.to_thread(_read_levels, scratch / "sound.raw")
    silent = heard < _SILENT_DB
    found.silent_spans = _spans(inspection.runs(silent, _SILENT_WINDOWS), RATE / WINDOW)
    faults = []
    # AAC comes in frames of 1024 samples, and the last is padded.
    if abs(found.sound_seconds - timeline.seconds) > max(1 / timeline.fps, 1024 / RATE) + 0.001:
        faults.append(f"The sound lasts {found.sound_seconds:.2f} s, not {timeline.seconds:.2f} s.")
    if not timeline.music:
        return faults if silent.all() else [*faults, "The film has sound, and the edit has none."]
    if abs((found.loudness_lufs or 0) - TARGET_LUFS) > LUFS_TOLERANCE:
        faults.append(f"The loudness is {found.loudness_lufs} LUFS, not {TARGET_LUFS:g} ± {LUFS_TOLERANCE:g}.")
    if (found.true_peak_db or 0) > PEAK_LIMIT_DB:
        faults.append(f"The true peak is {found.true_peak_db} dB, above {PEAK_LIMIT_DB:g} dB.")
    if found.silent_spans:
        arranged = await arrange(ffmpeg, timeline.music, timeline.seconds, scratch)
        meant, _ = await asyncio.to_thread(_read_levels, arranged)
        shared = min(len(meant), len(silent))
        lost = silent[:shared] & (meant[:shared] > meant.max(initial=_SILENT_DB) - _PLAINLY_HEARD_DB)
        faults += [
            f"The film is silent from {start:.2f} to {end:.2f} s, where the music is not."
            for start, end in _spans(inspection.runs(lost, _SILENT_WINDOWS // 2), RATE / WINDOW)
        ]
    return faults


def _read_levels(raw: Path) -> tuple[NDArray[np.float64], float]:
    samples = read_raw(raw)
    return levels(samples), round(len(samples) / RATE, 3)


def _spans(runs: list[range], per_second: float) -> list[list[float]]:
    return [[round(run.start / per_second, 3), round(run.stop / per_second, 3)] for run in runs]


def _format_mismatches(timeline: Timeline, found: Measurement) -> list[str]:
    colour = f"{found.colour_space}/{found.colour_primaries}/{found.colour_transfer} {found.colour_range}"
    sound = f"{found.audio_codec}, {found.sample_rate} Hz, {found.channels} channels" if found.audio_codec else "absent"
    facts = (
        ("frame count", found.frames, timeline.frames),
        ("size", f"{found.width}x{found.height}", f"{timeline.width}x{timeline.height}"),
        ("frame rate", found.fps, timeline.fps),
        ("picture", f"{found.video_codec} {found.pixel_format}", "h264 yuv420p"),
        ("colour", colour, "bt709/bt709/bt709 limited"),
        ("sound", sound, f"aac, {RATE} Hz, 2 channels"),
        ("index", "at the start" if found.faststart else "at the end", "at the start"),
    )
    faults = [f"The film's {name} is {actual}, not {wanted}." for name, actual, wanted in facts if actual != wanted]
    if abs(found.duration_seconds - timeline.seconds) > max(1 / timeline.fps, 0.05):
        faults.append(f"The film lasts {found.duration_seconds:.2f} s, not {timeline.seconds:.2f} s.")
    return faults
