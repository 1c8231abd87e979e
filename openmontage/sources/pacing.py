"""Keeps calls and downloads within the rates that a service allows."""

from asyncio import sleep
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from time import monotonic

from openmontage.sources.errors import SourceError

_LONGEST_WAIT = 60


@dataclass(frozen=True)
class Rate:
    calls: int
    seconds: int


class Pace:
    def __init__(self) -> None:
        self._calls: deque[float] = deque(maxlen=1000)
        self._line_free_at = 0.0

    async def call(self, rates: tuple[Rate, ...], announce: Callable[[float], None]) -> None:
        """Returns when one more call keeps within every rate."""
        now = turn = monotonic()
        for rate in rates:
            if len(self._calls) >= rate.calls:
                turn = max(turn, self._calls[-rate.calls] + rate.seconds)
            if turn > now + _LONGEST_WAIT:
                cause = f"its limit of {rate.calls} calls in {rate.seconds // 60} min is used up"
                raise SourceError(cause, status=429)
        self._calls.append(turn)  # before the wait, so that no one else takes this turn
        if turn > now:
            announce(turn - now)
            await sleep(turn - now)

    async def receive(self, count: int, bytes_per_second: float) -> None:
        now = monotonic()
        self._line_free_at = max(self._line_free_at, now - 1) + count / bytes_per_second
        if self._line_free_at > now:
            await sleep(self._line_free_at - now)


@cache
def pace_of(source: str, base_url: str) -> Pace:
    """One for the whole process, because a service counts the calls of every run in it together."""
    return Pace()
