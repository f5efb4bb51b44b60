"""`graphmind runs`: the run tools for a person, and housekeeping."""

import click

from graphmind.cli.runs.housekeeping import copy, delete, export, prune
from graphmind.cli.runs.lists import chats, errors, list_runs, score, search, stats
from graphmind.cli.runs.show import compare, show, transcript


@click.group(
    commands=[chats, compare, copy, delete, errors, export, list_runs, prune, score, search, show, stats, transcript]
)
def runs() -> None:
    """Look at recorded runs, export them or remove them.

    RUN is a run's id or `latest`. Of a generated id, a chat's too, the first eight characters are enough.
    """
