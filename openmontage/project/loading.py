"""A manifest together with the skills, schemas and agents that it names, or every problem among them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from openmontage.core.content import JsonObject
from openmontage.core.errors import InvalidFiles, Problem, did_you_mean
from openmontage.core.graph import run_order
from openmontage.core.lint import Finding, Installed, is_safe_name, lint, unsafe_name_message
from openmontage.core.pipeline import Pipeline
from openmontage.core.schemas import Location, located_schema_problems
from openmontage.project.agent_manifest import MANIFEST_NAMES, read_agent
from openmontage.project.documents import Document, in_file_order
from openmontage.project.manifest import read_manifest
from openmontage.project.text import label_of, read_text

META_SKILLS = ("meta/reviewer", "meta/checkpoint-protocol")

_SKILL_STEP = re.compile(rb"(?!\.\.?$)[^\\:\x00-\x1f]{1,200}")  # file systems limit a name in bytes
_MAX_SUGGESTIONS = 10  # each searches every file's name


@dataclass(frozen=True)
class LoadedPipeline:
    pipeline: Pipeline
    path: Path
    skills: dict[str, str]
    schemas: dict[str, JsonObject]
    agents: dict[str, JsonObject]
    warnings: list[Problem]


def load_pipeline(
    path: Path, root: Path, bundled: Path, installed: Installed, *, skills_needed: bool
) -> LoadedPipeline:
    document = Document(path, label_of(path, root))
    pipeline, findings = read_manifest(document)
    files = _NamedFiles(pipeline, root, bundled)
    skills, agents, schemas = files.skills(), files.agents(), files.schemas(installed)
    errors = list(document.problems)
    warnings: list[Problem] = []
    for finding in [*findings, *lint(pipeline, installed), *files.findings]:
        stops = finding.level == "error" or (finding.level == "unrunnable" and skills_needed)
        (errors if stops else warnings).append(document.problem(finding.at, finding.message))
    if errors or files.problems:
        raise InvalidFiles(in_file_order(errors + files.problems))
    ordered = replace(pipeline, stages=run_order(pipeline.stages))
    return LoadedPipeline(ordered, path, skills, schemas, agents, in_file_order(warnings))


class _NamedFiles:
    """Reads each file that a pipeline names, once."""

    def __init__(self, pipeline: Pipeline, root: Path, bundled: Path) -> None:
        self.findings: list[Finding] = []  # in the manifest
        self.problems: list[Problem] = []  # in the other files
        self._pipeline = pipeline
        self._root = root
        self._skill_folders = [root / "skills", bundled / "skills"]

    def skills(self) -> dict[str, str]:
        pipeline = self._pipeline
        uses: list[tuple[str | None, Location]] = [
            *((stage.skill, ("stages", index, "skill")) for index, stage in enumerate(pipeline.stages)),
            (pipeline.producer_skill, ("orchestration", "skill")),
            *((name, ("required_skills", position)) for position, name in enumerate(pipeline.required_skills)),
            *((name, ()) for name in META_SKILLS),
        ]
        texts = {}
        for name, at in _first_uses(uses).items():
            if path := self._skill_path(name, at):
                with self._collecting():
                    texts[name] = _tidied(read_text(path, label_of(path, self._root)))
        return texts

    def agents(self) -> dict[str, JsonObject]:
        stages = enumerate(self._pipeline.stages)
        manifests = {}
        for name, at in _first_uses([(stage.agent, ("stages", index, "agent")) for index, stage in stages]).items():
            if path := self._agent_path(name, at):
                with self._collecting():
                    manifests[name] = read_agent(path, self._root)
        return manifests

    def schemas(self, installed: Installed) -> dict[str, JsonObject]:
        typed = {name for plugin in self._pipeline.plugins for name in installed.artifact_types.get(plugin, ())}
        folder = self._root / "schemas" / "artifacts"
        present = {path.name for path in folder.glob("*.json")}
        schemas = {}
        for index, stage in enumerate(self._pipeline.stages):
            for position, artifact in enumerate(stage.produces):
                file = f"{artifact}.schema.json"
                if file in present:
                    with self._collecting():
                        schemas[artifact] = self._schema(folder / file)
                elif artifact not in typed and not stage.agent:
                    message = f'"{artifact}" has no schema, so any JSON object passes. Add schemas/artifacts/{file}.'
                    self.findings.append(Finding(("stages", index, "produces", position), message, "warning"))
        return schemas

    def _schema(self, path: Path) -> JsonObject:
        document = Document(path, label_of(path, self._root))
        for at, problem in located_schema_problems(document.value):
            document.report(at, f"not a valid schema: {problem}")
        document.raise_problems()
        return dict(document.value)

    def _skill_path(self, name: str, at: Location) -> Path | None:
        if len(name.encode()) > 500 or not all(map(_SKILL_STEP.fullmatch, name.encode().split(b"/"))):
            message = (
                f'the skill "{name:.80}" must be a short path inside skills/, with "/" between folders and no "..".'
            )
            self.findings.append(Finding(at, message))
            return None
        for folder in self._skill_folders:
            if (path := folder / f"{name}.md").is_file():
                if path.resolve().is_relative_to(folder.resolve()):
                    return path
                self.findings.append(
                    Finding(at, f'the skill "{name}" is a link that leaves skills/. Copy the file in.')
                )
                return None
        if at:
            fix = f" Write it in skills/{name}.md.{self._suggestion(name, self._skill_names)}"
            self.findings.append(Finding(at, f'the skill "{name}" is missing.{fix}', "unrunnable"))
        return None

    def _agent_path(self, name: str, at: Location) -> Path | None:
        if "@" in name:
            message = f'the range in "{name}" is not supported by this version. Write "{name.partition("@")[0]}".'
        elif not is_safe_name(name):
            message = unsafe_name_message("agent", name)
        else:
            paths = [path for file in MANIFEST_NAMES if (path := self._root / "agents" / name / file).is_file()]
            if len(paths) == 1:
                return paths[0]
            if paths:
                message = f"agents/{name} has both {' and '.join(MANIFEST_NAMES)}. Remove one."
            else:
                hint = self._suggestion(name, self._agent_names)
                message = f'the agent "{name}" is missing: there is no agents/{name}/{MANIFEST_NAMES[0]}.{hint}'
        self.findings.append(Finding(at, message))
        return None

    @cached_property
    def _skill_names(self) -> list[str]:
        return [
            path.relative_to(folder).with_suffix("").as_posix()
            for folder in self._skill_folders
            for path in folder.rglob("*.md")
            if path.is_file()
        ]

    @cached_property
    def _agent_names(self) -> list[str]:
        return [path.parent.name for file in MANIFEST_NAMES for path in self._root.glob(f"agents/*/{file}")]

    def _suggestion(self, name: str, known: list[str]) -> str:
        return did_you_mean(name, known) if len(self.findings) < _MAX_SUGGESTIONS else ""

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except InvalidFiles as invalid:
            self.problems += invalid.problems


def _tidied(text: str) -> str:
    """Editors add and remove trailing space, which should not make a skill another one."""
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n")) + "\n"


def _first_uses(uses: list[tuple[str | None, Location]]) -> dict[str, Location]:
    first: dict[str, Location] = {}
    for name, at in uses:
        if name is not None:
            first.setdefault(name, at)
    return first
