"""Dates, pins and retired facts through every way of changing the file."""

import json

import pytest

from graphmind import Memory
from tests.memory.graphs import add, details, entity, record, relation, save


@pytest.fixture
def repo(memory, clock):
    memory.remember("Repo", ["Uses Poetry", "The default branch is main"])
    memory.remember("Repo", ["Uses uv for installs"], replaces=["Uses Poetry"], pin=True)
    return memory


def edit_by_hand(memory, observations):
    graph = json.loads(memory.path.read_bytes())
    graph["entities"][0]["observations"] = observations
    memory.path.write_text(json.dumps(graph))


def dates(memory):
    return details(json.loads(memory.export())["entities"][0], "date")


def test_the_core_tools_date_nothing_in_a_file_without_dates(people):
    add(people, "Bob", "New")
    people.update_observation("Bob", "New", "Newer")
    assert json.loads(people.path.read_bytes()) == people.read_graph()


def test_the_core_tools_date_new_facts_in_a_file_with_dates(repo, clock):
    repo.create_entities([entity("Bob", "Old")])
    first = clock.now
    clock.advance(days=1)
    add(repo, "Bob", "Old", "New")
    assert details(record(repo, "Bob"), "date") == {"Old": first, "New": clock.now}


def test_reads_keep_the_official_shape(repo):
    assert repo.read_graph()["entities"] == [entity("Repo", "The default branch is main", "Uses uv for installs")]


def test_a_correction_takes_a_new_date_and_keeps_the_pin_and_the_past(repo, clock):
    clock.advance(days=1)
    repo.update_observation("Repo", "Uses uv for installs", "Uses uv 0.9")
    (fact,) = repo.recall("poetry")["facts"]
    assert fact["observation"] == "Uses uv 0.9"
    assert fact["date"] == clock.now
    assert fact["pinned"]


def test_a_deleted_fact_is_nowhere_in_the_file_and_an_undo_brings_all_back(repo):
    before = repo.path.read_bytes()
    repo.delete_observations([{"entityName": "Repo", "observations": ["Uses uv for installs"]}])
    assert "Uses uv" not in repo.path.read_text()
    repo.undo_change()
    assert repo.path.read_bytes() == before


def test_a_merge_of_two_entities_keeps_the_details_of_both(repo, clock):
    before = record(repo, "Repo")
    repo.remember("Code", ["Has a licence"], pin=True)
    repo.rename_entity("Repo", "Code", merge=True)
    merged = record(repo, "Code")
    assert details(merged, "date") == details(before, "date") | {"Has a licence": clock.now}
    assert list(details(merged, "pinned")) == ["Has a licence", "Uses uv for installs"]
    assert details(merged, "retired") == {"Uses Poetry": {"date": clock.now, "replacedBy": ["Uses uv for installs"]}}


def test_a_merge_of_two_entities_leaves_no_relation_to_itself(people):
    assert "0 relations" in people.rename_entity("Bob", "Alice", merge=True)["message"]
    assert people.read_graph()["relations"] == [relation("Alice", "Lisbon", "lives_in")]


def test_an_older_remember_is_undone_alone(repo):
    repo.remember("Repo", ["Has a licence"])
    repo.undo_change(2)
    assert repo.observations_of(["Repo"]) == ["Uses Poetry", "The default branch is main", "Has a licence"]
    assert list(dates(repo)) == repo.observations_of(["Repo"])
    assert details(record(repo, "Repo"), "retired") == {}


def test_history_keeps_a_pin_by_itself_and_not_its_whole_entity(repo, tmp_path):
    repo.remember("Repo", ["The default branch is main"], pin=True)
    last = json.loads((tmp_path / ".graphmind.json.local" / "history.jsonl").read_bytes().splitlines()[-1])
    ((_, name, pin),) = last["delta"]["added"].pop("details")
    assert (last["format"], name, pin) == (2, "Repo", {"type": "Pinned", "observation": "The default branch is main"})
    assert last["delta"] == {"added": {}, "removed": {}}


