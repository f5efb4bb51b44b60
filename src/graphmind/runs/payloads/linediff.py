"""How two texts differ, line by line."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count

from graphmind.runs.payloads.previews import slice_of

_LONGEST_LINE = 240
_BEFORE_CHANGE = 80
# Indel finds the most equal items, but needs a bit for every pair; Levenshtein comes close in linear memory.
_MOST_PAIRS = 2e9


def split_by_matches(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Yields the stretches of two sequences in order: whether they are equal there, and where that is in each."""
    # Slow to load, and a replay that matches its recording compares nothing.
    from rapidfuzz.distance import Indel, Levenshtein

    numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
    left, right = [numbers[item] for item in a], [numbers[item] for item in b]
    measure = Indel if len(a) * len(b) < _MOST_PAIRS else Levenshtein
    done_a = done_b = 0
    for block in measure.editops(left, right).as_matching_blocks():
        if block.a > done_a or block.b > done_b:
            yield False, slice(done_a, block.a), slice(done_b, block.b)
        done_a, done_b = block.a + block.size, block.b + block.size
        if block.size:
            yield True, slice(block.a, done_a), slice(block.b, done_b)


def share_most_lines(a: str, b: str) -> bool:
    """Whether at least half of the shorter text is in lines that the other has too."""
    common = set(a.splitlines()) & set(b.splitlines())
    return 2 * sum(map(len, common)) >= min(len(a), len(b)) > 0


def line_diff(a: str, b: str) -> str:
    """Returns the lines only in `a` after "- ", those only in `b` after "+ ", and some context. "…" is a gap."""
    lines_a, lines_b = (text.split("\n") if text else [] for text in (a, b))
    # Always matched in one direction, so that swapping the texts only swaps the signs.
    if a <= b:
        stretches = list(split_by_matches(lines_a, lines_b))
    else:
        stretches = [(equal, in_a, in_b) for equal, in_b, in_a in split_by_matches(lines_b, lines_a)]
    shown: list[str] = []
    for place, (equal, in_a, in_b) in enumerate(stretches):
        if equal:
            shown += _context(lines_a[in_a], after_change=place > 0, before_change=place < len(stretches) - 1)
        else:
            shown += _changed("-", lines_a[in_a], lines_b[in_b]) + _changed("+", lines_b[in_b], lines_a[in_a])
    return "\n".join(shown)


def from_where_it_differs(text: str, other: str, size: int) -> str:
    """Returns at most `size` characters of the text, starting a little before it first differs from the other."""
    if len(text) <= size:
        return text
    from rapidfuzz.distance import Prefix

    start = max(0, Prefix.similarity(text, other) - _BEFORE_CHANGE)
    return slice_of(text, start, start + size)


def _context(lines: list[str], after_change: bool, before_change: bool) -> list[str]:
    first = lines[:1] if after_change else []
    last = lines[len(first) :][-1:] if before_change else []
    gap = ["…"] if len(lines) > len(first) + len(last) else []
    return [*map(_unchanged, first), *gap, *map(_unchanged, last)]


def _unchanged(line: str) -> str:
    return f"  {from_where_it_differs(line, '', _LONGEST_LINE)}"


def _changed(sign: str, lines: list[str], others: list[str]) -> list[str]:
    """A long line that took another's place is shown from where the two differ. One that is new stays whole."""
    return [
        f"{sign} {from_where_it_differs(line, others[place], _LONGEST_LINE * 4) if place < len(others) else line}"
        for place, line in enumerate(lines)
    ]
