"""What a run freezes when it starts."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from openmontage.core.content import JsonObject
from openmontage.core.errors import Refused, did_you_mean
from openmontage.core.limits import Limits
from openmontage.core.pipeline import Pipeline, Policy, Stage


@dataclass(frozen=True)
class RunSpec:
    pipeline: Pipeline
    policy: Policy = "guided"
    limits: Limits = field(default_factory=Limits)
    inputs: JsonObject = field(default_factory=dict)
    skills: dict[str, str] = field(default_factory=dict)
    schemas: dict[str, JsonObject] = field(default_factory=dict)
    agents: dict[str, JsonObject] = field(default_factory=dict)
    prepared: dict[str, str] = field(default_factory=dict)  # by plugin: the hash of what it found out beforehand
    source: str = ""  # the pipeline's name or path, to load it again
    flags: JsonObject = field(default_factory=dict)  # the policy and limits that its user chose, for a fork to keep

    @cached_property
    def stages(self) -> dict[str, Stage]:
        return {stage.name: stage for stage in self.pipeline.stages}

    @cached_property
    def producer_of(self) -> dict[str, str]:
        return {artifact: stage.name for stage in self.pipeline.stages for artifact in stage.produces}

    @cached_property
    def parents(self) -> dict[str, set[str]]:
        made = self.producer_of
        return {stage.name: {made[need] for need in stage.needs if need in made} for stage in self.pipeline.stages}

    @cached_property
    def children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {name: [] for name in self.stages}
        for name, parents in self.parents.items():
            for parent in parents:
                children[parent].append(name)
        return children

    def producer(self, artifact: str) -> str:
        if artifact not in self.producer_of:
            hint = did_you_mean(artifact, self.producer_of) or f" It has: {', '.join(list(self.producer_of)[:20])}."
            raise Refused(f'This run has no artifact "{artifact}".{hint}')
        return self.producer_of[artifact]

    def ancestors(self, stage: str) -> list[str]:
        """In run order."""
        found: set[str] = set()
        edge = self.parents[stage]
        while edge:
            found |= edge
            edge = {parent for name in edge for parent in self.parents[name]} - found
        return [name for name in self.stages if name in found]

    def to_json(self) -> JsonObject:
        plain = ("policy", "inputs", "skills", "schemas", "agents", "prepared", "source", "flags")
        return {
            "pipeline": self.pipeline.to_json(),
            "limits": self.limits.to_json(),
            **{name: getattr(self, name) for name in plain},
        }

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        typed = {"pipeline": Pipeline.from_json(data["pipeline"]), "limits": Limits().changed(data["limits"])}
        return cls(**{**data, **typed})
