"""One attempt at a stage: direct, submit, check, review."""

from dataclasses import asdict

from openmontage.core.content import JsonObject
from openmontage.core.events import AttemptFinished
from openmontage.core.plugin import DraftRejected
from openmontage.engine.agent import run_agent
from openmontage.engine.calls import Calls
from openmontage.engine.director import Director, SendBack
from openmontage.engine.intake import Intake, Submission
from openmontage.engine.meter import Answer, Meter
from openmontage.engine.review import Verdict, critical, review
from openmontage.engine.workshop import Workshop


async def work_on(workshop: Workshop, meter: Meter, name: str, number: int) -> AttemptFinished:
    journal, crew = workshop.journal, workshop.crews[name]
    stage = journal.spec.stages[name]
    compact = crew.director is not None and crew.director.settings.is_compact
    intake = await Intake.open(workshop, stage, "compact_model" if compact else "model")
    calls = Calls(meter, name, number)
    try:
        if crew.director:
            attempt = journal.state.stages[name].attempts[number - 1]
            drafts = await Director(crew.director, intake, calls).direct(attempt)
        else:
            drafts = await run_agent(stage.agent or "", intake, calls)
        if isinstance(drafts, SendBack):
            return AttemptFinished(name, number, "sent_back", findings=critical(drafts.reason), send_back_to=drafts.to)
        # Only a pure step on a recorded result can go without a record of its own.
        submission = await (_take_once(intake, calls, drafts) if crew.director or intake.types else intake.take(drafts))
    except DraftRejected as rejection:
        return AttemptFinished(name, number, "rejected", findings=critical(*rejection.reasons))
    verdict = Verdict("accepted", [])
    if crew.reviewer:
        outputs = {artifact: journal.get(key) for artifact, key in submission.outputs.items()}
        verdict = await review(crew.reviewer, intake, outputs, calls)
    return AttemptFinished(name, number, **vars(verdict), **vars(submission), reviewed=crew.reviewer is not None)


async def _take_once(intake: Intake, calls: Calls, drafts: JsonObject) -> Submission:
    """Completing a draft can take minutes, and a replayed verdict must be about the very artifact that it saw."""

    async def send() -> Answer:
        try:
            return Answer(asdict(await intake.take(drafts)))
        except DraftRejected as rejection:
            return Answer({"rejected": rejection.reasons})

    result = await calls.make("submit", "submit", send, lambda: drafts)
    if "rejected" in result:
        raise DraftRejected(*result["rejected"])
    return Submission(**result)
