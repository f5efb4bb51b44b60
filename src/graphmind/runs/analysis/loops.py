"""Tools that an agent calls over and over without getting anywhere."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import groupby, pairwise
from typing import Any

from msgspec import Struct

from graphmind.providers.summary import tool_result
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.rows import Row
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

_SAME_INPUT = 3
_SIMILAR_INPUT = 5
_MOST_LOOPS = 5
# Only the latest calls of the busiest tools are read, so the cost does not grow with the run.
_MOST_READ = 50
_SIMILARITY = 0.6
_COMPARED = 1000
_SHORT_RESULT, _LONG_RESULT = 100, 20_000
_MOST_NOISE = 200
_NOTHING_FOUND = deferred(r"\W*(?:no|0|zero|nothing|not found|none found)\b[^\n]{0,200}", re.I)
_DONE = deferred(
    r"\b(?:ok|done|true|success\w*|sent|saved|written|created|updated|deleted|added|stored|queued)\b", re.I
)
_FINISHED = deferred(r"(?<!not )\b(?:(?:done|completed?|finished|ready|succeeded|success|true)\b|100%)", re.I)
_CURSOR = deferred("cursor|token|after|continuation", re.I)
# Fields of a result that are not what was asked for.
_ASIDE = deferred("error|warning|meta|pagin|page_?info|links|filter|query|param", re.I)


class Payloads(Struct, kw_only=True):
    """The means to look at payloads, which rows do not hold."""

    # Gives each row's input and output.
    read: Callable[[Sequence[Row]], Iterable[tuple[Any, Any]]]
    without_noise: Callable[[Any], Any]


class _RepeatedCall(Struct):
    row: Row
    input: Any
    output: Any


def loops(tree: Tree, payloads: Payloads) -> Iterator[tuple[str, str]]:
    """Yields each looping node, and a sentence about it that lacks its subject."""
    # A retry that a person asked for at a breakpoint is no loop.
    calls = [row for row in tree.rows if row.meta.kind == "tool" and row.meta.attempt <= 1]
    found = set()
    for series in nlargest(_MOST_LOOPS, _repeats(calls, by_agent=tree.run.chat == "transcript"), key=len):
        if _is_polling(series, payloads):
            waits = {row.key for row in series}
            calls = [row for row in calls if row.key not in waits]
        elif (node := series[0].node) not in found:
            found.add(node)
            yield node, f"was called {len(series)} times with the same input."
    for node, count in Counter(row.node for row in calls).most_common(_MOST_LOOPS):
        if count >= _SIMILAR_INPUT and node not in found:
            rows = [row for row in calls if row.node == node and row.meta.input_digest and not row.running]
            times, outcome = _longest_stall(tree, rows[-_MOST_READ:], payloads)
            if times >= _SIMILAR_INPUT:
                amount = f"at least {times}" if times == _MOST_READ < count else times
                yield node, f"was called {amount} times in a row with nearly the same input, and {outcome} each time."


def _repeats(calls: list[Row], *, by_agent: bool) -> Iterator[list[Row]]:
    """Yields each long series of equal calls that ended alike.

    One that succeeds is rightly made again once something new has been done, as a file is read again after an edit.
    """
    latest: dict[tuple[str, str, str | None], list[Row]] = {}
    every_series, last_news = [], 0
    for row in calls:
        if not row.meta.input_digest:
            continue
        # A sub-agent does not know what another has read.
        call = row.node, row.meta.input_digest, row.parent if by_agent else None
        series = latest.get(call, [])
        if not series and row.status == "ok":
            last_news = row.started
        if series and series[-1].signature == row.signature and (row.signature or series[-1].started >= last_news):
            series.append(row)
        else:
            latest[call] = [row]
            every_series.append(latest[call])
    return (series for series in every_series if len(series) >= _SAME_INPUT)


def _is_polling(rows: list[Row], payloads: Payloads) -> bool:
    """Whether these equal calls waited for something: none failed, and only the last says that it has finished."""
    if any(row.status != "ok" for row in rows):
        return False
    results = (" ".join(_texts(tool_result(call.output).result)) for call in _read(rows[-2:], payloads))
    return [_FINISHED.search(text[:_COMPARED]) is not None for text in results] == [False, True]


def _longest_stall(tree: Tree, rows: list[Row], payloads: Payloads) -> tuple[int, str]:
    """Returns the length of the longest series of calls that made no progress, and what came of them."""
    model_calls = [row.started for row in tree.rows if row.meta.kind == "llm"]
    # A series that is long enough includes one of these pairs, so most tools need no more than that read.
    probed = [
        row for place in range(_SIMILAR_INPUT - 1, len(rows), _SIMILAR_INPUT - 1) for row in rows[place - 1 : place + 1]
    ]
    probes = _read(probed, payloads)
    if not any(_stall(before, call, model_calls, payloads) for before, call in zip(probes, probes, strict=True)):
        return 0, ""
    outcomes = (_stall(before, call, model_calls, payloads) for before, call in pairwise(_read(rows, payloads)))
    return max((1 + len(list(series)), outcome) for outcome, series in groupby(outcomes) if outcome)


def _read(rows: list[Row], payloads: Payloads) -> Iterator[_RepeatedCall]:
    return (_RepeatedCall(row, *pair) for row, pair in zip(rows, payloads.read(rows), strict=True))


def _stall(before: _RepeatedCall, call: _RepeatedCall, model_calls: list[int], payloads: Payloads) -> str:
    """Returns what came of both calls if the second got no further than the first, or else ""."""
    if call.row.started < before.row.finished or call.row.signature != before.row.signature:
        return ""
    if call.row.signature:
        outcome = "failed in the same way"
    elif _is_empty(before.output) and _is_empty(call.output):
        outcome = "found nothing"
    # The calls of one answer are a batch, and so are calls that only report having done their job.
    elif _is_new_turn(model_calls, before.row, call.row) and not _is_done(call.output):
        outcome = "gave the same result" if _are_same(before.output, call.output, payloads) else ""
    else:
        return ""
    return outcome if outcome and _are_similar(before.input, call.input) else ""


def _is_new_turn(model_calls: list[int], before: Row, row: Row) -> bool:
    """Whether a model was asked between two calls, in a run that has model calls at all."""
    return not model_calls or bisect(model_calls, before.started) < bisect(model_calls, row.started)


def _are_same(a: Any, b: Any, payloads: Payloads) -> bool:
    if a == b:
        return True
    # Taking out the noise is slow, and pointless if they differ by more than a few ids and times.
    left, right = (jsontext.encode(each) for each in (a, b))
    longer = max(len(left), len(right))
    most = min(_MOST_NOISE, longer * 3 // 4)
    if longer >= _LONG_RESULT or abs(len(left) - len(right)) > most:
        return False
    from rapidfuzz.distance import Indel

    could_be = Indel.distance(left, right, score_cutoff=most) <= most
    return could_be and bool(payloads.without_noise(a) == payloads.without_noise(b))


def _are_similar(a: Any, b: Any) -> bool:
    """Whether two inputs differ only in numbers and cursors, or in a few words."""
    from rapidfuzz import fuzz

    left, right = (re.sub(r"\d+", "0", " ".join(_texts(each))[:_COMPARED].lower()) for each in (a, b))
    return left == right or fuzz.token_sort_ratio(left, right) >= 100 * _SIMILARITY


def _texts(value: Any) -> Iterator[str]:
    """Yields the values in a payload. Its keys are the same in every call, and would make any two look alike."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not _CURSOR.search(key):
                yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


