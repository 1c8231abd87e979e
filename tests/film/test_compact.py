"""The short drafts of small models. These use the real sentence model, which is downloaded once."""

import pytest

from tests.clips import make_still
from tests.film.crew import first_answer

SUBJECTS = ["a spaniel", "a tabby cat", "a grazing horse", "a tax form", "a server rack", "a parking meter"]


@pytest.fixture
def footage(production, tmp_path):
    production.compact = True
    production.configure()
    for turn, subject in enumerate(SUBJECTS):
        make_still(
            tmp_path / "footage" / f"{subject}.png", f"{('testsrc2', 'smptebars', 'testsrc')[turn % 3]},rotate={turn}"
        )
    return tmp_path / "footage"


def planned(studio, status):
    return [slot["description"] for slot in studio.show(status.id, "scene_plan")["slots"]]


async def test_the_first_answer_to_everything_makes_a_film_on_the_topic(production, studio, footage):
    status = await studio.run("documentary-montage", {"topic": "animals", "footage": footage, "duration": 9}, yes=True)
    assert status.reason is None
    assert status.status == "completed" and not any(stage.revisions for stage in status.stages)
    assert sorted(planned(studio, status)) == ["grazing horse", "spaniel", "tabby cat"]
    assert studio.show(status.id, "brief")["tone"] == "wry"
    assets = studio.show(status.id, "asset_manifest")["assets"]
    assert [asset["description"] for asset in assets] == planned(studio, status)
    assert all(asset["runners_up"] for asset in assets)
    for turn in production.turns:
        assert list(turn.request.tools) == ["submit"] and "## Notes" not in turn.messages[0]["content"]


async def test_a_note_can_turn_a_shot_down_and_ask_for_another(production, studio, footage):
    status = await production.until(studio, "scene_plan", topic="animals", footage=footage, duration=9)
    status = await studio.revise(status.id, note="No cats, open on the horse and end on the parking meter.")
    assert planned(studio, status) == ["grazing horse", "spaniel", "parking meter"]


async def test_the_sample_film_runs_from_the_street_to_the_stars(production, studio, footage):
    order = planned(studio, await production.until(studio, "scene_plan"))
    assert "street" in order[0] and "galaxies" in order[-1]
    assert all("space" in subject for subject in order[-3:])


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("the rain falls on the city, a reminder of all our hopes.", "The rain falls on the city."),
        (
            "We are not just people, we are all of us made of stars.",
            "We are not just people, we are all of us made of stars.",
        ),
        (
            "When the last bus has gone, the street belongs to the cats.",
            "When the last bus has gone, the street belongs to the cats.",
        ),
    ],
)
async def test_a_long_closing_line_loses_only_an_afterthought(production, studio, footage, written, shown):
    def brief(turn):
        draft = first_answer(turn.request.tools["submit"]["properties"]["brief"])
        return draft | {key: written for key in draft if key.startswith("closing_line")}

    production.drafts = {"brief": brief}
    status = await production.until(studio, "idea", footage=footage)
    assert studio.show(status.id, "brief")["metadata"]["end_tag_plan"]["text"] == shown
