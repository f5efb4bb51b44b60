import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from graphmind.clients.git import merge_driver
from tests.memory.graphs import add, entity, relation
from tests.support import ROOT


def run(command, code=0):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=environment)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def merged(people):
    """Merges two branches, in a repository set up by the manual's own lines."""
    setup = re.search(r"```sh\n(echo .*merge=graphmind.*\n.*\n)```", (ROOT / "docs" / "sharing.md").read_text("utf-8"))[
        1
    ]
    run("git init -b main && git config user.name Test && git config user.email test@example.com")
    run(f"{setup}git add -A && git commit -m base")

    def merge(ours, theirs, code=0):
        run("git switch -c other")
        theirs()
        run("git commit -am theirs && git switch main")
        ours()
        return run("git commit -am ours && git merge --no-edit other", code)

    return merge


def test_two_branches_that_add_facts_to_one_entity_merge_clean(people, merged):
    merged(lambda: add(people, "Bob", "Ours"), lambda: add(people, "Bob", "Theirs"))
    assert people.observations_of(["Bob"]) == ["Works on billing", "Ours", "Theirs"]
    assert run("git status --porcelain") == ""
    assert run("git ls-files").split() == [".gitattributes", "graphmind.json"]


def test_deletions_on_both_branches_are_both_made(people, merged):
    merged(lambda: people.delete_entities(["Bob"]), lambda: people.update_observation("Alice", "Plays oboe", "Sings"))
    assert people.observations_of(["Alice", "Bob"]) == ["Lives in Lisbon", "Sings", "Drinks tea"]


@pytest.mark.parametrize(
    "edit", [lambda m: add(m, "Bob", "New"), lambda m: m.create_relations([relation("Lisbon", "Bob")])]
)
def test_a_delete_against_an_edit_keeps_the_entity_with_its_relations_and_is_a_conflict(people, merged, edit):
    output = merged(lambda: people.delete_entities(["Bob"]), lambda: edit(people), code=1)
    assert 'Conflict: "Bob" was deleted in ours' in output
    assert "Works on billing" in people.observations_of(["Bob"])
    assert relation("Bob", "Alice") in people.read_graph()["relations"]


def test_two_types_are_a_conflict_that_keeps_all_facts(people, merged):
    output = merged(
        lambda: people.create_entities([entity("Cy", "Barks", kind="dog")]),
        lambda: people.create_entities([entity("Cy", "Purrs", kind="cat")]),
        code=1,
    )
    assert '"dog" in ours and "cat" in theirs' in output
    assert people.open_nodes(["Cy"])["entities"] == [entity("Cy", "Barks", "Purrs", kind="dog")]


@pytest.mark.parametrize(
    "correct",
    [
        lambda m, text: m.update_observation("Alice", "Plays oboe", text),
        lambda m, text: m.remember("Alice", [text], replaces=["Plays oboe"]),
    ],
)
def test_two_corrections_of_one_fact_are_both_kept_and_listed_until_one_is_retired(people, merged, correct):
    output = merged(lambda: correct(people, "Plays flute"), lambda: correct(people, "Sings"))
    assert '"Plays flute" and "Sings"' in output
    assert people.check()["contradictions"] == [{"entityName": "Alice", "observations": ["Plays flute", "Sings"]}]
    assert [each["observation"] for each in people.recall("flute")["facts"][0]["contradictedBy"]] == ["Sings"]
    people.remember("Alice", ["Sings"], replaces=["Plays flute"])
    assert "contradictions" not in people.check()


def test_one_correction_made_on_both_branches_is_no_contradiction(people, merged):
    def correct(other):
        people.update_observation("Alice", "Plays oboe", "Plays flute")
        add(people, "Alice", other)

    merged(lambda: correct("Ours"), lambda: correct("Theirs"))
    assert "contradictions" not in people.check()


@pytest.mark.parametrize("swapped", [False, True])
def test_a_rename_on_one_branch_carries_the_others_edits(people, merged, swapped):
    def edit():
        people.remember("Alice", ["Plays flute"], replaces=["Plays oboe"])
        people.create_relations([relation("Alice", "Bob", "pays")])

    merged(*[lambda: people.rename_entity("Alice", "Alicia"), edit][:: -1 if swapped else 1])
    assert people.open_nodes(["Alice"])["entities"] == []
    assert people.observations_of(["Alicia"]) == ["Lives in Lisbon", "Drinks tea", "Plays flute"]
    assert "date" in people.recall("flute")["facts"][0]
    assert relation("Alicia", "Bob", "pays") in people.read_graph()["relations"]
    assert people.check()["dangling"] == []


