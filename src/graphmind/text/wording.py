"""Pieces of the sentences that Graphmind writes."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Returns `1 run` or `1,200 runs`. `plural` is for a noun that does not just take an s."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or f'{noun}s'}"


def shortened(text: str, length: int) -> str:
    """Returns the text, or its first `length` characters and an ellipsis."""
    return f"{text[:length]}…" if len(text) > length else text
