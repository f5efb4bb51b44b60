"""Starting git. That takes too long for most hooks, so `project.py` and `checkout.py` read its files instead."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import CompletedProcess


def run_git(folder: Path, *arguments: str, check: bool = False) -> "CompletedProcess[bytes]":
    """Runs git for the repository around a folder. Raises OSError if git is missing, or with `check` if it fails."""
    import subprocess

    # A git hook, or the settings that a repository commits, could point git at another repository or index.
    env = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith("GIT_CONFIG_")}
    done = subprocess.run(["git", "-C", folder, *arguments], env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if check and done.returncode:
        raise OSError("git says: " + os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: "))
    return done
