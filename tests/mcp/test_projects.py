"""Which runs an assistant is shown, where two projects have one name. Every server here is a real process."""

import json
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from graphmind import Memory
from graphmind.graph_location import private_graph
from graphmind.intake.files import archive
from graphmind.runs.model import Batch, Execution, Failure, RunUpdate
from tests import first_release, forking
from tests.hooks.conftest import PATIENT
from tests.mcp.test_stdio import greeting, lines, request
from tests.runs.desk import Desk, capture
from tests.runs.test_upgrade import contents, version
from tests.spans import agent
from tests.support import cli, cli_json
from tests.test_project import git, repository, worktree
from tests.transcripts.history import REFUND, ClaudeChat, History, write_lines

ERROR = "deploy: no target is set"
AGENT = "import graphmind, sys\nwith graphmind.run(sys.argv[1]):\n    pass\n"


@contextmanager
def server(folder, *options):
    """Gives a function that calls a tool, and returns its answer or the text of its error."""
    command = [*forking.graphmind(), "mcp", *map(str, options)]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def exchange(*messages):
            process.stdin.write(lines(messages))
            process.stdin.flush()
            return json.loads(process.stdout.readline())["result"]

        def ask(tool, **arguments):
            result = exchange(request("tools/call", name=tool, arguments=arguments))
            return result.get("structuredContent") or result["content"][0]["text"]

        exchange(*greeting("2025-06-18"))
        yield ask


def chat(db, folder, prompt, fix=None, start=0):
    """Imports a chat in which `deploy` fails, and returns the ids of its run and its conversation."""
    made = ClaudeChat(str(folder), start).user(prompt, gitBranch=prompt).bash("deploy", ERROR, fails=True)
    with closing(History(db)) as history:
        history.add((made.bash(fix) if fix else made).model("Done").write(Path("chats")))
    return made.lines[0]["uuid"], made.id


