"""The parts of a run's state: attempts, their calls, and gates."""

from dataclasses import dataclass, field
from typing import Literal

from openmontage.core.content import JsonObject, content_hash
from openmontage.core.events import CallEnded, CallStarted, Cause, Outcome, SpendRequested


@dataclass
class Call:
    started: CallStarted
    ended: CallEnded | None = None


@dataclass
class Gate:
    id: str
    kind: Literal["artifact", "spend"]
    stage: str
    hash: str
    decision: str | None = None
    spend: SpendRequested | None = None


@dataclass
class Attempt:
    stage: str
    number: int
    cause: Cause
    reads: dict[str, str]
    feedback: list[str] = field(default_factory=list)
    budget_left: str = "0"
    outcome: Outcome | Literal["abandoned"] | None = None
    outputs: dict[str, str] | None = None
    unhashed: dict[str, JsonObject] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    findings: list[JsonObject] = field(default_factory=list)
    reviewed: bool = False
    send_back_to: str | None = None
    results: dict[int, Call] = field(default_factory=dict)  # by position: the calls whose results are recorded
    lost: dict[int, int] = field(default_factory=dict)  # by position: how often the call's outcome was unknown
    submitted: str | None = None  # the hash of the director's draft
    gates: dict[str, Gate] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.outcome is None

    @property
    def open_gate(self) -> Gate | None:
        """An attempt waits for one thing at a time, so only its newest gate can be undecided."""
        gate = next(reversed(self.gates.values()), None)
        if gate and gate.decision is None and self.outcome == (None if gate.kind == "spend" else "accepted"):
            return gate
        return None

    @property
    def objections(self) -> list[str]:
        """The critical findings, then the rest."""
        return [found["message"] for found in sorted(self.findings, key=lambda found: found["severity"] != "critical")]


@dataclass
class StageState:
    attempts: list[Attempt] = field(default_factory=list)
    revisions: int = 0
    notes: list[str] = field(default_factory=list)  # from people and later stages; they hold for every later attempt
    reopened: Literal["revision", "send_back"] | None = None  # why the last attempt no longer stands

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None


def outputs_hash(outputs: dict[str, str]) -> str:
    """What a gate's decision is bound to."""
    return next(iter(outputs.values())) if len(outputs) == 1 else content_hash(outputs)
