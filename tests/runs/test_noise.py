"""What counts as noise, and what only looks like it."""

from datetime import UTC, datetime

import pytest

from graphmind.runs.compare.noise import Noise
from graphmind.runs.payloads.linediff import line_diff

MONDAY = datetime(2026, 9, 21, 14, 13, 20, tzinfo=UTC).timestamp()
TUESDAY = MONDAY + 86_400
ONE, OTHER = "6f8d2449-7c1e-4b0a-9d52-3e1f0a7b8c44", "60494115-e2ab-4f7d-8a30-b5c6d7e8f901"


def are_same(a, b, place="content"):
    noise = Noise([MONDAY, TUESDAY])
    return noise.remove(a, place) == noise.remove(b, place)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"created": int(MONDAY)}, {"created": int(TUESDAY)}),
        ({"start_time": MONDAY * 1000}, {"start_time": TUESDAY * 1000}),
        ({"timestamp": int(MONDAY)}, {"timestamp": int(TUESDAY)}),
        ({"timestamp": "2026-09-21 14:13"}, {"timestamp": "2026-09-22 09:00"}),
        ({"timestamp": "Mon Sep 21 14:13:20 2026"}, {"timestamp": "Tue Sep 22 14:13:29 2026"}),
        ({"created_at": "9/21/2026, 2:13:20 PM"}, {"created_at": "9/22/2026, 2:13:29 PM"}),
        ({"role": "user", "content": "Hi", "timestamp": 17}, {"role": "user", "content": "Hi", "timestamp": 18}),
        ({"choices": [], "created": 1_700_000_000}, {"choices": [], "created": 1_700_000_009}),
        ({"t": MONDAY + 0.25}, {"t": TUESDAY + 0.5}),
        ({"request_id": ONE}, {"request_id": OTHER}),
        ({"x-request-id": "req_011CSHoEeqs5C35K2UUqR7Fy"}, {"x-request-id": "req_011CTaPb7mZ9xQ4LwVnE2Kd8"}),
        ({"llamaindex.run_id": "GicpWRtPff"}, {"llamaindex.run_id": "KXMah0feQB"}),
        ({"hits": [], "duration_ms": 12}, {"hits": [], "duration_ms": 31}),
        ({"usage": {"cached_tokens": 0}}, {"usage": {"cached_tokens": 1024}}),
        ("fc_68a1b2c3d4e5f60718293a4b", "fc_68ffeeddccbbaa9988776655"),
        ("call_uVqXwYzAbCdEfGhIjKlMnOpQ", "call_QpOnMlKjIhGfEdCbAzYwXqVu"),
        ("<Context object at 0x7efd2ba78810>", "<Context object at 0x7F38A0C1D2E0>"),
        ("shop.Context@1b6d3586", "shop.Context@4554617c"),
        ("Wrote /tmp/tmpab12cd_9/out.txt", "Wrote /tmp/tmpzz81xq0k/out.txt"),
        ({"date": "Mon, 21 Sep 2026 14:13:22 GMT"}, {"date": "Tue, 22 Sep 2026 14:13:25 GMT"}),
        (f"<TextNode(id_={ONE})>", f"<TextNode(id_={OTHER})>"),
        (f"State(run_id=UUID('{ONE}'))", f"State(run_id=UUID('{OTHER}'))"),
        (f"{{'created': {MONDAY:.0f}}}", f"{{'created': {TUESDAY:.0f}}}"),
        ("datetime.datetime(2026, 9, 21, 14, 13, 20, 5)", "datetime.datetime(2026, 9, 22, 14, 13, 27, 99)"),
        (
            f"Timing(start_time={MONDAY + 0.25}, duration=0.08711)",
            f"Timing(start_time={TUESDAY + 0.5}, duration=0.1234)",
        ),
        ("Today is 2026-09-21. Be brief.", "Today is 2026-09-22. Be brief."),
        ("Current date: Monday, September 21, 2026", "Current date: Tuesday, September 22, 2026"),
        ("Today's date is 21 Sep 2026, 14:13.", "Today's date is 22 Sep 2026, 09:41."),
    ],
)
def test_noise_is_no_difference(a, b):
    assert are_same(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"created": 3}, {"created": 0}),
        ({"created": "3"}, {"created": "0"}),
        ({"ts": 3}, {"ts": 4}),
        ({"video": "intro", "timestamp": 12.5}, {"video": "intro", "timestamp": 95}),
        ({"timestamp": 1_700_000_000}, {"timestamp": 1_600_000_000}),
        ({"from_timestamp": "2026-03-01T00:00:00Z"}, {"from_timestamp": "2026-04-01T00:00:00Z"}),
        ({"created_at": "2025-03-01T10:12:07Z"}, {"created_at": "2024-03-01T10:12:07Z"}),
        ("timestamp=1700000000", "timestamp=1600000000"),
        ({"now": 18.5}, {"now": 21.5}),
        ({"scheduled_at": "2026-10-01T09:00:00Z"}, {"scheduled_at": "2026-10-02T09:00:00Z"}),
        ({"start_time": 1_700_000_000}, {"start_time": 1_600_000_000}),
        ({"until": "2026-01-31T23:59:59.999Z"}, {"until": "2026-02-28T23:59:59.999Z"}),
        ({"run_id": 17}, {"run_id": 99}),
        ({"run_id": "nightly-17"}, {"run_id": "nightly-99"}),
        ({"call_id": "C-17"}, {"call_id": "C-99"}),
        ({"response_id": "INV20260001"}, {"response_id": "INV20260002"}),
        ({"order_id": ONE}, {"order_id": OTHER}),
        ({"order": {"id": ONE}}, {"order": {"id": OTHER}}),
        ({"id": "A-1", "args": ["-v"]}, {"id": "B-2", "args": ["-v"]}),
        ({"id": "T-1", "type": "tool"}, {"id": "T-2", "type": "tool"}),
        ({"usage": "high"}, {"usage": "low"}),
        ({"duration": 30}, {"duration": 60}),
        ("run-2024report", "run-2025report"),
        ("rs-2024", "rs-2025"),
        ("msg_Welcome1", "msg_Welcome2"),
        ("call-ID7", "call-ID8"),
        ("run-20260101", "run-20260102"),
        ("request_id=LEAVE-17", "request_id=LEAVE-99"),
        ("/srv/tmp/report01", "/srv/tmp/report02"),
        ("ana.Silva@abc123.example", "ana.Silva@abc124.example"),
        ({"date": "Mon, 02 Mar 2026 09:00:00 GMT"}, {"date": "Tue, 03 Mar 2026 09:00:00 GMT"}),
        ("mask 0x7f000000", "mask 0x7f000001"),
        ("Fly on 2026-09-21.", "Fly on 2026-09-22."),
        ("Today is 2020-01-01.", "Today is 2020-01-02."),
    ],
)
def test_data_that_looks_like_noise_is_a_difference(a, b):
    assert not are_same(a, b)


