"""Turns the editor's choices into cuts: holds, handles for dissolves, and in points."""

from dataclasses import dataclass
from itertools import accumulate

from openmontage.core.content import JsonObject
from openmontage.film.analysis import Analysis
from openmontage.film.library import longest_hold
from openmontage.film.settings import FPS
from openmontage.film.timing import SHORTEST_HOLD, fit, to_frames, to_seconds

_TRANSITION_FRAMES = {"elegiac": 27, "dreamlike": 36, "reverent": 24, "wry": 12, "urgent": 9}
_SHORTEST_TRANSITION = 8
_MOVES = ("push_in", "pull_out")


@dataclass
class _Piece:
    choice: JsonObject
    asset: JsonObject
    analysis: Analysis
    longest: int  # in frames, less any handle
    transition: str
    transition_frames: int = 0
    handle: int = 0

    @property
    def fixed(self) -> int | None:
        return to_frames(self.choice["hold_seconds"]) if "hold_seconds" in self.choice else None


def make_cuts(
    choices: list[JsonObject], assets: list[JsonObject], analyses: list[Analysis], tone: str, frames: int
) -> tuple[list[JsonObject], list[str]]:
    """What the editor set is kept exactly, and what they left open is fitted. Also gives what had to yield."""
    pieces = [
        _Piece(choice, asset, analysis, _longest(choice, asset), choice.get("transition", "cut"))
        for choice, asset, analysis in zip(choices, assets, analyses, strict=True)
    ]
    adjustments = _place_transitions(pieces, _TRANSITION_FRAMES[tone], frames)
    free = [piece for piece in pieces if piece.fixed is None]
    left = frames - sum(piece.fixed or 0 for piece in pieces)
    fitted = iter(fit([piece.asset["hold_seconds"] for piece in free], [piece.longest for piece in free], left))
    holds = [piece.fixed or next(fitted) for piece in pieces]
    cuts, stills = [], 0
    for piece, hold, start in zip(pieces, holds, accumulate(holds, initial=0), strict=False):
        still = piece.asset["kind"] == "still"
        begin = piece.choice.get("in_seconds", _in_point(piece, hold))
        transition = (
            piece.transition_frames if "transition_seconds" in piece.choice else min(piece.transition_frames, hold // 2)
        )
        cuts.append(
            {
                "slot_id": piece.asset["slot_id"],
                "shot_id": piece.asset["shot_id"],
                "shows": piece.asset["description"],
                "start_seconds": to_seconds(start),
                "hold_seconds": to_seconds(hold),
                "in_seconds": begin,
                "out_seconds": round(begin + hold / FPS, 3),
                "transition": piece.transition,
                "transition_seconds": to_seconds(transition),
                "move": piece.choice.get("move", _MOVES[stills % 2] if still else "none"),
                "reason": piece.choice["reason"],
            }
        )
        stills += still
    return cuts, adjustments


def _longest(choice: JsonObject, asset: JsonObject) -> int:
    start: float = choice["in_seconds"] if "in_seconds" in choice else asset["start_seconds"]
    return longest_hold(asset["kind"], start, asset["end_seconds"])


def _place_transitions(pieces: list[_Piece], usual: int, frames: int) -> list[str]:
    adjustments = []
    slack = sum(piece.fixed or piece.longest for piece in pieces) - frames
    for before, piece in zip([None, *pieces], pieces, strict=False):
        if piece.transition == "cut":
            continue
        exact = to_frames(piece.choice.get("transition_seconds", 0))
        piece.transition_frames = exact or usual
        if before is None:
            if piece.transition == "dissolve":
                piece.transition = "fade"
                adjustments.append("The first cut has nothing to dissolve from, so it fades in.")
            continue
        if piece.transition != "dissolve" or before.asset["kind"] == "still":
            continue
        # The outgoing clip plays on under a dissolve, and must not run into its source's next shot.
        wanted = to_frames(before.asset["hold_seconds"])
        kept = before.fixed or max(SHORTEST_HOLD, min(wanted, before.longest) * 3 // 4, before.longest - max(slack, 0))
        before.handle = exact or min(usual, before.longest - kept)
        if not exact and before.handle < _SHORTEST_TRANSITION:
            piece.transition, piece.transition_frames, before.handle = "cut", 0, 0
            slots = f"{before.asset['slot_id']} to {piece.asset['slot_id']}"
            adjustments.append(f"{slots} is a hard cut: the outgoing shot has no frames to spare for a dissolve.")
            continue
        piece.transition_frames = before.handle
        before.longest -= before.handle
        slack -= 0 if before.fixed else before.handle
    return adjustments


def _in_point(piece: _Piece, hold: int) -> float:
    """Where most happens, within the asset's own stretch of its source."""
    asset, needed = piece.asset, (hold + piece.handle) / FPS
    start, end = asset["start_seconds"], asset["end_seconds"]
    span = next((span for span in piece.analysis.spans if span.start <= (start + end) / 2 <= span.end), None)
    best = span.part(start, end).best_in(needed) if span and asset["kind"] == "clip" else start
    return round(float(best), 6)
