"""The real release 1.0, taken from git's history and run with this environment's libraries."""

import io
import os
import subprocess
import tarfile

import pytest

from tests.support import ROOT

COMMIT = "47b7418"


def unpack(folder, commit=COMMIT):
    """Returns the variables under which `python -m graphmind` is release 1.0, or that of another commit."""
    archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a git clone that has commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(files.extractfile(member).read())
    own = {name: value for name, value in os.environ.items() if not name.startswith(("GRAPHMIND_", "MEMORY_FILE"))}
    # Without bytecode, each command would compile the whole release.
    own.pop("PYTHONDONTWRITEBYTECODE", None)
    return own | {"PYTHONPATH": str(folder / "src"), "GRAPHMIND_DB": str(folder / "runs.db")}