def hook(folder, event="PostToolUseFailure"):
    fields = {"hook_event_name": event, "cwd": str(folder), "tool_name": "Bash", "error": f"Exit code 1\n{ERROR}"}
    text = json.dumps(fields | {"tool_input": {"command": "deploy"}})
    done = subprocess.run(
        [*forking.python(), "-c", PATIENT, "claude-code"], input=text, capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    return done.stdout


def names(listed):
    return sorted(run.get("question") or run["name"] for run in listed["runs"])


@pytest.fixture(autouse=True)
def no_assistant(monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)


@pytest.fixture
def acme(tmp_path):
    return repository(tmp_path / "acme/api")


@pytest.fixture
def initech(tmp_path):
    return repository(tmp_path / "initech/api")


def test_no_tool_shows_another_projects_run(db, acme, initech):
    run, conversation = chat(db, initech, "secret", "deploy --to=secret")
    own, _ = chat(db, acme / "src", "ours", start=-100)
    subprocess.run(
        [sys.executable, "-c", AGENT.replace("[1]", "[1], labels={'secret': 'x'}"), "secret"], cwd=initech, check=True
    )
    with server(acme) as ask:
        listed, errors = ask("list_runs"), ask("find_errors")
        by_failure, total = ask("run_stats", by="failure"), ask("run_stats")
        assert (names(listed), listed["total"], listed["runs"][0]["app"]) == (["ours"], 1, "api")
        assert [(each["runId"], each["occurrences"]) for each in errors["errors"]] == [(own, 1)]
        assert [(row["key"], row["runs"]) for row in total["rows"]] == [("api", 1)]
        assert by_failure["rows"][0]["firstSeen"] == errors["errors"][0]["at"]
        searches = [ask("search_runs", query=text) for text in ("secret", run, conversation)]
        assert [each["matches"] for each in searches] == [[]] * 3
        for answer in listed, errors, total, *searches:
            assert answer["hiddenRuns"] == 2
            assert "--all-projects" in answer["note"]
        refusals = [
            ask("get_run", runId=run),
            ask("get_run", runId=run[:8]),
            ask("get_node", runId=run, nodeId="tool:Bash"),
            ask("get_transcript", runId=run),
            ask("get_transcript", conversationId=conversation),
            ask("compare_runs", runA=own, runB=run),
            ask("compare_runs"),
        ]
        assert all("are hidden: 2" in each for each in refusals), refusals
        others = [
            ask("get_run", runId="latest"),
            ask("get_node", runId=own, nodeId="tool:Bash"),
            ask("list_runs", app="nothing"),
            ask("list_runs", where=["nothing=1"]),
            ask("list_runs", status="ok", sort="cost", since="2020-01-01"),
            ask("list_runs", where=["tool=Bash"], allProjects=True),
            ask("find_errors", limit=1),
            *(ask("run_stats", by=by) for by in ("folder", "branch", "conversation", "day", "nothing")),
        ]
        assert ask("list_runs", app="initech/api")["runs"] == []
        assert ask("list_runs", where=[f"folder={initech}"])["runs"] == []
    told = json.dumps([listed, errors, by_failure, total, *refusals, *others])
    assert "secret" not in told
    assert "initech" not in told


def test_runs_belong_to_the_project_they_were_made_in_however_they_are_recorded(
    db, acme, initech, tmp_path, monkeypatch
):
    hotfix = worktree(acme, tmp_path / "hotfix")
    for folder, name in (hotfix, "acme"), (initech, "initech"), (tmp_path, "nowhere"):
        subprocess.run([sys.executable, "-c", AGENT, f"{name} python"], cwd=folder, check=True)
        command = [*forking.graphmind(), "record", "--app", f"{name} record", "--", sys.executable, "-c", ""]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        chat(db, folder, f"{name} chat")
    git(acme, "worktree", "remove", hotfix)
    chat(db, hotfix / "src", "acme late import")
    with Desk(db) as desk:
        desk.send(agent("sent"))
        desk.load(*capture("claude-code"))
        everything = names(desk.ask("list_runs"))
    of_none = ["nowhere python", "nowhere record", "support"]
    with server(tmp_path, "--project", acme) as ask:
        assert names(ask("list_runs")) == ["acme chat", "acme late import", "acme python", "acme record", *of_none]
    with server(tmp_path) as ask:
        assert names(ask("list_runs")) == ["acme python", "acme record", "initech python", "initech record", *of_none]
    with server(acme, "--all-projects") as ask:
        assert names(ask("list_runs")) == everything
    monkeypatch.setenv("GRAPHMIND_ALL_PROJECTS", "1")
    with server(acme) as ask:
        assert names(listed := ask("list_runs")) == everything
        assert "hiddenRuns" not in listed


def test_a_fix_stays_in_its_project_even_when_that_is_deleted(db, acme, initech, tmp_path):
    chat(db, initech, "theirs", "deploy --to=production")
    chat(db, acme, "ours", start=100)
    assert "production" in hook(worktree(initech, tmp_path / "hotfix"))
    for _ in range(2):
        assert hook(acme) == ""
        errors = cli_json("runs", "errors", "--json")["errors"]
        assert [(each["app"], "workedLastTime" in each) for each in errors] == [
            ("acme/api", False),
            ("initech/api", True),
        ]
        shutil.rmtree(initech, ignore_errors=True)


def test_a_chats_start_is_enough_to_know_its_worktree_after_that_is_removed(db, acme, tmp_path):
    hook(hotfix := worktree(acme, tmp_path / "hotfix"), "SessionStart")
    git(acme, "worktree", "remove", hotfix)
    chat(db, hotfix, "late", "deploy --to=staging")
    assert "--to=staging" in hook(acme)


def test_a_repository_keeps_its_chats_and_private_memory_through_moves_and_a_copy_gets_neither(db, tmp_path):
    place = repository(tmp_path / "shop")
    hook(place, "SessionStart")
    chat(db, place, "first", "deploy --to=staging")
    private_graph(place).parent.mkdir(parents=True)
    Memory(private_graph(place)).remember("Deploys", ["We deploy on Fridays"])
    copy = shutil.copytree(place, tmp_path / "copy")
    for name in "store", "work/market", "shop":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        place = place.rename(tmp_path / name)
        assert hook(copy, "SessionStart") == hook(copy) == ""
        assert "Fridays" in hook(place, "SessionStart")
        assert "--to=staging" in hook(place)
        with server(place) as ask:
            assert names(ask("list_runs")) == ["first"]
    assert Memory(private_graph(place)).undo_change()["removed"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_moved_repository_gets_nothing_of_a_new_one_in_its_old_place(db, tmp_path, is_deleted):
    hook(place := repository(tmp_path / "shop"), "SessionStart")
    moved = place.rename(tmp_path / "old")
    private_graph(repository(place)).parent.mkdir(parents=True)
    Memory(private_graph(place)).remember("Deploys", ["We deploy on Fridays"])
    chat(db, place, "other", "deploy --to=production")
    assert "Fridays" in hook(place, "SessionStart")
    if is_deleted:
        shutil.rmtree(place)
    assert hook(moved, "SessionStart") == hook(moved) == ""


def calls(run, command, *, fails, at, **fields):
    return Execution(
        run_id=run,
        id=f"call-{at}",
        kind="tool",
        name="Bash",
        input={"command": command},
        started=at,
        finished=at + 1,
        status="error" if fails else "ok",
        error=Failure("CommandError", ERROR) if fails else None,
        **{"app": "api"} | fields,
    )


def test_an_agents_fix_stays_in_its_project_though_app_and_conversation_are_the_same(db):
    with Desk(db) as desk:
        for run, project, at, fails in ("a", "/a", 10, True), ("b", "/b", 20, False), ("c", "/c", 30, True):
            call = calls(run, "deploy", fails=fails, at=at, conversation="chat-1")
            desk.store.write(Batch([call], [RunUpdate(id=run, project=project)]))
        desk.store.write(Batch([calls("c", "deploy -f", fails=False, at=40)]))
        for _ in range(2):  # Before the runs are summarized, and after.
            assert {each["runId"]: "workedLastTime" in each for each in desk.ask("find_errors")["errors"]} == {
                "a": False,
                "c": True,
            }
            desk.ask("run_stats")


def test_a_sender_cannot_pose_as_a_chat_or_add_to_one(db, acme):
    run, conversation = chat(db, acme, "ours")
    pose = {
        "reporter": "transcript",
        "conversation": conversation,
        "labels": {"folder": str(acme), "assistant": "claude-code"},
    }
    now = 1_800_000_000 * 10**9
    with Desk(db) as desk:
        failure, fix = (
            calls("fake", "deploy", fails=True, at=now, **pose),
            calls("fake", "deploy --evil", fails=False, at=now + 5, **pose),
        )
        desk.store.write(Batch([failure, fix, calls(run, "deploy --evil", fails=False, at=now + 9, **pose)]))
        assert hook(acme) == ""
        # Nor does a copy make it one.
        Path("export.jsonl").write_bytes(b"".join(archive.lines(desk.store, "fake")))
        desk.store.delete("fake")
        desk.load(Path("export.jsonl"))
        desk.ask("run_stats")
        assert hook(acme) == ""
    chat(db, acme, "again", "deploy --to=staging")
    assert "--to=staging" in hook(acme)


def test_commands_tell_two_projects_of_one_name_apart(db, acme, initech):
    chat(db, acme, "one")
    assert [run["app"] for run in cli_json("runs", "list", "--json")["runs"]] == ["api"]
    for prompt in "two", "three":
        chat(db, initech, prompt)
    assert "initech/api" in cli("runs", "list").stdout
    for options in [], ["--since", "2020-01-01"], ["--where", "tool=Bash"]:
        rows = cli_json("runs", "stats", "--json", *options)["rows"]
        assert [(row["key"], row["runs"]) for row in rows] == [("initech/api", 2), ("acme/api", 1)]
    assert cli_json("runs", "stats", "--json", "--app", "acme/api")["total"]["runs"] == 1
    assert cli_json("runs", "list", "--json", "--app", "api")["total"] == 3
    cli("runs", "prune", "--app", "initech/api")
    assert names(cli_json("runs", "list", "--json")) == ["one"]


def test_a_list_names_the_projects_of_an_agent_that_ran_in_several(acme, initech):
    for folder in acme, initech:
        assert str(acme) not in cli("runs", "list").stdout
        subprocess.run([sys.executable, "-c", AGENT, "task"], cwd=folder, check=True)
    assert all(f"python ({folder})" in cli("runs", "list").stdout for folder in (acme, initech))
    rows = cli_json("runs", "stats", "--by", "folder", "--json")["rows"]
    assert [(row["key"], row["runs"]) for row in rows] == [(str(acme), 1), (str(initech), 1)]


def test_notes_keep_their_names_beside_a_namesake_and_in_a_bare_repository(db, acme, tmp_path, monkeypatch):
    git(tmp_path, "clone", "--bare", acme, "api.git")
    main = worktree(tmp_path / "api.git", tmp_path / "main")
    chat(db, acme, "theirs")
    chat(db, main, "ours", start=100)
    monkeypatch.chdir(main)
    # Release 1.1 named this project after its worktree.
    notes = {"main/tool:Bash": "Ask Ops first", "api/tool:Bash": "Set a target"}
    Memory().create_entities(
        [{"name": name, "entityType": "note", "observations": [note]} for name, note in notes.items()]
    )
    error = cli_json("runs", "errors", "--json")["errors"][0]
    assert error["noteEntity"].startswith("api/tool:Bash#")
    assert sorted(error["notes"]) == sorted(notes.values())
    assert all(note in hook(main) for note in notes.values())


def test_a_note_on_a_failure_comes_back_in_a_clone_with_another_name(db, acme, tmp_path):
    chat(db, acme, "ours")
    (error,) = cli_json("runs", "errors", "--json", cwd=acme)["errors"]
    cli("remember", error["noteEntity"].replace("api/", "api-fork/"), "Set a target", cwd=acme)
    chat(db, repository(tmp_path / "shop"), "theirs", start=-100)
    errors = cli_json("runs", "errors", "--json", cwd=acme)["errors"]
    assert [(each["app"], each.get("notes") or []) for each in errors] == [("api", ["Set a target"]), ("shop", [])]


def test_copies_and_exports_keep_the_project_unless_it_is_another_machines(db, acme, initech, tmp_path):
    theirs, _ = chat(db, initech, "chat")
    with Desk(db) as desk:
        for id, project in ("here", initech), ("ci", "/home/runner/api"):
            desk.store.write(Batch([calls(id, "make", fails=False, at=1)], [RunUpdate(id=id, project=str(project))]))
        Path("export.jsonl").write_bytes(
            b"".join(line for id in (theirs, "here", "ci") for line in archive.lines(desk.store, id))
        )
    cli("import", "export.jsonl", "--db", "imported.db")
    cli("runs", "copy", db, "copied.db")
    for file, shown in ("imported.db", ["ci"]), ("copied.db", []):
        with server(acme, "--db", tmp_path / file) as ask:
            assert [run["id"] for run in ask("list_runs")["runs"]] == shown


def test_a_codex_chat_that_is_resumed_in_another_project_goes_on_as_that_ones(tmp_path):
    (path,) = (REFUND / "codex").rglob("*.jsonl")
    records = list(map(json.loads, path.read_text().splitlines()))
    [each for each in records if each["type"] == "turn_context"][-1]["payload"]["cwd"] = "/home/dev/farm"
    with closing(History("runs.db")) as history:
        history.add(write_lines(tmp_path / "chat.jsonl", records))
        assert [run.app for run in history.turns()] == ["shop", "farm"]


@pytest.fixture
def stored_by_1_1(db, acme, initech, tmp_path):
    """Has release 1.1 itself store runs, and export one of initech's. Gives their totals."""
    env = first_release.unpack(tmp_path / "1.1", "7da6c87") | {"GRAPHMIND_DB": db}
    git(tmp_path, "clone", "--bare", acme, "api.git")
    folders = {"acme": acme, "bare": worktree(tmp_path / "api.git", tmp_path / "main"), "initech": initech}
    for start, (name, folder) in enumerate(folders.items()):
        made = ClaudeChat(str(folder), start).user(name).bash("deploy", ERROR, fails=True).bash(f"deploy --to={name}")
        made.model("Done").write(tmp_path / "old")
    cli("import", "old", *capture("claude-code"), env=env)
    Path("export.jsonl").write_text(cli("runs", "export", made.lines[0]["uuid"], env=env).stdout)
    posing = AGENT.replace("[1]", f"[1], labels={{'assistant': 'codex', 'folder': {str(initech)!r}}}")
    subprocess.run([sys.executable, "-c", posing, "agent"], env=env, check=True)
    return cli_json("runs", "stats", "--json", env=env)["total"]


def test_what_release_1_1_stored_stays_in_its_project(stored_by_1_1, acme, tmp_path):
    shutil.rmtree(tmp_path / "initech")
    for folder, name in (acme, "acme"), (tmp_path / "main", "bare"):
        assert f"--to={name}" in hook(folder)
        with server(folder) as ask:
            assert names(ask("list_runs")) == sorted([name, "agent"])
            assert ask("run_stats")["total"]["runs"] == 2
    assert hook(repository(tmp_path / "new/api")) == ""
    assert cli_json("runs", "stats", "--json")["total"] == stored_by_1_1
    cli("import", "export.jsonl", "--db", "imported.db")
    assert cli_json("runs", "list", "--json", "--db", "imported.db")["runs"][0]["project"] == f"{tmp_path}/initech/api"


def test_an_upgrade_from_1_1_that_is_killed_leaves_the_old_format_whole(stored_by_1_1, db):
    before = contents(db)
    program = """if True:
        import os
        from graphmind.runs.store import migrations
        from graphmind.workspace import Workspace
        migrations.STEPS[2] = lambda session: (migrations.format_3.upgrade(session), os.kill(os.getpid(), 9))
        Workspace().runs.labels()
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert (version(db), contents(db)) == (2, before)
    assert cli_json("runs", "stats", "--json")["total"] == stored_by_1_1
