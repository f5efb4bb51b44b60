"""Printing stored text so that a terminal shows it and never obeys it."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = str.maketrans({"\n": "\\n", "\t": "\\t", "\u2028": "\\u2028", "\u2029": "\\u2029"})
_WIDEST_PADDING = 120
_LONGEST_ID = 40


def printable(text: str) -> str:
    """Control characters and half emoji as `\\uXXXX`, which inside JSON also means the same as before."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def printable_line(text: str) -> str:
    """Returns printable text with its line breaks and tabs as escapes, so that it cannot pass for a row or a cell."""
    return printable(text).translate(_BREAKS)


def print_text(text: str) -> None:
    _print(printable(text))


def _print(text: str) -> None:
    # Bytes, since data is UTF-8 whatever encoding the console claims.
    click.echo(text.encode(), nl=False)
    # A separate write: on a full disk, unbuffered output takes what fits and fails only at the next one.
    click.echo(b"")


def print_line(text: str) -> None:
    """Prints the text on one line, so that a line break in stored text cannot pass for a line of ours."""
    print_text(text.replace("\n", "\\n"))


def remark(text: str | None) -> None:
    if text:
        click.echo(printable(text), err=True)


def print_error(error: Exception) -> None:
    click.echo(f"Error: {printable(str(error))}", err=True)


def print_json(value: object) -> None:
    print_text(json.dumps(value, ensure_ascii=False, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table with exactly one line a row. On a terminal with room for its longest words, cells are wrapped."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [["" if cell is None else printable_line(str(cell)) for cell in row] for row in (headers, *rows)]
    columns, console = list(zip(*cells, strict=True)), Console()
    widths = [min(_WIDEST_PADDING, max(map(cell_len, column))) for column in columns]
    # An id that is split over two lines cannot be copied.
    words = [min(_LONGEST_ID, max(map(cell_len, " ".join(column).split()))) for column in columns]
    room = console.width - 2 * (len(columns) - 1)
    if sys.stdout.isatty() and sum(words) <= room:
        for _ in range(sum(widths) - room):
            widths[max(range(len(widths)), key=lambda place: widths[place] - words[place])] -= 1
        table = Table(box=None, pad_edge=False)
        for header, width in zip(cells[0], widths, strict=True):
            table.add_column(Text(header), overflow="fold", width=width)
        for row in cells[1:]:
            table.add_row(*map(Text, row))
        with console.capture() as captured:
            console.print(table)
        lines = captured.get().splitlines()
    else:
        lines = [
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            for row in cells
        ]
    _print("\n".join(line.rstrip() for line in lines))
