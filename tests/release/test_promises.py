"""What a release offered still works, and what it stored still opens. The memory's files are in its own tests."""

import json
import os
import re
import shutil
from unittest import mock

import psycopg
import pytest

import graphmind
from graphmind.runs.store import bookmarks
from tests.release import freeze, frozen_agent
from tests.replay.scripted_model import ANSWER, ScriptedModel
from tests.runs.desk import Desk
from tests.spans import agent
from tests.support import ROOT

each_database = pytest.mark.parametrize("release", sorted(freeze.RELEASED.glob("runs-*")), ids=lambda path: path.name)


def breaks(promised, now, path=""):
    """All that was promised must still be there, and whatever is newly taken must be optional."""
    if isinstance(promised, dict) and isinstance(now, dict):
        found = [
            f"{path}/{key} is new and required"
            for key in now.keys() - promised.keys()
            if path.endswith("/takes") and not now[key]["optional"]
        ]
        for key, value in promised.items():
            if (key, value) != ("optional", False):
                found += breaks(value, now[key], f"{path}/{key}") if key in now else [f"{path}/{key} is gone"]
        return found
    if isinstance(promised, list) and isinstance(now, list) and len(promised) == len(now):
        return [each for n, pair in enumerate(zip(promised, now, strict=True)) for each in breaks(*pair, f"{path}/{n}")]
    return [] if promised == now else [f"{path} was {promised!r} and is {now!r}"]


def test_the_check_tells_a_break_from_an_addition():
    promised = {"f": {"takes": {"a": {"optional": True, "place": 0}}}, "g": {}}
    added = {"a": {"optional": True, "place": 0}, "b": {"optional": True}}
    assert breaks(promised, {"f": {"takes": added}, "g": {}, "h": {}}) == []
    assert (
        len(breaks(promised, {"f": {"takes": {"a": {"optional": False, "place": 1}, "b": {"optional": False}}}})) == 4
    )


def test_every_documented_tool_command_name_route_and_setting_is_still_there():
    released = sorted(freeze.RELEASED.glob("interface-*.json"))
    assert released
    promises = [freeze.documented(json.loads(path.read_text())) for path in released]
    assert [each for promised in promises for each in breaks(promised, freeze.interface())] == []


def test_the_routes_under_api_that_are_promised_are_those_that_the_docs_show():
    pages = [ROOT / "README.md", *(path for path in (ROOT / "docs").rglob("*.md") if path.name != "architecture.md")]
    shown = {route for page in pages for route in re.findall(r"/api/[\w/-]+", page.read_text("utf-8"))}
    routes = freeze.interface()["routes"]
    promised = freeze.documented({"routes": routes})["routes"]
    assert {route for route in promised if route.startswith("/api/")} == shown & routes.keys()


def assert_reads_the_same(release, desk):
    """A failure may get another signature, if it stays apart from the others and the notes on it come back."""
    text, now = (release / "answers.json").read_text(), freeze.answers(desk)
    former = [error.get("noteEntity") for error in json.loads(text)["errors"]["errors"]]
    if not any(former):  # Release 1.0 had no notes on one failure.
        assert breaks(json.loads(text), now) == []
        return
    renamed = set(zip(former, (error["noteEntity"] for error in now["errors"]["errors"]), strict=True))
    assert len(renamed) == len(set(former)) == len({new for _, new in renamed})
    for old, new in renamed:
        text = text.replace(old.rpartition("#")[2], new.rpartition("#")[2])
        desk.workspace.memory.remember(old, [f"A note on {old}"])
    assert breaks(json.loads(text), now) == []
    notes = [error["notes"] for error in desk.ask("find_errors", limit=100, source="all")["errors"]]
    assert notes == [[f"A note on {old}"] for old in former]


@each_database
def test_a_released_database_opens_whole_takes_new_runs_and_empties(release, db):
    if db.startswith("postgresql://"):
        with psycopg.connect(db) as raw:
            raw.execute((release / "postgres.sql").read_text("utf-8"))
    else:
        shutil.copyfile(release / "runs.db", db)
    with Desk(db) as desk:
        assert_reads_the_same(release, desk)
        for chat in release.glob("removed-chat.jsonl"):
            turn = json.loads(chat.read_text().partition("\n")[0])["uuid"]
            with desk.store.reading() as reader:
                assert bookmarks.removed_by_user(reader.session, [turn]) == {turn}
        desk.send(agent("root", trace="new"))
        assert desk.run("new")["status"] == "ok"
        desk.store.prune(keep=0)
        # Had the words of a payload come to be read differently, these would be left behind in the index.
        with desk.store.reading() as reader:
            assert [
                len(reader.session.find_words([word], 2**62, 1)) for word in ("refund", "1042", "jose", "退", "role")
            ] == [0] * 5


@each_database
def test_a_released_export_imports_whole(release, tmp_path):
    with Desk(tmp_path / "runs.db") as desk:
        desk.load(release / "export.jsonl")
        assert_reads_the_same(release, desk)


def test_a_test_recording_of_today_and_of_each_release_replays(tmp_path, monkeypatch):
    freeze.record_model_calls(tmp_path / "today.jsonl")
    monkeypatch.setenv("GRAPHMIND_DISABLED", "1")
    for recording in [tmp_path / "today.jsonl", *freeze.RELEASED.glob("runs-*/recording.jsonl")]:
        with ScriptedModel() as model, mock.patch.dict(os.environ, model.variables), graphmind.replay(recording):
            assert frozen_agent.refund() == ANSWER, recording
        assert model.seen == [], recording


def test_recorded_requests_and_tools_of_today_and_of_each_release_replay(tmp_path):
    freeze.record_requests(tmp_path / "today.jsonl")
    for recording in [tmp_path / "today.jsonl", *freeze.RELEASED.glob("runs-*/requests.jsonl")]:
        with (
            ScriptedModel() as model,
            mock.patch.dict(os.environ, frozen_agent.through(model), ORDER_TABLE="live", GRAPHMIND_DISABLED="1"),
            graphmind.replay(recording, recorded="save_order"),
        ):
            assert frozen_agent.notify() == ("recorded", {"sent": True}), recording
        assert model.seen == [], recording
