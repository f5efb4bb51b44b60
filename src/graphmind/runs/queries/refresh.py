"""Working out the summaries and totals of the runs that have changed, which the store then keeps."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from math import fsum
from typing import TYPE_CHECKING

from graphmind import __version__
from graphmind.checkout import other_names
from graphmind.errors import StoreError
from graphmind.project import FOLDER_LABEL
from graphmind.runs.analysis import findings
from graphmind.runs.analysis.duplicates.same_call import shorter_names
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.loops import Payloads
from graphmind.runs.analysis.totals import RUN, UNITS_A_DOLLAR, run_totals
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.filters import FILE, FINDING, LABEL, PATH, REPLAY_OF, SCORE, VERDICT
from graphmind.runs.fixes.finder import fixes_in
from graphmind.runs.model import SECOND, Failure, Score, label_values
from graphmind.runs.payloads.placeholders import text_with_placeholders
from graphmind.runs.payloads.privacy import label
from graphmind.runs.pricing.cost import prices_version
from graphmind.runs.queries.turn import turn_of
from graphmind.runs.rows import PENDING, Row, RunRow, Summary
from graphmind.runs.scores import THUMB
from graphmind.runs.store import Reader, Store, counts, payloads, summaries
from graphmind.runs.store.database import Session
from graphmind.runs.store.progress import ProgressLine
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.summaries import Facet, Summarized
from graphmind.runs.summaries import error_line
from graphmind.runs.transcript.exchange import Said, exchanges
from graphmind.text.wording import excerpt, shortened

# The characters of a question or an answer that a list shows.
_EXCERPT = 160
_RUNS_AT_ONCE = 200
_EVENTS_AT_ONCE = 20_000
_PIECES_AT_ONCE = 1000
# Servers that share a database each take one of so many shares of the changed runs, and seldom the same.
_SHARES = 16
# How long a question waits for another writer before it is answered from what is kept.
_WAIT_SECONDS, _RECHECK_SECONDS = 3, 1
if TYPE_CHECKING:
    from graphmind.runs.compare.noise import Noise


def refresh(store: Store, *, wait: float | None = None) -> None:
    """Brings every summary and total up to date."""
    store.recheck(wait)
    with store.reading() as reader:
        numbers = summaries.outdated(reader.session, _version())
    with ProgressLine("Adding up the runs", len(numbers)) as progress:
        for count in _refreshing(store, numbers, wait):
            progress.advance(count)


def refresh_changed(store: Store, most: int) -> bool:
    """Refreshes some of the runs that have changed, and returns whether there may be more.

    It leaves alone those that another process has added up by other prices.
    """
    with store.reading() as reader:
        numbers = sorted(attempts.unsummarized(reader.session, _SHARES * most))
    start = random.randint(0, max(0, len(numbers) - most))
    for _ in _refreshing(store, numbers[start : start + most], _WAIT_SECONDS):
        pass
    return len(numbers) > most


def refresh_or_say_why(store: Store) -> str:
    """Refreshes, and returns a note for the answer if the database cannot be written."""
    try:
        refresh(store, wait=_WAIT_SECONDS)
    except StoreError as error:
        with store.reading() as reader:
            behind = len(summaries.outdated(reader.session, _version()))
        return f"The latest changes to {f'{behind:,}' if behind else 'some'} of the runs are not counted yet. {error}"
    return ""


def refresh_as_needed(store: Store, *, with_summaries: bool) -> str:
    """Does what a question needs of `refresh_or_say_why`. Even without summaries, no duplicate may be counted."""
    if with_summaries:
        return refresh_or_say_why(store)
    with suppress(StoreError):
        store.recheck(_RECHECK_SECONDS, most_seconds=_RECHECK_SECONDS)
    return ""


def fill_summaries(reader: Reader, runs: Sequence[RunRow]) -> list[Summarized]:
    """Gives each of these runs an up-to-date `summary`, and returns those that had to be worked out."""
    if not runs:
        return []
    version = _version()
    outdated = [run for run in runs if not summaries.is_current(run, version)]
    made = _summarize_all(reader, outdated) if outdated else []
    for each in made:
        each.run.summary = each.summary
    return made


def fill_summary(reader: Reader, tree: Tree) -> list[Summarized]:
    """Does for one run what `fill_summaries` does, from rows that have been read already."""
    made = [] if summaries.is_current(tree.run, _version()) else _summarize(reader, [tree])
    for each in made:
        each.run.summary = each.summary
    return made


def keep_if_free(store: Store, made: list[Summarized]) -> None:
    """Stores the summaries of runs that have ended, unless that means waiting. They can always be made again."""
    if ended := [each for each in made if each.status != "running"]:
        with suppress(StoreError):
            _keep(store, ended, _version(), wait=0)


def _keep(store: Store, made: list[Summarized], version: int, *, wait: float | None) -> None:
    with store.reading() as reader:
        fixes = fixes_in(reader.session, [each.run.number for each in made])

    def save(session: Session) -> list[Summarized]:
        session.take_turn("adding up")
        counts.fold(session)
        payloads.sweep(session, _PIECES_AT_ONCE)
        summaries.save_fixes(session, fixes)
        return summaries.save(session, made, version, waits=False)

    def save_one(busy: Summarized, session: Session) -> None:
        session.take_turn("adding up")
        summaries.save(session, [busy], version, waits=True)

    # It waits for one run at a time, so that no writer waits through it for the writer of another run.
    for busy in store.database.transact(save, wait):
        store.database.transact(partial(save_one, busy), wait)


def _refreshing(store: Store, numbers: list[int], wait: float | None) -> Iterator[int]:
    """Refreshes the runs a few to a transaction, and yields how many each held. The work is done outside the lock."""
    version = _version()
    for start in range(0, len(numbers), _RUNS_AT_ONCE):
        with store.reading() as reader:
            runs = reader.runs_numbered(numbers[start : start + _RUNS_AT_ONCE])
            # Another thread or process may be doing the same, and have got further.
            made = fill_summaries(reader, runs)
        if made:
            _keep(store, made, version, wait=wait)
        yield len(runs)


def _version() -> int:
    """Returns an even number above 0 that names this release's rules and these prices."""
    digest = hashlib.blake2b(f"{__version__} {prices_version()}".encode(), digest_size=4).digest()
    return 2 + 2 * int.from_bytes(digest)


