"""A git repository's own settings: its `.git/config`, which is not committed, and its `.gitattributes`."""

import os
import re
from pathlib import Path

from graphmind.clients.files import Result, SettingsError, change_text
from graphmind.errors import InputError
from graphmind.git import run_git
from graphmind.project import checkout_around

_ATTRIBUTE = "merge=graphmind"


def repository() -> Path:
    """Returns the top folder of the repository around the current folder."""
    if (top := checkout_around(Path.cwd())) is None:
        raise InputError(
            "Run this in your project's git repository, or after `git init`. "
            "To set an assistant up for all your projects, add --user."
        )
    try:
        run_git(top, "rev-parse", check=True)
    except FileNotFoundError:
        raise InputError("git is not installed, or not on PATH.") from None
    except OSError as error:
        raise InputError(f"The repository {top} cannot be used. {error}") from None
    return top


def files_named(top: Path, name: str) -> list[Path]:
    """Returns the files of this name in any folder, other than those that git ignores."""
    listed = run_git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f":(glob)**/{name}")
    return [top / each for each in os.fsdecode(listed.stdout).split("\0") if each]


def set_config(top: Path, key: str, value: str | None, *, dry_run: bool) -> Result:
    """Sets a key for this clone alone, or with None removes it."""
    if (os.fsdecode(run_git(top, "config", "--local", "--get", key).stdout).removesuffix("\n") or None) == value:
        return "unchanged"
    if not dry_run:
        change = ["--replace-all", key, value] if value else ["--unset-all", key]
        try:
            run_git(top, "config", "--local", *change, check=True)
        except OSError as error:
            raise SettingsError(str(error)) from None
    return "updated"


def merge_driver(program: str) -> str:
    """Returns a shell command that merges with `program`, or else the `graphmind` on PATH, or else line by line.

    A driver that cannot start would leave one branch's file, without markers, which looks ready to commit.
    """
    programs = program.replace("%", "%%"), "graphmind"
    tries = (f"{each} --version >/dev/null && exec {each} memory merge %O %A %B" for each in programs)
    return "; ".join([*tries, "git merge-file -L ours -L base -L theirs %A %O %B"])


def set_merge_attribute(top: Path, graph: str | None, *, dry_run: bool) -> Result:
    """Has git merge `graph`, a path from the top folder, with Graphmind's driver. With None, no file is."""

    def changed(text: str) -> str:
        lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        # A file with no newline at its end stays so.
        is_unfinished = bool(text) and not text.endswith("\n")
        if graph is None:
            kept = "".join(line for line in lines if line.split()[1:] != [_ATTRIBUTE] or line.startswith("#"))
            return kept.removesuffix("\n").removesuffix("\r") if is_unfinished else kept
        # A pattern cannot hold a space, but `?` matches one.
        pattern = re.sub(r"\s", "?", re.sub(r"[*?\[\\]|^[#!\"]", r"\\\g<0>", graph))
        rules = [line.removeprefix("\ufeff").split() for line in lines]
        if any(rule[:1] in ([pattern], [f"/{pattern}"]) and _ATTRIBUTE in rule for rule in rules):
            return text
        newline, added = "\r\n" if "\r\n" in text else "\n", f"{pattern} {_ATTRIBUTE}"
        return text + (newline + added if is_unfinished else added + newline)

    path = top / ".gitattributes"
    if path.is_symlink():
        raise SettingsError("it is a link, which git does not follow")
    return change_text(path, changed, dry_run=dry_run)
