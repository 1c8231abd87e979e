"""The edit: every cut with its times and its reason, the music, and the end tag."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from openmontage.core.content import JsonObject, content_hash, quoted
from openmontage.core.plugin import ArtifactType, Assignment, Check, Context, DraftRejected
from openmontage.film.analysis import Analysis, analyse_unchanged
from openmontage.film.asset_manifest import repeated
from openmontage.film.cutting import make_cuts
from openmontage.film.preparation import Material
from openmontage.film.settings import FPS, ffmpeg_of, font_of, frame_size
from openmontage.film.shapes import INTEGER, NUMBER, TEXT, choice, listing, or_null, record, seconds, text, words
from openmontage.film.timing import to_frames, to_seconds, within_tolerance
from openmontage.media.timeline import LOOKS, Cut, EndTag, Move, Timeline, Transition

_TRANSITIONS, _MOVES = get_args(Transition), get_args(Move)
_CUT = record(
    dict.fromkeys(("slot_id", "shot_id", "shows", "reason"), TEXT)
    | dict.fromkeys(("start_seconds", "hold_seconds", "in_seconds", "out_seconds", "transition_seconds"), NUMBER)
    | {"transition": choice(_TRANSITIONS), "move": choice(_MOVES)}
)
_TIMED = dict.fromkeys(("start_seconds", "end_seconds"), NUMBER)
SCHEMA = record(
    dict.fromkeys(("width", "height", "fps", "frames"), INTEGER)
    | dict.fromkeys(("duration_seconds", "fade_in_seconds", "fade_out_seconds"), NUMBER)
    | {
        "look": choice([*LOOKS, "none"]),
        "cuts": listing(_CUT, 1),
        "music": or_null(record({"source": TEXT, "in_seconds": NUMBER, "fade_out_seconds": NUMBER, **_TIMED})),
        "end_tag": or_null(record({"text": TEXT, "palette": TEXT, "mode": TEXT, **_TIMED})),
        "adjustments": listing(TEXT),
    }
)


async def _assign(context: Context) -> Assignment:
    assets, brief = context.artifacts["asset_manifest"]["assets"], context.artifacts["brief"]
    if context.author == "compact_model":
        cuts = {
            asset["slot_id"]: record(
                {"reason": words(2, 28, r"\."), "transition": choice(_TRANSITIONS[:2] if at else ["cut"])}
            )
            for at, asset in enumerate(assets)
        }
        film = quoted("film", {"title": brief["title"], "tone": brief["tone"]})
        shots = quoted("shots", {asset["slot_id"]: asset["description"][:70] for asset in assets})
        return Assignment(record(cuts), f"{film}\n{shots}\nFor each shot, give a short reason and a transition.")
    cut = record(
        {"slot_id": choice(asset["slot_id"] for asset in assets), "reason": text(300, "What this shot does here.")},
        {
            "transition": choice(_TRANSITIONS, "How this shot is entered. Default: cut. A fade goes through black."),
            "transition_seconds": seconds(0, 3, "Default: by the tone, as far as the shots allow."),
            "hold_seconds": seconds(0.5, 60, "Default: the asset's, fitted to the duration."),
            "in_seconds": seconds(0, 86_400, "In the source file. Default: where most happens."),
            "move": choice(_MOVES, "For a still. Default: in and out by turns."),
        },
    )
    optional = {"look": choice([*LOOKS, "none"], "The grade. Default: the tone's.")}
    if (brief["metadata"]["music_plan"] or {}).get("source") == "supplied":
        optional["music"] = record({}, {"in_seconds": seconds(0, 86_400, "Where in the track to begin. Default: 0.")})
    return Assignment(record({"cuts": listing(cut, 1) | {"description": "In the order of the film."}}, optional))


async def _complete(draft: JsonObject, context: Context) -> JsonObject:
    brief = context.artifacts["brief"]
    by_slot = {asset["slot_id"]: asset for asset in context.artifacts["asset_manifest"]["assets"]}
    choices = draft.get("cuts") or [{"slot_id": slot, **draft[slot]} for slot in by_slot]
    if twice := repeated([cut["slot_id"] for cut in choices]):
        raise DraftRejected(f"{', '.join(twice)} is cut in twice. Each shot can be used once.")
    assets = [by_slot[cut["slot_id"]] for cut in choices]
    analyses = await analyses_of(assets, context)
    tag = brief["metadata"]["end_tag_plan"]
    card = to_frames(tag["duration"]) if tag and tag["mode"] == "concat" else 0
    cuts, adjustments = make_cuts(choices, assets, analyses, brief["tone"], to_frames(brief["duration_seconds"]) - card)
    adjustments += [f"{slot} is left out." for slot in by_slot if slot not in {cut["slot_id"] for cut in cuts}]
    frames = sum(to_frames(cut["hold_seconds"]) for cut in cuts) + card
    length = to_seconds(frames)
    width, height = frame_size(context.settings, brief["profile"])
    edit = {
        "width": width,
        "height": height,
        "fps": FPS,
        "frames": frames,
        "duration_seconds": length,
        "look": draft.get("look", brief["tone"]),
        "fade_in_seconds": 0.0 if cuts[0]["transition"] == "fade" else to_seconds(min(12, frames // 20)),
        "fade_out_seconds": to_seconds(min(24, frames // 15, to_frames(tag["duration"]) // 4 if tag else 24)),
        "cuts": cuts,
        "music": _music(draft, context, length),
        "end_tag": tag
        and {key: tag[key] for key in ("text", "palette", "mode")}
        | {"start_seconds": to_seconds(frames - to_frames(tag["duration"])), "end_seconds": length},
        "adjustments": adjustments,
    }
    if problems := picture_timeline(edit, assets, analyses, context).problems():
        raise DraftRejected(*problems)
    return edit


async def analyses_of(assets: list[JsonObject], context: Context) -> list[Analysis]:
    ffmpeg = ffmpeg_of(context.settings)
    return [await analyse_unchanged(ffmpeg, asset["path"], asset["sha256"]) for asset in assets]


def _music(draft: JsonObject, context: Context, length: float) -> JsonObject | None:
    brief = context.artifacts["brief"]
    if not (plan := brief["metadata"]["music_plan"]):
        return None
    timing = {
        "in_seconds": (draft.get("music") or {}).get("in_seconds", 0.0),
        "start_seconds": 0.0,
        "end_seconds": length,
    }
    if plan["source"] == "supplied":
        return {
            **plan,
            **(Material.of(context).music or {}),
            **timing,
            "fade_out_seconds": round(min(2.5, length / 4), 2),
        }
    # The score ends by itself, and differs from film to film without differing from render to render.
    seed = int(content_hash(brief["title"])[:8], 16)
    return {**plan, "seed": seed, **timing, "fade_out_seconds": round(min(1.0, length / 8), 2)}


def picture_timeline(
    edit: JsonObject, assets: list[JsonObject], analyses: list[Analysis], context: Context
) -> Timeline:
    """`assets` and `analyses` are in the order of the cuts. The music is for the caller to add."""
    cuts = tuple(
        Cut(
            Path(asset["path"]),
            analysis.sha256,
            analysis.info,
            cut["in_seconds"],
            to_frames(cut["hold_seconds"]),
            cut["transition"],
            to_frames(cut["transition_seconds"]),
            cut["move"],
        )
        for cut, asset, analysis in zip(edit["cuts"], assets, analyses, strict=True)
    )
    timeline = Timeline(
        edit["width"],
        edit["height"],
        edit["fps"],
        cuts,
        fade_in_frames=to_frames(edit["fade_in_seconds"]),
        fade_out_frames=to_frames(edit["fade_out_seconds"]),
        look=None if edit["look"] == "none" else edit["look"],
    )
    if not (tag := edit["end_tag"]):
        return timeline
    frames = edit["frames"] - to_frames(tag["start_seconds"])
    return replace(
        timeline, end_tag=EndTag(tag["text"], tag["palette"], frames, tag["mode"], font_of(context.settings))
    )


def _describe(edit: JsonObject) -> str:
    lines = [
        f"{len(edit['cuts'])} cuts, {edit['duration_seconds']:g} s, "
        f"{edit['width']}x{edit['height']}, look: {edit['look']}"
    ]
    for cut in edit["cuts"]:
        lines.append(
            f"  {cut['start_seconds']:6.1f} s  {cut['transition']:<9}{cut['shows']} "
            f"({cut['slot_id']}, {cut['hold_seconds']:.1f} s)"
        )
        lines.append(" " * 21 + cut["reason"])
    if tag := edit["end_tag"]:
        lines.append(f'  {tag["start_seconds"]:6.1f} s  {tag["mode"]:<9}"{tag["text"]}"')
    if music := edit["music"]:
        lines.append(f"Music: {music.get('title') or 'an original ' + music['tone'] + ' score'}, throughout")
    return "\n".join([*lines, *edit["adjustments"]])


def _keeps_duration(outputs: JsonObject, context: Context) -> list[str]:
    length, duration = outputs["edit_decisions"]["duration_seconds"], context.artifacts["brief"]["duration_seconds"]
    message = (
        f"The edit runs {length:.1f} s, more than 10% from the brief's {duration:g} s. Change or leave out some holds."
    )
    return [] if within_tolerance(length, duration) else [message]


TYPE = ArtifactType("edit_decisions", SCHEMA, _assign, _complete, _describe)
CHECKS = (Check("edit_keeps_duration", _keeps_duration),)
