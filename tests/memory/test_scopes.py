"""Whose a fact is, and where the file is."""

import json
import os
import socket
from unittest import mock

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from graphmind import InputError, Memory, StoreError
from graphmind.cli import main
from graphmind.memory.writing.forms import Rename, Revise
from graphmind.tools import offered
from graphmind.workspace import Workspace
from tests.memory.graphs import add, entity, save
from tests.serving import Served
from tests.support import call, cli, mcp_client


@pytest.fixture
def both(people, monkeypatch, tmp_path):
    monkeypatch.setenv("GRAPHMIND_PERSONAL_FILE", str(tmp_path / "home" / "me.json"))
    memory = Memory()
    memory.remember("Alice", ["Allergic to peanuts"], scope="personal", pin=True)
    return memory


def test_a_personal_fact_stays_out_of_the_projects_files(both, tmp_path):
    holders = {path.name for path in tmp_path.rglob("*.json*") if path.is_file() and b"peanuts" in path.read_bytes()}
    assert holders == {"me.json", "history.jsonl"}
    assert "peanuts" not in json.dumps([both.read_graph(), both.memory_history(), both.export()])


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes")
def test_a_new_personal_file_is_for_its_owner_alone(both):
    assert both.personal.path.stat().st_mode & 0o777 == 0o600


def test_recall_and_brief_cover_both_and_mark_which_is_which(both):
    scopes = {fact["observation"]: fact["scope"] for fact in both.recall("Alice")["facts"]}
    assert scopes["Allergic to peanuts"] == "personal"
    assert scopes["Plays oboe"] == "project"
    assert ", personal)" in both.brief()["text"].splitlines()[1]


def test_both_are_ranked_on_one_scale(both):
    both.remember("One", ["Keeps bees"])
    both.remember("Two", ["Keeps bees"], scope="personal")
    first, second = both.recall("bees")["facts"]
    assert first["score"] == second["score"]


def test_a_personal_relation_may_lead_to_an_entity_of_the_project(both):
    both.remember("Me", ["x"], relations=[{"to": "Bob", "relationType": "distrusts"}], scope="personal")
    assert both.recall("distrusts")["relations"][0]["scope"] == "personal"
    assert both.personal.check()["dangling"] == []


def test_a_broken_personal_file_is_left_out_and_said_to_be(both):
    both.personal.path.write_text("{,")
    answer = both.recall("oboe")
    assert answer["facts"][0]["observation"] == "Plays oboe"
    assert "me.json" in answer["note"]


@pytest.mark.anyio
async def test_over_mcp_every_tool_takes_the_scope_and_undo_finds_it(people, tmp_path):
    async with mcp_client("--personal", "me.json") as client:
        assert "personal" in client.instructions
        await call(client, "remember", entityName="Bob", facts=["Shared"])
        await call(client, "create_entities", entities=[entity("Me", "Private")], scope="personal")
        assert Memory("me.json").observations_of(["Me"]) == ["Private"]
        await call(client, "undo_change")
    assert Memory("me.json").read_graph()["entities"] == []
    assert "Shared" in people.observations_of(["Bob"])


@pytest.mark.parametrize("setting", [("GRAPHMIND_TOKEN", "s3cret"), ("GRAPHMIND_BASE_URL", "https://team.example")])
def test_a_server_that_others_reach_never_has_the_personal_memory(both, setting):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Served(port=port, env=dict([setting])) as server:
        assert server.tool("recall", query="peanuts")["facts"] == []


def undo_as(memory, client):
    with memory.attributed(client):
        return memory.undo_own_change()["undone"]


def add_as(memory, client, text):
    with memory.attributed(client):
        add(memory, "Bob", text)


def test_a_client_undoes_its_own_last_change_also_after_a_restart(people):
    add_as(people, "one", "Mine")
    add_as(people, "two", "Theirs")
    assert undo_as(Memory(), "one") == 3


def test_of_two_clients_with_one_name_each_undoes_its_own(people):
    other = Memory()
    add_as(people, "same", "Mine")
    add_as(other, "same", "Theirs")
    assert undo_as(people, "same") == 3


def test_a_client_without_changes_undoes_the_last_of_all(people):
    assert undo_as(people, "new") == 2


