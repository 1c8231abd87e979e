"""A pipeline as the engine sees it, once its manifest has been read and found sound."""

from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from openmontage.core.content import Json, JsonObject

Policy: TypeAlias = Literal["guided", "manual_all", "auto_noncreative"]
InputType: TypeAlias = Literal["string", "number", "integer", "boolean", "path"]


@dataclass(frozen=True)
class Input:
    """A typed run input. `topic` is the positional argument of `run`; each other becomes a flag."""

    type: InputType = "string"
    description: str = ""
    required: bool = False
    multiple: bool = False
    default: Json = None
    choices: list[Json] | None = None
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class CheckUse:
    """A check on a stage: a plugin's by `name`, or else a CEL `expr` with its `message`."""

    name: str | None = None
    expr: str | None = None
    message: str = ""


@dataclass(frozen=True)
class Stage:
    name: str
    skill: str | None = None
    agent: str | None = None
    produces: list[str] = field(default_factory=list)
    required_artifacts_in: list[str] = field(default_factory=list)
    optional_artifacts_in: list[str] = field(default_factory=list)
    tools_available: list[str] = field(default_factory=list)
    required_tools: list[str] = field(default_factory=list)
    optional_tools: list[str] = field(default_factory=list)
    checkpoint_required: bool = True
    human_approval_default: bool = False
    creative: bool = True
    review_focus: list[str] = field(default_factory=list)
    success_criteria: list[str] = field(default_factory=list)
    checks: list[CheckUse] = field(default_factory=list)
    max_turns: int = 20
    llm: JsonObject | None = None  # the keys of the config's `llm` that the stage sets, as written
    context: JsonObject = field(default_factory=dict)  # descriptive keys, shown to the director

    @property
    def needs(self) -> list[str]:
        return self.required_artifacts_in + self.optional_artifacts_in

    @property
    def has_criteria(self) -> bool:
        return bool(self.review_focus or self.success_criteria)

    def is_gated(self, policy: Policy) -> bool:
        if policy == "manual_all":
            return self.checkpoint_required or self.human_approval_default
        return self.human_approval_default and (self.creative or policy == "guided")


@dataclass(frozen=True)
class Pipeline:
    name: str
    version: str
    stages: list[Stage]  # in run order: each after its producers, and otherwise as the manifest lists them
    description: str = ""
    category: str | None = None
    stability: str | None = None
    policy: Policy | None = None
    required_skills: list[str] = field(default_factory=list)
    producer_skill: str | None = None  # `orchestration.skill`
    budget_usd: str | None = None  # a decimal, as text so that it stays exact in JSON
    max_revisions: int | None = None
    max_send_backs: int | None = None
    max_minutes: float | None = None
    inputs: dict[str, Input] = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    context: JsonObject = field(default_factory=dict)  # descriptive keys, shown to the directors

    def to_json(self) -> JsonObject:
        # Not `asdict`, whose deep copy takes longer than running a large graph's bookkeeping.
        stages = [vars(stage) | {"checks": list(map(vars, stage.checks))} for stage in self.stages]
        return vars(self) | {"stages": stages, "inputs": {name: vars(spec) for name, spec in self.inputs.items()}}

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        stages = [
            Stage(**{**stage, "checks": [CheckUse(**check) for check in stage["checks"]]}) for stage in data["stages"]
        ]
        inputs = {name: Input(**spec) for name, spec in data["inputs"].items()}
        return cls(**{**data, "stages": stages, "inputs": inputs})
