"""What a release keeps for one user beside the runs, as it freezes it: the data folder, and `init`'s settings."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, closing
from datetime import datetime
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from graphmind import Memory, graph_location, project, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, PROMPT
from graphmind.cli import main
from graphmind.hooks import journal, state, witness
from graphmind.memory.writing import forms
from tests.transcripts.history import ClaudeChat, History, moment, write_lines
from tests.transcripts.test_lessons import RETIRED

SHOP, WORKTREE = Path("/home/dev/shop"), Path("/home/dev/shop-vat")
# Where the hooks' notes say that the transcripts are.
CHATS = Path("/home/dev/.claude/projects/-home-dev-shop")
IN_PROJECTS = [name for name, each in ASSISTANTS.items() if each.knows_projects]


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def chats_with_lessons():
    """Three chats with one failure and its fix, one correction, a refused call, a title and a changed file."""
    for number in range(3):
        chat, title = ClaudeChat(start=100 * number), f"'Change number {number}'"
        chat.user("Always use pnpm for the packages", gitBranch="vat")
        chat.bash(f"gh pr edit 1{number} --title {title}", RETIRED, fails=True)
        chat.bash(f"gh api repos/o/r/pulls/1{number} -X PATCH -f title={title}")
        chat.call("Edit", {"file_path": f"{SHOP}/src/tax.py"}, f"edit{number}").result(f"edit{number}", "Done")
        chat.call("Bash", {"command": "git push"}, f"push{number}")
        chat.result(f"push{number}", "The user doesn't want to proceed with this tool use.", True).model("Done")
        title = {"type": "custom-title", "customTitle": f"VAT, part {number}", "sessionId": chat.id}
        yield chat.id, [*chat.lines, title]


def in_shop(*arguments):
    with mock.patch.object(Path, "cwd", return_value=SHOP):
        return command(*arguments)


def lessons():
    return json.loads(in_shop("lessons", "--all", "--json"))["lessons"]


def memory():
    return Memory(graph_location.private_graph(SHOP), settings.default_personal_path())


def move_notes(old, new):
    """Makes the hooks' notes on a transcript speak of another path."""
    for ending in state.NOTES, state.WITHHELD:
        state.write(state.of_chat(new, ending), state.read(state.of_chat(old, ending)).replace(str(old), str(new)))
        state.of_chat(old, ending).unlink()


def _withhold_turns(chats):
    """One turn that is known by its id, one only by the hooks' notes, and one only by the time that a server saw."""
    for name in "known", "noted":
        path = chats / f"{name}.jsonl"
        journal.add(path, journal.Note(0, PROMPT, journal.NOT_OURS, (state.TURNS,)))
        write_lines(path, ClaudeChat().user("Off the record").model("Done").lines)
        journal.add(path, journal.Note(journal.size_of(path), END, journal.NOT_OURS, (state.TURNS,)))
        if name == "known":
            assert journal.withheld_turns().turns
        move_notes(path, CHATS / path.name)
    write_lines(chats / "unheard.jsonl", ClaudeChat(start=9000).user("Off the record").model("Done").lines)
    with mock.patch("time.time", return_value=datetime.fromisoformat(moment(8990)).timestamp()):
        witness.testify(SHOP, [state.TURNS])


def _write_memories():
    settings.mark_user_set_up("claude-code", is_set_up=True)
    graph_location.private_graph(SHOP).parent.mkdir(parents=True)
    both = memory()
    both.remember("Shop", ["Sells anvils"])
    both.remember("Shop", ["Pays me late"], scope="personal")
    both.submit(forms.Rename(scopes=["project", "personal"], name="Shop", new_name="Store", merge=False))


def on_path():
    """With Graphmind on the PATH, `init` writes no path of this machine."""
    return mock.patch.dict(os.environ, PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))


def _set_up(repository):
    subprocess.run(["git", "init", "-q", repository], check=True)
    with chdir(repository), on_path():
        for name in IN_PROJECTS:
            command("init", name, "--no-download")
    shutil.rmtree(repository / ".git")
    (repository / ".gitattributes").unlink()


def freeze(folder):
    """Needs an empty home and data folder."""
    chats = folder / "chats"
    with closing(History(os.environ["GRAPHMIND_DB"])) as history:
        history.add(*(write_lines(chats / f"{id}.jsonl", lines) for id, lines in chats_with_lessons()))
    for lesson in lessons():
        in_shop("lessons", "--dismiss", lesson["id"])
    _withhold_turns(chats)
    _write_memories()
    with mock.patch.object(project, "_worktrees", return_value=[WORKTREE]):
        project._note_worktrees(SHOP, SHOP / ".git")
    # A `.gitignore` would keep the histories out of the sample's commit.
    shutil.copytree(settings.data_folder(), folder / "data", ignore=shutil.ignore_patterns(".gitignore", "*lock"))
    _set_up(folder / "repository")
    (folder / ".gitattributes").write_text("# These files are tested byte for byte.\n* -text\n")
