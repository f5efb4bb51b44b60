"""How well `recall` understands everyday words: python -m benchmarks.everyday_questions

The projects in benchmarks/questions are invented. A model wrote and labelled their questions without sight of the
code. The ranking was tuned on the folder `tune`, and never on `check`. Set GRAPHMIND_SEMANTIC=0 to measure by words,
and GRAPHMIND_SEMANTIC_MODEL to try another model.
"""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.project_recall import prepared, within
from benchmarks.report import Report

QUESTIONS = Path(__file__).with_name("questions")


def place_of(item: dict, facts: list[dict]) -> int | None:
    right = {(answer["entityName"], answer["fact"]) for answer in item["answers"]}
    return next((n for n, fact in enumerate(facts, 1) if (fact["entityName"], fact["observation"]) in right), None)


def measure(report: Report, folder: Path) -> None:
    places, answers = defaultdict(list), defaultdict(list)
    for graph in sorted(folder.glob("*.graph.json")):
        memory = prepared(graph)
        for path in sorted({*folder.glob(graph.name.replace(".graph.", ".*."))} - {graph}):
            for item in json.loads(path.read_bytes()):
                answer = memory.recall(item.get("question") or item["prompt"], strict="prompt" in item)
                kind = item.get("kind", "translated")
                places[kind].append(place_of(item, answer["facts"]))
                answers[kind].append(answer)
    for kind, targets in {"natural": (30, 34), "everyday": (24, 33), "translated": (0, 0)}.items():
        for top, target in zip((3, 10), targets, strict=True):
            hits = within(places[kind], top)
            report.figure(f"  {kind}, top {top}", f"{hits} of {len(places[kind])}", str(target or ""), hits >= target)
    silent = sum(not answer["facts"] for answer in answers["unanswerable"])
    hinted = sum(bool(answer["facts"]) and "hint" in answer for answer in answers["unanswerable"])
    report.figure("  unanswerable", f"{silent} get nothing and {hinted} a hint, of {len(answers['unanswerable'])}")
    helped, bothered = within(places["related"], 5), sum(bool(answer["facts"]) for answer in answers["unrelated"])
    report.figure("  prompts that get their fact", f"{helped} of {len(places['related'])}", "25", helped >= 25)
    report.figure("  other prompts that get any", f"{bothered} of {len(places['unrelated'])}", "5", bothered <= 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="only the half for tuning")
    report = Report()
    for half in ["tune"] if parser.parse_args().tuning else ["tune", "check"]:
        print(half)
        measure(report, QUESTIONS / half)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
