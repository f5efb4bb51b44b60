"""`with graphmind.replay(...)`."""

import json
import os
import socket
from datetime import date
from pathlib import Path

import httpx2
import pytest

import graphmind
from graphmind.record.process import process
from tests.replay.driving import SHOP, exported, fails, functions, record, replay
from tests.replay.scripted_model import ANSWER
from tests.support import cli

PRELUDE = functions()
ask, FILE = PRELUDE["ask"], Path("tests/refund.jsonl")


def refund():
    return PRELUDE["work"](PRELUDE["TOOLS"])


@pytest.fixture(autouse=True)
def own_recorder():
    graphmind.configure(db=os.environ["GRAPHMIND_DB"])
    yield
    process.close()


@pytest.fixture
def recorded(model):
    with graphmind.replay(FILE, record=True):
        refund()
    model.seen.clear()


def test_pytests_own_failure_is_a_failure_and_hides_no_difference(history):
    with pytest.raises(pytest.fail.Exception), graphmind.replay(FILE, record=True) as block:
        ask("Hi")
        pytest.fail("No refund.")
    assert FILE.exists()
    assert graphmind.flush()
    assert history("get_run", runId=block.run_id)["run"]["status"] == "error"
    with pytest.raises(graphmind.ReplayError, match="Call 1 differs"), graphmind.replay(FILE):
        PRELUDE["chat"]("Hello").read()
        pytest.fail("No refund.")


def test_a_recorded_tool_may_itself_say_that_it_truncated_something():
    results = [{"rows": [1], "truncated": True}]
    search = graphmind.tool(results.pop, name="search")
    for mode in True, False:
        with graphmind.replay(FILE, record=mode, recorded="search"):
            assert search() == {"rows": [1], "truncated": True}
            ask("Hi")


def test_it_replays_what_it_recorded_and_restores_the_environment(recorded, model, history):
    before = dict(os.environ)
    with graphmind.replay(FILE) as block:
        assert refund() == ANSWER
    assert model.seen == []
    assert dict(os.environ) == before
    assert "Replayed 3 of 3" in block.summary
    assert graphmind.flush()
    assert history("get_run", runId=block.run_id)["run"]["costUsd"] == 0


def test_it_replays_an_export_even_where_nothing_is_recorded(history, monkeypatch):
    record(SHOP)
    Path("run.jsonl").write_text(exported(history.run()), "utf-16")
    process.close()
    with graphmind.replay("run.jsonl") as block:
        assert refund() == ANSWER
    assert block.run_id is None


def test_it_fails_with_the_difference_even_if_the_code_swallows_its_error(recorded, monkeypatch):
    monkeypatch.setenv("TOTAL", "90")
    with (
        pytest.raises(graphmind.ReplayError, match=r"recorded: 900\s+now: +90\b"),
        graphmind.replay(FILE),
        pytest.raises(SystemExit),
    ):
        refund()
    with graphmind.replay(FILE, ignore="total"):
        refund()


def test_calls_that_are_left_over_fail_it_but_hide_no_other_error(recorded):
    with pytest.raises(graphmind.ReplayError, match="left over: 1, 2, 3"), graphmind.replay(FILE):
        pass
    with pytest.raises(KeyError), graphmind.replay(FILE):
        raise KeyError


@pytest.mark.parametrize(("ci", "asked"), [("", False), ("true", False), ("true", True)])
def test_a_missing_file_fails_and_no_model_is_called(ci, asked, model, monkeypatch):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(graphmind.NotFoundError, match="GRAPHMIND_RECORD=1"), graphmind.replay(FILE, record=asked):
        refund()
    assert model.seen == []


def test_the_file_has_each_message_once_on_a_line_of_its_own(recorded):
    lines = [json.loads(line) for line in FILE.read_text("utf-8").splitlines()]
    assert lines[0] == {"graphmindRecording": 2}
    assert lines.count({"input": {"messages": [{"role": "user", "content": "Please refund my order."}]}}) == 1


