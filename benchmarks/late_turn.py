"""The processor time of recording a chat's 500th turn, and its fifth. `benchmarks.hooks` runs it, on Linux.

Real chats are joined into one. The same real turns are then added to a chat of 4 turns and to one of 499, and the hook
for the end of a turn is run after each. The figures are medians.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import count, islice, pairwise
from pathlib import Path
from statistics import median

from benchmarks.report import Report
from graphmind.intake.transcripts.starts import turn_starts
from graphmind.runs.model import SECOND
from graphmind.runs.store import Store
from graphmind.text.times import iso
from tests.spans import START

ROUNDS, SHORT, LONG = 21, 4, 499
_PR_SET_CHILD_SUBREAPER = 36
_TIME = re.compile(rb'"timestamp":"[^"]*"')


def real_turns(chats: Path) -> Iterator[bytes]:
    """Yields the lines of each turn once, as if all were of one chat, with a line a second."""
    seen, clock = set(), (b'"timestamp":"%b"' % iso(START + second * SECOND).encode() for second in count())
    for path in sorted(chats.rglob("*.jsonl")):
        if "subagents" in path.parts or b'"parentUuid"' not in (data := path.read_bytes()):
            continue
        if seen.isdisjoint(starts := turn_starts(path)):
            seen.update(starts)
            cuts = [data.rfind(b"\n", 0, at.byte) + 1 for at in starts.values()]
            for start, end in pairwise([*cuts, len(data)]):
                lines = data[start:end].replace(path.stem.encode(), b"long-chat")
                # A command to the assistant itself is no turn.
                if b'"model":"claude' in lines and lines.endswith(b"\n"):
                    yield _TIME.sub(lambda _: next(clock), lines)


class Chat:
    def __init__(self, home: Path, bytecode: Path) -> None:
        (home / "shop/.git").mkdir(parents=True)
        self.path, self.database, self._home = home / "long-chat.jsonl", home / "runs.db", home
        self.environment = {"HOME": str(home), "XDG_DATA_HOME": str(home), "GRAPHMIND_DB": str(self.database)}
        self.environment["PYTHONPYCACHEPREFIX"] = str(bytecode)

    def record(self, lines: bytes) -> tuple[float, float]:
        """Returns the milliseconds that the hook took, and those of the recorder that it started."""
        with self.path.open("ab") as file:
            file.write(lines)
        event = {"hook_event_name": "Stop", "session_id": "long-chat", "cwd": str(self._home / "shop")}
        data = json.dumps(event | {"transcript_path": str(self.path)}).encode()
        hook = self.run([str(Path(sys.executable).with_name("graphmind")), "hook", "claude-code"], data)
        return hook, _milliseconds(-1)

    def run(self, command: list[str], data: bytes = b"") -> float:
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=self.environment) as process:
            process.stdin.write(data)
            process.stdin.close()
            return _milliseconds(process.pid)

    def stored_turns(self) -> int:
        with Store(self.database).reading() as reader:
            return len(reader.run_ids())


def _milliseconds(process: int) -> float:
    usage = os.wait4(process, 0)[2]
    return 1000 * (usage.ru_utime + usage.ru_stime)


def measure(chats: Path, home: Path) -> Report:
    # So that the recorder, which outlasts its hook, becomes a child of this process.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    turns = list(islice(real_turns(chats), LONG + ROUNDS))
    if len(turns) < LONG + ROUNDS:
        sys.exit(f"{chats} has only {len(turns)} turns of Claude Code.")
    short, long = Chat(home / "short", home / "bytecode"), Chat(home / "long", home / "bytecode")
    short.record(b"".join(turns[LONG - SHORT : LONG]))
    long.record(b"".join(turns[:LONG]))
    before, size = (short.stored_turns(), long.stored_turns()), long.path.stat().st_size
    rounds = [
        (*short.record(turn), *long.record(turn), long.run([sys.executable, "-c", "pass"])) for turn in turns[LONG:]
    ]
    if min(short.stored_turns() - before[0], long.stored_turns() - before[1]) < ROUNDS:
        sys.exit("Not every turn was recorded.")
    bare, report = median(each[4] for each in rounds), Report()
    fifth, last = (median(each[at] + each[at + 1] for each in rounds) for at in (0, 2))
    recorder = median(each[3] for each in rounds)
    report.figure("The fifth turn, hook and recorder", f"{fifth:.0f} ms, {fifth / bare:.1f}x {bare:.0f} ms")
    figure = f"{last:.0f} ms, {last / bare:.1f}x"
    report.figure(f"The 500th, after {size / 1e6:.0f} MB and {before[1]} runs", figure, "20x", last <= 20 * bare)
    report.figure("Of that, the recorder", f"{recorder:.0f} ms, {recorder / bare:.1f}x")
    growth = median((each[2] + each[3]) / (each[0] + each[1]) for each in rounds)
    report.figure("The 500th against the fifth", f"{growth:.2f}x", "1.2x", growth <= 1.2)
    return report
