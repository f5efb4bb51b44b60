"""An agent's own sum of tokens gives way to the model calls that another library recorded outside the agent."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from graphmind.providers.usage import Usage
from graphmind.runs.analysis.changes import RunChanges, Runs
from graphmind.runs.analysis.duplicates import same_call
from graphmind.runs.analysis.duplicates.related import same_app
from graphmind.runs.rows import COUNTS_SUBTOTAL, Row

# Other agents may be at work at the same time. Among so many calls, any choice of them is tried.
_MOST_CHOSEN_FROM = 10
_MOST_CALLS = 200


def uncount_repeated_sums(runs: Runs, changed: list[RunChanges]) -> None:
    agents = [row for changes in changed for row in changes.rows.values() if row.reporter == COUNTS_SUBTOTAL]
    if runs.arrived_calls:
        # The calls may come after their agent, through another exporter.
        agents += runs.agents_ending_in((row.finished, same_call.latest_end(row)) for row in runs.arrived_calls)
    calls = runs.calls_by_others([(COUNTS_SUBTOTAL, row.started, row.finished) for row in agents])
    calls.sort(key=_finished)
    for agent in agents:
        first = bisect_left(calls, agent.started, key=_finished)
        during = calls[first : min(bisect_right(calls, agent.finished, key=_finished), first + _MOST_CALLS)]
        if _is_sum_of(runs, agent, during):
            counted = runs.of(agent).edit(runs.current(agent))
            counted.meta.count(replace(counted.meta.reported, usage=None, cost_usd=None))
            counted.meta.counted_outside, counted.reporter = True, 0


def _is_sum_of(runs: Runs, agent: Row, calls: list[Row]) -> bool:
    by_library: defaultdict[int, dict[int, Usage]] = defaultdict(dict)
    for call in calls:
        is_candidate = call.started >= agent.started and call.meta.reporter != agent.meta.reporter
        if is_candidate and (usage := same_call.usage(call)) and same_app(runs, agent, call):
            by_library[call.reporter][call.id] = usage
    whole = agent.meta.usage
    return bool(whole and whole.total and any(_add_up_to(whole, each.values()) for each in by_library.values()))


def _add_up_to(whole: Usage, calls: Collection[Usage]) -> bool:
    """Returns whether the calls, or some of them, have exactly these input and output tokens."""
    sums = {(0, 0)}
    for call in calls:
        with_it = {(input + call.input_tokens, output + call.output_tokens) for input, output in sums}
        sums = sums | with_it if len(calls) <= _MOST_CHOSEN_FROM else with_it
    return (whole.input_tokens, whole.output_tokens) in sums


def _finished(row: Row) -> int:
    return row.finished
