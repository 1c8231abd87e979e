"""An agent's manifest. Reading it never imports the agent's code."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from openmontage.core.content import Json, JsonObject
from openmontage.core.schemas import located_schema_problems
from openmontage.project.documents import Document
from openmontage.project.shapes import Shape, Text, not_supported
from openmontage.project.text import label_of

MANIFEST_NAMES = ("agent_manifest.json", "manifest.json")

_SEMVER = re.compile(r"(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[\w-]+(\.[\w-]+)*)?(\+[\w-]+(\.[\w-]+)*)?", re.ASCII)


def read_agent(path: Path, root: Path) -> JsonObject:
    """The manifest as written, with its `folder`. Raises `InvalidFiles`."""
    document = Document(path, label_of(path, root))
    shape = _AgentShape.read(document.value, (), document)
    if shape.name and shape.name != path.parent.name:
        document.report(("name",), f'the agent "{shape.name}" is in the folder "{path.parent.name}". Rename one.')
    for key in ("input_schema", "output_schema"):
        if key in shape.model_fields_set:
            for at, problem in located_schema_problems(getattr(shape, key)):
                document.report((key, *at), f"{key} is not a valid schema: {problem}")
    if shape.run is not None:
        _RunShape.read(shape.run, ("run",), document)
    document.raise_problems()
    return shape.model_dump(exclude_unset=True) | {"folder": label_of(path.parent, root)}


def _semver(value: str) -> str:
    if not _SEMVER.fullmatch(value):
        raise ValueError(f'must be a semantic version such as "1.0.0", not "{value:.60}".')
    return value


def _function(value: str) -> str:
    module, _, function = value.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), function]):
        raise ValueError(f'must be "module:function", such as "agent:run", not "{value:.60}".')
    return value


def _codes(value: Json) -> Json:
    if not isinstance(value, list | dict):
        raise ValueError('must be a list, such as ["CLIENT_EMPTY_TEXT"], or a map by code.')
    return value


class _AgentShape(Shape):
    required_keys = ("name", "version", "input_schema", "output_schema", "run")

    name: Text = ""
    version: Annotated[str, AfterValidator(_semver)] = ""
    description: str = ""
    input_schema: Json = None
    output_schema: Json = None
    error_codes: Annotated[Json, AfterValidator(_codes)] = None
    compatibility: Json = None
    run: Json = None


class _RunShape(Shape):
    required_keys = ("python",)
    refused_keys = not_supported("skill", "command", "url", fix='Use {"python": "module:function"}.')

    python: Annotated[str, AfterValidator(_function)] = ""
