"""A fork must look to a test as a new interpreter does."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests import forking
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

WAITS = "import os, time; print(os.getpid(), flush=True); time.sleep(100)"


@pytest.fixture(autouse=True)
def also_in_ci(monkeypatch):
    monkeypatch.delitem(forking._ENVIRONMENT, "CI", raising=False)


def outcome(python, program, **env):
    command = [*python, "-c", f"import atexit, os, sys, threading; {program}", "two words"]
    done = subprocess.run(command, input="café\n", env=os.environ | env, capture_output=True, encoding="utf-8")
    return done.returncode, done.stdout, done.stderr.splitlines()[-1:]


@pytest.mark.parametrize(
    "program",
    [
        "print(input(), sys.argv, os.getcwd(), os.environ['GRAPHMIND_DB'], os.getenv('OTEL_SERVICE_NAME'))",
        "atexit.register(print, 'last'); threading.Timer(0.01, print, ['late']).start(); sys.exit(3)",
        "sys.exit('Why')",
        "1 / 0",
        "os.kill(os.getpid(), 15)",
        "os.kill(os.getpid(), 9)",
    ],
)
def test_it_gets_prints_and_ends_the_same(program):
    assert outcome(forking.python(), program) == outcome([sys.executable], program)


def test_it_is_a_fork_unless_a_variable_changes_how_python_starts():
    program = "print('graphmind.cli' in sys.modules, 'graphmind.record.process' in sys.modules)"
    assert outcome(forking.python(), program)[1] == "True False\n"
    assert outcome(forking.python(), program, PYTHONPATH="elsewhere")[1] == "False False\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_its_stand_in(number):
    with subprocess.Popen([*forking.python(), "-c", WAITS], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        assert pid == forking.pid_of(process) != process.pid
        process.send_signal(number)
        assert process.wait() == -number
    eventually(lambda: not psutil.pid_exists(pid))
