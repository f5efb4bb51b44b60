"""The tokens that an agent reports for all that ran inside it count only if no model call reports the same ones."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from graphmind.providers.usage import Usage
from graphmind.runs.analysis.changes import OpenRuns, RunChanges
from graphmind.runs.analysis.duplicates import same_call
from graphmind.runs.analysis.duplicates.related import same_app
from graphmind.runs.analysis.joining import note_shared_work
from graphmind.runs.model import Subtotal
from graphmind.runs.rows import COUNTS_SUBTOTAL, Row, is_embedding

# How many agents of a run, the latest to arrive, are judged again when more spans come.
_MOST_OPEN = 100
# Other agents may be at work at the same time. Among so many calls, any choice of them is tried.
_MOST_CHOSEN_FROM = 10
_MOST_CALLS = 200


class _Inside(Struct):
    """What is below a row, down to the agents that have a subtotal of their own."""

    models: set[str] = set()
    agents: dict[str, Subtotal] = {}
    calls: int = 0


def count_subtotals(changes: RunChanges) -> None:
    meta = changes.run.meta
    keys = dict.fromkeys([*meta.open_subtotals, *(row.key for row in changes.arrived if row.meta.subtotal)])
    if not (keys and changes.arrived):
        return
    changes.load_keys(keys)
    agents = [row for key in keys if (row := changes.rows.get(key)) and row.meta.subtotal]
    unmetered = _unmetered(changes, agents)
    while metered := [key for key, inside in unmetered.items() if not inside.agents.keys() <= unmetered.keys()]:
        for key in metered:
            del unmetered[key]
    orphans = _metered_orphans(changes) if unmetered else []
    for agent in agents:
        subtotal, counted = agent.meta.subtotal, replace(agent.meta.reported, usage=None, cost_usd=None)
        if not (inside := unmetered.get(agent.key)):
            # A call inside it has tokens, so its sum will never count.
            changes.edit(agent).meta.subtotal = None
        elif subtotal and not (agent.meta.counted_outside or any(_may_hold(changes, agent, row) for row in orphans)):
            rest = _without(subtotal, list(inside.agents.values()))
            if rest:
                model = counted.model or (min(inside.models) if len(inside.models) == 1 else "")
                counted = replace(
                    counted, usage=rest.usage.billed(calls=inside.calls), cost_usd=rest.cost_usd, model=model
                )
        if counted != agent.meta.counted:
            changes.edit(agent).meta.count(counted)
            agent.reporter = COUNTS_SUBTOTAL if counted.usage else 0
    meta.open_subtotals = [key for key in keys if key in unmetered][-_MOST_OPEN:]


def _without(whole: Subtotal, parts: list[Subtotal]) -> Subtotal | None:
    """Returns what an agent used beyond the agents inside it. If they used more, its sum does not include theirs."""
    if not parts:
        return whole
    usage, cost = whole.usage, whole.cost_usd
    for part in parts:
        usage = usage.plus(part.usage, -1)
        cost = None if cost is None or part.cost_usd is None else round(cost - part.cost_usd, 10)
    if min(usage.input_tokens, usage.output_tokens, cost or 0) < 0:
        return whole
    details: list[Any] = [max(count or 0, 0) or None for count in usage.parts]
    return Subtotal(Usage(usage.input_tokens, usage.output_tokens, *details), cost) if usage.total or cost else None


def _unmetered(changes: RunChanges, tops: list[Row]) -> dict[str, _Inside]:
    """Returns, by key, the rows that have no model call with tokens inside them."""
    found = {row.key: _Inside() for row in tops}
    level = {row.key: row for row in tops}
    seen = set(level)
    while level:
        below = {}
        for child in changes.children(level):
            top = level[child.parent]
            if top.key not in found or child.key == top.key or _is_beside_the_sum(child, top):
                continue
            if child.meta.subtotal:
                found[top.key].agents[child.key] = child.meta.subtotal
            elif _is_metered(child):
                del found[top.key]
            elif child.key not in seen:
                seen.add(child.key)
                below[child.key] = top
                found[top.key].models |= {child.meta.model} - {""}
                found[top.key].calls += child.meta.kind == "llm"
        level = {key: top for key, top in below.items() if top.key in found}
    return found


def _is_beside_the_sum(row: Row, agent: Row) -> bool:
    """An agent that answered sums up its chat calls, and not the embeddings that its tools asked for."""
    return is_embedding(row) and bool(agent.meta.subtotal and agent.meta.subtotal.usage.output_tokens)


def _is_metered(row: Row) -> bool:
    reported = row.meta.own or row.meta
    return bool(row.meta.subtotal or reported.cost_usd or (reported.usage and reported.usage.total))


def _metered_orphans(changes: RunChanges) -> list[Row]:
    """Returns the rows whose parent is missing, and that have tokens in or below them."""
    orphans = [row for row in changes.topmost() if row.parent]
    unmetered = _unmetered(changes, orphans)
    return [row for row in orphans if _is_metered(row) or row.key not in unmetered or unmetered[row.key].agents]


def _may_hold(changes: RunChanges, agent: Row, orphan: Row) -> bool:
    """Returns whether the orphan's missing parent may be inside the agent."""
    if not agent.started <= orphan.started <= orphan.finished <= agent.finished:
        return False
    ancestor: Row | None = agent
    seen = set()
    while ancestor and ancestor.key not in seen:
        if ancestor.parent == orphan.parent:
            return False
        seen.add(ancestor.key)
        ancestor = changes.get(ancestor.parent)
    return True


