"""Runs the tests, setting up what they need: python3 scripts/check.py [--lint] [pytest arguments]"""

import compileall
import os
import shutil
import subprocess
import sys
import tomllib

from environment import ROOT, prepare

project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
extras = ",".join(project["project"]["optional-dependencies"])
programs = prepare(".venv-dev", "--editable", f".[{extras}]", *project["dependency-groups"]["dev"])
# The published SDK also imports as `graphmind`, so it needs an environment of its own.
prepare(".venv-peer", "graphmind-ai")
if npm := shutil.which("npm"):
    subprocess.run([npm, "install", "--no-package-lock", "--no-audit", "--no-fund", "--silent"], cwd=ROOT, check=True)
# The tests start hundreds of interpreters. Where PYTHONDONTWRITEBYTECODE is set, each would compile the source again.
compileall.compile_dir(ROOT / "src", quiet=1)

arguments = sys.argv[1:]
# One more than the cores, since many tests wait for a timeout or for another process.
workers = f"--numprocesses={min((os.cpu_count() or 1) + 1, 8)}"
# A worker that has run out of tests takes some of another's.
pytest = [programs / "pytest", workers, "--dist=worksteal"]
commands = [[*pytest, *(argument for argument in arguments if argument != "--lint")]]
if "--lint" in arguments:
    commands[:0] = [
        [programs / "ruff", "check"],
        [programs / "ruff", "format", "--check"],
        [programs / "mypy", "--strict"],
        # This finds calls that Windows lacks.
        [programs / "mypy", "--strict", "--platform=win32", "--cache-dir=.mypy_cache/win32"],
        [programs / "lint-imports"],
        [npm or "npm", "run", "--silent", "types"],
        [npm or "npm", "run", "--silent", "format", "--", "--check"],
    ]
sys.exit(max(subprocess.call(command, cwd=ROOT) != 0 for command in commands))
