"""A large import, which a second process reads while the first one stores."""

import random
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from tests.support import DATA, cli, eventually
from tests.transcripts.history import REFUND, TROUBLES, History
from tests.transcripts.random_chats import RANDOM_CHATS

IN_TWO_PROCESSES = """
import os, sys
from graphmind.__main__ import main
from graphmind.intake.transcripts import importer
importer._WORTH_A_PROCESS, os.cpu_count, importer.TranscriptReading.steps = 0, lambda: 2, None
"""
# It stops once the first file is stored, until it is sent a line.
PAUSING = f"""{IN_TWO_PROCESSES}
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
add = importer.TranscriptImport.add
def add_and_pause(*arguments):
    importer.TranscriptImport.add = add
    is_transcript = add(*arguments)
    print("paused", flush=True)
    sys.stdin.readline()
    return is_transcript
importer.TranscriptImport.add = add_and_pause
main()
"""


def test_it_stores_and_says_the_same_as_one_process(tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_text('{\n"sessionId": "a", "projectHash": "b", "messages": [')
    (tmp_path / "b.jsonl").write_bytes(next(REFUND.glob("codex/**/*.jsonl")).read_bytes() + b"no JSON\n")
    trace = min(DATA.glob("hard-traces/claude-code/*.pb"))
    paths = tmp_path / "a.jsonl", trace, tmp_path / "b.jsonl", TROUBLES, tmp_path / "b.jsonl"
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    alone = cli("import", *paths, "--db", "alone.db", code=1)
    command = [sys.executable, "-c", f"{IN_TWO_PROCESSES}main()", "import", *paths, "--db", "together.db"]
    together = subprocess.run(command, capture_output=True, text=True)
    assert "It is not valid JSON" in alone.stderr
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)
    with closing(History("alone.db")) as first, closing(History("together.db")) as second:
        assert first.executions() == second.executions() != []


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(
    ("whom", "how", "said"),
    [("first", "SIGINT", "interrupted"), ("first", "SIGKILL", ""), ("second", "SIGKILL", "Run the import again")],
)
def test_stopping_either_process_leaves_no_other_and_loses_nothing(history, tmp_path, whom, how, said):
    chance = random.Random(1)
    # More than fits into the pipe and the queue, so that the second process is still at work.
    for _ in range(14):
        for path, line in RANDOM_CHATS["codex"](chance, tmp_path / "chats").with_turns(8).writes:
            path.parent.mkdir(exist_ok=True)
            with path.open("ab") as file:
                file.write(line)
    command = [sys.executable, "-c", PAUSING, "import", tmp_path / "chats", "--db", tmp_path / "runs.db"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as first:
        assert first.stdout.readline() == "paused\n"
        (second,) = psutil.Process(first.pid).children()
        (first if whom == "first" else second).send_signal(getattr(signal, how))
        stderr = first.communicate("\n" if whom == "second" else None)[1]
    assert first.returncode
    assert said in stderr
    assert "Traceback" not in stderr
    eventually(lambda: has_ended(second))
    history.add(tmp_path / "chats")
    with closing(History(tmp_path / "whole.db")) as whole:
        whole.add(tmp_path / "chats")
        assert history.executions() == whole.executions()
