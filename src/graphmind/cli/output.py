"""Printing stored text so that a terminal shows it and never obeys it."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = str.maketrans({"\n": "\\n", "\t": "\\t", "\u2028": "\\u2028", "\u2029": "\\u2029"})
_WIDEST_PADDING = 120
_LONGEST_ID = 40
# Room for a duration such as `≥ 1 min 40 s`.
_NEVER_WRAPPED = 12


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
    """Prints a table with exactly one line a row. On a terminal, it keeps within the width."""
    from rich.cells import cell_len
    from rich.console import Console

    cells = [["" if cell is None else printable_line(str(cell)) for cell in row] for row in (headers, *rows)]
    columns, console = list(zip(*cells, strict=True)), Console()
    widths = [min(_WIDEST_PADDING, max(map(cell_len, column))) for column in columns]
    # An id that is split over two lines cannot be copied.
    words = [min(_LONGEST_ID, max(map(cell_len, " ".join(column).split()))) for column in columns]
    least = [max(word, min(width, _NEVER_WRAPPED)) for word, width in zip(words, widths, strict=True)]
    room = console.width - 2 * (len(columns) - 1)
    lines: Iterable[str]
    if not sys.stdout.isatty():
        lines = (
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            for row in cells
        )
    elif sum(least) <= room:
        for _ in range(sum(widths) - room):
            widths[max(range(len(widths)), key=lambda place: widths[place] - least[place])] -= 1
        lines = _with_wrapped_cells(console, cells, widths)
    else:
        lines = _as_paragraphs(console, cells)
    _print("\n".join(line.rstrip() for line in lines))


def _with_wrapped_cells(console: "Console", cells: list[list[str]], widths: list[int]) -> list[str]:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header, width in zip(cells[0], widths, strict=True):
        table.add_column(Text(header), overflow="fold", width=width)
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


def _as_paragraphs(console: "Console", cells: list[list[str]]) -> Iterator[str]:
    """Yields each row with a header before each cell, where the columns have no room side by side."""
    from rich.cells import cell_len
    from rich.text import Text

    width = max(console.width - 2, 1)
    for row in cells[1:]:
        named = [f"{header}: {cell}" for header, cell in zip(cells[0], row, strict=True) if cell]
        lines: list[str] = []
        # Long texts go last, so that the short cells stand together.
        for text in named[:1] + sorted(named[1:], key=lambda text: len(text) > _LONGEST_ID + 10):
            if lines and cell_len(f"{lines[-1]}  {text}") <= width:
                lines[-1] += f"  {text}"
            else:
                lines += (line.plain for line in Text(text).wrap(console, width))
        yield from (f"  {line}" if place else line for place, line in enumerate(lines))
