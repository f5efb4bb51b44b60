"""`recall` with the text of an error finds the notes on that failure."""

import pytest

from graphmind.failures.former import former_id
from graphmind.workspace import Workspace
from tests.transcripts import test_recall
from tests.transcripts.history import ClaudeChat

shop = test_recall.shop

REFUSED = "Error: connect ECONNREFUSED 127.0.0.1:5432"
MISSING = "ModuleNotFoundError: No module named 'yaml'"
TRACEBACK = f'Traceback (most recent call last):\n  File "app.py", line 1, in <module>\n    import yaml\n{MISSING}'
DENIED = "curl: (22) The requested URL returned error: 401"
NOTES = {REFUSED: "Start docker compose first", MISSING: "Run uv sync", DENIED: "Log in again"}


def note_failures(history, shop, tmp_path):
    chat = ClaudeChat(str(shop)).user("Run it")
    for command, output in ("npm start", REFUSED), ("python app.py", TRACEBACK), ("curl -f shop.test", DENIED):
        chat.bash(command, output, fails=True)
    history.add(chat.model("It fails").write(tmp_path))
    memory = history.workspace.memory
    memory.remember("Shop", ["The yaml module reads the settings", "Sells tea"])
    for error in history.runs.find_errors().errors:
        (note,) = (note for text, note in NOTES.items() if error.message in text)
        memory.remember(error.note_entity, [note])


def found(workspace, question, **arguments):
    return [fact["observation"] for fact in workspace.recall(question, **arguments)["facts"]]


def test_an_error_finds_its_note_whole_in_part_or_within_a_question(history_on_each_engine, shop, tmp_path):
    note_failures(history := history_on_each_engine, shop, tmp_path)
    for question, error in [
        *((each, each) for each in NOTES),
        ("Error: connect ECONNREFUSED 10.0.0.7:6543", REFUSED),
        ("How do I fix ECONNREFUSED?", REFUSED),
        ("no module named yaml", MISSING),
        (f"The nightly job stops with {MISSING}, what did we do about it?", MISSING),
        (TRACEBACK, MISSING),
    ]:
        facts = found(history.workspace, question)
        assert (facts[0], set(facts) & set(NOTES.values())) == (NOTES[error], {NOTES[error]}), question
    for other in MISSING.replace("yaml", "numpy"), DENIED.replace("401", "503"), "module", "Which tea do we sell?":
        assert set(found(history.workspace, other)).isdisjoint(NOTES.values()), other
    assert found(history.workspace, MISSING, limit=1) == [NOTES[MISSING]]
    assert found(history.workspace, MISSING, entity_type="person") == []


@pytest.mark.parametrize("with_model", [False, True])
def test_a_teammates_note_and_one_from_release_1_1_need_no_run(history, shop, tmp_path, request, with_model):
    if with_model:
        request.getfixturevalue("by_meaning")
    note_failures(history, shop, tmp_path)
    teammate = Workspace(db=str(tmp_path / "other.db"))
    teammate.memory.remember("shop/" + former_id("tool:refund", "ValueError", "too much"), ["Ask finance"])
    for question, note in [*NOTES.items(), (TRACEBACK, NOTES[MISSING]), ("ValueError: too much", "Ask finance")]:
        answer = teammate.recall(question)
        assert (answer["facts"][0]["observation"], "hint" in answer) == (note, False)
