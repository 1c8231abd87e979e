"""Where each setting comes from, and what is refused before anything is spent."""

import pytest

from tests.lab import MODEL, by_stage, stage
from tests.scripted import buying, obliging
from tests.wire import Status


def origins(lab, *flags):
    return {row["name"]: (row["value"], row["origin"]) for row in lab.json("run", "p", "--dry-run", *flags)["settings"]}


def test_a_flag_wins_over_the_manifest_which_wins_over_the_config(lab):
    lab.pipeline(stage("a"))
    assert origins(lab)["policy"] == ("guided", "default")
    lab.configure(checkpoint={"policy": "manual_all"})
    assert origins(lab)["policy"] == ("manual_all", "config")
    lab.pipeline(stage("a"), default_checkpoint_policy="auto_noncreative", orchestration={"max_send_backs": 0})
    assert origins(lab)["policy"] == ("auto_noncreative", "manifest")
    found = origins(lab, "--policy", "guided", "--max-revisions", 0)
    assert [found[name] for name in ("policy", "max_revisions", "max_send_backs", "max_minutes", "model")] == [
        ("guided", "flag"),
        (0, "flag"),
        (0, "manifest"),
        (60, "default"),
        ("openai-compatible:scripted", "config"),
    ]
    assert lab.server.requests == [] and not (lab.root / "runs").exists()


@pytest.mark.parametrize(
    ("config", "manifest", "flags", "expected"),
    [
        (5, 1, [], (1, "manifest")),
        (1, 5, [], (1, "config")),
        (0, 5, [], (0, "config")),
        (1, 1, ["--budget=7"], (7, "flag")),
    ],
)
def test_the_budget_is_the_lower_of_two_unless_a_flag_names_it(lab, config, manifest, flags, expected):
    lab.configure(budget={"total_usd": config})
    lab.pipeline(stage("a"), orchestration={"budget_default_usd": manifest})
    value, origin = origins(lab, *flags)["budget_usd"]
    assert (float(value), origin) == expected


def test_a_stage_and_the_reviewer_may_have_models_of_their_own(lab):
    lab.configure(reviewer={"model": "critic", "price": MODEL["price"]})
    lab.pipeline(stage("a", reviewed=True), stage("b", "a", llm={"model": "special", "price": MODEL["price"]}))
    assert origins(lab)["model of b"] == ("openai-compatible:special", "manifest")
    lab.json("run", "p")
    assert [request.body["model"] for request in lab.server.requests] == ["scripted", "critic", "special"]


@pytest.mark.parametrize(
    ("llm", "keys", "flags", "code"),
    [
        ({"price": None}, {}, [], "unknown_price"),
        ({}, {}, ["--model", "openai-compatible:another"], "unknown_price"),
        ({"api_key_env": "ABSENT_KEY"}, {}, [], "missing_key"),
        ({}, {"tools": ["lathe"], "required_tools": ["lathe"]}, [], "missing_tool"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_exists(lab, llm, keys, flags, code):
    lab.configure(llm)
    lab.pipeline(stage("a"), stage("b", "a", **keys))
    for more in ([], ["--dry-run"]):
        assert lab.json("run", "p", *flags, *more, code=2)["error"]["code"] == code
    assert lab.server.requests == [] and lab.json("list") == []


def test_an_unknown_price_is_allowed_when_the_budget_only_observes(lab):
    lab.configure({"price": None}, budget={"mode": "observe"})
    lab.pipeline(stage("a"))
    assert lab.json("run", "p")["tokens_out"] == 20


def test_a_wrong_key_is_mended_and_the_attempt_goes_on(lab):
    lab.configure({"api_key_env": "STUDIO_KEY"})
    lab.write(".env", "STUDIO_KEY=wrong")
    lab.pipeline(stage("a"))
    lab.script = lambda turn: obliging(turn) if "right" in turn.request.headers["authorization"] else Status(401)
    assert lab.json("run", "p", code=1)["spent_usd"] == 0
    lab.write(".env", "STUDIO_KEY=right")
    assert by_stage(lab.json("resume"), "attempts") == {"a": 1}


def test_a_decision_is_kept_when_the_run_cannot_go_on(lab):
    lab.pipeline(stage("a", gate=True), stage("b", "a"))
    lab.json("run", "p", code=3)
    lab.configure({"api_key_env": "ABSENT_KEY"})
    assert "Your decision is recorded" in lab.refusal("approve")
    lab.configure()
    assert lab.json("resume")["status"] == "completed"


def test_a_new_model_restarts_the_open_attempt_at_no_cost_in_revisions_and_stays(lab):
    lab.configure({"price": None}, budget={"mode": "observe"})
    lab.pipeline(stage("a"), stage("b", "a", gate=True, tools=["buy"]), stage("c", "b"))
    lab.script = buying(1, "1")
    lab.json("run", "p", "--max-revisions", 0, code=3)
    lab.script = obliging
    status = lab.json("resume", "--model", "openai-compatible:thrifty", code=3)
    assert by_stage(status, "attempts") == {"a": 1, "b": 2, "c": 0}
    lab.json("approve")
    assert [request.body["model"] for request in lab.server.requests] == ["scripted"] * 2 + ["thrifty"] * 2
    assert len(lab.events("ModelsChanged")) == 2


def test_a_new_model_that_is_refused_changes_nothing(lab):
    lab.pipeline(stage("a", gate=True))
    lab.json("run", "p", code=3)
    before = lab.json("log")
    assert "price" in lab.refusal("resume", "--model", "openai-compatible:unpriced", "--budget", 3)
    assert lab.json("log") == before
