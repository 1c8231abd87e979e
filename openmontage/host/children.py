"""Child processes that cannot outlive the work that needs them."""

import asyncio
import atexit
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

_watchdogs: dict[int, subprocess.Popen[bytes]] = {}  # by the process that each one watches


def _watched_group() -> int | None:
    """A process group that is killed when this process ends, even by `kill -9`, which no `finally` can answer.

    Its leader waits on a pipe that only we hold. A `preexec_fn` could ask Linux for the same, but it needs a real
    fork, and that deadlocks numpy's BLAS when another thread is inside it.
    """
    if os.name != "posix":
        return None
    watchdog = _watchdogs.get(os.getpid())
    if watchdog is None or watchdog.poll() is not None:
        quiet = subprocess.DEVNULL
        command = ["/bin/sh", "-c", "read line; kill -9 0"]
        watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
        _watchdogs[os.getpid()] = watchdog
        atexit.register(watchdog.communicate, b"\n")
    return watchdog.pid


@asynccontextmanager
async def child_process(*argv: str | os.PathLike[str], **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """Start a process, and kill it if it still runs when the block ends, by error or by cancellation."""
    # In another group, Ctrl-C reaches only us, so an interruption is never mistaken for the child failing.
    process = await asyncio.create_subprocess_exec(*argv, process_group=_watched_group(), **options)
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        if process.stdin:
            process.stdin.close()
        # Unread output keeps the pipes open, and `wait` returns only once they close.
        for stream in (process.stdout, process.stderr):
            if stream:
                await stream.read()
        await process.wait()