def _summarize_all(reader: Reader, runs: Sequence[RunRow]) -> list[Summarized]:
    made = [Summarized(run, "ok", Summary()) for run in runs if run.status == PENDING]
    for some in _small_groups([run for run in runs if run.status != PENDING]):
        rows = reader.rows_of_runs(some)
        made += _summarize(reader, [Tree(run, rows[run.number]) for run in some])
    return made


def _small_groups(runs: list[RunRow]) -> Iterator[list[RunRow]]:
    group: list[RunRow] = []
    events = 0
    for run in runs:
        group.append(run)
        if (events := events + run.meta.events) >= _EVENTS_AT_ONCE:
            yield group
            group, events = [], 0
    if group:
        yield group


def _summarize(reader: Reader, trees: list[Tree]) -> list[Summarized]:
    scores: defaultdict[str, list[Score]] = defaultdict(list)
    for score in reader.scores([tree.run.id for tree in trees]):
        scores[score.run_id].append(score)
    return [
        _summarized(reader, tree, scores[tree.run.id], *map(_as_text, exchange))
        for tree, exchange in zip(trees, exchanges(reader, trees), strict=True)
    ]


def _summarized(reader: Reader, tree: Tree, scores: list[Score], question: str, answer: str) -> Summarized:
    run = tree.run
    # First, so that a run which falls silent meanwhile is marked as one to add up again.
    status = run.as_of_now(run.status)
    values: defaultdict[str, list[float]] = defaultdict(list)
    for score in scores:
        if score.value is not None:
            values[score.name].append(score.value)
    means = {name: fsum(each) / len(each) for name, each in values.items()}
    totals = run_totals(tree, means)
    sums = totals[RUN, ""].sums
    ending = ending_failure(tree)
    failed = (row for row in tree.rows if row.signature)
    named = ending or min(failed, key=lambda row: (row.finished, row.key), default=None)
    summary = Summary(
        question=excerpt(question, _EXCERPT),
        answer=excerpt(answer, _EXCERPT),
        cost_usd=sums.cost / UNITS_A_DOLLAR if sums.priced_runs else None,
        unpriced_calls=int(sums.unpriced_calls),
        findings=list(dict.fromkeys(finding.type for finding in problems(reader, tree))),
        ended_by=ending.key if ending else "",
        first_error=(named.node, _short_error(named), named.key) if named else None,
        scores={**{score.name: score.label for score in scores}, **means},
        thumb=next((score.value for score in scores if score.execution_id == THUMB), None),
    )
    labels = {FOLDER_LABEL: run.project, **run.meta.labels} if run.project else run.meta.labels
    facets = chain(
        (Facet(LABEL + name, value) for name, given in labels.items() for value in label_values(given)),
        (Facet(dimension, key) for dimension, key in totals if dimension != RUN),
        (Facet("model", name) for dimension, key in totals if dimension == "model" for name in shorter_names(key)),
        [Facet(REPLAY_OF, label(run.meta.replay_of))] if run.meta.replay_of else (),
        (Facet(FINDING, type) for type in summary.findings),
        (Facet(SCORE + name, score=means.get(name)) for name in summary.scores),
        (Facet(VERDICT + score.name, score.label) for score in scores if score.label),
        _file_facets(run),
    )
    return Summarized(run, status, summary, set(facets), totals, turn_of(run, status, question, answer))


def _short_error(row: Row) -> str:
    return shortened(error_line(row.meta.error or Failure()), 120)


def _file_facets(run: RunRow) -> Iterator[Facet]:
    """A label named `file` is found in the same way."""
    for file in (*run.meta.files, *label_values(run.meta.labels.get(FILE, []))):
        yield Facet(FILE, file)
        yield from (Facet(PATH, label(name)) for name in other_names(file, run.project))


def _as_text(said: Said | None) -> str:
    return text_with_placeholders(said.text).strip() if said else ""


def problems(reader: Reader, tree: Tree) -> list[findings.Finding]:
    """Returns the findings that a healthy run does not have."""

    @cache
    def noise() -> "Noise":
        from graphmind.runs.compare.noise import Noise

        return Noise([tree.run.started / SECOND])

    contents = Payloads(read=reader.inputs_and_outputs, without_noise=lambda payload: noise().remove(payload))
    return list(findings.problems(tree, contents))
