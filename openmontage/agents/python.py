"""Agents that are Python functions."""

import asyncio
import importlib
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from queue import SimpleQueue

from openmontage.core.content import Json, content_hash

_idle: list[SimpleQueue[Callable[[], None]]] = []


async def call_function(target: str, folder: Path, argument: Json) -> Json:
    function = _load(target, folder)
    if inspect.iscoroutinefunction(function):
        return await function(argument)
    result: Future[Json] = Future()

    def work() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(function(argument))
            except BaseException as error:
                result.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    _hand_over(work)
    return await asyncio.wrap_future(result)


def _hand_over(work: Callable[[], None]) -> None:
    """To an idle thread, or a new one. They are daemons, so unlike a pool's they cannot hold up a deadline."""

    def serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
        while True:
            inbox.get()()
            _idle.append(inbox)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=serve, args=(inbox,), daemon=True).start()
    inbox.put(work)


@cache
def _load(target: str, folder: Path) -> Callable[[Json], Json]:
    module, _, name = target.partition(":")
    if PathFinder.find_spec(module.partition(".")[0], [str(folder)]):
        # Each folder is a package of its own, so that two agents may both have a `main.py`.
        package = f"_agent_{content_hash(str(folder))[:16]}"
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules.setdefault(package, module_from_spec(spec))
        module = f"{package}.{module}"
    function: Callable[[Json], Json] = getattr(importlib.import_module(module), name)
    return function
