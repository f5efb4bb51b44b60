"""The list of chats, which has agents' conversations too. What was each about?"""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from graphmind.runs import answers
from graphmind.runs.filters import ALL_RUNS, RunFilter, Sort
from graphmind.runs.model import label_values
from graphmind.runs.queries import refresh, search
from graphmind.runs.queries.context import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    QueryContext,
    what_is_left_out,
    why_nothing_was_found,
)
from graphmind.runs.rows import RunRow
from graphmind.runs.store import Reader
from graphmind.runs.store.reading import conversations
from graphmind.text.hints import hints
from graphmind.text.times import iso
from graphmind.text.wording import excerpt, sentences

_TITLE = 100
_MOST_FILES = 100
_LAST_OFFSET = 2**31


def list_chats(
    context: QueryContext,
    run_filter: RunFilter = ALL_RUNS,
    *,
    sort: Sort = "started",
    limit: int = DEFAULT_LIMIT,
    offset: int = 0,
    query: str = "",
    said_only: bool = False,
) -> answers.ChatList:
    """Returns a page of the conversations that have a run which meets the filter. Their figures are of all their runs.

    The one with the latest run comes first, or the largest. `query` keeps those that have the text in their title, or
    in a run as `list_runs` finds it. With `said_only`, an assistant's tool calls are not searched.
    """
    behind = refresh.refresh_or_say_why(context.store)
    with context.store.reading() as reader:
        counted = reader.counted(run_filter)
        find = _matching_turns if said_only else search.matching_runs
        found = find(reader, query, counted) if query.strip() else None
        if found:
            titled = conversations.runs_titled(reader.session, reader.select(counted), query.strip())
            counted = replace(counted, numbers=frozenset([*found.matches, *titled]))
        whole = RunFilter(source=counted.source)
        ids, total = conversations.page(
            reader.session,
            reader.select(counted),
            reader.select(whole),
            sort=sort,
            limit=min(limit, MAX_LIMIT),
            offset=min(offset, _LAST_OFFSET),
        )
        chats = []
        for runs in _runs_of(reader, ids, whole):
            chats.append(chat := summarize_conversation(context, reader, runs))
            # What was said is shown where it first came up.
            for run in runs if said_only else runs[::-1]:
                if found and run.number in found.matches and (match := found.matches[run.number]()):
                    chat.match, chat.match_run_id = match, run.id
                    break
        nothing = "" if chats else why_nothing_was_found(reader, counted)
        left_out = what_is_left_out(reader, run_filter)
    more = found.why_incomplete if found else ""
    read_on = hints().read_on(offset=offset + len(chats)) if offset + len(chats) < total else ""
    return answers.ChatList(total, chats, sentences(nothing, left_out, more, behind, read_on), bool(more))


def _matching_turns(reader: Reader, query: str, run_filter: RunFilter) -> search.MatchingRuns:
    """Finds an assistant's turns by their questions and answers, since nearly all have read a file with the words."""
    turns = dict(conversations.said(reader.session, reader.select(run_filter)))
    others = search.matching_runs(reader, query, run_filter) if None in turns.values() else None
    matches = {number: match for number, match in others.matches.items() if not turns.get(number)} if others else {}
    for number, snippet in search.snippets(query, {number: text for number, text in turns.items() if text}):
        matches[number] = partial(answers.RunMatch, node_id="", instance_id="", snippet=snippet)
    return search.MatchingRuns(matches, others.why_incomplete if others else "")


def conversations_named(
    context: QueryContext, reader: Reader, ids: Collection[str], among: RunFilter
) -> dict[str, answers.ConversationSummary]:
    """Returns these conversations by id, each with all its runs of the filter's source."""
    found = _runs_of(reader, ids, RunFilter(source=among.source))
    return {runs[0].conversation: summarize_conversation(context, reader, runs) for runs in found}


def _runs_of(reader: Reader, ids: Collection[str], among: RunFilter) -> list[list[RunRow]]:
    by_id = defaultdict(list)
    for run in conversations.runs_of(reader.session, reader.select(among), ids):
        by_id[run.conversation].append(run)
    return [by_id[id] for id in ids if id in by_id]


def _first_questions(runs: list[RunRow]) -> str:
    """Returns the first question, and the next too while they are one word, such as `/review`."""
    text = ""
    for question in filter(None, (run.summary.question for run in runs)):
        text = f"{text} · {question}" if text else question
        if " " in question:
            break
    return text


def summarize_conversation(context: QueryContext, reader: Reader, runs: list[RunRow]) -> answers.ConversationSummary:
    """Takes a conversation's runs in order."""
    first, last, latest_first = runs[0], runs[-1], runs[::-1]

    def latest_label(name: str) -> str:
        return next((value for run in latest_first for value in label_values(run.meta.labels.get(name, []))), "")

    titles = (*(run.meta.title for run in latest_first), _first_questions(runs), first.name)
    costs = [run.summary.cost_usd for run in runs if run.summary.cost_usd is not None]
    files = list(dict.fromkeys(file for run in latest_first for file in run.meta.files))
    return answers.ConversationSummary(
        conversation_id=first.conversation,
        title=excerpt(next(filter(None, titles), first.conversation), _TITLE),
        app=reader.app_of(last),
        status=last.as_of_now(last.status),
        started_at=iso(first.started),
        last_active_at=iso(max(run.ended for run in runs)),
        turns=len(runs),
        error_count=sum(run.errors for run in runs),
        tokens=sum(run.meta.usage.total for run in runs),
        cost_usd=round(sum(costs), 10) if costs else None,
        link=context.links.conversation(first.conversation),
        unpriced_calls=sum(run.summary.unpriced_calls for run in runs),
        project=last.project,
        assistant=latest_label("assistant"),
        branch=latest_label("branch"),
        files=files[:_MOST_FILES],
        files_omitted=len(files[_MOST_FILES:]),
    )
