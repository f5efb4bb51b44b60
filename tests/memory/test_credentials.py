"""Credentials are refused on the way in, found wherever they got to, and purged by the secret."""

import json
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest

from graphmind import InputError, Memory
from tests.memory.graphs import add, entity, relation, save
from tests.support import cli, mcp_client, refusal

TOKEN = "ghp_" + "a1B2c3D4" * 5


def by_hand(memory, old, new):
    text = memory.path.read_text()
    assert old in text
    memory.path.write_text(text.replace(old, new))


def files_with(secret):
    return [path.name for path in Path().rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "arguments",
    [
        ("CI", [f"The token is {TOKEN}"]),
        (TOKEN, ["x"]),
        ("DB", ["At postgres://me:hunter2@db/x"]),
        ("A", [], TOKEN),
    ],
)
def test_remember_refuses_one_without_repeating_it(memory, arguments):
    with pytest.raises(InputError, match=r"credential.*\[redacted\]") as refusal:
        memory.remember(*arguments)
    assert TOKEN not in str(refusal.value)
    assert not memory.path.exists()


def test_where_one_is_kept_may_be_remembered(memory):
    facts = ["The API key is in the variable STRIPE_API_KEY", "max_tokens is 4096", "Passwords are hashed"]
    assert memory.remember("A", facts)["added"] == facts


LEAKS = {
    "add_observations": {"observations": [{"entityName": "Bob", "contents": ["Is fine", f"Token {TOKEN}"]}]},
    "create_entities": {"entities": [entity("Fine"), entity("CI", f"Token {TOKEN}")]},
    "create_entities, as a name": {"entities": [entity(TOKEN)]},
    "create_entities, as a type": {"entities": [entity("CI", kind=TOKEN)]},
    "create_entities, in the personal file": {"entities": [entity("CI", TOKEN)], "scope": "personal"},
    "create_relations": {"relations": [relation("Alice", "Bob", f"shares {TOKEN}")]},
    "update_observation": {"entityName": "Alice", "old": "Plays oboe", "new": TOKEN},
    "rename_entity": {"name": "Bob", "newName": TOKEN},
    "remember": {"entityName": "Bob", "facts": [], "relations": [{"to": "Alice", "relationType": TOKEN}]},
}


@pytest.mark.anyio
async def test_every_tool_refuses_one_and_changes_nothing(people):
    before = people.path.read_bytes()
    async with mcp_client("--personal", "me.json") as client:
        for way, arguments in LEAKS.items():
            said = await refusal(client, way.partition(",")[0], **arguments)
            assert "holds a credential" in said, way
            assert TOKEN not in said
    assert people.path.read_bytes() == before
    assert files_with(TOKEN) == []


def test_an_undo_does_not_bring_one_back_and_works_after_a_purge(people):
    by_hand(people, "Plays oboe", f"Token {TOKEN}")
    people.delete_entities(["Alice"])
    assert "purge --credentials" in cli("memory", "undo", code=2).stderr
    assert TOKEN not in people.path.read_text()
    cli("memory", "purge", "--credentials")
    cli("memory", "undo")
    assert people.observations_of(["Alice"]) == ["Lives in Lisbon", "Drinks tea"]


def test_one_that_is_already_there_stops_no_other_edit(people):
    by_hand(people, "Plays oboe", f"Token {TOKEN}")
    people.remember("Alice", ["Lives in Porto"], replaces=["Lives in Lisbon"], entity_type="friend")
    people.rename_entity("Alice", "Bob", merge=True)
    people.undo_change()
    assert people.observations_of(["Alice"]) == [f"Token {TOKEN}", "Drinks tea", "Lives in Porto"]
    with pytest.raises(InputError, match="credential"):
        add(people, "Bob", f"Token {TOKEN}")


def test_an_import_skips_each_one_says_so_and_takes_the_rest(people):
    details = {f"retired: Had {TOKEN}": {}, f"pinned: Has {TOKEN}": True, "api_key": TOKEN, "team": "ops"}
    other = save(
        Path("other.json"),
        [
            entity("CI", "Runs nightly", f"Has {TOKEN}") | details,
            entity(TOKEN, "Is a name"),
            entity("Cron", kind=TOKEN),
        ],
        [relation("CI", TOKEN), relation("CI", "Bob", TOKEN), relation("CI", "Bob") | {"note": TOKEN}],
    )
    done = cli("memory", "import", other)
    assert "entities: 2, observations: 1, relations: 1" in done.stdout
    assert 'Skipped, since this holds a credential: "Has [redacted]"' in done.stderr
    assert TOKEN not in done.stdout + done.stderr
    assert files_with(TOKEN) == ["other.json"]
    assert '"team": "ops"' in people.path.read_text()


