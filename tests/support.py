"""Ways to drive the product as its users do."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
GRAPHMIND = [sys.executable, "-m", "graphmind"]


def cli(*arguments, code=0, **options):
    done = subprocess.run([*GRAPHMIND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, **options).stdout)


def eventually(check, seconds=20):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def node_package(name):
    """The folder of an installed npm package; skips the test without it."""
    folder = ROOT / "node_modules" / name
    if not shutil.which("node") or not folder.exists():
        pytest.skip(f"needs Node.js and {name}: install Node.js, then run scripts/check.py")
    return folder
