"""Pieces of the sentences that Graphmind writes."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Returns `1 run` or `1,200 runs`. `plural` is for a noun that does not just take an s."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or f'{noun}s'}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def excerpt(text: str, size: int) -> str:
    """Returns the start of a text on one line, in at most `size` characters."""
    line = one_line(text[: 10 * size])
    return line if len(line) <= size else f"{line[: size - 1]}…"


def shortened(text: str, size: int) -> str:
    """Both ends are kept: Python puts the telling part of a stack last, and JavaScript first."""
    return text if len(text) <= size else f"{text[: size // 2]} … {text[len(text) - size // 2 :]}"
