"""The lines of a test's recording."""

import gc
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphmind
from graphmind import InputError
from graphmind.intake.files import recordings
from graphmind.intake.files.importer import import_file
from graphmind.intake.files.reading import FileError
from graphmind.proxy.model.call import ModelCall
from graphmind.runs.model import Execution, RunUpdate
from graphmind.runs.store import Store
from tests.replay.driving import exported, functions, record

HEADER, END = {"graphmindRecording": 1}, {"graphmindRecording": 1, "end": True}
CALL = {"call": {"kind": "llm", "name": "m", "status": "ok"}}
ASKED = [HEADER, CALL, {"input": {"messages": ["a"]}}, {"input": {"model": "m"}}, CALL]
PAYLOADS = st.recursive(
    st.sampled_from([None, 0, True, "", "a", "x" * 200]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["", "a", "repeat"]), inner),
    max_leaves=8,
)


def write(inputs):
    calls = [Execution(run_id="r", id="1", kind="llm", name="m", started=1, status="ok", input=each) for each in inputs]
    return [json.loads(line) for line in recordings.lines_of_test(calls, None)]


def read(lines):
    reader = recordings.RecordingReader()
    return [report.input for line in lines for report in reader.read(line) if isinstance(report, Execution)]


def test_every_sort_of_input_comes_back():
    long = "x" * 200
    inputs = [None, {}, [], "text", {"a": []}, {"a": [[1], [2]]}, {"a": long}, {"a": [long]}, {"a": long, "b": None}]
    assert read(write(inputs * 2)) == inputs * 2


def test_conversations_that_take_turns_have_each_message_once():
    inputs = [{"messages": [f"{who}{turn}" for turn in range(turns)]} for turns in (1, 2, 3) for who in "ab"]
    lines = write(inputs)
    assert lines.count({"input": {"messages": ["a0"]}}) == 1
    assert {"repeat": {"messages": 2}, "back": 2} in lines
    assert read(lines) == inputs


def test_a_first_message_that_changes_does_not_repeat_the_others():
    inputs = [{"messages": [f"It is {turns}", *(f"turn {n}" for n in range(turns))]} for turns in range(2, 6)]
    lines = write(inputs)
    assert lines.count({"input": {"messages": ["turn 0"]}}) == 1
    assert read(lines) == inputs


@given(st.lists(st.tuples(PAYLOADS, PAYLOADS, st.dictionaries(st.sampled_from("ab"), PAYLOADS)), max_size=6))
def test_an_export_gives_every_payload_back(payloads):
    calls = [
        Execution(run_id="r", id=str(n), kind="chain", name="c", started=n, input=i, output=o, attributes=a)
        for n, (i, o, a) in enumerate(payloads * 2)
    ]
    reader, lines = recordings.RecordingReader(), recordings.lines_of_export(RunUpdate(id="r"), calls, [])
    assert [report for line in lines for report in reader.read(json.loads(line))][1:] == calls


def test_an_export_grows_with_its_calls_and_not_with_their_square(history):
    sizes = []
    for calls in 20, 80:
        message = "{'role': 'user', 'content': f'{n} ' * 200}"
        record(f"[ask([{message} for n in range(turn + 1)]) for turn in range({calls})]")
        sizes.append(len(exported(history.runs()[0])))
    assert sizes[1] < 4.5 * sizes[0]


def test_long_instructions_stand_once():
    lines = write([{"system": "Be brief. " * 20, "model": "m"}] * 3)
    assert lines.count({"repeat": {"system": True}}) == 2
    assert lines.count({"input": {"model": "m"}}) == 3


@pytest.mark.parametrize(
    "line",
    [
        *({"repeat": {"messages": count}} for count in (2, 0, -1, [0, 2], [1, 1], [0], 0.5, "1", False, None)),
        *({"repeat": {"messages": 1}, "back": back} for back in (2, 0, -1, "1")),
        {"repeat": {"model": 1}},
        {"call": {"kind": "llm"}},
        {"inptu": {}},
    ],
    ids=json.dumps,
)
def test_a_line_that_does_not_fit_is_refused_at_once(line):
    with pytest.raises(InputError, match="damaged recording"):
        read([*ASKED, line])


@pytest.mark.parametrize("started", ["9999-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "yesterday", 5])
def test_the_start_must_be_a_likely_time(started):
    with pytest.raises(InputError, match="damaged recording"):
        read([HEADER | {"started": started}])


def test_a_second_end_mark_is_refused():
    with pytest.raises(InputError, match="damaged recording"):
        read([*ASKED, END, END])


@pytest.mark.parametrize(("value", "count"), [("x" * 2_000_000, True), (["x" * 2_000_000], 1)], ids=["text", "list"])
def test_a_short_file_cannot_stand_for_gigabytes(value, count):
    with pytest.raises(InputError, match="limit of 1 GB"):
        read([HEADER, CALL, {"input": {"a": value}}, *[CALL, {"repeat": {"a": count}}] * 1000])


def test_an_export_whose_calls_double_is_refused_early():
    call = {"call": CALL["call"] | {"id": "c", "started": 1}}
    start = [{"graphmindRecording": 2, "run": {"id": "r"}}, call, {"input": {"a": ["x" * 1000]}}]
    doubling = [call, *[{"repeat": {"a": True}}] * 2]
    assert len(read([*start, *doubling * 14, END])[-1]["a"]) == 2**14
    with pytest.raises(InputError, match="limit of 32 MB"):
        read([*start, *doubling * 16])


def test_an_export_past_its_limit_is_refused_before_any_of_it_is_masked(tmp_path):
    calls = [{"call": CALL["call"] | {"id": str(number), "started": 1}} for number in range(9000)]
    lines = [{"graphmindRecording": 2, "run": {"id": "r"}}, calls[0], {"input": "x" * 2_000_000}]
    lines += [line for call in calls[1:] for line in (call, {"repeat": True})]
    (path := tmp_path / "export.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in [*lines, END]))
    store = Store(tmp_path / "runs.db")
    store.prepare = lambda _: pytest.fail("A batch was masked.")
    with path.open("rb") as stream, pytest.raises(FileError, match="limit of 16 GB"):
        import_file(store, path, stream)


def test_a_replay_lets_go_of_the_requests_that_it_has_answered():
    for records in True, False:
        with graphmind.replay("long.jsonl", record=records):
            exec("[ask(f'Let go of {number}') for number in range(20)]", functions())
            assert graphmind.flush()
            gc.collect()
            kept = [each for each in gc.get_objects() if type(each) is ModelCall and each.replayed]
    assert sum("Let go of" in str(call.input) for call in kept) < 5
