"""A run's own input and output are the chat, and the rest is work."""

import pytest
from msgspec.structs import replace

from graphmind.errors import NotFoundError
from graphmind.runs.model import TRANSCRIPT_REPORTER, Batch
from graphmind.runs.scores import new_score, new_thumb
from tests.browser.driving import call, root

QUESTION, DRAFT = "Where is order 7?", "It is at 12 Rua Nova, with Ann."


def says(role, text):
    return [{"role": role, "content": text}]


def pipeline(parent="root"):
    rewrite = says("user", f"Rewrite this as a query: {QUESTION}")
    return [
        call("llm:rewrite", parent=parent, start=2, input=rewrite, output="order 7"),
        call("llm:reply", parent=parent, start=5, input=says("user", QUESTION), output=says("assistant", DRAFT)),
    ]


def turn_of(desk, *executions):
    for execution in executions:
        execution.run_id, execution.app, execution.conversation = "run", "shop", "chat"
    desk.store.write(Batch(list(executions)))
    (turn,) = desk.workspace.runs.conversation("chat").turns
    return turn


def shown(entries):
    return [entry.text or entry.error or entry.value for entry in entries]


@pytest.mark.parametrize(
    ("own", "asked", "answered"),
    [
        ({"input": QUESTION, "output": "I cannot say."}, [QUESTION], ["I cannot say."]),
        ({"input": {"args": [QUESTION], "kwargs": {}}, "output": {"final": "No."}}, [QUESTION], ["No."]),
        (
            {"input": {"order": 7, "by": "ann"}, "output": {"blocked": True}},
            [{"order": 7, "by": "ann"}],
            [{"blocked": True}],
        ),
        ({"input": QUESTION, "output": ""}, [QUESTION], []),
        ({"input": QUESTION, "output": says("user", QUESTION)}, [QUESTION], []),
        ({"input": QUESTION, "output": f"Stop(text={DRAFT!r})"}, [QUESTION], [DRAFT]),
        ({"input": QUESTION, "output": "Stop(text='No.')"}, [QUESTION], ["Stop(text='No.')"]),
        ({"input": QUESTION, "error": "It names a person"}, [QUESTION], ["ValueError: It names a person"]),
        ({}, [QUESTION], [DRAFT]),
        ({"input": {"command": ["python", "agent.py"]}}, [QUESTION], [DRAFT]),
    ],
)
def test_a_model_call_speaks_only_where_the_run_does_not(sqlite_desk, own, asked, answered):
    turn = turn_of(sqlite_desk, root(**own), *pipeline())
    assert (shown(turn.asked), shown(turn.answered)) == (asked, answered)
    assert turn.run.question == QUESTION
    assert (DRAFT in turn.run.answer) == (answered == [DRAFT])


def test_an_agent_speaks_for_a_request_that_recorded_nothing(desk):
    agent = call("agent:clerk", start=1, end=50, input=QUESTION, output="I cannot say.")
    turn = turn_of(desk, call("server:POST /chat", "root", "", 0, 100), agent, *pipeline("clerk"))
    assert shown(turn.asked + turn.answered) == [QUESTION, "I cannot say."]


def test_the_work_has_all_but_the_question_and_the_answer(desk):
    turn_of(desk, root(input=QUESTION, output="I cannot say."), *pipeline())
    work = desk.workspace.runs.work_of_turn("chat", "run")
    assert shown(work.entries) == [f"Rewrite this as a query: {QUESTION}", "order 7", DRAFT]
    with pytest.raises(NotFoundError, match="no run 'other'"):
        desk.workspace.runs.work_of_turn("chat", "other")


def test_a_thumb_is_kept_beside_another_score_and_counts_until_it_is_taken_back(desk):
    turn_of(desk, root(input=QUESTION))
    desk.store.add_score(new_score("run", "helpful", 1, "Kind"))
    for thumb, mean in (0, 0.5), (None, 1):
        desk.store.add_score(new_thumb("run", thumb))
        (turn,) = desk.workspace.runs.conversation("chat").turns
        assert (turn.run.thumb, [score.comment for score in turn.scores]) == (thumb, ["Kind"])
        assert desk.ask("run_stats")["total"]["scores"] == {"helpful": mean}


def test_what_an_assistant_said_is_searched_apart_from_what_it_read(desk):
    for name, question, read in ("about", "Why do Webhooks retry at the café?", ""), ("beside", "Hi", "webhooks cafe"):
        own = {"reporter": TRANSCRIPT_REPORTER, "project": "/srv/shop", "conversation": name}
        steps = [replace(each, run_id=name) for each in (root(input=question, **own), call("tool:Read", output=read))]
        desk.store.write(Batch(steps, source="import"))
    turn_of(desk, root(input="Are the cafe's webhooks down?"))
    found = desk.workspace.runs.list_chats(query="cafe webhooks", said_only=True).chats
    assert {chat.conversation_id for chat in found} == {"about", "chat"}
    assert desk.workspace.runs.list_chats(query="cafe webhooks").total == 3