def uncount_repeated_sums(runs: OpenRuns, changed: list[RunChanges]) -> None:
    """Stops counting an agent's sum where another library recorded its model calls outside the agent."""
    agents = [row for changes in changed for row in changes.rows.values() if row.reporter == COUNTS_SUBTOTAL]
    # The calls may come after their agent, through another exporter.
    agents += agents_around(runs, runs.arrived_calls)
    calls = runs.calls_by_others([(COUNTS_SUBTOTAL, row.started, row.finished) for row in agents])
    calls.sort(key=_finished)
    for agent in agents:
        first = bisect_left(calls, agent.started, key=_finished)
        during = calls[first : min(bisect_right(calls, agent.finished, key=_finished), first + _MOST_CALLS)]
        if summed := _summed_calls(runs, agent, during):
            # Calls of several runs do not show which one the agent is part of.
            if len({call.run for call in summed}) == 1:
                note_shared_work(runs, [agent, *summed])
            counted = runs.of(agent).edit(runs.current(agent))
            counted.meta.count(replace(counted.meta.reported, usage=None, cost_usd=None))
            counted.meta.counted_outside, counted.reporter = True, 0


def agents_around(runs: OpenRuns, calls: list[Row]) -> list[Row]:
    """Returns the stored agents whose sums of tokens may include any of the calls."""
    return runs.agents_ending_in((row.finished, same_call.latest_end(row)) for row in calls) if calls else []


def _summed_calls(runs: OpenRuns, agent: Row, calls: list[Row]) -> list[Row]:
    """Returns the calls of one library among which are those that the agent sums up, or none."""
    by_library: defaultdict[int, dict[int, Usage]] = defaultdict(dict)
    for call in calls:
        is_candidate = call.started >= agent.started and call.meta.reporter != agent.meta.reporter
        usage = same_call.usage(call)
        if is_candidate and usage and (same_call.is_firsthand(call) or same_app(runs, agent, call)):
            by_library[call.reporter][call.id] = usage
    if (whole := agent.meta.usage) and whole.total:
        for usages in by_library.values():
            if _add_up_to(whole, usages.values()):
                return [call for call in calls if call.id in usages]
    return []


def _add_up_to(whole: Usage, calls: Collection[Usage]) -> bool:
    """Returns whether the calls, or some of them, have exactly these input and output tokens."""
    sums = {(0, 0)}
    for call in calls:
        with_it = {(input + call.input_tokens, output + call.output_tokens) for input, output in sums}
        sums = sums | with_it if len(calls) <= _MOST_CHOSEN_FROM else with_it
    return (whole.input_tokens, whole.output_tokens) in sums


def _finished(row: Row) -> int:
    return row.finished
