import pytest

from graphmind import InputError, Memory, NotFoundError, StoreError
from tests.memory.graphs import add, entity, relation, save


@pytest.fixture
def history(tmp_path):
    return tmp_path / ".graphmind.json.local" / "history.jsonl"


def ids(memory, *arguments, **options):
    return [change["id"] for change in memory.memory_history(*arguments, **options)["changes"]]


def test_history_says_who_changed_what_newest_first(people):
    with people.attributed("editor", "run_1"):
        people.update_observation("Alice", "Plays oboe", "Plays flute")
    add(people, "Bob", "x")
    last, change = people.memory_history(limit=2)["changes"]
    assert last["client"] is None
    assert "runId" not in last
    assert change.pop("time").endswith("Z")
    assert change == {
        "id": 3,
        "tool": "update_observation",
        "client": "editor",
        "runId": "run_1",
        "added": {"observations": [{"entityName": "Alice", "observations": ["Plays flute"]}]},
        "removed": {"observations": [{"entityName": "Alice", "observations": ["Plays oboe"]}]},
    }
    assert ids(people, "Alice") == [3, 2, 1]
    assert ids(people, "Lisbon") == [2, 1]
    assert people.memory_history("alise")["didYouMean"] == {"alise": ["Alice"]}


def test_an_old_change_is_undone_alone_with_its_cascade_and_the_undo_can_be_undone(people):
    people.delete_entities(["Alice"])
    add(people, "Bob", "Later")
    without = people.read_graph()
    assert people.undo_change(3)["undone"] == 3
    assert len(people.read_graph()["relations"]) == 2
    assert people.observations_of(["Bob"]) == ["Works on billing", "Later"]
    assert people.memory_history()["changes"][0]["undoes"] == 3
    people.undo_change()
    assert people.read_graph() == without


@pytest.mark.parametrize(
    ("first", "then", "reason"),
    [
        (lambda m: m.create_entities([entity("Cy")]), lambda m: add(m, "Cy", "x"), '"Cy" was edited'),
        (lambda m: m.create_entities([entity("Cy")]), lambda m: m.create_relations([relation("Bob", "Cy")]), "depends"),
        (lambda m: m.delete_entities(["Alice"]), lambda m: m.create_entities([entity("Alice")]), "exists again"),
        (lambda m: m.delete_entities(["Alice"]), lambda m: m.delete_entities(["Bob"]), '"Bob" is gone'),
        (lambda m: add(m, "Bob", "x"), lambda m: m.update_observation("Bob", "x", "y"), '"x" of "Bob" is gone'),
        (lambda m: add(m, "Bob", "x"), lambda m: m.rename_entity("Bob", "Rob"), '"Bob" is gone'),
        (lambda m: add(m, "Bob", "x"), lambda m: m.undo_change(), "is gone"),
    ],
)
def test_an_undo_that_conflicts_names_the_later_change_and_does_nothing(people, first, then, reason):
    first(people)
    then(people)
    before = people.path.read_bytes()
    with pytest.raises(InputError, match=rf"{reason}.*\(change 4, "):
        people.undo_change(3)
    assert people.path.read_bytes() == before


def test_a_hand_edit_blocks_an_undo_only_where_it_conflicts(people):
    add(people, "Bob", "first")
    add(people, "Bob", "second")
    people.path.write_bytes(people.path.read_bytes().replace(b"second", b"edited"))
    with pytest.raises(InputError, match="by hand"):
        people.undo_change()
    people.undo_change(3)
    assert people.observations_of(["Bob"]) == ["Works on billing", "edited"]


def test_an_unknown_change_is_refused_with_the_range(people):
    with pytest.raises(NotFoundError, match="1 to 2"):
        people.undo_change(9)
    with pytest.raises(NotFoundError, match="empty"):
        Memory("other.json").undo_change()


def test_a_mass_change_is_shown_in_part_and_undone_whole(memory):
    memory.create_entities([entity(f"e{n}") for n in range(500)])
    added = memory.memory_history("e499")["changes"][0]["added"]
    assert added["entities"][0]["name"] == "e499"
    assert len(added["entities"]) == 50
    assert added["omitted"] == 450
    memory.undo_change()
    assert memory.read_graph()["entities"] == []


