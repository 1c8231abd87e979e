"""The state of a run: the sum of its events."""

from collections import deque
from collections.abc import Iterable
from copy import copy
from decimal import Decimal

from openmontage.core import events as ev
from openmontage.core.limits import Limits
from openmontage.core.records import Attempt, Call, Gate, StageState, outputs_hash
from openmontage.core.spec import RunSpec


class RunState:
    def __init__(self, spec: RunSpec, events: Iterable[ev.Event] = ()) -> None:
        self.spec = spec
        self.limits = spec.limits
        self.stages = {name: StageState() for name in spec.stages}
        self.models = ev.ModelsChanged({})
        self.calls: list[Call] = []
        self.in_flight: dict[tuple[str, int, int], Call] = {}
        self.spent = Decimal(0)  # calls in flight count at their reservation
        self.tokens_in = self.tokens_out = self.send_backs = 0
        self.stopped: ev.Stopped | None = None
        self.reprieves = 0  # how often something happened that may have removed the cause of a stop
        self.cancelled = False
        # These three are derived from the attempts. They are kept up as events arrive, so that planning a step
        # does not walk the whole graph.
        self.settled: dict[str, Attempt] = {}  # approved, and made from what its producers now stand by
        self._unsettled_parents = {name: len(parents) for name, parents in spec.parents.items()}
        self.frontier = {name: None for name, count in self._unsettled_parents.items() if not count}
        for event in events:
            self.apply(event)

    @property
    def is_complete(self) -> bool:
        return len(self.settled) == len(self.stages)

    @property
    def has_ended(self) -> bool:
        return self.cancelled or self.is_complete

    def with_limits(self, limits: Limits) -> "RunState":
        """A view for asking what other limits would allow. It shares all else, so apply nothing to it."""
        view = copy(self)
        view.limits = limits
        return view

    def inputs_of(self, stage: str) -> dict[str, str]:
        """The hashes that a stage would read now. Its producers must be settled."""
        made = self.spec.producer_of
        return {
            need: (self.settled[made[need]].outputs or {})[need]
            for need in self.spec.stages[stage].needs
            if need in made
        }

    def standing(self, stage: str) -> Attempt | None:
        """The stage's last attempt, unless it was reopened, or what it read is in doubt or has changed."""
        state = self.stages[stage]
        last = state.last
        if last is None or state.reopened or self._unsettled_parents[stage] or last.reads != self.inputs_of(stage):
            return None
        return last

    def open_gates(self) -> list[Gate]:
        attempts = () if self.cancelled else map(self.standing, self.frontier)
        return [attempt.open_gate for attempt in attempts if attempt and attempt.open_gate]

    def apply(self, event: ev.Event) -> None:
        if self.cancelled and not isinstance(event, ev.CallEnded):
            return  # the driver's late news; only what the calls in flight cost still matters
        match event:
            case ev.CallStarted():
                self._start_call(event)
            case ev.CallEnded():
                self._end_call(event)
            case ev.AttemptStarted():
                self._start(event)
            case ev.AttemptFinished():
                self._finish(event)
            case ev.OutputsAdopted():
                self._adopt(event)
            case ev.AttemptAbandoned():
                if attempt := self._open(event.stage, event.attempt):
                    attempt.outcome = "abandoned"
            case ev.SpendRequested():
                if attempt := self._open(event.stage, event.attempt):
                    attempt.gates[event.gate] = Gate(event.gate, "spend", event.stage, event.request, spend=event)
            case ev.GateDecided():
                self._decide(event)
            case ev.SentBack():
                self._send_back(event)
            case ev.LimitsChanged():
                self.limits = self.limits.changed(event.changes)
                self._reprieve()
            case ev.ModelsChanged():
                self.models = event
            case ev.Resumed():
                self.stopped = None
            case ev.Stopped():
                self.stopped = event
            case ev.Cancelled():
                self.cancelled = True

    def _reprieve(self) -> None:
        self.stopped = None
        self.reprieves += 1

    def _open(self, stage: str, number: int) -> Attempt | None:
        """None when a person's decision overtook the attempt, whose late news then changes nothing."""
        last = self.stages[stage].last
        return last if last and last.number == number and last.is_open else None

    def _start_call(self, event: ev.CallStarted) -> None:
        call = self.in_flight[event.stage, event.attempt, event.position] = Call(event)
        self.calls.append(call)
        self.spent += Decimal(event.reserved)
        if event.kind == "submit" and (attempt := self._open(event.stage, event.attempt)):
            attempt.submitted = event.request

    def _end_call(self, event: ev.CallEnded) -> None:
        call = self.in_flight.pop((event.stage, event.attempt, event.position), None)
        if call is None:
            return  # written twice, by a driver that was interrupted before it learnt that its commit had held
        call.ended = event
        self.spent += Decimal(event.cost) - Decimal(call.started.reserved)
        self.tokens_in += event.tokens_in
        self.tokens_out += event.tokens_out
        attempt = self._open(event.stage, event.attempt)
        if attempt and event.result:
            attempt.results[event.position] = call
        elif attempt and event.end == "unknown":
            attempt.lost[event.position] = attempt.lost.get(event.position, 0) + 1

    def _push(self, attempt: Attempt) -> None:
        stage = self.stages[attempt.stage]
        if stage.last and stage.last.is_open:
            stage.last.outcome = "abandoned"
        stage.attempts.append(attempt)
        stage.reopened = None
        self._refresh(attempt.stage)

    def _start(self, event: ev.AttemptStarted) -> None:
        stage = self.stages[event.stage]
        if event.attempt == len(stage.attempts) + 1:
            stage.revisions += event.cause == "revision"
            self._push(Attempt(event.stage, event.attempt, event.cause, event.reads, event.feedback, event.budget_left))

    def _finish(self, event: ev.AttemptFinished) -> None:
        if attempt := self._open(event.stage, event.attempt):
            attempt.outcome, attempt.send_back_to = event.outcome, event.send_back_to
            attempt.outputs, attempt.unhashed, attempt.files = event.outputs, event.unhashed, event.files
            attempt.findings, attempt.reviewed = event.findings, event.reviewed
            if event.outcome == "accepted":
                self._open_gate(attempt)
            self._refresh(event.stage)

    def _open_gate(self, attempt: Attempt) -> None:
        if self.spec.stages[attempt.stage].is_gated(self.spec.policy):
            gate = Gate(
                f"{attempt.stage}.{attempt.number}", "artifact", attempt.stage, outputs_hash(attempt.outputs or {})
            )
            attempt.gates[gate.id] = gate

    def _adopt(self, event: ev.OutputsAdopted) -> None:
        attempt = Attempt(event.stage, len(self.stages[event.stage].attempts) + 1, event.cause, event.reads)
        attempt.outcome, attempt.outputs = "accepted", event.outputs
        attempt.unhashed, attempt.files = event.unhashed, event.files
        attempt.reviewed = event.reviewed
        if not event.approved:
            self._open_gate(attempt)
        self._reprieve()
        self._push(attempt)

    def _decide(self, event: ev.GateDecided) -> None:
        stage = self.stages[event.stage]
        gate = stage.last.gates.get(event.gate) if stage.last else None
        if gate:
            gate.decision = event.decision
            if event.decision == "revise":
                stage.reopened = "revision"
                stage.notes.append(event.note)
            self._refresh(event.stage)

    def _send_back(self, event: ev.SentBack) -> None:
        self.send_backs += 1
        self.stages[event.to].notes.append(f'Sent back from the stage "{event.stage}": {event.reason}')
        self._reprieve()
        for name in (event.to, event.stage):
            self.stages[name].reopened = "send_back"
            self._refresh(name)

    def _refresh(self, changed: str) -> None:
        """Bring `settled` and `frontier` up to date, from one stage down as far as the change reaches."""
        queue = deque([changed])
        while queue:
            name = queue.popleft()
            attempt = self.standing(name)
            if attempt and (attempt.outcome != "accepted" or attempt.open_gate):
                attempt = None
            before = self.settled.get(name)
            if attempt is not before:
                if attempt:
                    self.settled[name] = attempt
                else:
                    del self.settled[name]
                for child in self.spec.children[name]:
                    self._unsettled_parents[child] += (attempt is None) - (before is None)
                    queue.append(child)
            if attempt or self._unsettled_parents[name]:
                self.frontier.pop(name, None)
            else:
                self.frontier[name] = None
