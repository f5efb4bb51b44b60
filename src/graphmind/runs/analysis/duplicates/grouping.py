"""Deciding which related reports are one call, which of them is shown, and what it counts."""

from collections import defaultdict

from msgspec.structs import replace

from graphmind.providers.usage import NO_USAGE, Usage, with_billing_of
from graphmind.runs.analysis.duplicates import same_call
from graphmind.runs.analysis.duplicates.related import Related
from graphmind.runs.model import OWN_REPORTER, PROXY_REPORTER, TRANSCRIPT_REPORTER
from graphmind.runs.rows import Row

_DEEPEST = 20


class CallReports:
    """The reports of one call within one run."""

    def __init__(self, row: Row) -> None:
        self.shown = row
        self.hidden: list[Row] = []
        # The same call in other runs.
        self.elsewhere: list[CallReports] = []
        self.counted = row.meta.reported
        # A failed report is hidden behind it, so its own error must count, even if it repeats that one.
        self.hides_failure = False
        # It is hidden as the sum of several calls.
        self.wraps = False
        # The call that it became part of.
        self.joined: CallReports | None = None

    @property
    def rows(self) -> list[Row]:
        return [self.shown, *self.hidden]

    @property
    def ids(self) -> list[int]:
        return [row.id for part in (self, *self.elsewhere) for row in part.rows]

    @property
    def has_parent(self) -> bool:
        return all(row.parent for row in self.rows)

    def absorb(self, other: "CallReports") -> None:
        other.joined = self
        if other.shown.run == self.shown.run:
            self.hidden += other.rows
        else:
            self.elsewhere.append(other)
        for copy in other.elsewhere:
            if copy.shown.run == self.shown.run:
                self.hidden += copy.rows
            else:
                self.elsewhere.append(copy)

    def merge(self, other: "CallReports") -> None:
        """Absorbs another report of the very same call, and takes from it what this one lacks."""
        self.absorb(other)
        own, theirs = self.counted, other.counted
        usage, lesser = sorted((own.usage, theirs.usage), key=_detail, reverse=True)
        self.counted = replace(
            own,
            usage=usage and with_billing_of(usage, lesser),
            # A report whose tokens count elsewhere has a cost of 0, which is not the call's cost.
            cost_usd=theirs.cost_usd if own.cost_usd is None and theirs.usage != NO_USAGE else own.cost_usd,
            # A deployment's name has no price.
            model=max(own.model, theirs.model, key=lambda name: (same_call.is_published(name), bool(name))),
            provider=own.provider or theirs.provider,
            finish_reason=own.finish_reason or theirs.finish_reason,
            cut_off=own.cut_off or theirs.cut_off,
            time_to_first_token=own.time_to_first_token or _first_token(other, since=self.shown.started),
        )
        # A library inside the agent cannot know that the answer came from a recording.
        if any(row.meta.replayed for part in (self, *self.elsewhere) for row in part.rows):
            self.counted = replace(self.counted, cost_usd=0.0)


def calls_in(related: Related) -> list[CallReports]:
    rows = sorted(related.rows.values(), key=_outer_first)
    calls = {row.id: CallReports(row) for row in rows}
    around = _join_nested(related, rows, calls)

    def pairs(ids: set[tuple[int, int]]) -> list[tuple[Row, Row]]:
        found = [sorted((related.rows[a], related.rows[b]), key=_outer_first) for a, b in ids]
        apart = [(a, b) for a, b in found if a.id not in around[b.id] and b.id not in around[a.id]]
        return sorted(apart, key=lambda pair: (_distance(*pair), *map(_outer_first, pair)))

    for earlier, later in pairs(related.same_response):
        one, other = _final(calls[earlier.id]), _final(calls[later.id])
        # A wrapper's id and times are not those of the call that it is hidden behind.
        if one is not other and not (calls[earlier.id].wraps or calls[later.id].wraps):
            better_first = _better_first(one, other, outer_wins_tie=not one.shown.meta.error)
            if one.shown.status == other.shown.status:
                _join(*sorted(better_first, key=lambda call: not same_call.is_firsthand(call.shown)))
            else:
                _join(*better_first)
    for earlier, later in pairs(related.coinciding):
        one, other = _final(calls[earlier.id]), _final(calls[later.id])
        if one is not other and not (calls[earlier.id].wraps or calls[later.id].wraps) and _may_join(one, other):
            _join(*sorted((one, other), key=_placement))
    return [call for call in calls.values() if not call.joined and not related.fringe.issuperset(call.ids)]


