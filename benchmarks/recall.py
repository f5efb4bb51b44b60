"""How much of the evidence for a question `recall` finds: python -m benchmarks.recall FOLDER

FOLDER holds pairs of N.graph.json, a graph, and N.questions.json, a list of {"question", "evidence"} whose evidence
is observations of that graph. The score is the mean share of a question's evidence among the ten facts returned.
Set GRAPHMIND_SEMANTIC=0 to measure by words.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from statistics import mean, median

from benchmarks.project_recall import prepared
from graphmind.memory.recall import encoder


def measure(graph: Path) -> tuple[list[float], list[float]]:
    """Each question's score and seconds."""
    memory = prepared(graph)
    questions = json.loads(graph.with_name(graph.name.replace(".graph.", ".questions.")).read_bytes())
    scores, seconds = [], []
    for question in questions:
        began = time.perf_counter()
        facts = memory.recall(question["question"], limit=10)["facts"]
        seconds.append(time.perf_counter() - began)
        found = {fact["observation"] for fact in facts}
        scores.append(mean(text in found for text in question["evidence"]))
    return scores, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    graphs = sorted(folder.glob("*.graph.json"))
    if not graphs:
        parser.error(f"{folder}{os.sep} holds no N.graph.json")
    scores, seconds = [], []
    for graph in graphs:
        graph_scores, graph_seconds = measure(graph)
        print(f"{graph.name}: {mean(graph_scores):.3f} on {len(graph_scores)} questions")
        scores += graph_scores
        seconds += graph_seconds
    target = 0.80 if encoder.enabled() else 0.75
    print(f"recall@10: {mean(scores):.3f} (target {target:.2f}), {median(seconds) * 1000:.1f} ms a question")
    sys.exit(mean(scores) < target)


if __name__ == "__main__":
    main()
