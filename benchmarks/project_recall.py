"""How well `recall` answers hard questions about a project's memory: python -m benchmarks.project_recall

The projects in benchmarks/projects are invented, and their questions are model-labelled. Their facts have no dates.
An answer is "ENTITY: part of a fact". Only the ranked facts count, not those shown beside them.
Set GRAPHMIND_SEMANTIC=0 to measure by words.
"""

import argparse
import json
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

from benchmarks.report import Report
from graphmind import Memory
from graphmind.memory.recall import encoder

PROJECTS = Path(__file__).with_name("projects")


def prepared(path: Path) -> Memory:
    """Returns the memory with all of its vectors, unless recall by meaning is off. It may download the model."""
    memory = Memory(path, personal=False)
    if encoder.enabled():
        memory.prepare()
    return memory


def opened(project: dict, path: Path) -> Memory:
    entities = [
        {"name": name, "entityType": kind, "observations": facts}
        for name, (kind, *facts) in project["entities"].items()
    ]
    triples = (relation.split("|") for relation in project["relations"])
    relations = [{"from": source, "to": target, "relationType": kind} for source, kind, target in triples]
    path.write_text(json.dumps({"entities": entities, "relations": relations}))
    return prepared(path)


def place_of(answer: str, facts: list[dict]) -> int | None:
    name, _, part = answer.partition(": ")
    hits = (fact["entityName"] == name and part in (fact["observation"] or "") for fact in facts)
    return next((place for place, hit in enumerate(hits, 1) if hit), None)


def within(places: list[int | None], top: int) -> int:
    return sum(place is not None and place <= top for place in places)


def measure(report: Report, projects: dict[str, dict], folder: Path, verbose: bool) -> None:
    by_kind = defaultdict(list)
    helped, bothered = [], []
    for name, project in projects.items():
        memory = opened(project, folder / f"{name}.json")
        for kind, question, answer in project["questions"]:
            found = memory.recall(question)
            by_kind[kind].append(place := place_of(answer, found["facts"]))
            if verbose and not within([place], 3):
                print(f"    {place}: {question}")
        for prompt, answer in project["prompts"]:
            helped.append(place_of(answer, memory.recall(prompt, strict=True)["facts"]) is not None)
            if verbose and not helped[-1]:
                print(f"    missed: {prompt}")
        for prompt in (PROJECTS / "unrelated-prompts.txt").read_text("utf-8").splitlines():
            bothered.append(bool(memory.recall(prompt, strict=True)["facts"]))
            if verbose and bothered[-1]:
                print(f"    bothered: {prompt}")
    for kind, places in by_kind.items():
        report.figure(
            f"  {kind}", f"{within(places, 3)} in the top 3, {within(places, 10)} in the top 10, of {len(places)}"
        )
    places = [place for each in by_kind.values() for place in each]
    for top, share in ((3, 27 / 40), (10, 32 / 40)) if encoder.enabled() else ((3, 0.6), (10, 27 / 40)):
        hits = within(places, top)
        report.figure(f"  top {top}", f"{hits} of {len(places)}", f"{share:.1%}", hits >= share * len(places))
    report.figure("  strict, related", f"{sum(helped)} of {len(helped)}", "70%", sum(helped) >= 0.7 * len(helped))
    report.figure(
        "  strict, unrelated", f"{sum(bothered)} of {len(bothered)}", "10%", sum(bothered) <= len(bothered) / 10
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="only the half for tuning, with each miss")
    tuning, report = parser.parse_args().tuning, Report()
    projects = {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(PROJECTS.glob("*.toml"))}
    with tempfile.TemporaryDirectory() as folder:
        for tuned in (True,) if tuning else (True, False):
            half = {name: project for name, project in projects.items() if project["tuned"] == tuned}
            print(f"{'Tuned on' if tuned else 'Held out'}: {', '.join(half)}")
            measure(report, half, Path(folder), verbose=tuning)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
