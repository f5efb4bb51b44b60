"""How long a chat waits for its brief, with real chats on record: python -m benchmarks.brief CHATS [FOLDER]

CHATS holds Claude Code transcripts, which are all moved into one project. It is measured with an empty memory, and with
1,000 entities and a CLAUDE.md. Each hook alternates with `python -c pass`. A FOLDER keeps the project for next time.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import memory_graphs
from benchmarks.hooks import timed
from benchmarks.report import Report
from tests.support import DATA, ROOT
from tests.transcripts.history import History

ROUNDS, TARGET = 21, 12


def make_project(chats: Path, home: Path) -> None:
    (home / "shop/.git").mkdir(parents=True)
    (home / "shop/.git/HEAD").write_text("ref: refs/heads/main\n")
    shutil.copytree(DATA / "transcripts/refund/claude-code/-home-dev-shop", home / "chats")
    with tempfile.TemporaryDirectory() as moved:
        for path in chats.rglob("*.jsonl"):
            if cwd := re.search(rb'"cwd": ?"([^"]+)"', text := path.read_bytes()):
                Path(moved, path.name).write_bytes(text.replace(cwd[1], os.fsencode((home / "shop").as_posix())))
        history = History(home / "runs.db")
        history.add(Path(moved))
        history.close()


def measure(report: Report, what: str, home: Path) -> None:
    hook = [str(Path(sys.executable).with_name("graphmind")), "hook", "claude-code"]
    event = {"hook_event_name": "SessionStart"}
    timed(hook, home, event)
    rounds = [(timed(hook, home, event), timed([sys.executable, "-c", "pass"], home, {})) for _ in range(ROUNDS)]
    for (_, reply), _ in rounds:
        if "graphmind hook:" in reply or reply.count("Asked: ") < 2 or len(reply) > 4000:
            sys.exit(f"The wrong reply with {what}: {reply}")
    ours, bare = (median(taken for taken, _ in side) for side in zip(*rounds, strict=True))
    report.figure(what, f"{ours:.0f} ms, {ours / bare:.1f}x {bare:.0f} ms", f"{TARGET}x", ours <= TARGET * bare)


def main() -> None:
    if not sys.argv[1:]:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        home, report = Path(sys.argv[2] if sys.argv[2:] else folder).resolve(), Report()
        os.environ["XDG_DATA_HOME"] = str(home)
        if not (home / "runs.db").exists():
            make_project(Path(sys.argv[1]), home)
        for name in "graphmind.json", "CLAUDE.md":
            (home / "shop" / name).unlink(missing_ok=True)
        measure(report, "an empty memory", home)
        memory_graphs.write(1000, home / "shop/graphmind.json", home / "unused.jsonl")
        shutil.copy(ROOT / "docs/architecture.md", home / "shop/CLAUDE.md")
        measure(report, "1,000 entities and a long CLAUDE.md", home)
        sys.exit(report.missed)


if __name__ == "__main__":
    main()
