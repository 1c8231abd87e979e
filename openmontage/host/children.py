"""Child processes that cannot outlive the work that needs them."""

import asyncio
import ctypes
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

_PR_SET_PDEATHSIG = 1


def _die_with_parent() -> Callable[[], None] | None:
    """Linux can end a child when its parent is killed outright, which no `finally` can do."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def arm() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:  # the parent died before the request above took hold
            os._exit(1)

    return arm


@asynccontextmanager
async def child_process(*argv: str | os.PathLike[str], **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """Start a process, and kill it if it still runs when the block ends, by error or by cancellation."""
    # In its own session, Ctrl-C reaches only us, so an interruption is never mistaken for the child failing.
    process = await asyncio.create_subprocess_exec(
        *argv, start_new_session=True, preexec_fn=_die_with_parent(), **options
    )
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
