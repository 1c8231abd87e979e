"""The edit, for the film maker's own editor."""

import asyncio
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

from openmontage.core.content import JsonObject
from openmontage.core.plugin import Context, Export
from openmontage.film.assembly import timeline_of
from openmontage.host.files import cache_folder, replacing
from openmontage.media.export import SUFFIXES, Format, export
from openmontage.media.timeline import Timeline


def _exporter(format: Format) -> Export:
    async def write(edit: JsonObject, context: Context, output: Path) -> None:
        timeline = await timeline_of(edit, context)
        timeline = await asyncio.to_thread(_with_lasting_sources, timeline, output.with_name(f"{output.stem} media"))
        reasons, title = [cut["reason"] for cut in edit["cuts"]], context.artifacts["brief"]["title"]
        await asyncio.to_thread(export, timeline, reasons, title, format, output)

    return Export(format, SUFFIXES[format], write)


def _with_lasting_sources(timeline: Timeline, folder: Path) -> Timeline:
    """Downloads and the score live in the cache, which `prune` empties, so an editor gets copies of those."""

    def lasting(source: Path, name: str) -> Path:
        if not source.is_relative_to(cache_folder()):
            return source
        copy = folder / f"{name}-{source.stem[:8]}{source.suffix}"
        if not copy.exists():
            with replacing(copy) as scratch:
                shutil.copyfile(source, scratch)
        return copy

    cuts = tuple(replace(cut, source=lasting(cut.source, "shot")) for cut in timeline.cuts)
    music = timeline.music and replace(timeline.music, source=lasting(timeline.music.source, "music"))
    return replace(timeline, cuts=cuts, music=music)


EXPORTS = tuple(map(_exporter, get_args(Format)))
