"""Failures that raise nothing, and failures among many repeats."""

import json

import pytest

from graphmind.runs.analysis.findings import PROBLEM_TYPES
from tests.runs.desk import capture
from tests.spans import agent, llm, run_id, span, tool
from tests.support import DATA

HI = [{"role": "user", "content": "Hi"}]


def problems(desk, run=None):
    findings = desk.ask("get_run", runId=run or run_id())["findings"]
    return {finding["type"]: finding["message"] for finding in findings if finding["type"] in PROBLEM_TYPES}


def send_turns(desk, calls, trace="trace"):
    """Each call, given as keyword arguments, follows a model call of its own."""
    desk.send(
        agent("root", trace=trace),
        *(llm(f"m{n}", start=10 * n + 1, trace=trace, input=HI) for n in range(len(calls))),
        *(tool(f"t{n}", start=10 * n + 5, trace=trace, **call) for n, call in enumerate(calls)),
    )


def test_the_planted_faults_show_in_the_list_and_the_healthy_runs_have_none(desk):
    planted = desk.load(*capture("planted-openai"))
    listed = {run["id"]: run.get("findings") for run in desk.ask("list_runs")["runs"]}
    assert [listed[run] for run in planted] == [None, None, None, ["loop"], ["loop"], ["cut_off"]]
    assert problems(desk, planted[4]) == {
        "loop": "tool:search was called 12 times in a row with nearly the same input, and found nothing each time."
    }


REWORDED = [
    "refund policy",
    "the refund policy",
    "Refund policy?",
    "policy refund",
    "refund policies",
    "refunds policy",
]


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        (lambda n: {"input": {"page": n}, "output": {"data": {"items": []}, "page": n}}, "found nothing"),
        (lambda n: {"input": {"cursor": "xyzabc"[n] * 30}, "output": []}, "found nothing"),
        (lambda n: {"input": REWORDED[n], "output": f"No results for {REWORDED[n]}"}, "found nothing"),
        (lambda n: {"input": REWORDED[n], "output": [{"title": "Shipping"}]}, "gave the same result"),
        (lambda n: {"input": {"try": n}, "output": {"state": "pending", "latency_ms": n}}, "gave the same result"),
        (lambda n: {"input": {"amount": 900 - n}, "error": f"{900 - n} is over the limit"}, "failed in the same way"),
    ],
    ids=["pages", "cursors", "no results", "reworded", "polling", "failing"],
)
def test_calls_that_barely_change_and_get_nowhere_are_a_loop(sqlite_desk, call, outcome):
    send_turns(sqlite_desk, [call(n) for n in range(6)])
    assert problems(sqlite_desk)["loop"].endswith(
        f"6 times in a row with nearly the same input, and {outcome} each time."
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda n: {"input": {"page": n}, "output": {"items": [n], "errors": []}},
        lambda n: {"input": {"id": n}, "output": {"id": n, "tags": []}},
        lambda n: {"input": {"id": n}, "output": {"status": "deleted"}},
        lambda n: {"input": {"id": n}, "output": "Email sent successfully"},
        lambda n: {"input": {"line": n}, "output": f"The file {'/deep' * 30}/a.py has been updated."},
        lambda n: {"input": {"step": n}, "output": "The plan was saved. " + "Keep to it as you go on. " * 6},
        lambda n: {"input": {"id": n}},
        lambda n: {"input": ["Oslo", "Lima", "Accra", "Hanoi", "Perth", "Quito"][n], "output": "sunny"},
    ],
    ids=["pages", "records", "deletions", "emails", "edits", "plans", "no output", "other inputs"],
)
def test_calls_that_make_progress_are_no_loop(sqlite_desk, call):
    send_turns(sqlite_desk, [call(n) for n in range(6)])
    assert problems(sqlite_desk) == {}


@pytest.mark.parametrize("start", range(5))
def test_a_loop_is_found_wherever_it_lies_among_other_calls(sqlite_desk, start):
    send_turns(
        sqlite_desk, [{"input": {"page": n}, "output": [] if start <= n < start + 5 else [n]} for n in range(10)]
    )
    assert "called 5 times" in problems(sqlite_desk)["loop"]


@pytest.mark.parametrize(
    ("results", "is_loop"),
    [
        (["10%", "60%", "done"], False),
        ([{"ready": False}] * 5 + [{"ready": True}], False),
        (["not ready"] * 3 + ["ready"], False),
        (["pending", "pending", "not ready"], True),
        (["done"] * 3, True),
    ],
)
def test_polling_that_comes_to_its_end_is_no_loop(sqlite_desk, results, is_loop):
    send_turns(sqlite_desk, [{"input": {"job": 7}, "output": result} for result in results])
    assert ("loop" in problems(sqlite_desk)) == is_loop


READ = {"name": "read", "input": "a.py", "output": "code"}


def edit(n, **outcome):
    return {"name": "edit", "input": ["rename", "inline", "split"][n], **(outcome or {"output": "ok"})}


def build(error):
    return {"name": "build", "input": "all", **({"error": error} if error else {"output": "built"})}


@pytest.mark.parametrize(
    ("calls", "looping"),
    [
        ([READ, edit(0), READ, edit(1), READ], None),
        ([build("No module a"), edit(0), build("Bad type"), edit(1), build("Bad name"), edit(2), build("")], None),
        ([build("No module a"), edit(0), build("No module a"), edit(1), build("No module a")], "build was called 3"),
        ([READ, edit(0, error="No match"), READ, edit(1, error="Locked"), READ], "read was called 3"),
        ([READ, edit(0), READ, edit(0), READ, edit(0), READ], "was called 3"),
        ([READ, READ, edit(0), READ, READ, READ, READ], "read was called 4"),
    ],
    ids=["reading again", "other errors", "the same error", "edits fail", "back and forth", "only the series"],
)
def test_a_repeated_call_is_a_loop_only_if_the_work_between_got_nowhere(sqlite_desk, calls, looping):
    send_turns(sqlite_desk, calls)
    found = problems(sqlite_desk)
    assert looping in found["loop"] if looping else found == {}


