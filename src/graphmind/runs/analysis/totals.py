"""What a run adds to the totals across runs: as a whole, and for each model, tool and failure in it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from math import ceil

from msgspec import Struct, field
from msgspec.structs import astuple

from graphmind.providers.usage import NO_USAGE
from graphmind.runs.analysis.tree import Tree, total_cost, total_usage
from graphmind.runs.model import MILLISECOND, SECOND
from graphmind.runs.rows import Row
from graphmind.text.names import without_ids

# The dimension of a run's totals as a whole. The others are `model`, `tool` and `failure`.
RUN = "run"
# The tools with which coding assistants ask the user something. All of their time is the user's.
_QUESTIONS = {
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "ask_user",
    "enter_plan_mode",
    "exit_plan_mode",
    "request_user_input",
}
# Costs are counted in whole units, so that taking a run out of a total leaves nothing behind.
UNITS_A_DOLLAR = 10**10
# The dollars of the calls that have a price, and the number that have none.
Cost = tuple[float | None, int]


class Sums(Struct, gc=False):
    """The numbers that add up. Each is a column."""

    runs: float = 0
    failed_runs: float = 0
    calls: float = 0
    errors: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cache_read_tokens: float = 0
    cache_write_tokens: float = 0
    reasoning_tokens: float = 0
    audio_input_tokens: float = 0
    audio_output_tokens: float = 0
    cost: float = 0
    # The runs that have a known cost. With none, the cost is unknown and not zero.
    priced_runs: float = 0
    unpriced_calls: float = 0
    replayed_calls: float = 0
    milliseconds: float = 0
    refused_calls: float = 0
    cancelled_calls: float = 0


class Totals(Struct):
    sums: Sums = field(default_factory=Sums)
    # How many calls took each number of milliseconds, rounded. That keeps a percentile within 5%.
    durations: Counter[str] = field(default_factory=Counter)
    # For each name, the sum of the runs' scores and their number.
    scores: dict[str, tuple[float, int]] = {}

    def add(self, other: "Totals", sign: int = 1) -> None:
        self.sums = Sums(*[a + sign * b for a, b in zip(astuple(self.sums), astuple(other.sums), strict=True)])
        for duration, count in other.durations.items():
            self.durations[duration] += sign * count
        for name, (total, count) in other.scores.items():
            self.add_scores(name, sign * total, sign * count)

    def add_scores(self, name: str, total: float, count: int) -> None:
        known_total, known_count = self.scores.get(name, (0, 0))
        self.scores[name] = known_total + total, known_count + count

    def percentiles(self, *shares: float) -> list[float | None]:
        """Returns for each share the milliseconds within which that share of the finished calls ended."""
        durations = sorted((float(duration), count) for duration, count in self.durations.items())
        reached = list(accumulate(count for _, count in durations))
        return [durations[bisect_left(reached, ceil(share * reached[-1]))][0] if reached else None for share in shares]


def run_totals(tree: Tree, scores: Mapping[str, float]) -> dict[tuple[str, str], Totals]:
    """Returns the run's totals by dimension and key."""
    run = tree.run
    status = run.as_of_now(run.status)
    groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in tree.rows:
        meta = row.meta
        # An agent that alone reports its tokens stands for its model calls.
        if meta.kind == "llm" or meta.usage or meta.cost_usd is not None:
            groups["model", meta.model or meta.name].append(row)
        if meta.kind == "tool":
            groups["tool", without_ids(meta.name)].append(row)
        if row.signature:
            groups["failure", row.signature].append(row)

    costs = {key: total_cost(rows, tree.prices) for key, rows in groups.items()}
    # Every call that has a cost is in one model's group, so none need be priced twice.
    of_models = [cost for (dimension, _), cost in costs.items() if dimension == "model"]
    known = [dollars for dollars, _ in of_models if dollars is not None]
    whole_cost = sum(known) if known else None, sum(unpriced for _, unpriced in of_models)

    def totals(rows: list[Row], cost: Cost, calls: int, durations: list[int]) -> Totals:
        return Totals(
            _sums(rows, cost, calls, durations, failed=status == "error"),
            Counter(map(_rounded, durations)),
            {name: (value, 1) for name, value in scores.items()},
        )

    whole = totals(tree.rows, whole_cost, 1, [] if status == "running" else [run.time_taken])
    calls = {key: [row for row in rows if key[0] != "model" or not _is_sum(row)] for key, rows in groups.items()}
    parts = {key: totals(rows, costs[key], len(calls[key]), _durations(calls[key])) for key, rows in groups.items()}
    return {(RUN, ""): whole} | parts


def _rounded(duration: int) -> str:
    """Returns milliseconds to two digits, or to the second where that is finer: minutes are shown with seconds."""
    return f"{duration / MILLISECOND:.2g}" if duration < 100 * SECOND else f"{round(duration / SECOND)}e3"


def _is_sum(row: Row) -> bool:
    """Whether its tokens are those of model calls that have rows of their own."""
    return bool((usage := row.meta.usage) and usage.billing and usage.billing.calls)


def _durations(rows: list[Row]) -> list[int]:
    """Returns how long the finished calls took. A question, or a replayed or declined call, says nothing of that."""
    timed = (row for row in rows if not (row.running or row.meta.replayed or row.meta.declined))
    return [row.duration for row in timed if row.meta.name not in _QUESTIONS]


def _sums(rows: list[Row], cost: Cost, calls: int, durations: Iterable[int], failed: bool) -> Sums:
    usage = total_usage(rows) or NO_USAGE
    dollars, unpriced = cost
    return Sums(
        runs=1,
        failed_runs=int(failed),
        calls=calls,
        errors=sum(1 for row in rows if row.signature),
        input_tokens=float(usage.input_tokens),
        output_tokens=float(usage.output_tokens),
        cache_read_tokens=float(usage.cache_read_tokens or 0),
        cache_write_tokens=float(usage.cache_write_tokens or 0),
        reasoning_tokens=float(usage.reasoning_tokens or 0),
        audio_input_tokens=float(usage.audio_input_tokens or 0),
        audio_output_tokens=float(usage.audio_output_tokens or 0),
        cost=float(round((dollars or 0) * UNITS_A_DOLLAR)),
        priced_runs=int(dollars is not None),
        unpriced_calls=unpriced,
        replayed_calls=sum(1 for row in rows if row.meta.replayed and row.meta.kind == "llm"),
        refused_calls=sum(1 for row in rows if row.meta.declined == "refused"),
        cancelled_calls=sum(1 for row in rows if row.meta.declined == "cancelled"),
        milliseconds=sum(durations) // MILLISECOND,
    )
