"""Importing Claude Code's own memory folder."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from graphmind import Memory
from graphmind.errors import StoreError
from tests.support import cli

NOTES = {
    "MEMORY.md": """# Memory index

- [Real database](feedback_tests.md) — no mocks
- [Who](user%20role.md) — the user

## Build
- The build needs Go 1.24, see [notes](debugging.md)
""",
    "feedback_tests.md": """---
name: Real database
description: "Tests use a \\"real\\" database: no mocks"
type: feedback
---
Never mock the database
in tests.

**Why:** A mock hid a broken migration. See [[project_freeze]] and [[user role]].

**How to apply:**
- Start it first
- Stop it after

Start it with:
```sh
make db
```
""",
    "project_freeze.md": """---
name: release-freeze
description: >-
  No merges after
  5 March
metadata:
  node_type: memory
  type: project
  modified: 2026-03-01T09:30:00.000Z
---

## Exceptions
Security fixes may be merged.
""",
    "user role.md": "---\nname: Who\ntype: user\n---\nIs new to React.\n",
    "debugging.md": "The logs are in var/log.\n",
}


def write(folder, notes=NOTES, encoding="utf-8", newline="\n"):
    folder.mkdir(parents=True)
    for name, text in notes.items():
        (folder / name).write_text(text, encoding, newline=newline)
        os.utime(folder / name, (1_700_000_000, 1_700_000_000))
    return folder


def entities(memory):
    return {each["name"]: (each["entityType"], each["observations"]) for each in memory.read_graph()["entities"]}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_each_topic_becomes_an_entity_and_what_is_about_the_user_stays_personal(encoding, newline):
    folder, memory = write(Path("project/memory"), NOTES, encoding, newline), Memory("shared.json", "own.json")
    assert "got 1 more fact, about you: Who." in memory.import_graph(folder)["note"]
    assert entities(memory) == {
        "Build": ("note", ["The build needs Go 1.24, see [notes](debugging.md)"]),
        "debugging": ("note", ["The logs are in var/log."]),
        "Real database": (
            "feedback",
            [
                'Tests use a "real" database: no mocks',
                "Never mock the database in tests.",
                "Why: A mock hid a broken migration. See [[project_freeze]] and [[user role]].",
                "How to apply: Start it first",
                "How to apply: Stop it after",
                "Start it with: make db",
            ],
        ),
        "release-freeze": ("project", ["No merges after 5 March", "Exceptions: Security fixes may be merged."]),
    }
    (relation,) = memory.read_graph()["relations"]
    assert (relation["from"], relation["to"]) == ("Real database", "release-freeze")
    assert entities(memory.personal) == {"Who": ("user", ["Is new to React."])}
    assert memory.recall("merges")["facts"][0]["date"].startswith("2026-03-01")
    assert memory.recall("logs")["facts"][0]["date"].startswith("2023-11-14")
    assert memory.import_graph(folder.parent)["added"] == {"entities": 0, "observations": 0, "relations": 0}


def test_without_a_personal_memory_what_is_about_the_user_is_left_out():
    assert "no personal memory: Who" in Memory("shared.json").import_graph(write(Path("memory")))["note"]
    assert "React" not in Path("shared.json").read_text()


def test_a_dry_run_writes_neither_file():
    assert "would get" in Memory("shared.json", "own.json").import_graph(write(Path("memory")), dry_run=True)["note"]
    assert not list(Path().glob("*.json"))


@pytest.mark.parametrize("type", ["user", "project"])
def test_a_credential_is_skipped(type):
    token = "ghp_" + "aB3dE6" * 6
    folder = write(Path("memory"), {"ci.md": f"---\ntype: {type}\n---\nCI runs nightly.\n\nIts token is {token}\n"})
    answer = Memory("shared.json", "own.json").import_graph(folder)
    stored = "".join(path.read_text() for path in Path().glob("*.json"))
    assert "credential" in answer["warning"]
    assert "nightly" in stored
    assert token not in stored + str(answer)


def test_the_folder_of_all_projects_and_a_file_that_is_no_text_are_refused():
    folder = write(Path("projects/-shop/memory"))
    with pytest.raises(StoreError, match="no Markdown file"):
        Memory("shared.json").import_graph("projects")
    (folder / "bad.md").write_bytes(b"caf\xe9 au lait")
    with pytest.raises(StoreError, match=r"in bad\.md, line 1"):
        Memory("shared.json").import_graph(folder)
    assert not Path("shared.json").exists()


def test_the_command_finds_this_projects_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    (shop := tmp_path / "my_shop.v2").joinpath("src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", shop], check=True)
    write(tmp_path / "claude/projects" / (re.sub(r"[\W_]", "-", str(tmp_path)) + "-my-shop-v2") / "memory")
    assert "entities: 4" in cli("memory", "import", "claude-code", cwd=shop / "src").stdout
