"""Whether two reports of model calls can be of the same call, from what each of them reported."""

import re
import zlib
from functools import lru_cache
from typing import Any

from graphmind.providers.messages import Text
from graphmind.providers.reader import read_answer
from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, PROXY_REPORTER, SECOND, TRANSCRIPT_REPORTER
from graphmind.runs.rows import Row
from graphmind.text.names import holds_uuid
from graphmind.text.patterns import deferred

# Two libraries' reports of one call end within this time of each other.
_NEAR = 30 * SECOND
# After a report that ends early, the request is sent and then answered within these times.
_UNTIL_SENT, _LONGEST_STREAM = 2 * SECOND, 600 * SECOND
# A client raises its exception within this time of the server's refusal.
_UNTIL_RAISED = 500 * MILLISECOND
# JavaScript's clock counts whole milliseconds.
_CLOCK_ERROR = 2 * MILLISECOND
# As in `openai/gpt-4o` and `us.anthropic.claude-sonnet-4-5`.
_PROVIDER = deferred(r"^.*/|^(?:[a-z]+\.)+")
# As in `-2024-08-06`, `@20250929`, `-08-2024`, `-05-20`, `-002` and `-20250929-v1:0`.
_RELEASE = deferred(r"(?:[-@](?:\d{4}[\d-]*|[01]\d-(?:20)?\d\d|00\d|latest))?(?:-v\d:\d)?$")
# A family of models, followed only by versions, sizes and the words that makers use. `gpt-35` is Azure's name.
_PUBLISHED = deferred(
    r"(?:gpt(?!-35)|o(?=\d)|claude|gemini|gemma|llama|mi[sx]tral|deepseek|qwen|grok|command|nova|text-embedding)"
    r"(?:[-.:\d]|(?<=\d)[bo]|[rv](?=\d)|mini|nano|micro|lite|small|medium|large|pro(?!d)|flash|turbo|haiku|sonnet|opus"
    r"|chat|codex|coder|reasoner|instruct|preview|ada)*+"
)
# Libraries cut long answers at different places, so only the start counts.
_START = 16
# An answer that starts otherwise may be JSON that was written anew, thinking in tags, or a note that it was hidden.
_PROSE = re.compile(r"\s*(?!redacted|hidden|masked|omitted)[^\W_]", re.I)


def may_wrap(outer: Row, inner: Row) -> bool:
    """Returns whether a call that ran inside another may be that call, or one of those that it sums up."""
    if inner.running and not outer.running:
        return False
    if counts_differ(outer, inner) and model(outer) != model(inner):
        return False
    if inner.meta.error:
        # A failed attempt inside a call that went on to succeed is a call of its own.
        return outer.running or outer.meta.error is not None
    return not (outer.meta.error and usage(inner) and not usage(outer))


def same_response(earlier: Row, later: Row) -> bool:
    """Returns whether two reports with one response id are one call. Some servers give every response the same id."""
    a, b = earlier.meta, later.meta
    inputs_differ = a.reporter == b.reporter and a.input_digest and b.input_digest and a.input_digest != b.input_digest
    if later.started < earlier.finished or later.started == earlier.started:
        return not (counts_differ(earlier, later) and (inputs_differ or model(earlier) != model(later)))
    return not (counts_differ(earlier, later) or inputs_differ)


def coincide(a: Row, b: Row, *, same_app: bool) -> bool:
    """Returns whether two libraries' reports agree so well, in time, model, tokens and outcome, as to be one call."""
    if a.reporter == b.reporter or a.status != b.status or a.finished > latest_end(b) or b.finished > latest_end(a):
        return False
    shared = min(a.finished, b.finished) - max(a.started, b.started) + _CLOCK_ERROR
    if a.response and a.response == b.response and shared >= 0:
        return not counts_differ(a, b) or _same_model(a, b)
    # One lies within the other, though a stream's span may be closed a little late.
    within = shared >= 0.9 * min(a.finished - a.started, b.finished - b.started)
    # A transcript has only the times at which its lines were written, so there any overlap will do.
    if TRANSCRIPT_REPORTER in (a.meta.reporter, b.meta.reporter) and tokens(a) and tokens(b):
        within = shared >= 0
    if not (within or _hands_over(a, b) or _hands_over(b, a)):
        return False
    if not (same_app or _agree_across_apps(a, b)) or ids_differ(a, b) or counts_differ(a, b) or _answers_differ(a, b):
        return False
    if model(a) and model(b) and _same_model(a, b):
        return True
    # One may know only a name that the user chose, such as an Azure deployment's. Then the tokens must show it.
    return bool(tokens(a) and tokens(b)) and not (is_published(model(a)) and is_published(model(b)))