def _is_empty(output: Any) -> bool:
    """Whether a result says that nothing was found, whatever page or time it gives beside that."""
    value = tool_result(output).result
    if isinstance(value, str):
        return value in ("", "[]") or _NOTHING_FOUND.fullmatch(value) is not None
    if not isinstance(value, dict):
        return isinstance(value, list) and not value
    holders = [
        item for key, item in value.items() if isinstance(item, list | dict) and item != {} and not _ASIDE.search(key)
    ]
    # A record with an empty list of tags is still a record.
    is_record = any(key.lower() in ("id", "name", "title", "text", "content") for key in value)
    return bool(holders) and not is_record and all(map(_is_empty, holders))


def _is_done(output: Any) -> bool:
    """Whether a result is no more than an acknowledgement, or was not recorded."""
    text = " ".join(_texts(tool_result(output).result))[:_COMPARED]
    # A path makes it no more than that, however long, and nor does a reminder after its first sentence.
    words = " ".join(word for word in text.split() if "/" not in word and "\\" not in word)
    said = words if len(words) < _SHORT_RESULT else words.partition(". ")[0]
    is_short = len(said) < _SHORT_RESULT and len(words) < 3 * _SHORT_RESULT
    return is_short and (not text or text.isdecimal() or _DONE.search(said) is not None)