def test_recording_again_changes_the_file_only_if_more_than_noise_has_changed(recorded, model, monkeypatch):
    before = FILE.read_bytes()
    monkeypatch.setenv("GRAPHMIND_RECORD", "1")
    with graphmind.replay(FILE):
        refund()
    assert len(model.seen) == 3
    assert FILE.read_bytes() == before
    monkeypatch.setenv("TOTAL", "90")
    with graphmind.replay(FILE):
        refund()
    assert FILE.read_bytes() != before


def test_the_file_has_the_day_if_a_prompt_does():
    with graphmind.replay(FILE, record=True):
        ask(f"Today is {date.today()}.")
    assert "started" in json.loads(FILE.read_text().splitlines()[0])


def test_a_run_that_never_reached_the_model_leaves_the_file_alone(recorded, model):
    before = FILE.read_bytes()
    model.script.append(fails(401))
    with pytest.raises(SystemExit), graphmind.replay(FILE, record=True):
        refund()
    assert FILE.read_bytes() == before


def test_a_failing_block_says_that_it_replaced_the_file(recorded):
    with pytest.raises(AssertionError) as failed, graphmind.replay(FILE, record=True):
        assert functions()["ask"]("Something else") is None
    assert "Something else" in FILE.read_text()
    assert "now holds this failing run" in failed.value.__notes__[0]


@pytest.mark.parametrize("wrapper", [RuntimeError, ExceptionGroup])
@pytest.mark.parametrize("disabled", ["", "1"])
def test_a_block_tells_one_wrapped_failure_of_a_tool_from_another(wrapper, disabled, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_DISABLED", disabled)

    def summary_after(error, record=False):
        def issue_refund(**arguments):
            raise error

        shop = functions()
        with pytest.raises(wrapper), graphmind.replay(FILE, record=record) as block:
            try:
                shop["work"](shop["TOOLS"] | {"issue_refund": issue_refund})
            except type(error) as raised:
                if wrapper is RuntimeError:
                    raise RuntimeError("A step failed") from raised
                raise ExceptionGroup("A step failed", [raised]) from None
        return block.summary

    summary_after(ValueError("over the limit"), record=True)
    assert "The original failure came again" in summary_after(ValueError("over the limit"))
    assert "there is another: TypeError: no amount" in summary_after(TypeError("no amount"))


def test_the_file_serves_the_commands_too(recorded, history):
    assert replay(str(FILE), SHOP).stdout == f"{ANSWER}\n"
    assert cli("import", FILE).stdout == cli("import", FILE).stdout
    assert history.runs()[0]["tokens"]["inputTokens"] == 3000


def test_a_damaged_file_names_its_line(recorded):
    FILE.write_text(FILE.read_text("utf-8").replace("\n", '\n{"repeat": {"messages": 1}}\n', 1), "utf-8")
    with pytest.raises(graphmind.InputError, match="Line 2: It is a damaged recording"), graphmind.replay(FILE):
        pass


@pytest.mark.anyio
async def test_clients_that_were_made_earlier_are_recorded_and_replayed(model):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    early, early_async = httpx2.Client(base_url=model.url), httpx2.AsyncClient(base_url=model.url)
    clients = [early]
    for records in True, False:
        async with graphmind.replay(FILE, record=records):
            if records:
                clients.append(httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"]))
            replies = [client.post("/chat/completions", json=request) for client in clients]
            replies.append(await early_async.post("/chat/completions", json=request))
        assert [reply.json()["choices"][0]["message"]["content"] for reply in replies] == [ANSWER] * 3
    assert len([seen for seen in model.seen if seen.path.endswith("completions")]) == 3


def test_any_other_client_is_kept_from_the_upstream(recorded, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://localhost:{model.server_port}/v1")
    with pytest.raises(graphmind.ReplayError, match=r"to localhost:\d+ was refused"), graphmind.replay(FILE):
        socket.create_connection(("localhost", model.server_port))


def test_all_tests_are_one_app_and_each_run_has_its_file_s_name(history, monkeypatch):
    monkeypatch.setattr(process, "named_app", "")  # Another test may have named it.
    for name in "refund", "return":
        for records in True, False:
            with graphmind.replay(f"{name}.jsonl", record=records):
                refund()
    assert graphmind.flush()
    runs = [(run["app"], run["name"]) for run in history.runs()]
    assert runs == [("tests", "return")] * 2 + [("tests", "refund")] * 2
