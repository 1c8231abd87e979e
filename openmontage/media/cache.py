"""Encoded pieces of films, kept under a hash of all that went into them."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from openmontage.host.files import cache_folder, file_hash, replacing

_KEEP_SECONDS = 14 * 24 * 3600


def _folder() -> Path:
    return cache_folder() / "segments"


async def cached(recipe: object, suffix: str, make: Callable[[Path], Awaitable[None]]) -> Path:
    """The file made from `recipe`. `make` writes it unless it is already there, byte for byte as it was written."""
    path = _folder() / (hashlib.sha256(json.dumps(recipe).encode()).hexdigest() + suffix)
    seal = path.with_suffix(".sha256")
    with suppress(OSError):
        if seal.read_bytes() == (await asyncio.to_thread(file_hash, path)).encode():
            path.touch()
            seal.touch()
            return path
    with replacing(path) as scratch:
        await make(scratch)
        seal.write_text(await asyncio.to_thread(file_hash, scratch))
    return path


def forget_unused() -> None:
    """Removes what no render has used for two weeks, with whatever killed renders left behind."""
    for path in _folder().glob("*"):
        with suppress(OSError):  # another render may be doing the same
            if path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                path.unlink()