def test_a_nested_bullet_repeats_no_part_of_one(memory):
    Path("notes.md").write_text(f"# Db\n- {'word ' * 34}postgres://me:hunter2x91@{'host.' * 9}example\n  - Is slow")
    assert "Skipped" in memory.import_graph("notes.md")["warning"]
    assert "Is slow" in memory.path.read_text()
    assert files_with("hunter2") == ["notes.md"]


def stored_by_an_earlier_release(memory, name, *texts):
    """In the file and in the history."""
    with mock.patch("graphmind.memory.facts.credentials.refuse"):
        add(memory, name, texts[0])
        for old, new in pairwise(texts):
            memory.update_observation(name, old, new)


@pytest.mark.parametrize(
    "purge",
    [
        lambda m: m.purge_credentials("Bob"),
        lambda m: cli("memory", "purge", "--credentials"),
        lambda m: (
            m.delete_observations([{"entityName": "Bob", "observations": [f"Deploy token is {TOKEN}"]}]),
            cli("memory", "purge", "--matching", f"Deploy token is {TOKEN}"),
        ),
        lambda m: (m.delete_entities(["Bob"]), m.purge_matching("deploy token"), m.undo_change(6)),
    ],
)
def test_a_purge_goes_by_the_secret_and_not_by_the_wording(people, purge):
    stored_by_an_earlier_release(people, "Bob", f"Deply token is {TOKEN}", f"Was x{TOKEN}", f"Deploy token is {TOKEN}")
    purge(people)
    assert files_with(TOKEN) == []
    assert people.observations_of(["Bob"]) == ["Works on billing"]
    assert "credentials" not in people.check()


@pytest.mark.parametrize(
    "remove",
    [
        lambda m: m.update_observation("Bob", f"Token {TOKEN}", "The token is in the vault"),
        lambda m: m.delete_observations([{"entityName": "Bob", "observations": [f"Token {TOKEN}"]}]),
        lambda m: m.delete_entities(["Bob"]),
        lambda m: by_hand(m, TOKEN, "none"),
    ],
)
def test_check_finds_one_that_is_only_in_the_history(people, remove):
    stored_by_an_earlier_release(people, "Bob", f"Token {TOKEN}")
    assert people.check()["credentials"] == [{"entityName": "Bob", "observations": ["Token [redacted]"]}]
    remove(people)
    assert "Credential in the history of Bob: Token [redacted]" in cli("memory", "check", "--strict", code=1).stdout
    assert people.check(fix=True)["credentials"][0]["inHistory"]
    assert TOKEN not in json.dumps(people.memory_history())
    assert people.purge_credentials("Bob") == 1
    assert files_with(TOKEN) == []
    cli("memory", "check", "--strict")


def test_a_purge_reaches_every_place_and_keeps_the_facts_of_an_entity_that_is_named_by_one(memory):
    other = "ghp_" + "z9Y8x7W6" * 5
    entities = [entity(TOKEN, "One"), entity(other, "Two"), entity("CI", f"Has {TOKEN}", "Runs") | {"token": TOKEN}]
    save(memory.path, entities, [relation("CI", TOKEN), relation("CI", "CI", TOKEN)])
    assert memory.purge_credentials(memory.check()["credentials"][0]["entityName"])
    assert files_with("ghp_") == []
    assert Memory().read_graph() == {
        "entities": [entity("[redacted]", "One", "Two"), entity("CI", "Runs")],
        "relations": [relation("CI", "[redacted]")],
    }


def test_a_password_that_is_also_a_word_takes_no_other_fact_along(memory):
    facts = ["At postgres://me:postgres@db/x", "At postgres://me:postgres@db/y", "Runs on postgres"]
    save(memory.path, [entity("Db", *facts)])
    assert memory.purge_credentials() == 2
    assert memory.observations_of(["Db"]) == ["Runs on postgres"]


def test_a_purge_does_not_claim_to_have_erased_what_it_cannot_reach(memory):
    save(memory.path, [entity("CI")], api_key=TOKEN)
    assert "by hand" in cli("memory", "purge", "--credentials", code=2).stderr


def test_check_lists_one_masked_and_strict_fails(people):
    cli("memory", "check", "--strict")
    by_hand(people, "Works on billing", f"Token {TOKEN}")
    assert "Credential in Bob: Token [redacted]" in cli("memory", "check", "--strict", code=1).stdout


