"""How long an assistant waits for `graphmind hook`: python -m benchmarks.hooks [FOLDER] [--chats CHATS]

The project has 1,000 entities and 100,000 executions, and the failure has happened 1,000 times. Each hook is a new
process, and alternates with `python -c pass`; figures are medians. A FOLDER keeps the project for the next time.
With CHATS, a folder of real Claude Code transcripts, it measures instead what recording a turn of a long chat costs.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import late_turn, load, memory_graphs
from benchmarks.report import Report
from graphmind import Memory
from graphmind.failures.results import of_result
from graphmind.memory.recall import encoder
from graphmind.runs.model import MILLISECOND, SECOND, TRANSCRIPT_REPORTER, Execution, Failure, batches
from graphmind.runs.queries.refresh import refresh
from graphmind.runs.store import Store
from tests.spans import START
from tests.support import DATA, eventually

RUNS, STEPS, ROUNDS = 5000, 20, 15
FAILED, FIXED = {"command": "python3 refund.py"}, {"command": "REFUND_LIMIT=500 python3 refund.py"}
ERROR = "Exit code 1\nTraceback (most recent call last):\n  File \"refund.py\", line 2\nKeyError: 'REFUND_LIMIT'"
FAILURE = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": FAILED}
PASSED = {"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_input": FIXED}
PROMPT = {"hook_event_name": "UserPromptSubmit"}
# Each event, what its reply must hold, and how many times `python -c pass` it may take.
EVENTS = {
    "the start of a chat": ({"hook_event_name": "SessionStart"}, "Facts, newest first", 12),
    "a prompt that gets facts": (PROMPT | {"prompt": "What is left to do for ticket T517X?"}, "T517X", 20),
    "a prompt that gets none": (PROMPT | {"prompt": "Explain how quicksort works"}, "", 20),
    "a long prompt": (PROMPT | {"prompt": f"{' '.join(memory_graphs.words()[:3000])} T517X"}, None, 20),
    "a known failure": (FAILURE | {"error": ERROR}, "REFUND_LIMIT=500", 10),
    "a new failure": (FAILURE | {"error": "Exit code 2\nNo rule to make target"}, "POSIX", 10),
    "a command that passes, in Gemini CLI": (PASSED | {"tool_response": {"llmContent": "Output: 3 passed"}}, "", 10),
    "the end of a turn": ({"hook_event_name": "Stop"}, "", 10),
}


def turn(number: int, chance: random.Random, project: str) -> Iterator[Execution]:
    began, run = START + number * SECOND, {"run_id": f"run {number}", "app": "shop"}
    run |= {"reporter": TRANSCRIPT_REPORTER, "project": project}
    yield Execution(
        **run, id="0", kind="agent", name="assistant", started=began, finished=began + SECOND // 2, status="ok"
    )
    special = {10: FAILED, 14: FIXED} if number % 5 == 0 else {}
    for step in range(1, STEPS):
        given = special.get(step) or {"command": f"cat notes/{chance.randrange(500)}.md"}
        yield Execution(
            **run,
            id=str(step),
            parent_id="0",
            kind="llm" if step % 2 else "tool",
            name="chat" if step % 2 else "Bash",
            started=began + step * MILLISECOND,
            finished=began + (step + 1) * MILLISECOND,
            status="error" if given is FAILED else "ok",
            error=Failure(*of_result("Bash", FAILED, ERROR).cause) if given is FAILED else None,
            input=None if step % 2 else given,
            output=load.prose(chance)[:200],
        )


def make_project(home: Path) -> None:
    (home / "shop/.git").mkdir(parents=True)
    memory_graphs.write(1000, home / "shop/graphmind.json", home / "unused.jsonl")
    Memory(home / "shop/graphmind.json", personal=False).remember("shop/tool:Bash", ["Scripts must be POSIX sh"])
    Memory(home / "personal.json", personal=False).remember("Me", ["Prefers short answers"])
    shutil.copytree(DATA / "transcripts/refund/claude-code/-home-dev-shop", home / "chats")
    store, chance = Store(home / "runs.db"), random.Random(1)
    store.write_all(
        batches(
            (each for number in range(RUNS) for each in turn(number, chance, str((home / "shop").resolve()))), "import"
        )
    )
    refresh(store)


def timed(command: list[str], home: Path, event: dict, by_meaning: bool = False) -> tuple[float, str]:
    environment = {"HOME": str(home), "XDG_DATA_HOME": str(home), "GRAPHMIND_DB": str(home / "runs.db")}
    environment["GRAPHMIND_PERSONAL_FILE"] = str(home / "personal.json")
    environment |= {"HF_HUB_CACHE": str(encoder.hub_cache())} if by_meaning else {}
    # An installed package has its bytecode, which a checkout may lack.
    environment["PYTHONPYCACHEPREFIX"] = str(home / "bytecode")
    event = event | {"session_id": str(time.time()), "cwd": str(home / "shop")}
    event["transcript_path"] = str(next(home.glob("chats/*.jsonl")))
    began = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event), env=environment, capture_output=True, text=True, check=True)
    taken = time.perf_counter() - began
    # The recorder must not slow the next measurement.
    eventually(lambda: not list(home.glob("graphmind/hooks/*.pending")), seconds=120)
    return 1000 * taken, done.stdout + done.stderr


def measure(home: Path) -> Report:
    report = Report()
    for what, (event, expected, target) in EVENTS.items():
        client = "gemini-cli" if "Gemini CLI" in what else "claude-code"
        hook = [str(Path(sys.executable).with_name("graphmind")), "hook", client]
        timed(hook, home, event)
        rounds = [(timed(hook, home, event), timed([sys.executable, "-c", "pass"], home, {})) for _ in range(ROUNDS)]
        for (_, reply), _ in rounds:
            if "graphmind hook:" in reply or (expected and expected not in reply) or (expected == "" and reply):
                sys.exit(f"The wrong reply to {what}: {reply}")
        ours, bare = (median(taken for taken, _ in side) for side in zip(*rounds, strict=True))
        report.figure(what, f"{ours:.0f} ms, {ours / bare:.1f}x {bare:.0f} ms", f"{target}x", ours <= target * bare)
    encoder.find_model() or encoder.download_model()
    timed([hook[0], "memory", "prepare", "--file", str(home / "shop/graphmind.json")], home, {}, by_meaning=True)
    for what in "a prompt that gets facts", "a long prompt":
        ours = median(timed(hook, home, EVENTS[what][0], by_meaning=True)[0] for _ in range(ROUNDS))
        report.figure(f"{what}, by meaning", f"{ours:.0f} ms", "500 ms", ours <= 500)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--chats", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(given.folder or folder).resolve()
        if given.chats:
            sys.exit(late_turn.measure(given.chats, home).missed)
        if not (home / "runs.db").exists():
            make_project(home)
        sys.exit(measure(home).missed)


if __name__ == "__main__":
    main()
