"""A run as one self-contained page."""

from graphmind.runs.queries import Runs


def page(runs: Runs, run_id: str) -> bytes:
    raise NotImplementedError
