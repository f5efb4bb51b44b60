"""How well and how quickly `recall` finds past turns: python -m benchmarks.past_turns FOLDER

FOLDER is that of `benchmarks.recall`. Each of its entities becomes a Claude Code chat of that day, which is imported
beside an empty graph. The two speakers are first the user and the assistant, and then both the user. The score is the
mean share of a question's evidence in the ten turns returned. The timing is in processor time, among 20,000 turns
that are made of the same sentences.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from statistics import mean, median, quantiles

from benchmarks.report import Report
from graphmind.runs.model import SECOND, TRANSCRIPT_REPORTER, Execution, batches
from graphmind.runs.queries.refresh import refresh
from graphmind.workspace import Workspace
from tests.spans import START
from tests.transcripts.history import ClaudeChat, History, moment

TURNS, TURNS_A_CHAT = 20_000, 10


@contextmanager
def project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary).resolve() / "shop").joinpath(".git").mkdir(parents=True)
        os.environ["XDG_DATA_HOME"] = temporary
        os.chdir(folder)
        yield folder
        os.chdir(Path(__file__).parent)


def evidence_found(chats: list[dict], questions: list[dict], in_pairs: bool) -> list[float]:
    with project() as folder, closing(History(folder / "runs.db")) as history:
        said: dict[str, list[str]] = {}
        for entity in chats:
            lines, day = entity["observations"], datetime.strptime(entity["name"].split(" on ")[1], "%d %B, %Y")
            chat = ClaudeChat(str(folder), start=(day - datetime.fromisoformat(moment(0)[:10])).total_seconds())
            for at in range(0, len(lines), 2 if in_pairs else 1):
                turn = lines[at : at + 2] if in_pairs else lines[at : at + 1]
                said[chat.user(turn[0]).lines[-1]["uuid"]] = turn
                chat.model(turn[1] if turn[1:] else "Noted.")
            chat.write(folder / "chats")
        history.add(folder / "chats")
        scores = []
        for question in questions:
            turns = history.workspace.recall(question["question"], limit=10)["turns"]
            found = {line for turn in turns for line in said[turn["runId"]]}
            scores.append(mean(line in found for line in question["evidence"]))
        return scores


def long_turn(number: int, sentences: list[str], folder: Path) -> Execution:
    """Its lengths are about those of real turns: a prompt of 300 characters, and an answer of 900."""
    chance = random.Random(number)
    return Execution(
        run_id=f"turn {number}",
        id="turn",
        kind="agent",
        name="claude-code",
        app=folder.name,
        project=str(folder),
        conversation=f"chat {number // TURNS_A_CHAT}",
        reporter=TRANSCRIPT_REPORTER,
        started=START + number * SECOND,
        finished=START + number * SECOND + 1,
        status="ok",
        input=" ".join(chance.sample(sentences, 2)),
        output="\n\n".join(chance.sample(sentences, 6)),
    )


def timing(report: Report, sentences: list[str], questions: list[str]) -> None:
    with project() as folder:
        workspace = Workspace(db=str(folder / "runs.db"))

        def seconds(question: str) -> float:
            began = time.process_time()
            workspace.recall(question)
            return time.process_time() - began

        def add(numbers: range) -> None:
            workspace.runs.store.write_all(batches((long_turn(each, sentences, folder) for each in numbers), "import"))
            refresh(workspace.runs.store)

        add(range(TURNS))
        report.figure(f"the first question among {TURNS:,} turns", f"{seconds(questions[0]):.1f} s")
        times = [1000 * seconds(question) for question in questions]
        slow = quantiles(times, n=20)[-1]
        report.figure("a later question", f"median {median(times):.0f} ms, p95 {slow:.0f} ms", "100 ms", slow < 100)
        times = []
        for number in range(TURNS, TURNS + 9):
            add(range(number, number + 1))
            times.append(1000 * seconds(questions[number - TURNS]))
        report.figure("a question after a new turn", f"{median(times):.0f} ms", "100 ms", median(times) < 100)
        workspace.runs.store.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--no-timing", action="store_true")
    arguments, report = parser.parse_args(), Report()
    sets = [
        (
            json.loads(graph.read_bytes())["entities"],
            json.loads(graph.with_name(graph.name.replace(".graph.", ".questions.")).read_bytes()),
        )
        for graph in sorted(arguments.folder.glob("*.graph.json"))
    ]
    if not sets:
        parser.error(f"{arguments.folder} holds no N.graph.json")
    for what, in_pairs in ("a prompt and its answer to a turn", True), ("one line to a turn", False):
        score = mean(score for chats, questions in sets for score in evidence_found(chats, questions, in_pairs))
        report.figure(f"recall@10, {what}", f"{score:.3f}", "0.75", score >= 0.75)
    if not arguments.no_timing:
        sentences = [line for chats, _ in sets for chat in chats for line in chat["observations"]]
        timing(report, sentences, [each["question"] for _, questions in sets for each in questions][::3])
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
