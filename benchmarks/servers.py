"""Several servers on one PostgreSQL that is 5 ms away: python -m benchmarks.servers [SECONDS]

Two senders keep a server as busy as it can be, since it works on two requests at once. An exporter is one sender. All
runs have one app and one failure, and begin with one long prompt, so every write meets the same counts and pieces. One
server and four take turns, so other load on the machine falls on both alike.

All of it runs on this machine. Where the processors are nearly all busy, they are the limit, and not the database.
"""

import os
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from statistics import median

import psutil
import psycopg

from benchmarks import load
from benchmarks.relay import delaying
from benchmarks.report import Report, seconds
from tests.postgres import Postgres
from tests.serving import Served
from tests.spans import agent, llm, request, run_id, tool

_DELAY = 0.005
_ROUNDS, _SPANS_A_RUN = 3, 20
_SYSTEM = " ".join(load.prose(random.Random(number)) for number in range(8))


def bodies(runs: int, seed: int) -> Iterator[bytes]:
    """Yields requests of so many new runs. Only their ids differ, since making spans would take a processor too."""
    chance, names = random.Random(seed), [str(number) for number in range(runs)]
    spans = []
    for name in names:
        for step in range(1, _SPANS_A_RUN):
            texts = {"input": load.few_words(chance), "output": load.few_words(chance)}
            if step == 1:
                texts["input"] = f"{_SYSTEM} {texts['input']}"
            error = "The search timed out." if step == 2 else None
            spans.append((llm if step % 2 else tool)(str(step), start=40 * step, trace=name, error=error, **texts))
        spans.append(agent("root", trace=name))
    template, ids = request(*spans), [bytes.fromhex(run_id(name).removeprefix("run_")) for name in names]
    while True:
        body = template
        for id in ids:
            body = body.replace(id, chance.randbytes(16))
        yield body


def send_for(duration: float, senders: list[Served], sources: list[Iterator[bytes]]) -> int:
    """Returns how many requests were stored."""
    until = time.monotonic() + duration

    def keep_sending(server: Served, source: Iterator[bytes]) -> int:
        sent = 0
        while time.monotonic() < until:
            assert server.send(next(source)).status == 200
            sent += 1
        return sent

    with ThreadPoolExecutor(len(senders)) as pool:
        return sum(pool.map(keep_sending, senders, sources))


def processor_time(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def compare(report: Report, url: str, database: psutil.Process, runs: int, senders: int, duration: float) -> None:
    size, sources = runs * _SPANS_A_RUN, [bodies(runs, seed) for seed in range(4 * senders)]
    stored: Counter[int] = Counter()
    taken: defaultdict[int, float] = defaultdict(float)
    busy: defaultdict[int, float] = defaultdict(float)
    with ExitStack() as stack:
        servers = [stack.enter_context(Served("--db", url)) for _ in range(4)]
        serving = [psutil.Process(server.process.pid) for server in servers]
        warming = send_for(1, servers * senders, sources)
        before = processor_time(serving), processor_time([database, *database.children()])
        for number in (1, 4) * _ROUNDS:
            psutil.cpu_percent()
            began = time.monotonic()
            stored[number] += send_for(duration, servers[:number] * senders, sources)
            taken[number] += time.monotonic() - began
            busy[number] += psutil.cpu_percent() / _ROUNDS
        after = processor_time(serving), processor_time([database, *database.children()])
        began = time.monotonic()
        while (stats := servers[0].tool("run_stats")).get("note"):
            pass
        adding_up = time.monotonic() - began
        assert stats["total"]["runs"] == stats["total"]["errors"] == (warming + stored.total()) * runs
    one, four = (stored[number] * size / taken[number] for number in (1, 4))
    of_server, of_database = (stored.total() * size / (end - start) for start, end in zip(before, after, strict=True))
    print(f"{size} spans a request, {senders} at a time to each server")
    report.figure("  one server", f"{one:,.0f} spans/s, processors {busy[1]:.0f}% busy")
    value = f"{four:,.0f} spans/s, {four / one:.2f} times as many, processors {busy[4]:.0f}% busy"
    report.figure("  four servers", value, "3", four >= 3 * one)
    report.figure("  spans a processor's second", f"{of_server:,.0f} in a server, {of_database:,.0f} in PostgreSQL")
    report.figure("  adding up afterwards", f"{stats['total']['runs'] / adding_up:,.0f} runs/s, with the right totals")


def main() -> None:
    duration = float(sys.argv[1]) if sys.argv[1:] else 2
    report = Report()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        delaying(postgres.port, _DELAY) as port,
    ):
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder

        def far_database() -> str:
            return postgres.new_database().replace(f":{postgres.port}/", f":{port}/")

        with psycopg.connect(far_database(), autocommit=True) as connection:
            trip = median(seconds(connection.execute, "select 1") for _ in range(21))
            database = psutil.Process(psutil.Process(connection.info.backend_pid).ppid())
        report.figure("a round trip", f"{trip * 1000:.1f} ms, on {os.cpu_count()} processors")
        for runs, senders in (1, 2), (25, 1), (25, 2):
            compare(report, far_database(), database, runs, senders, duration)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
