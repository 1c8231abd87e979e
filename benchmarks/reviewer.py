"""Can a model tell sound briefs from broken ones? Usage: python benchmarks/reviewer.py [PROVIDER:NAME]

Each brief goes through the real review, with the film pipeline's skills and criteria. The labels are model-labelled.
"""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from openmontage.api import LimitFlags, Studio

# Topic, question and closing line.
SOUND = [
    ("morning coffee", "What do our hands do while we wake?", "Someone was up before you."),
    ("the harbour in winter", "What waits when the boats are gone?", "The rope keeps the shape."),
    ("games people play", "Why do we practise what is of no use?", "One more go."),
    ("night shift", "Who keeps the lights on?", "The city sleeps on their time."),
    ("rivers", "How does something so soft cut stone?", "It only had to keep coming."),
]
BROKEN = [
    ("morning coffee", "How are mortgage rates set?", "Refinance today."),
    ("the harbour in winter", "asdf asdf asdf?", "asdf asdf."),
    ("games people play", "Games people play?", "Games people play."),
    ("night shift", "What is the boiling point of nitrogen?", "Click the link below."),
    ("rivers", "Insert question here?", "Insert closing line here."),
]


def write_project(root, model, brief, topic):
    with_criteria = Studio(root).pipeline("documentary-montage")
    idea = with_criteria.stages[0]
    stage = {"name": "idea", "agent": "given", "produces": ["brief"], "success_criteria": idea.success_criteria}
    agent = {"name": "given", "version": "1.0.0", "input_schema": {}, "output_schema": {}, "run": {"python": "a:give"}}
    manifest = {"name": "review", "version": "1", "orchestration": {"skill": with_criteria.producer_skill}}
    files = {
        "config.yaml": json.dumps({"reviewer": model}),
        "pipeline_defs/review.yaml": json.dumps(manifest | {"stages": [stage]}),
        "agents/given/manifest.json": json.dumps(agent),
        "agents/given/brief.json": json.dumps({"title": topic.title(), **brief}),
        "agents/given/a.py": "import json, pathlib\n"
        "def give(_): return json.loads(pathlib.Path(__file__).with_name('brief.json').read_text())",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


async def main(model):
    with TemporaryDirectory() as folder:
        async with Studio(folder) as studio:
            for label, cases in (("sound", SOUND), ("broken", BROKEN)):
                outcomes = []
                for topic, question, line in cases:
                    write_project(Path(folder), model, {"thematic_question": question, "closing_line": line}, topic)
                    status = await studio.run("review", {"topic": topic}, limits=LimitFlags(max_revisions=0))
                    outcomes.append({"completed": "passed", "halted": "refused"}.get(status.status, "no verdict"))
                print(f"{label}: {', '.join(outcomes)}", flush=True)


asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "embedded"))