@pytest.fixture
def subfolder(people, tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src" / "app").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "src" / "app")
    return Memory("graphmind.json")


@pytest.mark.parametrize(
    "ask",
    [
        Memory.read_graph,
        Memory.brief,
        lambda m: m.recall("oboe"),
        lambda m: m.search_nodes("oboe"),
        lambda m: m.open_nodes(["Alice"]),
        lambda m: m.remember("A", ["x"]),
        lambda m: m.create_entities([entity("A")]),
    ],
)
def test_in_a_subfolder_the_answer_names_the_file_further_up(subfolder, people, ask):
    note = ask(subfolder)["note"]
    assert f"{subfolder.path} " in note
    assert "missing" in note
    assert str(people.path) in note


def test_the_command_says_so_beside_its_data(subfolder, people):
    done = cli("read", "--file", "graphmind.json")
    assert json.loads(done.stdout) == {"entities": [], "relations": []}
    assert str(people.path) in done.stderr


@pytest.mark.anyio
async def test_unless_a_file_is_named_a_subfolder_uses_the_repositorys_memory(subfolder, people):
    cli("remember", "Bob", "From a command")
    Memory().remember("Bob", ["From Python"])
    async with mcp_client() as client:
        await call(client, "remember", entityName="Bob", facts=["From an assistant"])
    assert people.observations_of(["Bob"])[1:] == ["From a command", "From Python", "From an assistant"]
    assert not subfolder.path.exists()


def test_a_file_outside_the_repository_is_not_named(tmp_path):
    save(tmp_path / "graphmind.json", [entity("A")])
    (tmp_path / "repo" / ".git").mkdir(parents=True)
    memory = Memory(tmp_path / "repo" / "graphmind.json")
    assert memory.brief()["note"] == f"{memory.path} is missing; the first write starts it."


@pytest.mark.parametrize(
    "arguments",
    [
        {"facts": ["Allergic to peanuts"], "pin": False},
        {"facts": ["allergic to peanuts."]},
        {"facts": ["Allergic to all nuts"], "replaces": ["Allergic to peanuts"]},
    ],
)
def test_a_call_that_forgets_the_scope_does_not_copy_a_personal_fact(both, arguments):
    with pytest.raises(InputError, match='scope "personal"'):
        both.remember("Alice", **arguments)
    assert "nuts" not in both.path.read_text("utf-8")


def test_a_personal_fact_is_shared_when_the_scope_says_so(both):
    assert both.remember("Alice", ["Allergic to peanuts"], scope="project")["added"] == ["Allergic to peanuts"]


def test_a_call_that_forgets_the_scope_does_not_share_a_personal_entity(both):
    both.remember("Me", ["Has asthma"], scope="personal")
    with pytest.raises(InputError, match="only in the personal memory"):
        both.remember("Me", ["Uses an inhaler"])
    assert "inhaler" not in both.path.read_text("utf-8")
    assert both.remember("Me", ["Reviews on Fridays"], scope="project")["created"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_entities", {"entities": [entity("dr. lima")]}),
        ("rename_entity", {"name": "Bob", "newName": "Dr Lima", "merge": True}),
        ("add_observations", {"observations": [{"entityName": "Alice", "contents": ["allergic to peanuts"]}]}),
    ],
)
def test_no_tool_copies_something_personal_unless_the_scope_says_so(both, tool, arguments):
    both.remember("Dr Lima", ["Is my doctor"], scope="personal")
    before = both.path.read_bytes()
    with pytest.raises(InputError, match='scope "personal"'):
        offered()[tool].call(Workspace(), arguments)
    assert both.path.read_bytes() == before
    offered()[tool].call(Workspace(), arguments | {"scope": "project"})
    assert both.path.read_bytes() != before


