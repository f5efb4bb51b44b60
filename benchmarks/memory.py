"""Graphmind beside the official MCP memory server, over stdio: python -m benchmarks.memory [ENTITIES ...]

Calls to the two alternate and each figure is a median, so other load on the machine falls on both alike.
Exits with 1 if a target is missed. Needs Node.js and `npm install`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks import memory_graphs
from benchmarks.report import Report, seconds
from graphmind.memory.recall import encoder
from tests.support import ROOT

OFFICIAL = ["node", str(ROOT / "node_modules/@modelcontextprotocol/server-memory/dist/index.js")]
GRAPHMIND = [str(Path(sys.executable).with_name("graphmind"))]
EMPTY_SERVER = [sys.executable, "-c", "from mcp.server import MCPServer; MCPServer('empty').run()"]
# How many times faster than the official server, at 10,000 entities.
TARGETS = {"open_nodes": 20, "search_nodes": 15, "recall": 4, "add_observations": 6}

Call = tuple[str, dict[str, Any]]


class Server:
    """The least that a client can do, so that the time is the server's."""

    def __init__(self, command: Sequence[str], graph: Path, by_meaning: bool = False) -> None:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("GRAPHMIND_")}
        environment |= {"XDG_CACHE_HOME": str(graph.parent), "HF_HUB_CACHE": str(encoder.hub_cache())}
        environment |= {} if by_meaning else {"GRAPHMIND_SEMANTIC": "0"}
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"MEMORY_FILE_PATH": str(graph), "GRAPHMIND_DB": str(graph.with_name("runs.db"))},
        )
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self._send({"method": "notifications/initialized"})

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._send({"id": 1, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool: str, arguments: dict[str, Any]) -> None:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError") or not any(result["structuredContent"].values()):
            sys.exit(f"{tool} did not do its job: {result}")

    def megabytes(self) -> float:
        """The most memory that it has held, where the system keeps that, or else what it holds now."""
        status = Path(f"/proc/{self.process.pid}/status")
        if status.exists():
            return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def _send(self, message: dict[str, Any]) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def alternating(rounds: int, *actions: Callable[[int], object], burst: int = 1) -> list[float]:
    times: list[list[float]] = [[] for _ in actions]
    for start in range(0, rounds, burst):
        for action, taken in zip(actions, times, strict=True):
            taken += [1000 * seconds(action, number) for number in range(start, start + burst)]
    return [median(taken) for taken in times]


def compare(report: Report, size: int, folder: Path, dated: bool) -> None:
    document, lines = folder / "graph.json", folder / "graph.jsonl"
    memory_graphs.write(size, document, lines, dated)
    words = memory_graphs.words()
    print(f"{size:,} entities ({document.stat().st_size / 2**20:.1f} MB): Graphmind, the official server, the ratio")

    def call(tool: str, number: int) -> Call:
        picked = number * 7919 % size
        question = f"What {words[number % 9]} did project {picked} {words[number + 50]} the {words[picked % 5000]}?"
        return tool, {
            "open_nodes": {"names": [memory_graphs.name(picked)]},
            "search_nodes": {"query": f"ticket t{picked}x"},
            "recall": {"query": question},
            "remember": {"entityName": memory_graphs.name(picked), "facts": [f"Now {words[number + 50]} {number}"]},
            "add_observations": {
                "observations": [{"entityName": memory_graphs.name(picked), "contents": [f"Fact {number}"]}]
            },
        }[tool]

    ours, theirs = Server([*GRAPHMIND, "mcp"], document), Server(OFFICIAL, lines)
    rounds, judged = 60 if size <= 10_000 else 10, size == 10_000
    try:
        ours.call(*call("open_nodes", 0))
        first = 1000 * seconds(ours.call, *call("recall", 0))
        report.figure("  first recall", f"{first:.0f} ms", "1 s" * judged, first < 1000)
        for tool, target in TARGETS.items():
            peer = "search_nodes" if tool == "recall" else tool
            mine, other = alternating(
                rounds,
                lambda number, tool=tool: ours.call(*call(tool, number)),
                lambda number, peer=peer: theirs.call(*call(peer, number)),
                burst=5,
            )
            figures = f"{mine:.1f} ms, {other:.1f} ms, {other / mine:.1f}x"
            report.figure(f"  {tool}", figures, f"{target}x" * judged, other / mine >= target)
        remembering, adding = alternating(
            rounds, lambda n: ours.call(*call("remember", n)), lambda n: ours.call(*call("add_observations", 999 + n))
        )
        figures = f"{remembering:.1f} ms, {remembering / adding:.2f}x add_observations"
        report.figure("  remember", figures, "2x" * judged, remembering / adding <= 2)
        _, after = alternating(
            10, lambda n: ours.call(*call("add_observations", rounds + n)), lambda n: ours.call(*call("recall", n))
        )
        report.figure("  recall after a write", f"{after:.1f} ms")
        peak = ours.megabytes()
        report.figure(
            "  peak memory", f"{peak:.0f} MB, {theirs.megabytes():.0f} MB", "600 MB" * (size == 100_000), peak < 600
        )
        document.write_bytes(document.read_bytes().replace(b'"Fact 0"', b'"Edited by hand"'))
        ours.call(*call("recall", 0))
        peak = ours.megabytes()
        report.figure("  after an edit by hand", f"{peak:.0f} MB", "600 MB" * (size == 100_000), peak < 600)
    finally:
        ours.stop()
        theirs.stop()
    if judged:
        start_up(report, document, call("open_nodes", 1))
        by_meaning(report, document, lines, call)


def by_meaning(report: Report, document: Path, lines: Path, call: Callable[[str, int], Call]) -> None:
    encoder.find_model() or encoder.download_model()
    ours, theirs = Server([*GRAPHMIND, "mcp"], document, by_meaning=True), Server(OFFICIAL, lines)

    def ask(number: int) -> dict[str, Any]:
        # The model is asked only about English, which the made-up words are not.
        question = call("recall", number)[1]["query"].replace("What", "Which of all these")
        return ours.request("tools/call", {"name": "recall", "arguments": {"query": question}})["structuredContent"]

    try:
        began = time.monotonic()
        found = ask(0)["facts"]
        first = time.monotonic() - began
        report.figure("  first recall by meaning", f"{first:.1f} s", "10 s", first < 10 and bool(found))
        while note := ask(0).get("note"):
            if "still" not in note:
                sys.exit(note)
            time.sleep(2)
        report.figure("  making every vector", f"{time.monotonic() - began:.0f} s")
        mine, other = alternating(60, ask, lambda number: theirs.call(*call("search_nodes", number)), burst=5)
        report.figure(
            "  recall by meaning", f"{mine:.1f} ms, {other:.1f} ms, {other / mine:.1f}x", "2x", other >= 2 * mine
        )
        report.figure("  peak memory by meaning", f"{ours.megabytes():.0f} MB")
    finally:
        ours.stop()
        theirs.stop()


def start_up(report: Report, graph: Path, first_call: Call) -> None:
    def start(command: Sequence[str], call: Call | None, _: int) -> None:
        server = Server(command, graph)
        if call:
            server.call(*call)
        server.stop()

    mine, empty = alternating(9, partial(start, [*GRAPHMIND, "mcp"], first_call), partial(start, EMPTY_SERVER, None))
    figures = f"{mine:.0f} ms, {empty:.0f} ms, {mine / empty:.2f}x an empty SDK server's start"
    report.figure("  spawn to first answer", figures, "1.3x", mine / empty <= 1.3)


def command_line(report: Report, folder: Path) -> None:
    memory_graphs.write(10, folder / "small.json", folder / "small.jsonl")
    commands = [[*GRAPHMIND, "read", "--file", str(folder / "small.json")], [sys.executable, "-c", "pass"]]
    mine, bare = alternating(31, *(lambda _, c=c: subprocess.run(c, capture_output=True, check=True) for c in commands))
    figures = f"{mine:.0f} ms, {bare:.0f} ms, {mine / bare:.1f}x bare Python"
    report.figure("graphmind read of 10 entities", figures, "8x", mine / bare <= 8)


def on_each_prompt(report: Report, folder: Path, dated: bool) -> None:
    """Times what an assistant's hook asks for, from a fresh process."""
    memory_graphs.write(1000, folder / "hook.json", folder / "hook.jsonl", dated)
    opened = f"from graphmind import Memory; memory = Memory({str(folder / 'hook.json')!r}); "
    programs = [
        opened + "assert memory.brief()['text']",
        opened + "assert memory.recall('Fix project 7', strict=True)['facts']",
        "pass",
    ]
    *times, bare = alternating(
        15, *(lambda _, code=code: subprocess.run([sys.executable, "-c", code], check=True) for code in programs)
    )
    for what, mine, target in zip(("brief", "A strict recall"), times, (10, 20), strict=True):
        figures = f"{mine:.0f} ms, {bare:.0f} ms, {mine / bare:.1f}x bare Python"
        report.figure(f"{what} of 1,000 entities", figures, f"{target}x", mine / bare <= target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", metavar="ENTITIES", type=int, nargs="*", default=[1_000, 10_000, 100_000])
    parser.add_argument("--undated", action="store_true", help="start from a graph without dates")
    options, report = parser.parse_args(), Report()
    os.environ["GRAPHMIND_SEMANTIC"] = "0"  # Only `by_meaning` measures with the model.
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, which a checkout may lack.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        subprocess.run(
            [sys.executable, "-c", "import graphmind.memory.recall.finder, graphmind.redaction, filelock"], check=True
        )
        for size in options.sizes:
            compare(report, size, Path(folder), dated=not options.undated)
        command_line(report, Path(folder))
        on_each_prompt(report, Path(folder), dated=not options.undated)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
