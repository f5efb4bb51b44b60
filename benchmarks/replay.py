"""What the model proxy adds to a call, and a replay beside vcrpy's: python -m benchmarks.replay"""

import argparse
import json
import os
import ssl
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import median

import trustme

from benchmarks.report import Report
from graphmind.workspace import Workspace
from scripts.environment import prepare
from tests.replay.scripted_model import ScriptedModel
from tests.support import GRAPHMIND, ROOT

AGENT = str(Path(__file__).with_name("replayed_agent.py"))
ROUNDS, CALLS = 3, 200
MOST_ADDED = 0.003


def agent(command: list[str], measure: str, **arguments: object) -> float | list[float]:
    done = subprocess.run([*command, AGENT, measure, json.dumps(arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def measure_proxy(report: Report, folder: str) -> None:
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(roots := f"{folder}/authority.pem")
    os.environ["SSL_CERT_FILE"] = roots
    secure = f"{ScriptedModel(tls=tls).url}/v1"
    cases = [(url, size, stream) for url in (secure, "") for size in (2000, 100_000) for stream in (False, True)]
    for url, size, stream in cases:
        plain, proxied = [], []
        for _ in range(ROUNDS):
            arguments = {"calls": CALLS, "size": size, "stream": stream, "url": url}
            plain += agent([sys.executable], "round_trips", **arguments)
            proxied += agent([*GRAPHMIND, "record", "--", sys.executable], "round_trips", **arguments)
        added = median(proxied) - median(plain)
        report.figure(
            f"median {'time to the first token' if stream else 'call'}, {size:,} bytes of prompt, "
            + ("over TLS" if url else "to a base URL variable"),
            f"{median(proxied) * 1e3:.2f} ms against {median(plain) * 1e3:.2f} ms, adding {added * 1e3:.2f} ms",
            "adds at most 3 ms",
            added <= MOST_ADDED,
        )
    stored = sum((run.event_count - 2) // 2 for run in Workspace().runs.list_runs(limit=100).runs)
    report.figure("calls recorded", f"{stored:,}", "all", stored == len(cases) * ROUNDS * CALLS)


def measure_replay(report: Report, model: ScriptedModel, folder: str) -> None:
    slim = tomllib.loads((ROOT / "slim" / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    python = [str(prepare(".venv-vcr", "openai", "vcrpy", *slim) / "python")]
    os.environ["PYTHONPATH"] = str(ROOT / "src")

    cases = [
        {"tool": tool, "path": f"{folder}/{tool}-{calls}-{with_clock}", "calls": calls, "with_clock": with_clock}
        for tool, calls, with_clock in [
            ("vcrpy", CALLS, False),
            ("graphmind", CALLS, False),
            ("graphmind", CALLS, True),
            ("graphmind", 2 * CALLS, False),
        ]
    ]
    sizes = []
    for case in cases:
        model.seen.clear()
        agent(python, "conversation", record=True, **case)
        assert len(model.seen) == case["calls"]
        sizes.append(sum(len(seen.body) for seen in model.seen))
    model.seen.clear()
    # In turns, so that a change in the machine's speed falls on all alike.
    rounds = [[agent(python, "conversation", record=False, **case) for case in cases] for _ in range(ROUNDS)]
    assert not model.seen
    theirs, ours, noisy, longer = map(median, zip(*rounds, strict=True))
    _, size, _, more = sizes
    for what, seconds in (f"{CALLS} calls, {size / 1e6:.1f} MB", ours), ("  with a clock reading in the prompt", noisy):
        figure = f"{seconds:.2f} s against vcrpy's {theirs:.2f} s, {seconds / theirs:.2f} of its time"
        report.figure(what, figure, "no slower", seconds <= theirs)
    growth = longer / ours
    figure = f"{growth:.1f} times the time for {more / size:.1f} times the bytes"
    report.figure(f"{2 * CALLS} calls", figure, "linear, within a fifth", growth <= 1.2 * more / size)

    small = [{"tool": tool, "path": f"{folder}/{tool}-small"} for tool in ("vcrpy", "graphmind")]
    rounds = [[agent(python, "small_tests", record=not done, **case) for case in small] for done in range(ROUNDS + 1)]
    theirs, ours = map(median, zip(*rounds[1:], strict=True))
    figure = f"{ours * 1e3:.1f} ms against vcrpy's {theirs * 1e3:.1f} ms, {ours / theirs:.2f} of its time"
    report.figure("a test of 3 calls", figure, "at most 3 times", ours <= 3 * theirs)


def measure_growth(report: Report, folder: str) -> None:
    """The size of an exported conversation, and the memory of the process that replays it."""
    figures = []
    for calls in 1, 60, 600, 1200:
        command = ["--", sys.executable, AGENT, "growing", json.dumps({"calls": calls})]
        subprocess.run([*GRAPHMIND, "record", *command], capture_output=True, check=True)
        Path(file := f"{folder}/export.jsonl").write_bytes(
            subprocess.check_output([*GRAPHMIND, "runs", "export", "latest"])
        )
        peaks = [
            json.loads(subprocess.run([*GRAPHMIND, "replay", run, *command], capture_output=True, check=True).stdout)
            for run in ("latest", file)
        ]
        figures.append([Path(file).stat().st_size, *peaks])
    names = "export", "memory of a run's replay", "memory of a file's replay"
    for what, one, few, many, most in zip(names, *figures, strict=True):
        # At 60 calls the memory is within a megabyte of that for one call, which is too little to divide by.
        growth = (most - one) / (many - one)
        sizes = (
            f"{one / 1e6:.2f}, {few / 1e6:.2f}, {many / 1e6:.2f} and {most / 1e6:.2f} MB at 1, 60, 600 and 1,200 calls"
        )
        report.figure(what, f"{sizes}; the last is {growth:.1f} times as far above the first", "2.4", growth <= 2.4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["proxy", "replay", "growth"])
    part, report = parser.parse_args().part, Report()
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_"))]:
        del os.environ[name]
    os.environ.pop("CI", None)
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        os.environ |= model.variables | {"GRAPHMIND_DB": f"{scratch}/runs.db"}
        # This installs packages, and so comes before the certificates are changed.
        if part in (None, "replay"):
            measure_replay(report, model, scratch)
        if part in (None, "growth"):
            measure_growth(report, scratch)
        if part in (None, "proxy"):
            os.environ["GRAPHMIND_DB"] = f"{scratch}/proxied.db"
            measure_proxy(report, scratch)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
