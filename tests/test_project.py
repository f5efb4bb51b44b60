"""Which project a folder belongs to, in repositories that git itself made."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from graphmind.project import checkout_around, current_project, project_of, resolved, short_names


def git(folder, *arguments):
    options = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *options, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def worktree(main, folder):
    git(main, "worktree", "add", "--detach", folder)
    return folder


@pytest.fixture(params=["plain", "bare", "hidden bare", "submodule"])
def api(request, tmp_path):
    """The folder of a project named api, in each of the ways that git can keep one."""
    origin = repository(tmp_path / "origin")
    (acme := tmp_path / "acme").mkdir()
    if request.param == "bare":
        git(acme, "clone", "--bare", origin, "api.git")
        return acme / "api.git"
    if request.param == "hidden bare":
        git(acme, "clone", "--bare", origin, "api/.bare")
        (acme / "api/.git").write_text("gitdir: ./.bare\n")
    elif request.param == "submodule":
        git(acme, "init")
        git(acme, "submodule", "add", origin, "api")
    else:
        git(acme, "clone", origin, "api")
    return acme / "api"


def test_subfolders_and_worktrees_are_the_project(api, tmp_path, monkeypatch):
    beside, inside = worktree(api, tmp_path / "hotfix"), worktree(api, api / "next")
    (tmp_path / "link").symlink_to(beside)
    for folder in api, beside, inside, beside / "src/gone", tmp_path / "link":
        assert project_of(str(folder)) == ("api", str(api))
    monkeypatch.chdir(beside)
    assert current_project() == ("api", str(api))
    assert checkout_around(beside / "src") == beside


def test_a_removed_worktree_stays_the_projects(api, tmp_path):
    hotfix = worktree(api, tmp_path / "hotfix")
    project = project_of(str(api))
    git(api, "worktree", "remove", hotfix)
    assert project_of(f"{hotfix}/src") == project
    assert resolved(f"{hotfix}/src") == project.folder


def test_a_worktree_that_was_deleted_before_graphmind_met_it_is_known_until_git_prunes_it(api, tmp_path):
    shutil.rmtree(hotfix := worktree(api, tmp_path / "hotfix"))
    assert project_of(str(api)).folder == resolved(str(hotfix))


def test_a_repository_in_a_removed_worktrees_place_is_another_project(api, tmp_path):
    hotfix = worktree(api, tmp_path / "hotfix")
    project = project_of(str(api))
    git(api, "worktree", "remove", hotfix)
    assert project_of(str(repository(hotfix))).folder == str(hotfix)
    shutil.rmtree(hotfix)
    assert resolved(str(hotfix)) != project.folder


def test_a_repository_inside_another_is_its_own_project_even_when_it_is_gone(tmp_path):
    outer, inner = (project_of(str(repository(tmp_path / name))) for name in ("work", "work/client"))
    assert resolved(inner.folder) != outer.folder
    shutil.rmtree(inner.folder)
    assert resolved(inner.folder) != outer.folder


def test_committed_files_cannot_pose_as_another_repository(tmp_path):
    clone, private = repository(tmp_path / "clone"), repository(tmp_path / "private")
    (clone / "fixture/objects").mkdir(parents=True)
    (clone / "fixture/HEAD").write_text("ref: refs/heads/main\n")
    (clone / "fixture/config").write_text(f"[core]\nworktree = {private}\n")
    assert project_of(f"{clone}/fixture").folder == str(clone)


def test_a_moved_repository_includes_its_old_place_once_a_link_leads_from_there(tmp_path):
    old = repository(tmp_path / "old")
    project = project_of(str(old.rename(tmp_path / "new")))
    assert resolved(str(old)) != project.folder
    old.symlink_to(project.folder)
    assert resolved(str(old)) == project.folder


def test_outside_a_repository_there_is_no_current_project():
    assert current_project() is None


def test_long_paths_and_those_that_are_not_text_stay_apart():
    start = "/" + "deep/" * 80
    folders = [f"{start}a/api", f"{start}b/api", os.fsdecode(b"/\xfe/api"), os.fsdecode(b"/\xff/api"), "/a\0/api"]
    projects = [project_of(folder) for folder in folders]
    assert len(set(projects)) == 5
    assert all(each.name == "api" and len(each.folder) < 300 and each.folder.isprintable() for each in projects)


def test_a_loop_of_links_is_a_folder_like_any_other(tmp_path):
    Path("loop").symlink_to("loop")
    assert project_of(f"{tmp_path}/loop").name == "loop"


def test_a_short_name_has_as_much_of_the_path_as_it_needs():
    folders = ["/a/acme/api", "/b/acme/api", "/a/initech/api", "/api", r"C:\work\api"]
    assert list(short_names(folders).values()) == [
        "a/acme/api",
        "b/acme/api",
        "initech/api",
        "/api",
        "work/api",
    ]
