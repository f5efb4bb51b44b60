from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from graphmind import Memory
from graphmind.memory.facts import dates
from graphmind.memory.recall import embeddings, encoder
from tests.memory.graphs import entity, relation


@pytest.fixture
def memory():
    return Memory()


@cache
def _loaded_once(files):
    """Loading the model and encoding the same facts again would take longer than the rest of a test."""
    loaded = encoder.Encoder(files)
    encode = cache(loaded.encode)
    loaded.encode = lambda text: encode(text).copy()
    return loaded


@pytest.fixture(params=["by words", "by meaning"])
def either_way(request, monkeypatch):
    if request.param == "by meaning":
        request.getfixturevalue("by_meaning")
        monkeypatch.setattr(embeddings, "Encoder", _loaded_once)


@pytest.fixture
def people(memory):
    memory.create_entities(
        [
            entity("Alice", "Lives in Lisbon", "Plays oboe", "Drinks tea", kind="person"),
            entity("Bob", "Works on billing", kind="person"),
            entity("Lisbon", kind="city"),
        ]
    )
    memory.create_relations([relation("Alice", "Lisbon", "lives_in"), relation("Bob", "Alice")])
    return memory


class Clock:
    """The time that facts are dated by. It starts eleven days ago, and stands still."""

    def __init__(self):
        self._moment = datetime.now(UTC) - timedelta(days=11)

    @property
    def now(self):
        return dates.written(self._moment)

    def advance(self, days):
        self._moment += timedelta(days=days)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(dates, "now", lambda: clock.now)
    return clock
