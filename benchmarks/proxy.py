"""What the MCP proxy adds to a round trip over a plain pipe: python -m benchmarks.proxy"""

import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import mean, median, quantiles

from benchmarks.report import Report
from graphmind.workspace import Workspace
from tests.support import GRAPHMIND, ROOT

SERVER = [sys.executable, str(ROOT / "tests" / "live" / "scripted_server.py")]
ROUNDS, CALLS = 5, 2000


def round_trips(command: list[str], size: int) -> list[float]:
    times = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for id in range(CALLS):
            params = {"name": "search", "arguments": {"query": f"order {id} " * (size // 10)}}
            line = json.dumps({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).encode() + b"\n"
            began = time.perf_counter()
            server.stdin.write(line)
            server.stdin.flush()
            reply = server.stdout.readline()
            times.append(time.perf_counter() - began)
            assert json.loads(reply)["id"] == id
    return times[1:]  # The first waits for the processes to start.


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GRAPHMIND_DB"] = f"{scratch}/runs.db"
        for size in 100, 10_000:
            plain, proxied = [], []
            for _ in range(ROUNDS):
                plain += round_trips(SERVER, size)
                proxied += round_trips([*GRAPHMIND, "mcp-proxy", "--", *SERVER], size)
            added = median(proxied) - median(plain)
            figure = f"{median(proxied) * 1e3:.3f} ms against {median(plain) * 1e3:.3f} ms, adding {added * 1e3:.3f} ms"
            report.figure(f"median round trip, {size:,} bytes", figure, "adds under 0.3 ms", added < 0.0003)
            tail = quantiles(proxied, n=100)[-1] - quantiles(plain, n=100)[-1]
            report.figure(
                "  added to the mean and the 99th percentile",
                f"{(mean(proxied) - mean(plain)) * 1e3:.3f} ms, {tail * 1e3:.3f} ms",
            )
        stored = sum((run.event_count - 2) // 2 for run in Workspace().runs.list_runs().runs)
        report.figure("calls recorded", f"{stored:,}", "all", stored == 2 * ROUNDS * CALLS)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
