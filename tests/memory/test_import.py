import json

import pytest

from graphmind import StoreError
from tests.memory.graphs import entity, record, save
from tests.support import cli

NOTES = """---
globs: *.py
---
- Be brief

# Shop

An online shop.

## Front end
### Tests
* Run `npm test`
  before pushing
## Back end
1. Python 3.12
2. Style:
   - no `*` imports

```sh
# not a heading
- not a fact
```
### Tests
- Run pytest
"""
ENTITIES = [
    entity("CLAUDE", "Be brief", kind="note"),
    entity("Front end / Tests", "Run `npm test` before pushing", kind="note"),
    entity("Back end", "Python 3.12", "Style: no `*` imports", kind="note"),
    entity("Back end / Tests", "Run pytest", kind="note"),
]


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "CLAUDE.md").write_text(NOTES)
    return tmp_path / "CLAUDE.md"


@pytest.mark.parametrize(
    "data",
    [
        NOTES.encode(),
        NOTES.replace("\n", "\r\n").encode("utf-16"),
        NOTES.replace("- Be", "•\xa0Be").encode("utf-8-sig"),
    ],
    ids=["plain", "windows", "pasted"],
)
def test_headings_become_entities_and_bullets_facts(memory, notes, data):
    notes.write_bytes(data)
    assert memory.import_graph(notes)["note"].endswith("left out, at line 8, 19.")
    assert json.loads(memory.path.read_bytes())["entities"] == ENTITIES


def test_a_quote_gives_its_bullets_and_ends_at_the_first_line_without_its_mark(memory, notes):
    notes.write_text("> - Quoted\nProse\n")
    assert memory.import_graph(notes)["note"].endswith("at line 2.")
    assert memory.observations_of(["CLAUDE"]) == ["Quoted"]


def test_a_dry_run_shows_what_would_be_added_and_writes_nothing(notes, tmp_path):
    output = cli("memory", "import", notes, "--dry-run").stdout
    assert output.startswith("Would add entities: 4, observations: 5")
    assert "  + Back end: Python 3.12" in output
    assert list(tmp_path.iterdir()) == [notes]


def test_importing_again_brings_back_no_retired_fact_and_keeps_the_type(memory, notes):
    memory.import_graph(notes)
    memory.remember("Back end", [], "service")
    memory.remember("Back end", ["Python 3.13"], replaces=["Python 3.12"])
    before = memory.path.read_bytes()
    answer = memory.import_graph(notes)
    assert "retired here: 1 fact" in answer["note"]
    assert answer["conflicts"] == []
    assert memory.path.read_bytes() == before


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"# Title\nProse.", "no bullets"), (b"- Z\xfcrich", "line 1 is not UTF-8"), (b"- " * 500 + b"x", "100 levels")],
)
def test_notes_that_cannot_be_read_are_refused_with_the_cause(memory, notes, data, cause):
    notes.write_bytes(data)
    with pytest.raises(StoreError, match=cause):
        memory.import_graph(notes)


@pytest.mark.parametrize("time", ["2026-01-05T10:30:00.123+01:00", 1767605400, 1767605400000, "1767605400"])
def test_observations_with_timestamps_become_dated_facts(memory, tmp_path, time):
    memory.import_graph(save(tmp_path / "fork.json", [entity("Ana", {"text": "Sings", "timestamp": time}, "Plain")]))
    dated = {"date: Sings": "2026-01-05T09:30:00Z"}
    assert record(memory, "Ana") == entity("Ana", "Sings", "Plain") | dated


def test_an_ambiguous_timestamp_is_refused_by_name(memory, tmp_path):
    fork = save(tmp_path / "fork.json", [entity("Ana", {"text": "Sings", "timestamp": "01/02/2026"})])
    with pytest.raises(StoreError, match=r'"Ana".*"01/02/2026"'):
        memory.import_graph(fork)


def test_the_refusal_of_a_file_with_timestamps_names_the_command(memory):
    save(memory.path, [entity("Ana", {"text": "Sings", "timestamp": "2026-01-05"})])
    with pytest.raises(StoreError, match="graphmind memory import"):
        memory.read_graph()


def test_an_import_brings_dates_pins_and_retired_facts_and_keeps_ours(people, tmp_path, clock):
    people.remember("Bob", ["Shared"])
    new = {"date: New": "2020-01-01", "pinned: New": True, "retired: Old": {"replacedBy": ["New"]}}
    details = {"date: Shared": "2020-01-01", **new}
    people.import_graph(save(tmp_path / "other.json", [entity("Bob", "Shared", "New", kind="person") | details]))
    bob = record(people, "Bob")
    assert bob == entity("Bob", "Works on billing", "Shared", "New", kind="person") | {"date: Shared": clock.now, **new}


@pytest.mark.parametrize("name", ["notes.md", "notes.txt"])
def test_markdown_over_its_limit_is_refused_before_it_is_parsed(memory, tmp_path, name):
    (tmp_path / name).write_bytes(b"- a\n" * (2**19 + 1))
    with pytest.raises(StoreError, match="over the limit of 2 MB for Markdown"):
        memory.import_graph(tmp_path / name)


def test_the_limit_on_markdown_does_not_apply_to_a_graph_of_any_name(memory, tmp_path):
    source = save(tmp_path / "backup.txt", [entity("Shop", *(letter * 2**19 for letter in "abcde"))])
    assert memory.import_graph(source)["added"]["observations"] == 5


def test_an_import_leaves_the_default_type_as_it_is(memory, tmp_path):
    memory.remember("Ines", ["Lives in Porto"])
    (other := tmp_path / "other.json").write_text('{"entities": [{"name": "Ines", "entityType": "person"}]}')
    assert memory.import_graph(other)["conflicts"]
    assert memory.read_graph()["entities"][0]["entityType"] == "thing"
