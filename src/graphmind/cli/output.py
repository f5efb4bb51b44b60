"""Printing stored text so that a terminal shows it and never obeys it."""

import json
import re
from collections.abc import Iterable, Sequence

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters and half emoji as `\\uXXXX`, which inside JSON also means the same as before."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_text(text: str) -> None:
    # Bytes, since data is UTF-8 whatever encoding the console claims.
    click.echo(printable(text).encode())


def print_error(error: Exception) -> None:
    click.echo(f"Error: {printable(str(error))}", err=True)


def print_json(value: object) -> None:
    print_text(json.dumps(value, ensure_ascii=False, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # A pipe gets one line a row.
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()).encode())