def test_a_duration_that_a_tool_is_given_is_data():
    assert not are_same({"duration_ms": 500}, {"duration_ms": 5000}, "arguments")


def test_the_id_of_the_one_record_that_a_tool_is_asked_for_is_data():
    assert not are_same({"task_id": ONE}, {"task_id": OTHER}, "arguments")
    assert are_same({"q": 1, "task_id": ONE}, {"q": 1, "task_id": OTHER}, "arguments")


def test_generated_ids_within_a_frameworks_state_are_noise():
    assert are_same({"task": {"id": ONE}, "by": {ONE: 1}}, {"task": {"id": OTHER}, "by": {OTHER: 1}}, "step")


def test_a_printed_object_that_was_cut_short_differs_by_no_id():
    a, b = (
        f"Call(name='search', id='{id}', arguments='{'long ' * 20}"[:70] + "..." for id in ("call_0", f"call_{ONE}")
    )
    assert are_same(a, b, "step")


def test_an_id_that_a_step_is_given_is_data():
    assert not are_same({"id": ONE}, {"id": OTHER}, "step")


def test_a_line_diff_shows_a_long_line_from_where_it_differs():
    a, b = (f"{'word ' * 500}{ending}" for ending in ("left", "right"))
    assert line_diff(a, b) == f"- …{'word ' * 16}left\n+ …{'word ' * 16}right"


def test_swapping_the_texts_of_a_line_diff_swaps_its_signs():
    a, b = "one\ntwo\nthree", "two\none\nthree"
    flipped = line_diff(a, b).translate(str.maketrans("+-", "-+"))
    assert line_diff(b, a) == flipped
