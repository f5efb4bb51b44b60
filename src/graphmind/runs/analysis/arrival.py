"""What arriving reports do to a run. In any order, twice, or over many batches, the result is the same."""

from msgspec import Struct
from msgspec.structs import replace

from graphmind.assistants import ASSISTANTS
from graphmind.runs.analysis.changes import OpenRuns, RunChanges, StoredRuns
from graphmind.runs.analysis.duplicates import hide_duplicates
from graphmind.runs.analysis.ending import run_status
from graphmind.runs.analysis.root_cause import apply_logged_errors, find_root_causes, sign_failures
from graphmind.runs.analysis.subtotals import count_subtotals, uncount_repeated_sums
from graphmind.runs.analysis.tools_in_messages import give_way_to_spans
from graphmind.runs.model import (
    MAX_FILES,
    MAX_LABELS,
    MAX_REMARKS,
    TRANSCRIPT_REPORTER,
    Labels,
    RunUpdate,
    label_values,
)
from graphmind.runs.rows import PENDING, Row, RunRow

# As the start time of whatever named an app, conversation, user or label, it outranks every execution.
_DECLARED = -1
_ASSISTANT_APPS = {app for assistant in ASSISTANTS.values() for app in assistant.apps}


class Arrival(Struct, gc=False):
    """An execution's row, and what it says about its run."""

    row: Row
    app: str
    project: str
    conversation: str
    user: str
    labels: Labels
    may_show_tools: bool = False


def is_news(row: Row, known: Row | None) -> bool:
    """Returns whether a report replaces the stored one. A running call is sent again as it fails, pauses or streams."""
    if known is None:
        return True
    if not known.running:
        return known.meta.provisional and (row.running or row.finished >= known.finished)
    if not row.running or row.meta.has_output or row.meta.held > known.meta.held:
        return True
    if row.meta.released_undecided and not known.meta.released_undecided:
        return True
    return (row.meta.error, row.node) != (known.meta.error, known.node)


def correct(changes: RunChanges, row: Row) -> bool:
    """Applies a better reading of a stored execution. Returns whether it replaces that, as if it ended otherwise."""
    known = changes.rows[row.key]
    # A fork's copy of a turn may stop short of its end.
    if row.running or row.meta.provisional:
        return False
    stored = known.meta.reported
    counted = replace(stored, usage=row.meta.usage, provider=row.meta.provider)
    if row.meta.kind == "llm" and counted != stored:
        meta = changes.edit(known).meta
        if meta.own:
            meta.own = counted
        # Unless another report of the call is counted in its place.
        if not meta.own or (meta.usage and meta.usage.total):
            meta.usage, meta.provider = counted.usage, counted.provider
    was_merged = row.meta.kind == "llm" and row.finished < known.finished
    differs = was_merged or (row.status, row.meta.error) != (known.status, known.meta.own_error or known.meta.error)
    differs |= changes.run.meta.is_outdated and row.meta.has_output == known.meta.has_output
    # An input that was hidden stays hidden, and one that was stored stays stored.
    return differs and bool(row.meta.input_digest) == bool(known.meta.input_digest)


def apply_update(changes: RunChanges, update: RunUpdate) -> None:
    run, meta = changes.run, changes.run.meta
    if update.app:
        run.app, meta.app_since = update.app, _DECLARED
    run.project = run.project or update.project
    if update.conversation:
        run.conversation, meta.conversation_since = update.conversation, _DECLARED
    if update.user:
        run.user_id, meta.user_since = update.user, _DECLARED
    if update.labels:
        _add_labels(run, update.labels, _DECLARED)
    if update.source and changes.original_run is None:
        meta.source = update.source
    if update.status and meta.declared in (None, "running"):
        meta.declared = update.status
    if update.started:
        run.started = min(run.started or update.started, update.started)
    if update.alive_until is not None:
        run.alive_until = update.alive_until
    run.last_seen = max(run.last_seen, update.last_seen or 0)
    if update.name:
        run.name, meta.name_since = update.name, None
    meta.replay_of = update.replay_of or meta.replay_of
    meta.aborted_by_user |= update.aborted_by_user
    meta.finished = max(meta.finished, update.finished or 0)
    meta.planned = update.planned or meta.planned
    meta.title, meta.recap = update.title or meta.title, update.recap or meta.recap
    if update.remarks:
        meta.remarks = list(dict.fromkeys([*meta.remarks, *update.remarks]))[:MAX_REMARKS]
    if update.files:
        meta.files = list(dict.fromkeys([*meta.files, *update.files]))[:MAX_FILES]
    meta.incomplete |= update.incomplete
    meta.closed |= update.closed


