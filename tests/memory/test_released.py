"""The graph and the history that each release wrote open whole."""

import json
import shutil

import pytest

from graphmind import Memory
from tests.memory import released
from tests.support import DATA

RELEASES = sorted(path.name for path in (DATA / "released").glob("memory-*"))


@pytest.fixture(params=[*RELEASES, "frozen now"])
def release(request, memory, tmp_path):
    """A release's folder. Its graph and history are put in the place of the memory's."""
    folder = DATA / "released" / request.param
    if request.param not in RELEASES:
        released.freeze(folder := tmp_path / "frozen")
    released.history_of(memory).parent.mkdir()
    shutil.copyfile(folder / "graph.json", memory.path)
    shutil.copyfile(folder / "history.jsonl", released.history_of(memory))
    return folder


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_bytes())


def test_the_answers_are_the_same(memory, expected):
    assert memory.read_graph() == expected["graph"]
    assert memory.memory_history() == expected["history"]
    assert released.dated_facts(memory) == expected.get("datedFacts", {})


def test_each_layout_is_written_back_as_it_was(memory, release):
    for path in release.glob("graph.json*"):
        assert Memory(path).export(path.suffix[1:]).encode() == path.read_bytes()
        assert released.dated_facts(Memory(path)) == released.dated_facts(memory)


def test_undoing_every_change_leads_back_to_the_beginning(memory, expected):
    for change in expected["history"]["changes"]:
        memory.undo_change(change["id"])
    assert json.loads(memory.path.read_bytes()) == expected["beginning"]
