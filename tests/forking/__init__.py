"""Starts the product's commands as forks of one process that has already imported it.

Importing is most of what a command costs, and the tests run well over a thousand. A fork is still a process of its own,
with the caller's variables, folder and standard streams. It does not share the caller's process group, terminal or
resource limits, so a test of those, or of what a command loads, starts `sys.executable` itself.

CI starts every command afresh, so that it also finds a fault that depends on the order of imports.
"""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent
# From before any test has changed it.
_ENVIRONMENT = dict(os.environ)
_starting = threading.Lock()


def python():
    """Stands for `python` in a command that goes on with `-m MODULE` or `-c CODE`."""
    # The benchmarks share the tests' helpers, and must measure real starts.
    if sys.platform != "linux" or _ENVIRONMENT.get("CI") or "PYTEST_CURRENT_TEST" not in os.environ:
        return [sys.executable]
    with _starting:
        return [sys.executable, "-I", "-S", str(_HERE / "stand_in.py"), str(_address())]


def graphmind():
    return [*python(), "-m", "graphmind"]


def pid_of(process):
    """The id of the process that does the work of a `Popen`, once that has printed something."""
    if str(_HERE / "stand_in.py") in process.args and (note := _address().with_name(str(process.pid))).exists():
        return int(note.read_text())
    return process.pid


@cache
def _address():
    folder = Path(tempfile.mkdtemp(prefix="graphmind-forks-", dir="/tmp"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen(128)
        parent = subprocess.Popen(
            [sys.executable, _HERE / "parent.py", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[listener.fileno()],
            cwd=folder,
            env=_ENVIRONMENT,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(parent.communicate)
    printed = parent.stdout.read()
    assert not printed, printed.decode()
    return folder / "socket"
