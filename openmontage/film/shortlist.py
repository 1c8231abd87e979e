"""Narrows a library to what a compact model can choose from.

Shown a whole list, such a model picks by position, whatever the topic. So code ranks the shots by meaning, against
the topic and the model's own brief, and the model chooses and orders within that.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from openmontage.core.content import JsonObject
from openmontage.core.progress import Progress
from openmontage.film.library import Shot
from openmontage.film.meaning import embed
from openmontage.film.search import quality, terms
from openmontage.film.settings import FPS

_SECONDS_A_SHOT = {"urgent": 2.8, "wry": 3.4}
_USUAL_SECONDS_A_SHOT = 4.0
_LONGEST_EASY_HOLD = 6 * FPS
_SPARES = 2
_REPEAT_PENALTY = 0.25
_LABEL_CHARACTERS = 70
_REFUSAL = re.compile(r"\b(?:no|not|without|drop|remove|lose|cut out|less|fewer|avoid|skip)\b([^.,;!]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    label: str  # what the model reads and writes; no two are alike
    shot: Shot
    relevance: float
    progression: float  # from the film's opening image toward its closing one
    ending: float  # likeness to the closing image


@dataclass(frozen=True)
class Shortlist:
    candidates: list[Candidate]  # most relevant first
    needed: int

    @property
    def acts(self) -> list[list[Candidate]]:
        ordered = sorted(self.candidates, key=lambda candidate: candidate.progression)
        count = min(3, len(ordered))
        return [ordered[len(ordered) * act // count : len(ordered) * (act + 1) // count] for act in range(count)]


def is_enough(chosen: Sequence[Candidate], seconds: float) -> bool:
    return sum(min(candidate.shot.frames, _LONGEST_EASY_HOLD) for candidate in chosen) >= seconds * FPS * 1.1


async def subjects_near(shots: list[Shot], topic: str | None, count: int, progress: Progress) -> list[str]:
    """With no topic, the subjects that are most typical of the footage."""
    subjects = list(dict.fromkeys(shot.description for shot in shots))
    vectors = await embed(subjects, progress)
    centre = (await embed([topic], progress))[0] if topic else vectors.mean(axis=0)
    return [subjects[at][:_LABEL_CHARACTERS] for at in np.argsort(-vectors @ centre, kind="stable")[:count]]


async def shortlist(shots: list[Shot], brief: JsonObject, notes: Sequence[str], progress: Progress) -> Shortlist:
    # To a sentence model, "no coffee" is about coffee, so what a note turns down is taken out by its words.
    unwanted = {term for note in notes for phrase in _REFUSAL.findall(note) for term in terms(phrase)}
    wishes = [wish for note in notes if (wish := _REFUSAL.sub("", note).strip(" .,;!"))]
    metadata = brief["metadata"]
    images = [metadata["opening_image"], metadata["closing_image"]]
    theme, title, opening, closing, *wished = await embed(
        [brief["topic"] or brief["title"], brief["title"], *images, *wishes], progress
    )
    vectors = await embed([shot.description for shot in shots], progress)
    relevance = vectors @ (0.8 * theme + 0.2 * title) + 0.3 * np.maximum(vectors @ opening, vectors @ closing)
    for wish in wished:
        relevance += vectors @ wish
    seen: Counter[str] = Counter()
    ranked = []
    for at in sorted(range(len(shots)), key=lambda at: -quality(shots[at])):
        shot, label = shots[at], shots[at].description[:_LABEL_CHARACTERS]
        score = relevance[at] + 0.25 * quality(shot) - _REPEAT_PENALTY * seen[label] - 9 * bool(terms(label) & unwanted)
        seen[label] += 1
        label += f" ({seen[label]})" * (seen[label] > 1)
        ranked.append(Candidate(label, shot, score, vectors[at] @ (closing - opening), vectors[at] @ closing))
    ranked.sort(key=lambda candidate: -candidate.relevance)
    seconds = brief["duration_seconds"]
    needed = min(max(round(seconds / _SECONDS_A_SHOT.get(brief["tone"], _USUAL_SECONDS_A_SHOT)), 3), len(ranked))
    while needed < len(ranked) and not is_enough(ranked[:needed], seconds):
        needed += 1
    spares = [candidate for candidate in ranked[needed : needed + _SPARES] if not terms(candidate.label) & unwanted]
    return Shortlist(ranked[:needed] + spares, needed)
