"""What each release kept for a user beside the runs still holds."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from graphmind import settings
from graphmind.project import project_of
from tests.release import data_folder, freeze
from tests.release.data_folder import command
from tests.transcripts.history import History


@pytest.fixture(scope="module")
def frozen_now(tmp_path_factory):
    with freeze.own_home():
        data_folder.freeze(folder := tmp_path_factory.mktemp("frozen"))
    return folder


@pytest.fixture(params=[*sorted(path.name for path in freeze.RELEASED.glob("user-*")), "frozen now"])
def release(request, scratch_home, tmp_path, monkeypatch):
    """A copy of a release's sample, whose data folder is put in the place of the user's."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    folder = request.getfixturevalue("frozen_now") if request.param == "frozen now" else freeze.RELEASED / request.param
    shutil.copytree(folder / "data", settings.data_folder(), copy_function=shutil.copyfile)
    return shutil.copytree(folder, tmp_path / "release", copy_function=shutil.copyfile)


def test_withheld_turns_stay_out_and_dismissed_lessons_stay_dismissed(release):
    data_folder.move_notes(data_folder.CHATS / "noted.jsonl", release / "chats/noted.jsonl")
    command("import", release / "chats")
    with closing(History(os.environ["GRAPHMIND_DB"])) as history:
        assert [turn.question for turn in history.turns()] == ["Always use pnpm for the packages"] * 3
    found = [(lesson["kind"], lesson["state"]) for lesson in data_folder.lessons()]
    assert found == [("failure", "decided"), ("correction", "decided")]


def test_private_memories_are_found_and_a_change_to_both_is_undone_in_both(release):
    assert settings.user_set_up_time("claude-code")
    memory = data_folder.memory()
    both, facts = (memory, memory.scoped("personal")), [["Sells anvils"], ["Pays me late"]]
    assert [each.observations_of(["Store"]) for each in both] == facts
    memory.undo_change()
    assert [each.observations_of(["Shop"]) for each in both] == facts


def test_a_removed_worktree_keeps_its_project(release):
    assert project_of(str(data_folder.WORKTREE)).folder == str(data_folder.SHOP)


def test_init_knows_the_settings_that_it_wrote(release, monkeypatch):
    monkeypatch.chdir(release / "repository")
    subprocess.run(["git", "init", "-q"], check=True)

    def set_up():
        files = (path for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".git")
        return [path for path in files if b"graphmind" in path.read_bytes()]

    assert len(set_up()) >= len(data_folder.IN_PROJECTS)
    with data_folder.on_path():
        for name in data_folder.IN_PROJECTS:
            command("init", name, "--remove")
    assert set_up() == []
