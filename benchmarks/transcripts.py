"""Imports assistants' transcripts, and then imports them again: python -m benchmarks.transcripts [FOLDER | MEGABYTES]

A FOLDER holds real transcripts. Without one, it makes up a gigabyte of them.
"""

import json
import os
import random
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.report import Report

SAMPLES = Path(__file__).parent.parent / "tests" / "data" / "transcripts" / "refund"
# The share of all bytes that one very long chat has. The others have about a megabyte each.
LONG_CHAT = 0.1
TURNS_A_CHAT = 8
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:msg|toolu|call|resp)_[0-9]\w{10,}|_\d{13}_0")
_TIME = re.compile(r"2026-12-25T16:5\d(?=:)")


class Writer:
    """Repeats the turns of the real transcripts with new ids and times, and with source code as the tools' output."""

    def __init__(self) -> None:
        self._chance = random.Random(1)
        self._minutes = 0
        self._code = "".join(
            path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        )
        # A chat's own file, and not a sub-agent's.
        self._samples = [
            min(folder.rglob("*.jsonl"), key=lambda path: len(path.parts)).read_text("utf-8")
            for folder in sorted(filter(Path.is_dir, SAMPLES.iterdir()))
        ]

    def write_chat(self, folder: Path, number: int, turns: int) -> int:
        """Returns the file's size."""
        sample, session = self._samples[number % len(self._samples)], str(uuid.uuid4())
        original = re.findall(r'"session_?[iI]d":"([^"]+)"', sample)[0]
        path = folder / f"project-{number % 20}" / "chats" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            for turn in range(turns):
                file.write(self._varied(sample.partition("\n")[2] if turn else sample, {original: session}))
        return path.stat().st_size

    def _varied(self, text: str, ids: dict[str, str]) -> str:
        self._minutes += 1
        minute = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=self._minutes)).isoformat()[:16]
        text = _ID.sub(lambda id: ids.get(id[0]) or ids.setdefault(id[0], str(uuid.uuid4())), _TIME.sub(minute, text))
        start = self._chance.randrange(len(self._code) - 100_000)
        lines = self._code[start : start + self._chance.randrange(60_000)].splitlines()
        # Numbered from anywhere, so that no two outputs share text that the store could keep once.
        output = "\n".join(f"{number} {line}" for number, line in enumerate(lines, start))
        return text.replace("3 passed", json.dumps(output)[1:-1])


class Imported(NamedTuple):
    seconds: float
    processor_seconds: float
    # The peak of all its processes together.
    megabytes: float
    said: str


def timed_import(chats: Path, home: Path) -> Imported:
    command = [sys.executable, "-m", "graphmind", "import", "--db", str(home / "runs.db"), str(chats)]
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=said, env={"HOME": str(home)})
        # Its usage includes that of the process which it starts and waits for.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.02 if time.perf_counter() - began < 1 else 0.1)
        _, status, usage = ended
        said.seek(0)
        if status:
            sys.exit(said.read())
        last_line = said.read().splitlines()[-1]
    return Imported(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak / 1e6, last_line)


def parsing_seconds(chats: Path) -> float:
    """Returns the processor time that reading each line, and giving it to `json.loads`, takes."""
    began = time.process_time()
    for path in chats.rglob("*.jsonl"):
        with path.open("rb") as file:
            for line in file:
                try:  # noqa: SIM105 (`suppress` would add to the time)
                    json.loads(line)
                except ValueError:
                    pass
    return time.process_time() - began


def make_up(chats: Path, megabytes: int) -> None:
    writer = Writer()
    size, number = writer.write_chat(chats, 0, turns=int(LONG_CHAT * megabytes * 10)), 1
    while size < megabytes * 1e6:
        size += writer.write_chat(chats, number, TURNS_A_CHAT)
        number += 1


def main(source: str = "1000") -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as temporary:
        home, is_real = Path(temporary), not source.isdecimal()
        chats = Path(source) if is_real else home / "chats"
        if not is_real:
            make_up(chats, int(source))
        size = sum(path.stat().st_size for path in chats.rglob("*.jsonl"))
        before, first, after = parsing_seconds(chats), timed_import(chats, home), parsing_seconds(chats)
        parsing, used = (before + after) / 2, first.processor_seconds
        report.figure(f"Importing {size / 1e6:,.0f} MB", f"{first.seconds:.1f} s, {used:.1f} s of CPU. {first.said}")
        figure = f"{used / parsing:.1f}x {parsing:.2f} s"
        report.figure("Against json.loads", figure, "6x" if is_real else "", used <= 6 * parsing)
        report.figure("Cores in use", f"{used / first.seconds:.2f}", "over 1.3, if idle", used > 1.3 * first.seconds)
        report.figure("Peak memory", f"{first.megabytes:.0f} MB", "under 300 MB", first.megabytes < 300)
        report.figure("The database", f"{(home / 'runs.db').stat().st_size / 1e6:,.0f} MB")
        again = timed_import(chats, home)
        share = first.seconds / again.seconds
        figure = f"{again.seconds:.2f} s, 1/{share:.0f} of the time. {again.said}"
        # The target is for a gigabyte. Most of a repeat is Python's start.
        report.figure("Importing again", figure, "at most 1/50" if size >= 1e9 else "", share >= 50)
    sys.exit(report.missed)


if __name__ == "__main__":
    main(*sys.argv[1:])
