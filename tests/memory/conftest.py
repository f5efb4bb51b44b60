import pytest

from graphmind import Memory
from tests.memory.graphs import entity, relation


@pytest.fixture
def memory():
    return Memory()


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