class TestAChangeToBothFiles:
    RENAME = Rename(scopes=["project", "personal"], name="Alice", new_name="Alicia", merge=False)

    def holders(self, both, name):
        return [bool(memory.observations_of([name])) for memory in (both, both.personal)]

    def test_is_undone_and_redone_whole_from_either_side(self, both):
        both.submit(self.RENAME)
        assert "undone in both" in both.personal.undo_change()["message"]
        assert self.holders(both, "Alice") == [True, True]
        both.undo_change()
        assert self.holders(both, "Alicia") == [True, True]

    def test_is_not_undone_if_either_half_cannot_be(self, both):
        both.submit(self.RENAME)
        both.remember("Alicia", ["Has asthma"], scope="personal")
        with pytest.raises(InputError, match=r"also made to the personal file.*was edited"):
            both.undo_change()
        assert self.holders(both, "Alicia") == [True, True]

    def test_says_so_if_only_one_file_is_open_to_undo_it_in(self, both):
        both.submit(self.RENAME)
        assert "only in this one" in Memory(personal=False).undo_change()["message"]
        both.personal.undo_change()
        assert self.holders(both, "Alice") == [True, True]

    def test_is_not_begun_if_either_file_refuses_it(self, both):
        both.remember("Alicia", ["Is my aunt"], scope="personal")
        before = both.memory_history()
        with pytest.raises(InputError, match="already exists"):
            both.submit(replace(self.RENAME, share=True))
        assert both.memory_history() == before

    def test_is_taken_back_if_the_second_file_cannot_be_written(self, both, monkeypatch):
        monkeypatch.setattr(both.personal._store, "_save", mock.Mock(side_effect=OSError("The disk is full")))
        before = both.read_graph()
        with pytest.raises(StoreError, match="disk is full"):
            both.submit(self.RENAME)
        assert both.read_graph() == before

    def test_a_moved_fact_keeps_its_date_and_pin(self, both):
        text = "Allergic to peanuts"
        before = both.recall("peanuts")["facts"][0]
        both.submit(Revise(scopes=["project", "personal"], share=True, name="Alice", old=text, new=text, retire=False))
        after = both.recall("peanuts")["facts"][0]
        assert (after["scope"], after["date"], after["pinned"]) == ("project", before["date"], True)
        assert both.personal.observations_of(["Alice"]) == []


def test_recall_marks_a_retired_fact_that_is_personal(both):
    both.remember("Alice", ["Eats anything"])
    both.remember("Alice", ["Eats anything"], replaces=["Allergic to peanuts"], scope="personal")
    fact = both.recall("Eats anything")["facts"][0]
    assert (fact["scope"], fact["previously"][0]["scope"]) == ("project", "personal")


def test_a_broken_personal_file_does_not_stop_a_write_to_the_project(both):
    both.personal.path.write_text("{,")
    assert both.remember("Alice", ["Sings"])["added"] == ["Sings"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_entities", {"entities": [entity("Me", "Has asthma") | {"scope": "personal"}]}),
        ("add_observations", {"observations": [{"entityName": "Bob", "contents": ["asthma"], "Scope": "Personal"}]}),
        ("remember", {"entityName": "Me", "facts": ["Has asthma"], "personal": True}),
    ],
)
def test_a_misplaced_wish_for_the_personal_memory_is_not_ignored(both, tool, arguments):
    with pytest.raises(InputError, match='scope "personal"'):
        offered()[tool].call(Workspace(), arguments)
    assert "asthma" not in both.path.read_text("utf-8")


def command(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_undo_after_a_personal_change_does_not_take_the_projects_last(both):
    command("remember", "Bob", "Shared")
    command("remember", "Me", "Has asthma", "--scope", "personal")
    assert "--scope personal" in command("memory", "undo").output
    assert "Shared" in both.observations_of(["Bob"])
    command("memory", "undo", "--scope", "personal")
    assert both.personal.observations_of(["Me"]) == []
    command("memory", "undo", "--scope", "project")
    assert "Shared" not in both.observations_of(["Bob"])


@pytest.mark.parametrize("name", ["history", "export"])
def test_the_memory_commands_read_the_personal_graph_only_when_asked(both, name):
    assert "peanuts" in command("memory", name, "--scope", "personal").output
    assert "peanuts" not in command("memory", name).output


def test_notes_are_imported_into_the_personal_graph(both, tmp_path):
    (tmp_path / "me.md").write_text("# Me\n- Has asthma\n")
    command("memory", "import", str(tmp_path / "me.md"), "--scope", "personal")
    assert both.personal.observations_of(["Me"]) == ["Has asthma"]
    assert both.observations_of(["Me"]) == []