def test_an_entity_without_facts_is_followed_by_its_relations(people, merged):
    merged(lambda: people.rename_entity("Lisbon", "Lisboa"), lambda: add(people, "Lisbon", "Hilly"))
    assert people.observations_of(["Lisboa"]) == ["Hilly"]


def test_two_different_renames_are_a_conflict(people, merged):
    output = merged(lambda: people.rename_entity("Bob", "Rob"), lambda: people.rename_entity("Bob", "Bert"), code=1)
    assert '"Bob" was renamed to "Rob" in ours and to "Bert" in theirs' in output
    assert [each["name"] for each in people.read_graph()["entities"]] == ["Alice", "Rob", "Lisbon"]


@pytest.mark.parametrize("types", [(None, "service"), ("service", None)])
def test_a_chosen_type_wins_over_the_default_one(people, merged, types):
    merged(*(partial(people.remember, "Api", [f"Has type {kind}"], entity_type=kind) for kind in types))
    assert people.open_nodes(["Api"])["entities"][0]["entityType"] == "service"


def test_a_fact_that_both_branches_retired_is_shown_once(people, merged, clock):
    def correct(city):
        clock.advance(1)
        people.remember("Alice", [f"Lives in {city}"], replaces=["Lives in Lisbon"])

    merged(partial(correct, "Porto"), partial(correct, "Faro"))
    people.remember("Alice", ["Lives in Porto"], replaces=["Lives in Faro"])
    past = people.recall("Porto")["facts"][0]["previously"]
    assert sorted(each["observation"] for each in past) == ["Lives in Faro", "Lives in Lisbon"]


def test_a_branch_that_cannot_be_read_is_named_and_merged_with_markers(people, merged):
    def break_it():
        add(people, "Bob", "Theirs")
        people.path.write_text(people.path.read_text().replace('"Theirs"', '"Theirs",'))

    assert "because theirs is not a readable graph" in merged(lambda: add(people, "Bob", "Ours"), break_it, code=1)
    assert re.search(r"<<<<<<< .*Ours.*=======.*Theirs.*>>>>>>> ", people.path.read_text(), re.S)


@pytest.mark.parametrize("program", [None, "#!/no/such/python", "#!/bin/sh\nexit 1"])
def test_where_graphmind_cannot_start_both_branches_facts_are_between_markers(people, merged, program):
    merged(lambda: add(people, "Bob", "Ours"), lambda: add(people, "Bob", "Theirs"))
    Path("bin").mkdir()
    if program:
        Path("bin/graphmind").write_text(program)
        Path("bin/graphmind").chmod(0o700)
    run(f"git reset --hard HEAD~ && PATH=$PWD/bin {shutil.which('git')} merge other", code=1)
    assert re.search(r"<<<<<<< .*Ours.*=======.*Theirs.*>>>>>>> ", people.path.read_text(), re.S)
    run("git checkout -m graphmind.json")
    assert people.observations_of(["Bob"]) == ["Works on billing", "Ours", "Theirs"]


def test_the_driver_that_init_sets_up_works_without_graphmind_on_the_path(people, merged, tmp_path):
    merged(lambda: add(people, "Bob", "Ours"), lambda: add(people, "Bob", "Theirs"))
    run(f"git reset --hard HEAD~ && HOME={tmp_path}/home graphmind init cursor")
    run(f"PATH=/nowhere {shutil.which('git')} merge --no-edit other")
    assert people.observations_of(["Bob"]) == ["Works on billing", "Ours", "Theirs"]


def test_the_driver_that_init_sets_up_outlives_the_copy_that_set_it_up(people, merged):
    subprocess.run(["git", "config", "merge.graphmind.driver", merge_driver("/100%Away/graphmind")], check=True)
    merged(lambda: add(people, "Bob", "Ours"), lambda: add(people, "Bob", "Theirs"))
    assert people.observations_of(["Bob"]) == ["Works on billing", "Ours", "Theirs"]
    run(f"git reset --hard HEAD~ && PATH=/nowhere {shutil.which('git')} merge other", code=1)
    assert re.search(r"<<<<<<< .*Ours.*=======.*Theirs.*>>>>>>> ", people.path.read_text(), re.S)


def test_a_merge_made_without_the_driver_is_resolved_as_the_error_says(people, merged):
    driver = run("git config merge.graphmind.driver && git config --unset merge.graphmind.driver").strip()
    merged(lambda: add(people, "Bob", "Ours"), lambda: add(people, "Bob", "Theirs"), code=1)
    assert "`git checkout -m FILE`" in run("graphmind read", code=1)
    run(f"git config merge.graphmind.driver '{driver}' && git checkout -m graphmind.json")
    assert people.observations_of(["Bob"]) == ["Works on billing", "Ours", "Theirs"]
