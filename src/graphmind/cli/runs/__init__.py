"""`graphmind runs`: the run tools for a person, and housekeeping."""

import click

from graphmind.cli.runs.compare import compare
from graphmind.cli.runs.housekeeping import copy, delete, export, prune
from graphmind.cli.runs.lists import errors, list_runs, search
from graphmind.cli.runs.show import show
from graphmind.cli.runs.stats import score, stats
from graphmind.cli.runs.transcript import transcript


@click.group(commands=[compare, copy, delete, errors, export, list_runs, prune, score, search, show, stats, transcript])
def runs() -> None:
    """Look at recorded runs, export them or remove them.

    RUN is a run's id, `latest`, or the first eight or more characters of a generated id.
    """
