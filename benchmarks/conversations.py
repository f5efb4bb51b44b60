"""Agents that send their conversation again with every call: python -m benchmarks.conversations [PART]

All figures are processor time. See `coding_agent.py` for the conversations.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import coding_agent
from benchmarks.report import Report
from graphmind.workspace import Workspace
from tests.replay.scripted_model import ScriptedModel
from tests.serving import Served
from tests.support import GRAPHMIND, ROOT

CALLS, TRACES, ROUNDS = 100, 5, 5
CONVENTIONS = {"OpenInference": coding_agent.openinference, "GenAI": coding_agent.genai}


def processor_seconds(action: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def read_every_attribute(body: bytes) -> None:
    for resource_spans in ExportTraceServiceRequest.FromString(body).resource_spans:
        for scope in resource_spans.scope_spans:
            for span in scope.spans:
                _ = {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def measure_storing(report: Report) -> None:
    """The server's time for all of a request, from HTTP to the flush."""
    stored: Counter[str] = Counter()
    decoded: Counter[str] = Counter()
    with Served("--db", "runs.db") as server:
        process = psutil.Process(server.process.pid)
        for number, (name, convention) in enumerate(CONVENTIONS.items()):
            # The first request loads code and compiles patterns.
            for body in coding_agent.requests(convention, range(100 + number, 101 + number), calls=2, credential=True):
                assert server.send(body).status == 200
            bodies = list(coding_agent.requests(convention, range(number * TRACES, (number + 1) * TRACES), CALLS))
            began = sum(process.cpu_times()[:2])
            for body in bodies:
                decoded[name] += processor_seconds(read_every_attribute, body)
                assert server.send(body).status == 200
            stored[name] = sum(process.cpu_times()[:2]) - began
        assert server.tool("list_runs")["total"] == len(CONVENTIONS) * (TRACES + 1)
    spans = TRACES * CALLS
    for name in CONVENTIONS:
        ratio = stored[name] / decoded[name]
        figure = (
            f"{stored[name] / spans * 1e3:.1f} ms a span, {ratio:.1f} times the {decoded[name] / spans * 1e3:.2f} ms"
        )
        report.figure(f"storing, {name}", f"{figure} of decoding it", "8", ratio <= 8)


def measure_search(report: Report) -> None:
    """In the ten long runs that `measure_storing` has left. The words of each phrase are common, and it is rare."""
    runs = Workspace(db="runs.db").runs
    queries = "file", '"file not found"', "test_file.py", "file zipimport socket"
    one, *others = (median(processor_seconds(runs.search_runs, query) for _ in range(ROUNDS)) for query in queries)
    for query, seconds in zip(queries[1:], others, strict=True):
        figure = f"{seconds * 1e3:.0f} ms, {seconds / one:.1f} times the {one * 1e3:.0f} ms of one word"
        report.figure(f"search_runs for {query}", figure, "3", seconds <= 3 * one)


def measure_masking(report: Report) -> None:
    """Graphmind's own time, without the agent's."""

    def seconds(*command: str, masks: bool) -> float:
        variables = os.environ | {"GRAPHMIND_REDACT": str(int(masks)), "GRAPHMIND_DB": f"masks-{masks}.db"}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([*GRAPHMIND, *command, "--", *agent], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before - float(done.stdout)

    Path("prompts.json").write_text(json.dumps(list(coding_agent.prompts(1, CALLS, credential=True))))
    agent = [sys.executable, str(ROOT / "benchmarks" / "replayed_agent.py"), "given", '{"path": "prompts.json"}']
    taken: dict[tuple[str, bool], list[float]] = {}
    with ScriptedModel() as model:
        os.environ |= model.variables
        for _ in range(ROUNDS):
            for masks in True, False:
                for command in ["record"], ["replay", "latest"]:
                    taken.setdefault((command[0], masks), []).append(seconds(*command, masks=masks))
    runs = Workspace(db="masks-True.db").runs
    assert runs.search_runs("redacted").matches and not runs.search_runs(coding_agent.CREDENTIAL).matches
    for command in "record", "replay":
        on, off = median(taken[command, True]), median(taken[command, False])
        figure = f"{on:.2f} s, {on / off:.2f} times the {off:.2f} s with masking off"
        report.figure(f"{command} of {CALLS} calls with a credential", figure, "1.4", on <= 1.4 * off)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["spans", "masking"])
    part, report = parser.parse_args().part, Report()
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOME"] = os.environ["XDG_DATA_HOME"] = folder
        if part in (None, "spans"):
            measure_storing(report)
            measure_search(report)
        if part in (None, "masking"):
            measure_masking(report)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