def test_history_is_bounded_and_keeps_the_newest(people, history):
    for number in range(14):
        people.create_entities([entity("Big", str(number % 10) * 10**6)])
        people.delete_entities(["Big"])
    assert sum(path.stat().st_size for path in history.parent.iterdir()) < 18 * 2**20
    kept = ids(people, limit=100)
    assert kept == list(range(30, 30 - len(kept), -1))
    assert 8 < len(kept) < 20


def test_history_is_no_more_readable_than_the_graph(people, history):
    people.path.chmod(0o600)
    add(people, "Bob", "secret")
    assert history.stat().st_mode & 0o777 == 0o600


def test_history_can_be_turned_off(monkeypatch, memory, history):
    monkeypatch.setenv("GRAPHMIND_HISTORY", "0")
    memory.create_entities([entity("A")])
    assert not history.exists()
    assert "GRAPHMIND_HISTORY" in memory.memory_history()["note"]
    with pytest.raises(InputError, match="GRAPHMIND_HISTORY"):
        memory.undo_change()


def test_purge_leaves_no_trace_of_a_deleted_fact(people, tmp_path):
    people.delete_entities(["Alice"])
    assert people.purge()
    assert not any(b"oboe" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert ids(people) == []


@pytest.mark.parametrize("damage", [b"\0\0\xff\n", b'{"format":1,"id":"x"}\n', b'{"format":1,"id":3,"ti', b"[" * 10**5])
def test_a_damaged_line_costs_neither_the_history_nor_the_next_write(people, history, damage):
    history.write_bytes(history.read_bytes() + damage)
    add(people, "Bob", "x")
    assert ids(people) == [3, 2, 1]


@pytest.mark.parametrize("damage", [(b"}\n", b",}\n"), (b'"format":2', b'"format":"2"')])
def test_a_damaged_line_is_named_and_no_earlier_change_is_undone_in_its_place(people, history, damage):
    first, last = history.read_bytes().splitlines(keepends=True)
    history.write_bytes(first + b" \r\n" + last.replace(*damage))
    for answer in people.memory_history(), people.check():
        assert f"1 line of {history}" in answer["note"]
    for undo in people.undo_change, people.undo_own_change:
        with pytest.raises(StoreError, match="The last change is not known"):
            undo()
    add(people, "Bob", "x")
    assert people.undo_change()["removed"] == {"observations": [{"entityName": "Bob", "observations": ["x"]}]}


def test_a_value_damaged_in_the_history_never_reaches_the_graph(memory, history):
    save(memory.path, [entity("A") | {"weight": 0.75}])
    memory.delete_entities(["A"])
    history.write_bytes(history.read_bytes().replace(b'"0.75"', b'"0.7x"'))
    with pytest.raises(StoreError, match="read back"):
        memory.undo_change()
    assert Memory().read_graph()["entities"] == []


def test_a_history_from_a_newer_version_is_refused_and_kept(people, history):
    history.write_bytes(newer := history.read_bytes() + b'{"format": 3}\n')
    for call in (people.memory_history, people.undo_change, lambda: add(people, "Bob", "x")):
        with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
            call()
    assert history.read_bytes() == newer
    assert people.observations_of(["Bob"]) == ["Works on billing"]


def test_an_entitys_history_follows_renames_and_merges_but_not_undone_ones(tmp_path):
    memory = Memory(tmp_path / "graph.json")

    def ids(name):
        return [change["id"] for change in memory.memory_history(name)["changes"]]

    for name in ("Al", "Bo", "Cy", "zed"):
        memory.remember(name, [f"Is {name}"])
    memory.rename_entity("Al", "Alan")
    memory.rename_entity("Bo", "Al")
    assert (ids("Alan"), ids("Al")) == ([5, 1], [6, 2])
    memory.rename_entity("Cy", "Alan", merge=True)
    assert ids("Alan") == [7, 5, 3, 1]
    memory.undo_change()
    assert (ids("Alan"), ids("Cy")) == ([8, 7, 5, 1], [8, 7, 3])
    memory.rename_entity("Alan", "Zed")
    memory.check(fix=True)
    assert ids("Zed") == [10, 9, 8, 7, 5, 4, 1]
