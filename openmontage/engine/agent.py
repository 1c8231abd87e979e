"""A stage that an agent does in place of a director."""

from openmontage.agents.python import call_function
from openmontage.core.content import JsonObject
from openmontage.core.errors import RunFailure
from openmontage.engine.calls import Calls
from openmontage.engine.intake import Intake, schema_problems, storage_problem
from openmontage.engine.meter import Answer


async def run_agent(name: str, intake: Intake, calls: Calls) -> JsonObject:
    """The agent's output, by artifact. A bad output is not recorded as a result, so a resume calls it again."""
    stage, spec = intake.stage, intake.workshop.journal.spec
    agent = spec.agents[name]
    if len(stage.needs) == 1:
        argument = intake.artifacts.get(stage.needs[0])
    else:
        argument = intake.artifacts if stage.needs else {k: v for k, v in spec.inputs.items() if v is not None}
    if problems := schema_problems(agent["input_schema"], argument):
        message = f'The input of stage "{stage.name}" does not fit the agent "{name}": {" ".join(problems)}'
        raise RunFailure(message, code="INPUT_SCHEMA_MISMATCH")

    async def send() -> Answer:
        try:
            output = await call_function(agent["run"]["python"], intake.workshop.project / agent["folder"], argument)
        except (Exception, SystemExit) as error:
            message = f'The agent "{name}" crashed in stage "{stage.name}": {error!r}. Mend it, then resume.'
            raise RunFailure(message, code="SYSTEM_AGENT_CRASHED") from error
        reason = storage_problem(output)
        problems = [f"It {reason}."] if reason else schema_problems(agent["output_schema"], output)
        if len(stage.produces) > 1 and not isinstance(output, dict):
            problems.append(f"It must be an object with the keys {', '.join(stage.produces)}.")
        if problems:
            message = f'The agent "{name}" gave stage "{stage.name}" a bad output: {" ".join(problems)}'
            raise RunFailure(message, code="OUTPUT_SCHEMA_MISMATCH")
        return Answer(output)

    output = await calls.make("agent", name, send)
    drafts: JsonObject = output if len(stage.produces) > 1 else dict.fromkeys(stage.produces, output)
    return drafts
