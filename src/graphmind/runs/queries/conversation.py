"""A conversation as its user saw it, some turns at a time, and the work that went into one turn."""

from collections import Counter
from collections.abc import Iterator

from graphmind.errors import NotFoundError
from graphmind.providers.messages import Media
from graphmind.providers.reader import read_conversation
from graphmind.runs import answers
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.queries import refresh
from graphmind.runs.queries.chats import summarize_conversation
from graphmind.runs.queries.context import QueryContext
from graphmind.runs.queries.transcript import runs_of_conversation
from graphmind.runs.rows import RunRow
from graphmind.runs.scores import THUMB
from graphmind.runs.store import Reader
from graphmind.runs.store.reading.conversations import states
from graphmind.runs.summaries import given_score, summarize_run
from graphmind.runs.transcript.entries import Entry, Outline, Place, flattened
from graphmind.runs.transcript.exchange import Said, exchanges
from graphmind.runs.transcript.sections import of_turns
from graphmind.runs.transcript.subjects import subjects
from graphmind.runs.transcript.tool_calls import error_text
from graphmind.text.wording import shortened

TURNS = 50


class ConversationTurn(answers.QueryResult):
    run: answers.RunSummary
    asked: list[Entry]
    # With the failure that ended the run, if one did.
    answered: list[Entry]
    # How often each tool was called.
    tools: dict[str, int]
    model_calls: int
    # All but the viewer's own thumb.
    scores: list[answers.GivenScore]


class ConversationPage(answers.QueryResult):
    chat: answers.ConversationSummary
    users: list[str]
    # Oldest first, from the turn at `offset` on.
    turns: list[ConversationTurn]
    offset: int
    page_size: int


class Work(answers.QueryResult):
    entries: list[Entry]
    # What each tool call was about, by its execution.
    subjects: dict[str, str]
    note: str = ""


def conversation(context: QueryContext, conversation_id: str, offset: int = 0, turn: str = "") -> ConversationPage:
    """Returns the page that has the run `turn`, or else the turn at `offset`."""
    with context.store.reading() as reader:
        runs = runs_of_conversation(reader, conversation_id).page(10**9)[::-1]
        made = refresh.fill_summaries(reader, runs)
        place = next((place for place, run in enumerate(runs) if run.id == turn), min(offset, len(runs) - 1))
        start = place - place % TURNS
        turns = list(_turns(context, reader, runs[start : start + TURNS]))
        chat = summarize_conversation(context, reader, runs)
    refresh.keep_if_free(context.store, made)
    users = list(dict.fromkeys(run.user_id for run in runs if run.user_id))
    return ConversationPage(chat, users, turns, start, TURNS)


def work_of_turn(context: QueryContext, conversation_id: str, run_id: str) -> Work:
    """Returns a turn's entries other than its question and answer."""
    with context.store.reading() as reader:
        turns = states(reader.session, runs_of_conversation(reader, conversation_id))
        place = next((place for place, (_, id, *_) in enumerate(turns) if id == run_id), None)
        if place is None:
            raise NotFoundError(f"The conversation has no run {shortened(run_id, 300)!r}.")
        section, run = of_turns(reader, turns, range(place, place + 1)), reader.run(run_id)
        tree = Tree(run, reader.rows(run))
        work = Work(section.entries, subjects(reader, tree), section.note)
        ((asked, answered),) = exchanges(reader, [tree])
    for said, role, order in (asked, "user", work.entries), (answered, "assistant", work.entries[::-1]):
        if said and not said.is_data:
            shown = next((each for each in order if (each.type, each.text, each.depth) == (role, said.text, 0)), None)
            work.entries = [entry for entry in work.entries if entry is not shown]
    return work


def _turns(context: QueryContext, reader: Reader, runs: list[RunRow]) -> Iterator[ConversationTurn]:
    rows = reader.rows_of_runs(runs)
    trees = [Tree(run, rows[run.number]) for run in runs]
    scores = [score for score in reader.scores([run.id for run in runs]) if score.execution_id != THUMB]
    for tree, (asked, answered) in zip(trees, exchanges(reader, trees), strict=True):
        calls = [row for row in tree.rows if row.meta.kind == "llm"]
        replies = _entries(answered, "assistant")
        if replies and calls:
            replies[-1].cut_off = calls[-1].meta.cut_off
        if failed := ending_failure(tree):
            replies.append(Entry("error", failed.node, failed.key, error=error_text(failed.meta.error)))
        yield ConversationTurn(
            run=summarize_run(tree.run, reader.app_of(tree.run), context.links),
            asked=_entries(asked, "user"),
            answered=replies,
            tools=dict(Counter(row.meta.name for row in tree.rows if row.meta.kind == "tool").most_common()),
            model_calls=len(calls),
            scores=[given_score(score) for score in scores if score.run_id == tree.run.id],
        )


def _entries(said: Said | None, role: str) -> list[Entry]:
    if said is None:
        return []
    outline: Outline = []
    place = Place(outline, said.row.node, said.row.key, run_id="", agent="", depth=0)
    if said.is_data:
        place.add("data", role=role, value=said.payload)
    elif said.text:
        place.add("user" if role == "user" else "assistant", text=said.text)
    spoken = read_conversation(said.payload)
    for message in spoken.messages[-1:] if spoken else ():
        if message.role == role and (media := tuple(part for part in message.parts if isinstance(part, Media))):
            place.add("media", role=role, media=media)
    return list(flattened(outline))
