"""The asset manifest: one shot for each slot, with where it came from."""

from collections import Counter
from dataclasses import asdict

from openmontage.core.content import JsonObject, quoted
from openmontage.core.errors import did_you_mean
from openmontage.core.plugin import ArtifactType, Assignment, Check, Context, DraftRejected
from openmontage.film.inventory import card
from openmontage.film.library import Shot, longest_film
from openmontage.film.preparation import Material
from openmontage.film.search import Search, quality
from openmontage.film.shapes import INTEGER, NUMBER, TEXT, choice, listing, or_null, record, text
from openmontage.film.timing import fit, to_frames, to_seconds, within_tolerance

_RUNNERS_UP = 3
_ASSET = record(
    dict.fromkeys(("slot_id", "shot_id", "description", "path", "sha256", "origin", "licence"), TEXT)
    | dict.fromkeys(("start_seconds", "end_seconds", "hold_seconds", "score"), NUMBER)
    | {"kind": choice(["clip", "still"]), "width": INTEGER, "height": INTEGER, "author": or_null(TEXT)}
    | {"runners_up": listing(TEXT)}
)
SCHEMA = record({"assets": listing(_ASSET, 1), "duration_seconds": NUMBER, "adjustments": listing(TEXT)})


def _candidates(context: Context) -> dict[str, list[tuple[Shot, float]]]:
    slots = context.artifacts["scene_plan"]["slots"]
    matches = Search(Material.of(context).shots).cast([slot["queries"] for slot in slots])
    return {slot["id"]: found for slot, found in zip(slots, matches, strict=True)}


async def _assign(context: Context) -> Assignment:
    candidates = _candidates(context)
    if context.author != "compact_model":
        pick = record(
            {"slot_id": choice(candidates), "shot_id": text(80, "A candidate's, or any from search_footage.")}
        )
        cards = {slot: [card(*match) for match in found[: 1 + _RUNNERS_UP]] for slot, found in candidates.items()}
        advice = "The first candidates never clash. A slot that you leave out is dropped, and the rest are retimed."
        return Assignment(
            record({"assets": listing(pick, 1)}), f"{quoted('candidates for each slot', cards)}\n{advice}"
        )
    # No shot is offered to two slots, and each offer is about as good as the first, so any answer is sound.
    offered = {found[0][0].shot_id for found in candidates.values() if found}
    options, lines = {}, {}
    for slot in context.artifacts["scene_plan"]["slots"]:
        if found := candidates[slot["id"]]:
            best, top = found[0]
            least = min(best.frames, to_frames(slot["hold_seconds"]))
            equals = [
                shot.shot_id
                for shot, score in found[1:]
                if score >= top and shot.frames >= least and quality(shot) >= quality(best) - 0.03
            ]
            options[slot["id"]] = [best.shot_id, *[id for id in equals if id not in offered][:2]]
            offered.update(options[slot["id"]])
            lines[slot["id"]] = slot["description"][:70]
    schema = record({slot: choice(ids) for slot, ids in options.items()})
    return Assignment(schema, f"{quoted('slots', lines)}\nGive the shot for each slot.")


async def _complete(draft: JsonObject, context: Context) -> JsonObject:
    material, candidates = Material.of(context), _candidates(context)
    shots = {shot.shot_id: shot for shot in material.shots}
    picks = draft if context.author == "compact_model" else _picks(draft["assets"], shots)
    planned, duration = context.artifacts["scene_plan"]["slots"], context.artifacts["brief"]["duration_seconds"]
    slots = [slot for slot in planned if slot["id"] in picks]
    chosen = [shots[picks[slot["id"]]] for slot in slots]
    holds = fit([slot["hold_seconds"] for slot in slots], [shot.frames for shot in chosen], to_frames(duration))
    length = to_seconds(sum(holds))
    if not within_tolerance(length, duration):
        raise DraftRejected(
            f"These shots make {length:.1f} s, more than 10% from the film's {duration:g} s. Fill more slots, or take "
            f"longer shots. The longest film that the footage supports is {longest_film(material.shots):.1f} s."
        )
    adjustments = [
        f'Dropped {slot["id"]}, "{slot["description"]}": no shot {"was taken" if candidates[slot["id"]] else "fits"}.'
        for slot in planned
        if slot["id"] not in picks
    ]
    assets = []
    for slot, shot, hold in zip(slots, chosen, holds, strict=True):
        scores = {found.shot_id: score for found, score in candidates[slot["id"]]}
        if shot.shot_id not in scores:
            adjustments.append(f'{slot["id"]} takes "{shot.description}", which does not match its queries.')
        facts = {key: value for key, value in asdict(shot).items() if key in _ASSET["properties"]}
        others = [id for id in scores if id not in picks.values()][:_RUNNERS_UP]
        timing = {"hold_seconds": to_seconds(hold), "score": scores.get(shot.shot_id, 0.0), "runners_up": others}
        assets.append({"slot_id": slot["id"], **facts, **timing})
    if any(abs(to_frames(slot["hold_seconds"]) - hold) > 1 for slot, hold in zip(slots, holds, strict=True)):
        adjustments.append(f"Holds were retimed to fit the shots. The film runs {length:.1f} s of {duration:g} s.")
    return {"assets": assets, "duration_seconds": length, "adjustments": adjustments}


def _picks(assets: list[JsonObject], shots: dict[str, Shot]) -> dict[str, str]:
    problems = [f"{slot} has more than one shot." for slot in repeated([asset["slot_id"] for asset in assets])]
    for id in (asset["shot_id"] for asset in assets):
        if id not in shots:
            problems.append(f'There is no shot "{id}".{did_you_mean(id, shots)}')
    if problems:
        raise DraftRejected(*problems)
    return {asset["slot_id"]: asset["shot_id"] for asset in assets}


def repeated(ids: list[str]) -> list[str]:
    return [id for id, count in Counter(ids).items() if count > 1]


def _describe(manifest: JsonObject) -> str:
    lines = [f"{len(manifest['assets'])} shots, {manifest['duration_seconds']:g} s"]
    for asset in manifest["assets"]:
        span = "still" if asset["kind"] == "still" else f"{asset['start_seconds']:.1f}-{asset['end_seconds']:.1f} s"
        lines.append(
            f"  {asset['slot_id']:<4}{asset['hold_seconds']:5.1f} s  {asset['description']}  [{asset['shot_id']}]"
        )
        facts = [asset["origin"], span, f"{asset['width']}x{asset['height']}", asset["author"], asset["licence"]]
        lines.append(" " * 15 + ", ".join(filter(None, facts)))
        if asset["runners_up"]:
            lines.append(" " * 15 + f"runners-up: {', '.join(asset['runners_up'])}")
    return "\n".join([*lines, *manifest["adjustments"]])


def _no_shot_twice(outputs: JsonObject, _: Context) -> list[str]:
    twice = repeated([asset["shot_id"] for asset in outputs["asset_manifest"]["assets"]])
    return [
        f'The shot "{id}" is used twice. Give one of its slots another shot, or leave that slot out.' for id in twice
    ]


TYPE = ArtifactType("asset_manifest", SCHEMA, _assign, _complete, _describe)
CHECKS = (Check("no_shot_twice", _no_shot_twice),)