def test_facts_moved_and_added_by_hand_keep_their_own_dates(repo):
    before = dates(repo)
    edit_by_hand(repo, ["By hand", "Uses uv for installs", "The default branch is main"])
    assert dates(repo) == before


def test_a_fact_changed_by_hand_keeps_its_pin_and_past_but_not_its_date(repo):
    edit_by_hand(repo, ["The default branch is main", "Uses pip for installs"])
    (fact,) = repo.recall("poetry")["facts"]
    assert fact["observation"] == "Uses pip for installs"
    assert fact["pinned"]
    assert "date" not in fact


def test_a_fact_reworded_by_hand_keeps_its_date(repo):
    edit_by_hand(repo, ["Default branch: main.", "Uses uv for installs"])
    assert "Default branch: main." in dates(repo)


def test_what_a_fact_deleted_by_hand_leaves_is_listed_and_goes_at_the_next_write(repo):
    edit_by_hand(repo, ["Uses uv for installs"])
    assert "default branch" in repo.check()["unread"][0]
    repo.check(fix=True)
    assert "default branch" not in repo.path.read_text()


@pytest.mark.parametrize(
    ("typed", "read"), [("2026-03-01", "2026-03-01"), ("2026-03-01 12:00+02:00", "2026-03-01T10:00:00Z")]
)
def test_a_date_typed_by_hand_is_understood(memory, typed, read):
    save(memory.path, [entity("A", "Sings") | {"date: Sings": typed}])
    assert memory.recall("", since="2026-03-01T09:00Z")["facts"][0]["date"] == read


@pytest.mark.parametrize("key", ["date: Dances", "pinned: Dances", "retired {now}: Sings"])
@pytest.mark.parametrize("value", [7, None, "yesterday", {"by": "me"}, {"date": "soon"}], ids=str)
def test_a_value_of_another_form_is_kept_and_pointed_out(memory, clock, key, value):
    key = key.format(now=clock.now)
    save(memory.path, [entity("A", "Sings") | {key: value}])
    assert key in memory.check()["unread"][0]
    memory.remember("A", ["Dances"], replaces=["Sings"], pin=True)
    assert record(memory, "A")[f"unread {key}"] == value
    assert Memory().recall("sings")["facts"][0]["pinned"]


def test_a_pin_set_to_false_by_hand_is_no_pin(memory):
    save(memory.path, [entity("A", "Sings") | {"pinned: Sings": False}])
    assert "pinned" not in memory.recall("sings")["facts"][0]
    assert "unread" not in memory.check()


def test_a_fact_retired_twice_in_one_second_keeps_both_records(memory, clock):
    memory.remember("A", ["Tea"])
    for new, old in (("Coffee", "Tea"), ("Tea", "Coffee"), ("Water", "Tea")):
        memory.remember("A", [new], replaces=[old])
    retired = Memory().browser.entity("A")["entity"]["retired"]
    assert [each["replacedBy"] for each in retired] == [("Water",), ("Tea",), ("Coffee",)]


@pytest.mark.parametrize("text", ["date: x", "a: b: c", "(2): x", "2026-01-01: x", "two\nlines"])
def test_any_text_can_stand_in_a_key(memory, text):
    memory.remember("A", [text, "Other"], pin=True)
    memory.remember("A", [f"{text} again"], replaces=[text])
    assert Memory().browser.entity("A") == memory.browser.entity("A")


def test_a_purge_reaches_the_date_of_a_fact_that_was_deleted_by_hand(repo, tmp_path):
    edit_by_hand(repo, ["Uses uv for installs"])
    add(repo, "Repo", "Has a licence")
    repo.purge_matching("default branch")
    assert [path for path in tmp_path.rglob("*.json*") if path.is_file() and "default branch" in path.read_text()] == []


def test_json_lines_hold_the_details_too(repo, tmp_path):
    (tmp_path / "copy.jsonl").write_text(repo.export("jsonl"))
    assert Memory("copy.jsonl").export("json") == repo.export("json")
