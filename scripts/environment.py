"""Makes the checkout's virtual environments on first use, and again when the dependencies change."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def prepare(name: str, *requirements: str) -> Path:
    """Installs the requirements into the environment `name`, and returns its folder of programs."""
    if sys.version_info < (3, 11):  # noqa: UP036 - runs before anything has checked the version
        sys.exit("Graphmind needs Python 3.11 or later.")
    folder = ROOT / name
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    inputs = [
        str(ROOT),
        *requirements,
        *((ROOT / file).read_text("utf-8") for file in ("pyproject.toml", "constraints.txt")),
    ]
    wanted = hashlib.sha256("\n".join(inputs).encode()).hexdigest()
    stamp = folder / "installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Setting up {folder} ...", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        install = [programs / "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
        # Standard output may be an MCP client's wire.
        subprocess.run([*install, *requirements], cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
        stamp.write_text(wanted)
    return programs
