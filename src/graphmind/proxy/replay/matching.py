"""Finding the recorded call that a request repeats."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, TypeVar

from msgspec import Struct

from graphmind.providers.api import ChatApi
from graphmind.providers.apis import APIS
from graphmind.providers.messages import Data, Message, ToolCall
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.providers.recognize import is_result_item
from graphmind.proxy.model.call import DIGEST, ModelCall
from graphmind.proxy.replay.dialogue import dialogue
from graphmind.proxy.replay.recording import RecordedCall, Recording, digest_of, is_cut
from graphmind.proxy.replay.renaming import Renaming
from graphmind.redaction.known import KnownSecrets
from graphmind.runs.compare.differences import Difference, differences
from graphmind.runs.compare.noise import Noise
from graphmind.runs.model import SECOND
from graphmind.runs.payloads import masking
from graphmind.text import jsontext

T = TypeVar("T")

# These say how an answer is to be delivered or cached, and not what is asked.
_DELIVERY = {"stream_options", "prompt_cache_key", *(api.stream_flag for api in APIS if isinstance(api, ChatApi))}
_PREVIOUS = {api.name: api.previous for api in APIS}
_HISTORIES = list(dict.fromkeys(api.history for api in APIS if isinstance(api, ChatApi)))
_SPEAKERS = ("user", "assistant", "model")
# How many recorded requests are searched for the one that a new request is closest to.
MOST_COMPARED = 20
_MOST_DIFFERENCES = 200
_REMEMBERED_HISTORIES = 8


class _MessageHistory(Struct):
    """The messages of an earlier request."""

    # How their JSON begins once more have been added.
    start: bytes
    length: int
    cleaned: list[Any]

    def is_continued_by(self, history: list[Any], text: bytes) -> bool:
        return text.startswith(self.start) and _begins_turn(history, self.length)


_NO_HISTORY = _MessageHistory(b"", 0, [])


class Matcher:
    """Hands out each recorded call once. It is not safe for several threads."""

    def __init__(self, recording: Recording, ignore: Iterable[str], renaming: Renaming) -> None:
        self._renaming, self._known_ids = renaming, 0
        self.unused = {call.number: call for call in recording.calls}
        ignore = list(ignore)
        self._is_verbatim = recording.is_verbatim
        self.noise = noise_between([recording.started / SECOND, recording.finished / SECOND], [time.time()], ignore)
        if self._is_verbatim:
            self.noise.call_of = self._asked_for
        self._recording, self._secrets = recording, KnownSecrets()
        self._ignores_by_place = any(re.search(r"\[\d", path) for path in ignore)
        self._cleaned_turns: dict[bytes, list[Any]] = {}
        self._histories: deque[_MessageHistory] = deque(maxlen=_REMEMBERED_HISTORIES)
        self._was_masked = any(call.has_mask for call in recording.calls)
        self._answers = {call.execution.response_id: call for call in recording.calls}
        self._by_digest: defaultdict[tuple[str, bytes | str], deque[RecordedCall]] = defaultdict(deque)
        for call in recording.calls:
            self._by_digest[call.api, str(call.execution.attributes.get(DIGEST, "")) or call.digest].append(call)
        # Taking out the noise is the slow part, so it is done only for as many calls as it takes.
        self._by_content: defaultdict[bytes, deque[RecordedCall]] = defaultdict(deque)
        self._unread = iter(recording.calls)
        # The conversation up to each response that the provider would have kept, as a chain of its turns.
        self._turns: dict[str, tuple[str, list[Message]]] = {}

    def take(self, call: ModelCall) -> RecordedCall | None:
        """Returns the first unused call with the same request, and marks it as used."""
        if self._known_ids != len(self._renaming.ids):
            # The recorded requests now read otherwise.
            self._known_ids, self._unread = len(self._renaming.ids), iter(self._recording.calls)
            self._by_content.clear()
        found = self._identical(call) or next(filter(None, map(self._equal, self._contents(call))), None)
        return found and self.unused.pop(found.number)

    def unmatched_paths(self) -> list[str]:
        """Returns the ignored paths that lead nowhere. An identical request was never cleaned, so that is done now."""
        for call in reversed(self._recording.calls):
            if self.noise.unmatched:
                self._recorded_content(call)
        return list(self.noise.unmatched)

    def is_asked_again(self, recorded: RecordedCall) -> bool:
        """Whether an unused call has the very same request."""
        return any(each.digest == recorded.digest for each in self.unused.values())

    def _asked_for(self, id: str) -> str | None:
        return self._tool_calls.get(id)

    @cached_property
    def _tool_calls(self) -> dict[str, str]:
        """Each tool call that the recorded answers ask for, by its id, which a replay gives out again."""
        calls = {}
        for recorded in self._recording.calls:
            for part in (part for message in read_answer(recorded.execution.output) for part in message.parts):
                match part:
                    case ToolCall(id=id, name=name, arguments=arguments):
                        calls[id] = f"{name}({jsontext.encode_sorted(arguments).decode()})"
                    case Data(value={"call_id": str(id)}):
                        calls[id] = id
        return calls

    def closest(self, call: ModelCall, before: int | None = None) -> tuple[RecordedCall, list[Difference]] | None:
        """Returns the unused call that differs least, and how. None if there is no call left."""
        left = [each for each in self.unused.values() if before is None or each.number < before]
        alike = [each for each in left if each.api == call.api.name] or left
        contents = list(self._contents(call))
        return least_different(
            (each, self._recorded_content(each), content) for each in alike[:MOST_COMPARED] for content in contents
        )

    def note_answer(self, call: ModelCall, response: Any) -> None:
        """Remembers a turn that a later request may refer to, since a library reports the whole conversation."""
        if not self._is_verbatim and call.api.previous:
            said = [message for message in read_prompt(call.input) if message.role != "system"]
            self._turns[response["id"]] = str(call.fields.get(call.api.previous)), said + read_answer(response)

    def _identical(self, call: ModelCall) -> RecordedCall | None:
        if not self._is_verbatim:
            return None
        # Two requests that could not be read are stored alike if they begin alike.
        digest = call.digest if call.is_unread else digest_of(call.input)
        found = self._first_unused(self._by_digest.get((call.api.name, digest)))
        if not found and self._was_masked and not call.is_unread:
            digest = digest_of(self._as_stored(call))
            found = self._first_unused(self._by_digest.get((call.api.name, digest)))
        if found and found.digest == digest and isinstance(found.request, dict):
            # The recorded requests share their messages, so this takes no memory while it waits to be stored.
            call.input = call.fields = found.request
        return found or self._first_unused(self._by_digest.get((call.api.name, call.digest)))

    def _equal(self, content: Any) -> RecordedCall | None:
        key = digest_of(content)
        while not (found := self._first_unused(self._by_content.get(key))) and (call := next(self._unread, None)):
            if call.number in self.unused:
                self._by_content[digest_of(self._recorded_content(call))].append(call)
        return found

    def _first_unused(self, calls: deque[RecordedCall] | None) -> RecordedCall | None:
        while calls and calls[0].number not in self.unused:
            calls.popleft()
        return calls[0] if calls else None

    def _contents(self, call: ModelCall) -> Iterator[Any]:
        """Yields the forms in which the request may have been recorded, without their noise."""
        if call.is_unread:
            yield {"api": call.api.name, **call.input, "digest": call.digest}
            return
        request, self._secrets = self._as_stored(call), call.secrets
        yield self._content(call.api.name, request)
        previous, earlier = call.fields.get(call.api.previous), list[Message]()
        for _ in self._turns:
            if not (isinstance(previous, str) and previous in self._turns):
                break
            previous, said = self._turns[previous]
            earlier[:0] = said
        if earlier:
            yield self._without_noise(dialogue(earlier + read_prompt(request)))

    def _as_stored(self, call: ModelCall) -> Any:
        request = call.without_secrets(call.input)
        # What is nested too deeply is stored as text.
        return self._masked(jsontext.text(request) if jsontext.too_deep(request) else request)

    def _masked(self, request: Any) -> Any:
        return masking.mask(request) if self._was_masked else request

    def _recorded_content(self, call: RecordedCall) -> Any:
        request = self._renaming.forward(call.request)
        if is_cut(request):
            return {"api": call.api, **request, "digest": call.execution.attributes.get(DIGEST, "not recorded")}
        # A variable may hold a secret now that it did not hold then.
        return self._content(call.api, self._masked(self._secrets.masked(request)))

    def _content(self, api: str, request: Any) -> Any:
        if not self._is_verbatim:
            return self._without_noise(dialogue(read_prompt(request)))
        if not isinstance(request, dict):
            return {"api": api, "body": request}
        content = self._without_noise({key: value for key, value in request.items() if key not in _DELIVERY})
        field = _PREVIOUS.get(api, "")
        if field in content and (previous := self._answers.get(str(request[field]))):
            # As noise it would not tell two conversations apart.
            content[field] = f"the id of answer {previous.number}"
        return {"api": api, **content}

    def _without_noise(self, request: dict[str, Any]) -> dict[str, Any]:
        """Each request repeats the conversation so far, so each turn's noise is taken out only once."""
        field = next((name for name in _HISTORIES if isinstance(request.get(name), list)), None)
        if field is None or self._ignores_by_place:
            return dict(self.noise.remove(request))
        content: dict[str, Any] = self.noise.remove(request | {field: []})
        if field in content:
            content[field] = self._cleaned_history(field, request[field])
        return content

    def _cleaned_history(self, field: str, history: list[Any]) -> list[Any]:
        text = jsontext.encode([field, history])
        known = next((each for each in self._histories if each.is_continued_by(history, text)), _NO_HISTORY)
        cleaned = known.cleaned.copy()
        for turn in _turns_of(history[known.length :]):
            if (key := jsontext.encode([field, turn])) not in self._cleaned_turns:
                self._cleaned_turns[key] = self.noise.remove({field: turn})[field]
            cleaned += self._cleaned_turns[key]
        self._histories.appendleft(_MessageHistory(text[: -len("]]")] + b",", len(history), cleaned))
        return cleaned


