"""Pieces of the sentences that Graphmind writes."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    """Returns `1 run` or `1,200 runs`. `plural` is for a noun that does not just take an s."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or f'{noun}s'}"


def listed(parts: Sequence[str], most: int = 10, separator: str = ", ") -> str:
    """Returns `a, b and 3 more`."""
    return separator.join(parts[:most]) + (f" and {len(parts) - most:,} more" if len(parts) > most else "")


def sentences(*parts: str) -> str:
    """Joins those that are not empty."""
    return " ".join(filter(None, parts))


def duration(milliseconds: float) -> str:
    """Returns `0.4 ms`, `218 ms`, `1.25 s`, `2 min 14 s` or `3 h 5 min`, as the viewer's `format.js` does."""
    if milliseconds < 999.5:
        return f"{round(milliseconds, 2 if milliseconds < 1 else 1 if milliseconds < 10 else 0):g} ms"
    if milliseconds < 59_950:
        return f"{round(milliseconds / 1000, 2 if milliseconds < 10_000 else 1):g} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(amount: float) -> str:
    """Returns `$1,204.50`, and below ten cents two digits that count, as in `$0.0066`. So does `format.js`."""
    if not 0 < amount < 0.0995:
        return f"${amount:,.2f}"
    exponent = int(f"{amount:.1e}".partition("e")[2])
    return f"${amount:.{1 - exponent}f}".removesuffix("0")


def one_line(text: str) -> str:
    return " ".join(text.split())


def excerpt(text: str, size: int) -> str:
    """Returns the start of a text on one line, in at most `size` characters."""
    line = one_line(text[: 10 * size])
    return line if len(line) <= size and len(text) <= 10 * size else f"{line[: size - 1]}…"


def shortened(text: str, size: int, gap: str = " … ") -> str:
    """Returns `size` characters from both ends: Python puts the telling part of a stack last, and JavaScript first."""
    return text if len(text) <= size else f"{text[: size // 2]}{gap}{text[len(text) - size // 2 :]}"
