"""Several servers on one PostgreSQL that is 5 ms away: python -m benchmarks.servers [SECONDS]

Each server gets two senders, which is as many requests as it works on at once. All runs have one app and one failure,
and their model calls begin with one long prompt, so every write meets the same counts and pieces. One server and
four take turns, so other load on the machine falls on both alike.

All of it runs on this machine. Where the processors are nearly all busy, they are the limit, and not the database.
"""

import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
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
_SENDERS_EACH, _ROUNDS, _SPANS_A_RUN = 2, 3, 20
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
    for _ in count():
        body = template
        for id in ids:
            body = body.replace(id, chance.randbytes(16))
        yield body


def send_for(duration: float, servers: list[Served], sources: list[Iterator[bytes]]) -> int:
    """Returns how many requests were stored."""
    until = time.monotonic() + duration

    def keep_sending(server: Served, source: Iterator[bytes]) -> int:
        sent = 0
        while time.monotonic() < until:
            assert server.send(next(source)).status == 200
            sent += 1
        return sent

    senders = servers * _SENDERS_EACH
    with ThreadPoolExecutor(len(senders)) as pool:
        return sum(pool.map(keep_sending, senders, sources))


def compare(report: Report, url: str, runs: int, duration: float) -> None:
    sources = [bodies(runs, seed) for seed in range(4 * _SENDERS_EACH)]
    stored: Counter[int] = Counter()
    taken: Counter[int] = Counter()
    busy: Counter[int] = Counter()
    with ExitStack() as stack:
        servers = [stack.enter_context(Served("--db", url)) for _ in range(4)]
        warming = send_for(1, servers, sources)
        for number in (1, 4) * _ROUNDS:
            psutil.cpu_percent()
            began = time.monotonic()
            stored[number] += send_for(duration, servers[:number], sources)
            taken[number] += time.monotonic() - began
            busy[number] += psutil.cpu_percent() / _ROUNDS
        began = time.monotonic()
        while (stats := servers[0].tool("run_stats")).get("note"):
            pass
        adding_up = time.monotonic() - began
        assert stats["total"]["runs"] == stats["total"]["errors"] == (warming + stored.total()) * runs
    size = runs * _SPANS_A_RUN
    one, four = (stored[number] * size / taken[number] for number in (1, 4))
    report.figure(f"{size} spans a request, one server", f"{one:,.0f} spans/s, processors {busy[1]:.0f}% busy")
    value = f"{four:,.0f} spans/s, {four / one:.2f} times as many, processors {busy[4]:.0f}% busy"
    report.figure(f"{size} spans a request, four servers", value, "3", four >= 3 * one)
    report.figure("the totals afterwards", f"{stats['total']['runs']:,} runs, right after {adding_up:.1f} s")


def main() -> None:
    duration = float(sys.argv[1]) if sys.argv[1:] else 4
    report = Report()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        delaying(postgres.port, _DELAY) as port,
    ):
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        urls = [postgres.new_database().replace(f":{postgres.port}/", f":{port}/") for _ in range(2)]
        with psycopg.connect(urls[0], autocommit=True) as connection:
            trip = median(seconds(connection.execute, "select 1") for _ in range(21))
        report.figure("a round trip", f"{trip * 1000:.1f} ms, on {os.cpu_count()} processors")
        for url, runs in zip(urls, (1, 25), strict=True):
            compare(report, url, runs, duration)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
