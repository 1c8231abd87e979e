"""The docs' reference and examples are held to the program. UPDATE_DOCS=1 rewrites the reference."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import typer

from openmontage.api import Studio
from openmontage.cli.main import app
from tests.scripted import Turn, call, verdict
from tests.wire import WireServer

ROOT = Path(__file__).parents[1]


def reference():
    group = typer.main.get_command(app)
    parent = group.context_class(group, info_name="openmontage", terminal_width=110)
    pages = [
        f"### {name}\n\n```\n{command.get_help(command.context_class(command, parent, name))}\n```\n"
        for name, command in group.commands.items()
    ]
    return "\n".join(pages)


def test_the_command_reference_is_what_help_prints():
    page = ROOT / "docs" / "cli.md"
    heading = "## Commands\n\n"
    expected = page.read_text().partition(heading)[0] + heading + reference()
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected


def test_every_link_between_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.+)$", target.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], f"{page.name}: #{anchor}"


def test_the_python_examples_run(tmp_path):
    running, plugin = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    drafts = {
        "plan": {
            "outline": {"title": "Bread", "points": ["Yeast eats sugar.", "It gives off gas.", "Gluten holds it."]}
        },
        "write": {"article": {"text": "Yeast breathes out, and the dough holds its breath. " * 3}},
    }

    def answer(request):
        turn = Turn(request)
        return verdict("pass") if turn.is_review else call("submit", **drafts[turn.stage])

    Studio(tmp_path).init("notes")
    with WireServer(answer) as server:
        llm = {"provider": "ollama", "model": "scripted", "base_url": server.base_url()}
        (tmp_path / "config.yaml").write_text(json.dumps({"llm": llm}))
        script = f"{running}\n{plugin}\nprint(asyncio.run(PLUGIN.tools[0].run({{'text': 'a b'}}, None)))"
        output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "holds its breath" in output and "{'words': 2}" in output