@pytest.mark.parametrize("notes", [f"# Keys\n- Token {TOKEN}", f"# {TOKEN}\n- Is the token"])
def test_a_dry_run_of_an_import_skips_one(memory, tmp_path, notes):
    (tmp_path / "notes.md").write_text(notes)
    answer = memory.import_graph("notes.md", dry_run=True)
    assert answer["warning"].startswith("Skipped, since this holds a credential")
    assert answer["added"]["observations"] == 0
    assert TOKEN not in json.dumps(answer)


def test_a_merge_masks_one_in_what_it_reports(tmp_path):
    sides = [
        save(tmp_path / f"{port}.json", [entity("A", f"Port {port} takes {TOKEN}", kind=f"{port} {TOKEN}")])
        for port in (1, 2, 3)
    ]
    report = cli("memory", "merge", *sides, code=1).stderr
    assert report.count("[redacted]") == 4
    assert TOKEN not in report


def test_retiring_one_masks_it_and_says_how_to_erase_it(people):
    by_hand(people, "Works on billing", f"Token {TOKEN}")
    answer = people.remember("Bob", [], replaces=[f"Token {TOKEN}"])
    assert answer["retired"] == ["Token [redacted]"]
    assert "To erase it, run `graphmind memory purge" in answer["warning"]


def test_check_masks_one_that_is_a_name(memory):
    save(memory.path, [entity(TOKEN), entity(TOKEN)], [relation(TOKEN, "Nobody")])
    assert TOKEN not in json.dumps([memory.check(), memory.check(fix=True)])


def test_check_finds_one_that_is_retired_or_left_in_a_date(memory, clock):
    gone = {f"date: old {TOKEN}": clock.now, f"retired: {TOKEN}": {}}
    save(memory.path, [entity("A") | gone])
    found = memory.check()
    assert found["credentials"] == [{"entityName": "A", "observations": ["[redacted]", "old [redacted]"]}]
    assert TOKEN not in json.dumps(found)


def test_purge_takes_one_out_of_retired_facts_and_history_and_keeps_the_rest(people, tmp_path):
    people.remember("Alice", ["Plays flute"], replaces=["Plays oboe"])
    with mock.patch("graphmind.memory.facts.credentials.refuse"):
        people.create_entities([entity("CI", f"Token {TOKEN}", "Runs nightly")])
    people.rename_entity("CI", "Builds")
    people.remember("Builds", ["The token is in the vault"], replaces=[f"Token {TOKEN}"])
    assert "1 retired fact and 4 changes" in cli("memory", "purge", "--matching", TOKEN[:12].upper()).stdout
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"ghp_" in path.read_bytes()]
    assert people.recall("oboe")["facts"][0]["previously"][0]["observation"] == "Plays oboe"
    for change in (6, 5, 4, 3):
        people.undo_change(change)
    assert people.observations_of(["Alice", "CI", "Builds"]) == ["Lives in Lisbon", "Plays oboe", "Drinks tea"]


def test_purge_says_where_the_text_is_still_current(people):
    assert people.purge_matching("oboe")["stillIn"] == ["Alice"]
    assert "Plays oboe" in Memory().observations_of(["Alice"])


def test_purge_refuses_a_blank_text(people):
    with pytest.raises(InputError, match="blank"):
        people.purge_matching("")


def test_recall_does_not_give_back_a_credential_that_was_replaced(people):
    leak = "Deploy token is ghp_" + "a1B2c3" * 6
    by_hand(people, "Works on billing", leak)
    people.remember("Bob", ["Deploy token is in the vault"], replaces=[leak])
    [old] = people.recall("deploy token")["facts"][0]["previously"]
    assert old["observation"] == "Deploy token is [redacted]"


def test_a_contradiction_is_settled_with_the_masked_text_that_check_gives(tmp_path):
    rivals = ["Key is ghp_" + "a1B2" * 9, "Key is in the vault"]
    record = {"name": "Db", "entityType": "store", "observations": rivals, f"contradicted: {rivals[0]}": rivals[1:]}
    (tmp_path / "graph.json").write_text(json.dumps({"entities": [record], "relations": []}))
    memory = Memory(tmp_path / "graph.json")
    masked, clean = memory.check()["contradictions"][0]["observations"]
    with pytest.raises(InputError, match="holds a credential"):
        memory.remember("Db", [masked], replaces=[clean])
    assert "purge" in memory.remember("Db", [clean], replaces=[masked])["warning"]
    assert memory.observations_of(["Db"]) == [clean]
    assert memory.memory_history()["changes"][0]["settled"]