def _join_nested(related: Related, rows: list[Row], calls: dict[int, CallReports]) -> dict[int, set[int]]:
    """Joins each report with those inside it, innermost first. Returns the ids of the reports around each."""
    around: dict[int, set[int]] = {}
    for row in rows:
        around[row.id], outer = set(), related.outer.get(row.id)
        while outer and outer.id not in around[row.id] and len(around[row.id]) < _DEEPEST:
            around[row.id].add(outer.id)
            outer = related.outer.get(outer.id)
    inside: defaultdict[int, list[CallReports]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: -len(around[row.id])):
        remaining = _join_with_inner(calls[row.id], inside.pop(row.id, []))
        # Parents that form a circle enclose nothing.
        if (outer := related.outer.get(row.id)) and len(around[outer.id]) < len(around[row.id]):
            inside[outer.id] += remaining
    return around


def _join_with_inner(outer: CallReports, inner: list[CallReports]) -> list[CallReports]:
    """Returns the calls that remain of a report and those inside it."""
    wrapped = [call for call in inner if same_call.may_wrap(outer.shown, call.shown)]
    if wrapped and outer.shown.running:
        wrapped[0].absorb(outer)
    elif len(wrapped) == 1:
        if not same_call.ids_differ(outer.shown, wrapped[0].shown):
            # The framework's report has its place in the tree, but a failure belongs where it arose.
            outer_wins_tie = bool(outer.shown.response and not outer.shown.meta.error)
            kept, other = _better_first(outer, wrapped[0], outer_wins_tie=outer_wins_tie)
            kept.merge(other)
            kept.hides_failure |= kept is outer and bool(other.shown.meta.error)
    elif wrapped:
        _join_wrapper(outer, wrapped)
    return [call for call in (outer, *inner) if not call.joined]


def _join_wrapper(wrapper: CallReports, calls: list[CallReports]) -> None:
    """Hides a report that sums up several calls, or those calls if they lack its tokens or its failure."""
    counts = [call.counted.usage.total if call.counted.usage else 0 for call in calls]
    total = same_call.tokens(wrapper.shown)
    if total != sum(counts) and all(same_call.ids_differ(wrapper.shown, call.shown) for call in calls):
        return
    succeeded = [call for call in calls if not call.shown.meta.error]
    if (wrapper.shown.meta.error and succeeded) or (total > sum(counts) and not all(counts) and succeeded):
        for call in succeeded:
            wrapper.absorb(call)
    else:
        wrapper.wraps = True
        calls[0].absorb(wrapper)


def _better_first(outer: CallReports, inner: CallReports, *, outer_wins_tie: bool) -> tuple[CallReports, CallReports]:
    if _worth(outer) > _worth(inner) or (outer_wins_tie and _worth(outer) == _worth(inner)):
        return outer, inner
    return inner, outer


def _worth(call: CallReports) -> tuple[bool, ...]:
    """Returns how much a report should be the one shown. A failure must stay in sight."""
    if error := call.shown.meta.error:
        return True, bool(error.message or call.shown.meta.repeats)
    usage = call.counted.usage
    return False, bool(usage and usage.total), bool(usage and usage.cache_read_tokens), bool(call.shown.response)


def _may_join(one: CallReports, other: CallReports) -> bool:
    """Returns whether two coinciding calls may be joined. Two that one library reports are parallel calls."""
    first, second = ([row for part in (call, *call.elsewhere) for row in part.rows] for call in (one, other))
    # A span is stored twice if it came both in its trace and in an export of the run that the trace joined.
    are_parallel = any(
        a.reporter == b.reporter and (a.key, a.started) != (b.key, b.started) for a in first for b in second
    )
    if are_parallel or one.shown.status != other.shown.status:
        return False
    return not same_call.counts_differ(one.shown, other.shown) or bool(one.shown.response and other.shown.response)


def _placement(call: CallReports) -> tuple[object, ...]:
    """Returns a key that puts first the report with the best place: a framework's, not a client library's."""
    # Our own come first of all, since a replay needs them.
    reporter = call.shown.meta.reporter
    is_ours = reporter in (OWN_REPORTER, PROXY_REPORTER)
    return not is_ours, reporter != TRANSCRIPT_REPORTER, not call.has_parent, _outer_first(call.shown)


def _join(kept: CallReports, other: CallReports) -> None:
    kept.merge(other)
    kept.hides_failure |= bool(other.shown.meta.error) and other.shown.run == kept.shown.run


def _final(call: CallReports) -> CallReports:
    while call.joined:
        call = call.joined
    return call


def _outer_first(row: Row) -> tuple[int, int, str, int]:
    return row.started, -row.finished, row.key, row.reporter


def _distance(a: Row, b: Row) -> tuple[bool, int]:
    return not a.response or a.response != b.response, abs(a.finished - b.finished) + abs(a.started - b.started)


def _detail(usage: Usage | None) -> tuple[int, ...]:
    if usage is None:
        return ()
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return cached, usage.total, usage.reasoning_tokens or 0, usage.audio_input_tokens or 0


def _first_token(call: CallReports, *, since: int) -> int | None:
    waited = call.counted.time_to_first_token
    return None if waited is None else max(0, call.shown.started + waited - since)