def _turns_of(history: list[Any]) -> Iterator[list[Any]]:
    """Yields each message with the tool results that follow it, whose order among themselves is noise."""
    starts = [at for at in range(len(history)) if not at or _begins_turn(history, at)]
    return (history[start:end] for start, end in pairwise([*starts, len(history)]))


def _begins_turn(history: list[Any], at: int) -> bool:
    if not (type(item := history[at]) is dict and item.get("role") in _SPEAKERS):
        return False
    # A dialogue has an item for each of a turn's parallel calls.
    if "arguments" in item and isinstance(before := history[at - 1], dict) and "arguments" in before:
        return False
    # Anthropic and Gemini put the results in a message of the user's.
    parts = item.get("content") or item.get("parts")
    return not (isinstance(parts, list) and any(map(is_result_item, parts)))


def least_different(candidates: Iterable[tuple[T, Any, Any]]) -> tuple[T, list[Difference]] | None:
    """Returns the first candidate whose two values, as recorded and now, differ least, and how they do."""
    best: tuple[T, list[Difference]] | None = None
    for candidate, recorded, now in candidates:
        found = list(islice(differences(recorded, now), _MOST_DIFFERENCES))
        if best is None or len(found) < len(best[1]):
            best = candidate, found
        if not found:
            break
    return best


def noise_between(then: list[float], now: list[float], ignore: Iterable[str] = ()) -> Noise:
    """Returns the noise of two runs, given their times in seconds. On different days, both dates are noise anywhere."""
    days_then, days_now = _days(then), _days(now)
    return Noise(then + now, ignore, bare_days=days_then | days_now if days_then != days_now else ())


def _days(times: list[float]) -> set[date]:
    return {datetime.fromtimestamp(moment, zone).date() for moment in times for zone in (UTC, None)}
