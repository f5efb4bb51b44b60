"""One line on a terminal that says how far a long job on the database has come."""

import sys
import time
from typing import Self

# A job that is over by then shows nothing.
_QUIET_SECONDS = 0.3


class ProgressLine:
    def __init__(self, title: str, runs: int) -> None:
        self._title = title
        self._runs = runs
        self._done = 0
        self._shows_from = time.monotonic() + _QUIET_SECONDS
        self._line = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._line:
            self._show("")

    def advance(self, runs: int) -> None:
        self._done += runs
        if time.monotonic() >= self._shows_from:
            self.say(f"{self._done:,} of {self._runs:,} runs")

    def say(self, state: str) -> None:
        if self._runs and sys.stderr and sys.stderr.isatty():
            self._show(f"{self._title}: {state}")

    def _show(self, line: str) -> None:
        print(f"\r{' ' * len(self._line)}\r{line}", end="", file=sys.stderr, flush=True)
        self._line = line
