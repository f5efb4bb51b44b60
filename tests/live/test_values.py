"""Values and exceptions are recorded without changing or stalling the host."""

import collections
import dataclasses
import datetime
import os
import traceback
import types
from collections.abc import Mapping, Sequence

import pytest

from graphmind.record.snapshot import as_json, snapshot
from graphmind.record.stack import failure


def copy_of(value):
    return as_json(snapshot(value)[0])


@pytest.fixture
def reads():
    return []


def spying(base, reads):
    """A container class whose every way of being read leaves a mark."""

    def spy(self, *_):
        reads.append(self)
        return iter(())

    names = "__getitem__", "__iter__", "__len__", "__repr__", "__reduce_ex__", "items", "keys", "values"
    return type("Own", (base,), dict.fromkeys(names, spy) | {"__module__": "shop"})


@pytest.mark.parametrize("base", [Mapping, Sequence, object])
def test_a_container_of_the_host_s_own_is_not_read(base, reads):
    own = spying(base, reads)()
    around = [own, types.SimpleNamespace(own=own), [0] * 30_000, own]
    assert copy_of(around) == ["<Own>", {"own": "<Own>"}, [0] * 30_000, "<Own>"]
    assert reads == []


def test_a_view_of_such_a_mapping_is_not_read_either(reads):
    own = spying(Mapping, reads)()
    assert copy_of([types.MappingProxyType(own), collections.ChainMap({"a": 1}, own)]) == ["<Own>", [{"a": 1}, "<Own>"]]
    assert copy_of([Mapping.items(own), {"a": own}.values()]) == ["<ItemsView>", ["<Own>"]]
    assert reads == []


@pytest.mark.parametrize(
    ("base", "content"),
    [(dict, {"a": 1}), (collections.OrderedDict, {"a": 1}), (collections.UserDict, {"a": 1}), (list, [1]), (set, [1])],
)
def test_a_subclass_of_a_built_in_container_is_copied_without_its_own_methods(base, content, reads):
    own = spying(base, reads)(content)
    reads.clear()
    assert copy_of(own) == content
    assert reads == []


def test_a_field_that_loads_lazily_is_not_loaded(reads):
    @dataclasses.dataclass
    class Order:
        id: int
        lines: list = dataclasses.field(init=False)

    Order.lines = property(reads.append)
    assert copy_of(Order(1)) == {"id": 1, "lines": "<not read>"}
    assert reads == []


def test_the_environment_is_not_copied():
    assert copy_of(os.environ) == "<_Environ>"


def test_a_large_value_is_copied_whole_and_at_the_call():
    rows = [{"id": number, "paid": True} for number in range(25_000)]
    rows[-1]["day"] = datetime.date(2026, 1, 2)
    copy, _ = snapshot({"rows": rows})
    rows[0]["paid"] = False
    assert as_json(copy)["rows"][0] == {"id": 0, "paid": True}
    assert as_json(copy)["rows"][-1] == {"id": 24_999, "paid": True, "day": "2026-01-02"}


def test_a_value_that_is_slow_to_copy_is_cut_and_says_why(reads):
    class Slow:
        def __repr__(self):
            reads.append(sum(range(20_000)))
            return "slow"

    copy = copy_of([Slow()] * 10_000)
    assert "would have stalled the program" in copy["note"]
    assert copy["preview"][0] == "slow"
    assert len(reads) < 10_000


def caught(function, *arguments):
    try:
        function(*arguments)
    except BaseException as error:
        return error


def wrapping(depth):
    try:
        return wrapping(depth - 1) if depth else {}["missing"]
    except Exception as error:
        raise RuntimeError(f"level {depth}") from error


def noted():
    try:
        compile("1 +", "sum.py", "exec")
    except SyntaxError:
        error = OSError("no disk")
        error.add_note("Try again.")
        raise error  # noqa: B904 - the context is what is tested


def grouped():
    raise ExceptionGroup("both", [caught(int, "x"), caught(wrapping, 0)])


@pytest.mark.parametrize("error", [caught(wrapping, 2), caught(noted), caught(grouped), ValueError()])
def test_a_stack_reads_as_python_prints_it(error):
    assert failure(error).stack == "".join(traceback.format_exception(error))


def test_a_long_chain_of_causes_keeps_both_ends():
    stack = failure(caught(wrapping, 200)).stack
    assert "KeyError: 'missing'" in stack
    assert "[194 more exceptions]" in stack
    assert stack.endswith("RuntimeError: level 200\n")


def test_a_deep_stack_keeps_both_ends():
    def descend(depth):
        return descend(depth - 1) if depth else int("x")

    stack = failure(caught(descend, 500)).stack
    assert "in caught" in stack
    assert "[more frames]" in stack
    assert stack.endswith("ValueError: invalid literal for int() with base 10: 'x'\n")
