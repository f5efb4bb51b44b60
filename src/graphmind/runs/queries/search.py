"""Which runs mention something?"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from graphmind.errors import InputError
from graphmind.runs.answers import Match, MatchList, RunMatch
from graphmind.runs.filters import ALL_RUNS, RunFilter
from graphmind.runs.payloads import words
from graphmind.runs.payloads.placeholders import with_placeholders
from graphmind.runs.payloads.previews import slice_of
from graphmind.runs.queries.context import DEFAULT_LIMIT, MAX_LIMIT, QueryContext, why_nothing_was_found
from graphmind.runs.queries.refresh import refresh_or_say_why
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store import Reader
from graphmind.runs.store.reading.text_search import Phrase, TextSearch
from graphmind.runs.summaries import source_mark
from graphmind.text import jsontext
from graphmind.text.hints import hints
from graphmind.text.wording import one_line, sentences

MAX_QUERY = 1000
# Of the runs that mention something, a list holds the first so many that are found.
_MOST_RUNS = 1000
_MOST_ROWS = 50_000
_ROWS_OF_FEW_RUNS = 5000
_CONTEXT = 80
_STOPPED = (
    "The search stopped at its limit before it had read every run, so more may match. "
    "Add a rarer word, or a narrow filter such as one day."
)
_TOO_MANY = f"The search stopped at {_MOST_RUNS:,} runs, so more may match. Add words or a filter."


class MatchingRuns(NamedTuple):
    # By the run's number, what makes its match, which is slow. It gives None for a run found by its name or the like.
    matches: dict[int, Callable[[], RunMatch | None]]
    # Why more runs may match, or "" if these are all.
    why_incomplete: str


def search_runs(
    context: QueryContext, query: str, run_filter: RunFilter = ALL_RUNS, *, limit: int = DEFAULT_LIMIT
) -> MatchList:
    """Returns the executions that hold every term, and the runs whose id, conversation or user is the query."""
    limit = min(limit, MAX_LIMIT)
    behind = refresh_or_say_why(context.store) if run_filter.needs_summaries else ""
    with context.store.reading() as reader:
        search = _RunSearch(reader, query, run_filter)
        found: defaultdict[int, dict[str, tuple[Row, str]]] = defaultdict(dict)
        for run, row, identity in search.identified(limit + 1):
            found[run.number][row.node] = row, identity
        more = False
        for row, shown in search.candidates():
            nodes = found.get(row.run, {})
            if shown.node in nodes or len(nodes) > limit:
                continue
            if more := (not nodes and len(found) >= limit) or search.has_read_enough:
                break
            if snippet := search.snippet(row):
                found[row.run][shown.node] = shown, snippet
        if not (found or search.terms):
            return MatchList([], note="The query has no letters or digits to search for.")
        nothing = "" if found else why_nothing_was_found(reader, run_filter)
        apps = {number: reader.app_of(search.runs[number]) for number in found}

    # Every run gets a match before any gets a second, and a tool says more than the steps that pass its text on.
    runs = search.runs
    ranked = sorted(
        (place, -runs[number].started, row.started, row.key, number, row.node, snippet)
        for number, nodes in found.items()
        for place, (row, snippet) in enumerate(
            sorted(nodes.values(), key=lambda hit: (hit[0].meta.kind != "tool", hit[0].started))
        )
    )
    matches = [
        Match(run.id, apps[number], node, key, snippet, context.links.node(run.id, node), source_mark(run))
        for *_, key, number, node, snippet in sorted(ranked[:limit], key=lambda hit: hit[1:])
        if (run := runs[number])
    ]
    advice = ""
    if search.has_read_enough:
        advice = _STOPPED
    elif more or len(ranked) > limit:
        advice = f"There may be more matches: add words or a filter, or raise {hints().argument('limit')}."
    return MatchList(matches, sentences(nothing, advice, behind))


def matching_runs(reader: Reader, query: str, run_filter: RunFilter) -> MatchingRuns:
    """Returns the runs that have the text in their name, id, conversation or user, or its terms in an execution."""
    search = _RunSearch(reader, query, run_filter)
    named = reader.select(run_filter).containing(query.strip().strip('"'), _MOST_RUNS + 1)
    mentions: dict[int, Callable[[], RunMatch | None]] = {}
    are_too_many = len(named) > _MOST_RUNS

    def match(row: Row, shown: Row) -> RunMatch:
        return RunMatch(shown.node, shown.key, search.snippet(row) or "")

    for row, shown in search.candidates():
        if len(mentions) == _MOST_RUNS or search.has_read_enough:
            are_too_many = True
            break
        if search.has_terms(row):
            mentions[row.run] = partial(match, row, shown)
            search.passed_over.add(row.run)
    why_incomplete = _STOPPED if search.has_read_enough else _TOO_MANY if are_too_many else ""
    return MatchingRuns({**dict.fromkeys(named[:_MOST_RUNS], lambda: None), **mentions}, why_incomplete)


def snippets(query: str, texts: dict[int, str]) -> Iterator[tuple[int, str]]:
    """Yields the key of each text that holds every term, with the part around the first."""
    terms = [phrase for phrase in map(Phrase, _terms(query)) if phrase.words]
    wanted = {word for term in terms for word in term.words}
    for key, text in texts.items() if terms else ():
        folded = words.folded(text)
        if all(word in folded for word in wanted) and (snippet := _around(text, terms)):
            yield key, snippet


def _terms(query: str) -> list[str]:
    """A term is a word such as `ORD-1042`, or a phrase in quotes."""
    if len(query) > MAX_QUERY:
        raise InputError(f"A query may have {MAX_QUERY:,} characters, and has {len(query):,}.")
    return re.findall(r'"[^"]*"|\S+', query)


class _RunSearch:
    def __init__(self, reader: Reader, query: str, run_filter: RunFilter) -> None:
        terms = _terms(query)
        self.terms = [phrase for phrase in map(Phrase, terms) if phrase.words]
        self._text = TextSearch(reader.session, terms, self._is_wanted)
        # The runs met so far that meet the filter, by number.
        self.runs: dict[int, RunRow] = {}
        self._reader = reader
        self._query = query
        self._filter = run_filter
        self._selection = reader.select(run_filter)
        # The runs that fail the filter, and those of which the caller wants no more rows.
        self.passed_over: set[int] = set()
        self._read: set[int] = set()

    @property
    def has_read_enough(self) -> bool:
        return len(self._read) >= _MOST_ROWS or self._text.has_read_enough

    def identified(self, most: int) -> Iterator[tuple[RunRow, Row, str]]:
        """Yields the runs whose id, conversation or user is the whole query, each with its first row and a snippet."""
        text = self._query.strip().strip('"')
        for run in self._selection.identified_by(text, most):
            if row := self._reader.first_row(run):
                self.runs[run.number] = run
                field = "conversation" if run.conversation == text else "user" if run.user_id == text else "run"
                yield run, row, f"{field} {text}"

    def candidates(self) -> Iterator[tuple[Row, Row]]:
        """Yields unread rows that may hold the terms, each with the row that is shown for it."""
        for row in self._mentions():
            if row.id not in self._read and self._is_wanted(row.run) and (shown := _shown(self._reader, row)):
                yield row, shown

    def has_terms(self, row: Row) -> bool:
        self._read.add(row.id)
        # If a term was taken apart, only the whole text shows whether its parts stand together.
        return self._text.has_all(row) if len(self._text.phrases) == len(self.terms) else bool(self.snippet(row))

    def snippet(self, row: Row) -> str | None:
        """Returns the text around the first term, or None if the row does not hold them all."""
        self._read.add(row.id)
        return _snippet(self._reader.content(row), self.terms) if self._text.has_all(row) else None

    def _mentions(self) -> Iterator[Row]:
        if not self.terms:
            return
        for as_beginnings in sorted({False, any(phrase.may_begin_a_name for phrase in self._text.phrases)}):
            if (rows := self._text.with_a_rare_word(as_beginnings)) is not None:
                yield from rows
            elif (few := self._rows_of_few_runs()) is not None:
                yield from few
                return
            else:
                yield from self._text.candidates(as_beginnings)

    def _rows_of_few_runs(self) -> list[Row] | None:
        """Returns all the rows of a narrow filter's runs, which are fewer to read than a common word's mentions."""
        if self._filter.is_empty:
            return None
        runs = self._selection.page(MAX_LIMIT + 1)
        if len(runs) > MAX_LIMIT or sum(run.meta.events for run in runs) > _ROWS_OF_FEW_RUNS:
            return None
        return [row for rows in self._reader.rows_of_runs(runs).values() for row in rows]

    def _is_wanted(self, number: int) -> bool:
        if number not in self.runs and number not in self.passed_over:
            if run := self._selection.run_numbered(number):
                self.runs[number] = run
            else:
                self.passed_over.add(number)
        return number not in self.passed_over


def _shown(reader: Reader, row: Row) -> Row | None:
    shown: Row | None = row
    for _ in range(20):
        if shown is None or not shown.duplicate_of:
            return shown
        shown = reader.row(row.run, shown.duplicate_of)
    return None


def _snippet(content: bytes, terms: list[Phrase]) -> str | None:
    parts = with_placeholders(jsontext.decode(content))
    return _around(" ".join(_flat(part) for part in parts if part is not None), terms)


def _around(text: str, terms: list[Phrase]) -> str | None:
    text = one_line(text)
    spaced = f" {' '.join(words.of_text(text))} "
    if not all(term.is_in(text, spaced) for term in terms):
        return None
    pattern = r"[\W_]*".join(map(re.escape, terms[0].words))
    at = re.search(rf"(?<![A-Za-z0-9])(?i:{pattern})(?![a-z0-9])", text)
    if at is None:
        # It matches only without accents. Removing them shifts the position by a few characters at most.
        at = re.search(pattern, words.folded(text))
    start, end = at.span() if at else (0, 0)
    before, after = max(0, start - _CONTEXT), min(end, start + _CONTEXT) + _CONTEXT
    return slice_of(text, before, after)


def _flat(value: Any) -> str:
    """Returns text like JSON, but with strings as they read: no quotes and no escapes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flat, value)) + "]"
    return jsontext.as_text(value)
