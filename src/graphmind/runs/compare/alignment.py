"""Pairing the executions of two runs, so that one extra call does not shift all the rest."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

from graphmind.runs.compare.calls import ComparedCall
from graphmind.runs.payloads.linediff import split_by_matches

CallPair = tuple[ComparedCall | None, ComparedCall | None]
Likeness = Callable[[ComparedCall], Hashable]


def align(a: list[ComparedCall], b: list[ComparedCall]) -> list[CallPair]:
    """Returns the pairs in order of execution. A call that only one run made is paired with None."""
    pairs = list(_in_sequence(a, b, [_same_call, _same_node, _same_purpose]))
    return _pair_unordered(_pair_turns(pairs, _turns(a) | _turns(b)))


def either(pair: CallPair) -> ComparedCall:
    call = pair[0] or pair[1]
    assert call is not None
    return call


def _same_call(call: ComparedCall) -> Hashable:
    return call.purpose, call.input


def _same_result(call: ComparedCall) -> Hashable:
    return _same_call(call), call.node, call.output, call.row.status


def _same_node(call: ComparedCall) -> Hashable:
    return call.node


def _same_purpose(call: ComparedCall) -> Hashable:
    return call.purpose


def _in_sequence(a: list[ComparedCall], b: list[ComparedCall], likenesses: Sequence[Likeness]) -> Iterator[CallPair]:
    """Pairs by the first likeness, and what lies between those pairs by the next."""
    if not (a and b and likenesses):
        yield from ((call, None) for call in a)
        yield from ((None, call) for call in b)
        return
    for equal, in_a, in_b in split_by_matches(list(map(likenesses[0], a)), list(map(likenesses[0], b))):
        yield from zip(a[in_a], b[in_b], strict=True) if equal else _in_sequence(a[in_a], b[in_b], likenesses[1:])


def _as_sets(a: list[ComparedCall], b: list[ComparedCall], place: Callable[[ComparedCall], int]) -> list[CallPair]:
    """Pairs calls whatever their order: first the equal ones, then any of one node. Each comes at its first `place`."""
    if len(a) == len(b) == 1 and a[0].node == b[0].node:
        return [(a[0], b[0])]
    pairs: list[CallPair] = []
    for likeness in (_same_result, _same_call, _same_node, _same_purpose):
        waiting: defaultdict[Hashable, deque[ComparedCall]] = defaultdict(deque)
        for call in b:
            waiting[likeness(call)].append(call)
        matched = [(call, like.popleft() if (like := waiting[likeness(call)]) else None) for call in a]
        pairs += [(left, right) for left, right in matched if right]
        a = [left for left, right in matched if not right]
        b = sorted((call for like in waiting.values() for call in like), key=place)
    pairs += _in_sequence(a, b, [])
    return sorted(pairs, key=lambda pair: min(place(call) for call in pair if call))


def _turns(calls: list[ComparedCall]) -> dict[ComparedCall, list[ComparedCall]]:
    """Returns, for each model call, the calls that follow it before the next one."""
    turns: dict[ComparedCall, list[ComparedCall]] = {}
    turn: list[ComparedCall] = []
    for call in calls:
        if call.kind == "llm":
            turn = turns[call] = []
        else:
            turn.append(call)
    return turns


def _pair_turns(pairs: list[CallPair], turns: dict[ComparedCall, list[ComparedCall]]) -> list[CallPair]:
    """Where two paired model calls both led to some same tool call, pairs all that they led to among itself.

    If one asked for x and y and the other for x, the difference is y, though the other run may make that call later.
    """
    places = _places(pairs)
    result: list[CallPair] = []
    paired: set[ComparedCall] = set()
    for pair in pairs:
        a, b = (None if call in paired else call for call in pair)
        if a or b:
            result.append((a, b))
        if a in turns and b in turns and _tool_calls(turns[a]) & _tool_calls(turns[b]):
            result += _as_sets(turns[a], turns[b], places.__getitem__)
            paired.update(turns[a], turns[b])
    return result


def _tool_calls(turn: list[ComparedCall]) -> set[Hashable]:
    return {_same_call(call) for call in turn if call.kind == "tool"}


def _pair_unordered(pairs: list[CallPair]) -> list[CallPair]:
    """Pairs each stretch of calls that overlap, or that follow one model answer, as a set.

    Frameworks run the calls of one answer in any order, and quick ones do not even overlap.
    """
    places = _places(pairs)
    result: list[CallPair] = []
    stretch: list[CallPair] = []
    after_model = False

    def close_stretch() -> None:
        if stretch:
            result.extend(_as_sets([a for a, _ in stretch if a], [b for _, b in stretch if b], places.__getitem__))
            stretch.clear()

    for pair in pairs:
        is_model_call = either(pair).kind == "llm"
        if any(call and call.parallel for call in pair) or (after_model and not is_model_call):
            stretch.append(pair)
        else:
            close_stretch()
            result.append(pair)
            after_model |= is_model_call
    close_stretch()
    return result


def _places(pairs: list[CallPair]) -> dict[ComparedCall, int]:
    return {call: place for place, pair in enumerate(pairs) for call in pair if call}