def apply_arrivals(changes: RunChanges, arrivals: list[Arrival]) -> None:
    """Works out all that depends on the executions that arrived, touching only their relatives."""
    labelled: dict[int, tuple[int, Labels]] = {}
    for arrival in arrivals:
        if arrival.row.meta.logged:
            changes.carriers.append(arrival.row)
        else:
            _include(changes.run, arrival)
            changes.arrived.append(arrival.row)
            # Executions with equal labels share one object, and only the earliest of them matters.
            if labels := arrival.labels:
                since = _since(arrival.row)
                labelled[id(labels)] = min(since, labelled.get(id(labels), (since,))[0]), labels
    for since, labels in labelled.values():
        _add_labels(changes.run, labels, since)
    changes.run.meta.messages_show_tools |= any(arrival.may_show_tools for arrival in arrivals)
    give_way_to_spans(changes)
    explained = apply_logged_errors(changes)
    if changes.run.meta.has_errors and arrivals:
        find_root_causes(changes, explained)
    count_subtotals(changes)


def find_duplicates(changed: list[RunChanges], stored: StoredRuns) -> None:
    """Hides the duplicates among what arrived. It comes after all the runs' arrivals, and may draw in other runs."""
    runs = OpenRuns(changed, stored)
    hide_duplicates(runs, changed)
    uncount_repeated_sums(runs, changed)


def conclude(changes: RunChanges) -> None:
    """Brings the run's counts and status in line with its changed rows. It comes once, after all the changes."""
    run = changes.run
    if run.meta.joined_under:
        return
    if run.meta.has_errors:
        sign_failures(changes)
    for key, original in changes.originals.items():
        if original:
            _count(run, original, -1)
        _count(run, changes.rows[key], +1)
    run.source = "replay" if run.meta.replay_of else run.meta.source
    if run.chat != "transcript":
        run.chat = "live" if run.app in _ASSISTANT_APPS else ""
    status = run_status(changes)
    # The spans below a duplicate root are no run of their own, unless they add tokens or a failure.
    run.duplicate_of = 0 if run.errors or run.meta.usage.total or run.meta.declared else run.meta.root_reported_in
    run.status = status if (run.meta.events or run.meta.declared) and not run.duplicate_of else PENDING


def _include(run: RunRow, arrival: Arrival) -> None:
    row, meta = arrival.row, run.meta
    if row.started < run.started or not run.started:
        run.started = row.started
    if row.finished > meta.finished:
        meta.finished = row.finished
    if row.started > meta.last_start:
        meta.last_start = row.started
    if row.meta.error:
        meta.has_errors = True
        meta.has_failed_steps |= not row.is_call
    if arrival.project and not run.project:
        run.project = arrival.project
    # A sender chooses its spans' reporter, but not their source.
    if row.meta.reporter == TRANSCRIPT_REPORTER and meta.source == "import":
        run.chat = "transcript"
    since = _since(row)
    if arrival.app and (meta.app_since is None or (since, arrival.app) < (meta.app_since, run.app)):
        run.app, meta.app_since = arrival.app, since
    if arrival.conversation and (
        meta.conversation_since is None or (since, arrival.conversation) < (meta.conversation_since, run.conversation)
    ):
        run.conversation, meta.conversation_since = arrival.conversation, since
    if arrival.user and (meta.user_since is None or (since, arrival.user) < (meta.user_since, run.user_id)):
        run.user_id, meta.user_since = arrival.user, since
    if not run.name or meta.name_since is not None:
        _name(run, row)


def _since(row: Row) -> int:
    """Returns the rank of what an execution says about its run. The lowest stands."""
    return row.started if row.parent else 0


def _name(run: RunRow, row: Row) -> None:
    """Names the run after its root, or else after the earliest execution that may stand for it."""
    meta = run.meta
    if not row.parent:
        run.name, meta.name_since = row.meta.name, None
    elif (row.meta.remote_parent or row.meta.may_be_root) and (
        meta.name_since is None or (row.started, row.meta.name) < (meta.name_since, run.name)
    ):
        run.name, meta.name_since = row.meta.name, row.started


def _add_labels(run: RunRow, added: Labels, since: int) -> None:
    """Adds labels to the run. Lists such as tags are joined, and otherwise the earliest value stands."""
    labels, times = dict(run.meta.labels), dict(run.meta.labels_since)
    for name, value in added.items():
        known = labels.get(name)
        if isinstance(value, list) or isinstance(known, list):
            labels[name] = sorted({*label_values(value), *label_values(known or [])})[:MAX_LABELS]
            times.pop(name, None)
        elif known is None or since == _DECLARED or (since, value) < (times.get(name, 0), known):
            labels[name], times[name] = value, since
    # By name, so that the same ones are kept whichever came first.
    run.meta.labels = {name: labels[name] for name in sorted(labels)[:MAX_LABELS]}
    run.meta.labels_since = {name: times[name] for name in run.meta.labels if times.get(name)}


def _count(run: RunRow, row: Row, sign: int) -> None:
    if not row.parent:
        run.meta.held += sign * row.meta.held
    if row.duplicate_of:
        return
    run.meta.events += sign * (1 + (not row.running) + (row.meta.error is not None))
    if row.meta.usage:
        run.meta.usage = run.meta.usage.plus(row.meta.usage, sign)
    if row.signature:
        run.errors += sign
    if row.meta.declined == "refused":
        run.meta.refused += sign
    elif row.meta.declined:
        run.meta.cancelled += sign
