import re
import shlex
import subprocess
import sys

import pytest

from graphmind import Memory
from tests.memory.graphs import add, entity, names_in, relation, save
from tests.support import blocks, cli, cli_json


def test_read_and_search_print_the_graph_as_utf_8_json_whatever_the_console(people, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    add(people, "Bob", "東京 \x1b[31m\x9b")
    assert cli_json("read") == people.read_graph()
    assert names_in(cli_json("search", "LISBON")) == ["Alice", "Lisbon"]
    assert (
        cli_json("search", "Alice Lisbon")
        == cli_json("read", "--file", "none.json")
        == {"entities": [], "relations": []}
    )


@pytest.mark.parametrize("command", ["read", "brief"])
def test_a_quick_command_loads_nothing_heavy(people, command):
    code = (
        f"import sys; from graphmind.cli import main; main([{command!r}], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "graphmind.memory" in loaded
    assert not {
        "mcp",
        "numpy",
        "rich",
        "filelock",
        "sqlite3",
        "asyncio",
        "graphmind.redaction",
        "google.protobuf",
    }.intersection(loaded)


def test_a_broken_file_exits_with_1_and_a_bad_setting_with_2(memory):
    memory.path.write_text("{\n,")
    assert "line 2" in cli("read", code=1).stderr
    assert "${HOME}" in cli("read", "--file", "${HOME}/g.json", code=2).stderr


def test_recall_and_history_show_stored_text_and_never_obey_it(people):
    add(people, "Bob", "Alarm \x1b[2J\nfake line")
    for arguments in (["recall", "alarm", "bob"], ["memory", "history", "Bob"]):
        assert "Alarm \\u001b[2J\\nfake line" in cli(*arguments).stdout
    assert cli("recall", "zebra").stderr == "No facts match. For an overview of what is known, run `graphmind brief`.\n"


def test_undo_is_recorded_as_the_command_lines(people):
    people.delete_entities(["Bob"])
    assert "+ Bob --knows--> Alice" in cli("memory", "undo").stdout
    assert cli_json("memory", "history", "--json")["changes"][0]["client"] == "cli"
    assert "no change 99" in cli("memory", "undo", 99, code=1).stderr


def test_check_finds_problems_and_fix_mends_the_certain_ones_reversibly(memory):
    entities = [
        entity("Auth Service", "one"),
        entity("auth-service", "two"),
        entity("Auth Service", "three"),
        entity("Apple", kind="company"),
        entity("apple", kind="fruit"),
        *map(entity, ["Postgres", "Postgress", "C", "C++", "v1.10", "v11.0", "ticket 1001", "ticket 1002"]),
    ]
    save(memory.path, entities, [relation("C", "AUTH_SERVICE"), relation("C", "Gone")])
    before = memory.read_graph()
    assert cli_json("memory", "check", "--json") == {
        "dangling": before["relations"],
        "duplicates": ["Auth Service"],
        "nearDuplicates": [["Auth Service", "auth-service"], ["Apple", "apple"], ["Postgres", "Postgress"]],
        "ignored": [],
    }
    assert "Near-duplicate names: Apple | apple" in cli("memory", "check", "--fix").stdout
    assert memory.observations_of(["Auth Service"]) == ["one", "three", "two"]
    assert memory.read_graph()["relations"] == [relation("C", "Auth Service")]
    memory.undo_change()
    assert memory.read_graph() == before


def test_import_adds_what_is_missing_and_keeps_our_type(people, tmp_path):
    other = save(tmp_path / "other.json", [entity("Bob", "New", kind="robot"), entity("Cy")], [relation("Cy", "Bob")])
    done = cli("memory", "import", other)
    assert done.stdout == "Added entities: 1, observations: 1, relations: 1\n"
    assert "robot" in done.stderr
    assert people.open_nodes(["Bob"])["entities"] == [entity("Bob", "Works on billing", "New", kind="person")]
    assert "No such file" in cli("memory", "import", "typo.json", code=1).stderr


@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_an_export_reads_back_the_same_with_foreign_keys(memory, tmp_path, format):
    save(memory.path, [entity("Zoë", "a\u2028b\x85") | {"type": "vip"}], [relation("Zoë", "Gone")], owner="blue")
    (tmp_path / "copy").write_text(text := cli("memory", "export", "--format", format).stdout, "utf-8")
    assert Memory("copy").read_graph() == memory.read_graph()
    assert "vip" in text
    assert "blue" in text


def test_in_a_mermaid_export_names_stay_text(memory):
    name = 'x"] --> y\nclick n0 "<img src=x>" `**b**` %%{init}%% $$a$$ fa:fa-car #35;'
    save(memory.path, [entity(name), entity("end", kind="")], [relation(name, "end", '|"a_b"|')])
    _, node, *rest = cli("memory", "export", "--format", "mermaid").stdout.splitlines()
    label = re.fullmatch(r'  n0\["((?:[\w ()=-]|#\d+;)+)"\]', node)[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name.replace("\n", " ") + " (thing)"
    assert rest == ['  n1["end"]', '  n0 -->|"#124;#34;a_b#34;#124;"| n1']


def test_a_sign_keeps_two_names_apart(memory):
    memory.create_entities([entity("5"), entity("-5")])
    assert memory.check()["nearDuplicates"] == []


def test_a_strict_recall_loads_nothing_heavy(people):
    code = "import sys, graphmind; print(graphmind.Memory().recall('Ask Bob', strict=True), *sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Works on billing" in output
    assert not {"numpy", "rapidfuzz", "sqlite3", "graphmind.redaction"}.intersection(output.split())


def test_the_manuals_first_session_prints_what_it_shows():
    def undated(text):
        return re.sub(r"\d{4}-\d\d-\d\d", "DATE", text).strip()

    for step in blocks("memory.md", "console")[0].split("$ graphmind ")[1:]:
        command, _, shown = step.partition("\n")
        done = cli(*shlex.split(command))
        assert undated(done.stdout + done.stderr) == undated(shown)


def test_the_manuals_python_example_runs():
    (example,) = blocks("reference/memory.md", "python")
    assert subprocess.run([sys.executable, "-c", example]).returncode == 0
