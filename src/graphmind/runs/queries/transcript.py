"""What was said in a run, or in all the runs of a conversation?"""

import sys
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from graphmind.errors import InputError, NotFoundError
from graphmind.providers.messages import Media
from graphmind.runs.filters import RunFilter, parse_filter
from graphmind.runs.payloads.placeholders import placeholder, text_with_placeholders, with_placeholders
from graphmind.runs.payloads.previews import PREVIEW, preview, where_the_rest_is
from graphmind.runs.payloads.privacy import label
from graphmind.runs.queries.context import QueryContext
from graphmind.runs.store import Reader
from graphmind.runs.store.reading.conversations import states
from graphmind.runs.store.reading.selection import Selection
from graphmind.runs.transcript import sections
from graphmind.runs.transcript.entries import Entry, RunTranscript, TranscriptRun
from graphmind.text.hints import hints
from graphmind.text.wording import sentences, shortened

# A system prompt is shown only once, and is often where the cause is.
_SYSTEM_PROMPT = 10_000
_TOOL_PAYLOAD = 2000


def transcript(
    context: QueryContext,
    run_id: str | None = None,
    conversation_id: str | None = None,
    *,
    offset: int = 0,
    limit: int = sys.maxsize,
) -> RunTranscript:
    """Returns the entries from `offset` on, with their whole texts and their images.

    A conversation is read only as far as `limit` needs, so its `total` may be a lower bound.
    """
    with context.store.reading() as reader:
        if run_id and conversation_id is None and (named := _conversation_named(reader, run_id)):
            run_id, conversation_id = None, named
        if run_id is not None and conversation_id is None:
            runs = [reader.run(run_id)]
            whole = sections.of_run(reader, runs[0])
            found = RunTranscript([], len(whole.entries), whole.entries[offset : offset + limit], note=whole.note)
        elif conversation_id is not None and run_id is None:
            turns = states(reader.session, runs_of_conversation(reader, conversation_id))
            found = context.sections.page(reader, turns, offset, limit)
            shown = dict.fromkeys(entry.run_id for entry in found.entries) or [turns[0][1]]
            runs = sorted(reader.runs_named(shown), key=lambda run: run.started)
        else:
            raise InputError("A transcript is of a run or of a conversation: give `runId` or `conversationId`.")
    found.runs = [TranscriptRun(run.id, run.as_of_now(run.status), context.links.run(run.id)) for run in runs]
    if not (found.total or found.note):
        found.note = "There are no messages, tool calls or failures to show."
    return found


def without_media(entry: Entry) -> Entry:
    """Returns the entry with a placeholder for each image or file."""
    return replace(
        entry,
        text=text_with_placeholders(entry.text),
        error=text_with_placeholders(entry.error),
        arguments=with_placeholders(entry.arguments),
        result=with_placeholders(entry.result),
        value=with_placeholders(entry.value),
        media=tuple(_media_text(each) if isinstance(each, Media) else each for each in entry.media),
    )


def previewed(entry: Entry) -> Entry:
    """Returns the entry with its long texts and payloads cut, and without media."""
    entry = without_media(entry)
    return replace(
        entry,
        text=_cut_text(entry.text, _SYSTEM_PROMPT if entry.type == "system" else PREVIEW),
        error=_cut_text(entry.error, _TOOL_PAYLOAD),
        arguments=_cut_payload(entry.arguments),
        result=_cut_payload(entry.result),
        value=_cut_payload(entry.value),
    )


def page(found: RunTranscript, entries: list[Entry], offset: int) -> RunTranscript:
    """Returns the transcript with only these entries, which start at `offset`, and only their runs."""
    end = offset + len(entries)
    shown = {entry.run_id for entry in entries}
    notes = [found.note]
    if end < found.total:
        notes.append(hints().read_on(offset=end))
    elif not entries and found.total:
        notes.append(f"There are only {found.total} entries.")
    return replace(
        found,
        runs=[run for run in found.runs if run.id in shown] or found.runs[:1],
        entries=entries,
        next_offset=end if end < found.total else None,
        note=sentences(*notes),
    )


def conversation_named(context: QueryContext, name: str) -> str:
    """Returns the whole id of the conversation that a name stands for, or "" if it is a run's name or nothing's."""
    with context.store.reading() as reader:
        return _conversation_named(reader, name)


def _conversation_named(reader: Reader, name: str) -> str:
    name = label(name)
    if not name or reader.runs_named([name]):
        return ""
    id = reader.conversation_id(name)
    if id != name and (runs := reader.runs_meant_by(name)):
        # Ids that begin with the time are alike in a chat and in its first turn.
        raise NotFoundError(f"Both the conversation {id} and the run {runs[0].id} begin with {name!r}.")
    return id if reader.select(RunFilter(conversation=id)).page(1) else ""


def runs_of_conversation(reader: Reader, conversation_id: str) -> Selection:
    id = label(conversation_id)
    runs = reader.select(reader.counted(parse_filter(conversation_id=id)))
    if not (id and runs.page(1)):
        listing = f"{hints().tool('run_stats')} with {hints().given(by='conversation')}"
        raise NotFoundError(f"No run has the conversation {id!r}. {listing} lists them.")
    return runs


def _media_text(media: Media) -> str:
    if media.data:
        return f"{placeholder(media.data, media.media_type or media.kind)} {shortened(media.name, 200)}".strip()
    where = " ".join(filter(None, (media.name, media.url))) or "not recorded"
    return f"[{shortened(media.media_type or media.kind, 100)}, {shortened(where, 300)}]"


def _cut_text(text: str, size: int) -> str:
    return shortened(text, size, f"\n[{len(text) - size:,} characters are left out. {where_the_rest_is()}]\n")


def _cut_payload(value: Any) -> Any:
    if isinstance(value, str):
        return _cut_text(value, _TOOL_PAYLOAD)
    return value if value is UNSET else preview(value, _TOOL_PAYLOAD, where_the_rest_is())