def is_firsthand(row: Row) -> bool:
    """Returns whether the report has the call as it was sent and answered, and not as a library describes it."""
    return row.meta.reporter in (PROXY_REPORTER, TRANSCRIPT_REPORTER)


def _agree_across_apps(a: Row, b: Row) -> bool:
    """The proxy cannot know what a program calls itself in its traces, so the calls must have more in common."""
    if is_firsthand(a) == is_firsthand(b):
        return False
    if a.meta.error and b.meta.error:
        # A client's exception quotes the server's message.
        shorter, longer = sorted((a.meta.error.message, b.meta.error.message), key=len)
        return bool(shorter) and shorter in longer and abs(a.finished - b.finished) < _UNTIL_RAISED
    return bool((tokens(a) and tokens(b)) or (a.meta.answer_mark and b.meta.answer_mark))


def is_published(name: str) -> bool:
    """Returns whether a model goes by its maker's name, as against a deployment's or a gateway's name for it."""
    return _PUBLISHED.fullmatch(_bare(name)) is not None


def _answers_differ(a: Row, b: Row) -> bool:
    return bool(a.meta.answer_mark and b.meta.answer_mark and a.meta.answer_mark != b.meta.answer_mark)


def earliest_end(row: Row) -> int:
    """Returns the earliest time at which another library's report of this call can end."""
    return row.started - _UNTIL_SENT


def latest_end(row: Row) -> int:
    return row.finished + (_LONGEST_STREAM if row.meta.ends_early else _NEAR)


def _hands_over(early: Row, other: Row) -> bool:
    return early.meta.ends_early and early.started <= other.started <= early.finished + _UNTIL_SENT


def _same_model(a: Row, b: Row) -> bool:
    # A call is often named for the alias or deployment that was asked for, which is all that the other may know.
    return model(a) in (model(b), _bare(b.meta.name)) or model(b) == _bare(a.meta.name)


def ids_differ(a: Row, b: Row) -> bool:
    if not (a.response and b.response) or a.response == b.response:
        return False
    # LangChain and LiteLLM put a UUID of their own where the provider's id belongs.
    return a.reporter == b.reporter or holds_uuid(a.response) == holds_uuid(b.response)


def counts_differ(a: Row, b: Row) -> bool:
    """Returns whether both have tokens, and these differ by more than a part that only one of them knows of."""
    first, second = usage(a), usage(b)
    if not (first and second and first.total and second.total):
        return False
    # An input of 0 means unknown: a library reports that when it reads only a stream's last event.
    both_know_input = first.input_tokens > 0 and second.input_tokens > 0
    inputs_differ = both_know_input and _inputs(first).isdisjoint(_inputs(second))
    return inputs_differ or outputs(first).isdisjoint(outputs(second))


def _inputs(counts: Usage) -> set[int]:
    return {
        counts.input_tokens,
        counts.input_tokens - (counts.cache_read_tokens or 0) - (counts.cache_write_tokens or 0),
    }


def outputs(counts: Usage) -> set[int]:
    """Returns the output counts that another library may give for the same call."""
    return {counts.output_tokens, counts.output_tokens - (counts.reasoning_tokens or 0)}


def usage(row: Row) -> Usage | None:
    return (row.meta.own or row.meta).usage


def tokens(row: Row) -> int:
    return counts.total if (counts := usage(row)) else 0


def model(row: Row) -> str:
    """Returns the model without its provider and its release, which only some libraries give."""
    return _bare((row.meta.own or row.meta).model)


def shorter_names(name: str) -> set[str]:
    """Returns a model's name without its release, without its provider, and without both."""
    return {_RELEASE.sub("", name), _PROVIDER.sub("", name), _bare(name)} - {""}


@lru_cache(maxsize=256)
def _bare(name: str) -> str:
    return _RELEASE.sub("", _PROVIDER.sub("", name.lower()))


def answer_mark(output: Any) -> int:
    """Returns a small number for the start of an answer that is one plain text, and 0 for any other output."""
    match output:
        case {"role": "assistant", "content": [*_, {"type": "tool_use"}]}:
            return 0  # Nearly every answer of a coding assistant, so it is not read as messages.
    # A bare text may be an object as a library printed it.
    match read_answer(output) if isinstance(output, list | dict) else []:
        case [message] if len(message.parts) == 1 and isinstance(message.parts[0], Text) and _PROSE.match(message.text):
            start = "".join(filter(str.isalnum, message.text[: 4 * _START]))[:_START]
            return zlib.crc32(start.encode(errors="replace")) % 9973 + 1
    return 0
