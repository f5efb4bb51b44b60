"""Which convention reads a span does not depend on the order of the table."""

import random

import pytest
from msgspec.structs import replace

from graphmind.intake import conventions, otlp
from tests.conventions.reading import read
from tests.support import DATA

CAPTURES = sorted(path for folder in ("traces", "hard-traces") for path in (DATA / folder).glob("*/*.pb"))
TABLE = conventions.CONVENTIONS


@pytest.fixture
def use(monkeypatch):
    def forget():
        conventions._ranked.cache_clear()
        conventions._overwriting.cache_clear()

    def use(table):
        monkeypatch.setattr(conventions, "CONVENTIONS", table)
        forget()

    yield use
    forget()


def captured():
    return [
        list(otlp.from_protobuf("logs" if "logs" in path.name else "traces", path.read_bytes())) for path in CAPTURES
    ]


@pytest.mark.parametrize("seed", range(4))
def test_every_capture_reads_the_same_with_the_table_shuffled(use, seed):
    expected = captured()
    assert sum(map(len, expected)) > 250
    shuffled = random.Random(seed).sample(TABLE, len(TABLE))
    # With new names, so that the alphabet does not settle anything between two of one rank either.
    use([replace(each, name=f"{place:02}") for place, each in enumerate(shuffled)])
    assert captured() == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_span_of_several_conventions_is_read_by_the_highest_rank(use, seed):
    use(random.Random(seed).sample(TABLE, len(TABLE)))
    standard = {"gen_ai.operation.name": "chat"}
    extension = standard | {"mcp.method.name": "resources/read"}
    platform = extension | {"langfuse.observation.type": "retriever"}
    own = platform | {"openinference.span.kind": "TOOL"}
    tied = own | {"traceloop.span.kind": "agent"}
    kinds = [read(attributes).kind for attributes in (standard, extension, platform, own, tied)]
    assert kinds == ["llm", "resource", "retriever", "tool", "tool"]