def test_a_batch_that_one_answer_asked_for_is_no_loop(sqlite_desk):
    sqlite_desk.send(
        llm("m", input=HI), *(tool(f"t{n}", start=5 + 2 * n, input={"id": n}, output="shipped") for n in range(8))
    )
    assert problems(sqlite_desk) == {}


@pytest.mark.parametrize(
    "options",
    [
        {"output": [{"role": "assistant", "content": "Hel", "finish_reason": "MAX_TOKENS"}]},
        {"attributes": {"gen_ai.response.finish_reasons": json.dumps(["length"])}},
    ],
    ids=["message", "attribute"],
)
def test_an_answer_at_its_length_limit_is_a_finding(sqlite_desk, options):
    sqlite_desk.send(llm("m", input=HI, **options))
    assert list(problems(sqlite_desk)) == ["cut_off"]


def test_a_model_call_with_no_usage_is_unmetered(sqlite_desk):
    (run,) = sqlite_desk.load(DATA / "hard-traces/small/no-usage.json")
    assert "unmetered" in problems(sqlite_desk, run)


def test_tokens_on_the_agent_meter_its_calls(sqlite_desk):
    (run,) = sqlite_desk.load(DATA / "hard-traces/small/tokens-on-agent-only.json")
    assert "unmetered" not in problems(sqlite_desk, run)


def test_a_failed_call_is_not_unmetered(sqlite_desk):
    sqlite_desk.send(llm("m", input=HI, tokens=None, error="429"))
    assert problems(sqlite_desk) == {}


def test_a_run_with_no_content_names_the_setting(sqlite_desk):
    run, *_ = sqlite_desk.load(*capture("adk-gemini"))
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in problems(sqlite_desk, run)["no_content"]


def test_tools_with_content_do_not_hide_that_the_models_library_records_none(sqlite_desk):
    sqlite_desk.send(llm("m"), scope="openai")
    sqlite_desk.send(tool("t", input={"order": 7}), scope="app")
    assert list(problems(sqlite_desk)) == ["no_content"]


@pytest.mark.parametrize("name", ["otel-openai-v2-logs", "adk-gemini-semconv", "claude-code"])
def test_content_counts_wherever_a_library_puts_it(sqlite_desk, name):
    for run in set(sqlite_desk.load(*capture(name))):
        assert "no_content" not in problems(sqlite_desk, run)


def test_calls_that_a_library_overwrote_name_the_setting_that_keeps_them(sqlite_desk):
    runs = set(sqlite_desk.load(*capture("litellm-otel")))
    assert any("USE_OTEL_LITELLM_REQUEST_SPAN" in problems(sqlite_desk, run).get("incomplete", "") for run in runs)


def test_with_no_error_find_errors_points_to_the_run_that_loops(desk):
    *_, paging, cut = desk.load(*capture("planted-openai"))
    answer = desk.ask("find_errors")
    assert answer["errors"] == []
    assert f"Run {paging} has the finding `loop`: tool:search was called 12 times" in answer["note"]
    assert f"Run {cut} has the finding `cut_off`" in answer["note"]


@pytest.mark.parametrize("limit", [2, 20])
def test_repeats_within_a_run_drop_no_other_failure(desk, limit):
    repeats = (tool(f"t{n}", start=5 + n, error="Not signed in") for n in range(250))
    desk.send(agent("root"), tool("first", name="login", error="Bad password"), *repeats)
    errors = desk.ask("find_errors", limit=limit)["errors"]
    assert [error["nodeId"] for error in errors] == ["tool:search"] * (limit - 1) + ["tool:login"]


def test_repeats_across_runs_drop_no_other_failure(desk):
    desk.send(tool("t", None, name="login", trace="first", error="Bad password"))
    desk.send(tool("t", None, name="other", trace="elsewhere", error="Down"), app="other-app")
    desk.send(*(tool("t", None, 5 + n, trace=str(n), error="Not signed in") for n in range(30)))
    errors = desk.ask("find_errors", app="support-agent")["errors"]
    assert [error["nodeId"] for error in errors] == ["tool:search"] * 19 + ["tool:login"]


def test_distinct_failures_that_do_not_fit_are_mentioned(sqlite_desk):
    sqlite_desk.send(*(tool(name, name=name, error="Down") for name in "abc"))
    assert "more distinct failures" in sqlite_desk.ask("find_errors", limit=2)["note"]
    assert "note" not in sqlite_desk.ask("find_errors", limit=3)


@pytest.mark.parametrize("limit", [1, 20])
def test_the_failure_that_ended_the_run_is_marked_and_always_listed(desk, limit):
    desk.send(
        agent("root", error="Card declined"),
        tool("handled", start=1, error="Timeout"),
        tool("fatal", start=5, name="charge", error="Card declined"),
        span("cleanup", "root", 7, 20),
        tool("later", "cleanup", 8, name="log", error="Disk full"),
    )
    errors = desk.ask("find_errors", limit=limit)["errors"]
    assert [error["nodeId"] for error in errors if error.get("endedRun")] == ["tool:charge"]


def test_a_handled_failure_ended_no_run(sqlite_desk):
    sqlite_desk.send(agent("root"), tool("t", error="Timeout"))
    (error,) = sqlite_desk.ask("find_errors")["errors"]
    assert "endedRun" not in error
