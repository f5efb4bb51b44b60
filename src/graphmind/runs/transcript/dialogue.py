"""Turning prompts, each of which repeats the conversation so far, into entries that say each thing once."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable
from functools import cache
from itertools import islice

from msgspec.structs import replace
from rapidfuzz import fuzz

from graphmind.providers.messages import (
    TOOL_DEFINITION,
    Data,
    Media,
    Message,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from graphmind.runs.payloads.linediff import line_diff, share_most_lines
from graphmind.runs.transcript.entries import Place
from graphmind.runs.transcript.tool_calls import ToolUses
from graphmind.text import jsontext
from graphmind.text.names import without_ids

# A shorter message is easier to read again than as a change.
_LONG_PROMPT = 400
_MOST_RECENT = 4
# In percent: two system prompts that are more alike are versions of one.
_SIMILAR = 60
_MARKERS = re.compile(r"(?:\[tool(?:-result)?: [\w.-]+\]\s*)+")


class Dialogue:
    def __init__(self, *, is_resumed: bool = False) -> None:
        """If it `is_resumed` in the middle of a conversation, the first history that it meets has been shown before."""
        self._skips_history = is_resumed
        self.tool_calls = ToolUses()
        # How often each thing has been said: a user may well say "yes" twice.
        self._said: Counter[Hashable] = Counter()
        self._replies: set[tuple[Hashable, Hashable]] = set()
        self._is_new_run = True
        self._answers_in_run = 0
        # The prompts that began a conversation and were answered, and the one that now waits for its answer.
        self._answered_openings: set[Hashable] = set()
        self._opening: Hashable = None
        self._system_prompts: set[str] = set()
        # By the agent and the step that ask the model; the agent's latest is also under the step None.
        self._latest_system: dict[tuple[str, str | None], str] = {}
        self._latest_user: dict[tuple[str, str], str] = {}
        # The system prompts of calls aside from the conversation, such as a guard's or a judge's.
        self._asides: set[str] = set()
        # By role, the latest texts that were shown, without their white space.
        self._recent: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_RECENT))

    def start_run(self) -> None:
        self._is_new_run = True
        self._latest_user.clear()
        self._answers_in_run = 0

    def add_prompt(self, messages: list[Message], place: Place, asker: tuple[str, str]) -> None:
        """Adds what is new in a prompt. `asker` names the agent, and the step within it, that sent it."""
        messages = [message for message in messages if not _says_nothing(message)]
        opening = next((number for number, each in enumerate(messages) if each.role != "system"), len(messages))
        system_prompt = "\n".join(filter(None, (each.text for each in messages[:opening])))
        # A prompt that starts with a tool's result has only what is new: the provider keeps the rest.
        if system_prompt or not (messages and isinstance(next(iter(messages[0].parts), None), ToolResult)):
            if self._is_aside(system_prompt, messages[opening:], asker):
                self._add_aside(system_prompt, place)
            else:
                self._add_system_prompt(system_prompt, place, asker)
        self.tool_calls.start_prompt()
        # A service's users may well ask the same, each in a conversation of their own.
        self._opening = (asker, system_prompt, messages[-1].text) if len(messages) == opening + 1 else None
        begins_anew = self._is_new_run or self._opening in self._answered_openings
        earlier_user = self._latest_user.pop(asker, "")
        in_prompt: Counter[Hashable] = Counter()
        previous: Hashable = None
        last_reply = max((number for number, each in enumerate(messages) if each.role == "assistant"), default=-1)
        was_shown = self._restatements(messages)
        shown, unseen = place, replace(place, outline=[])
        for number, message in enumerate(messages[opening:], opening):
            replied_to = previous
            place = unseen if self._skips_history and number <= last_reply else shown
            for part in message.parts:
                previous = identity = _identity(message.role, part)
                if isinstance(part, ToolCall):
                    self.tool_calls.in_prompt(part, place)
                    continue
                if isinstance(part, ToolResult):
                    self.tool_calls.result_in_prompt(part, place)
                    continue
                in_prompt[identity] += 1
                # Counting misses a repeat once the history is trimmed, or where none is sent.
                is_last = message is messages[-1] and message.role == "user"
                is_said_anew = is_last and (begins_anew or (replied_to, identity) not in self._replies)
                if in_prompt[identity] > self._said[identity] or is_said_anew:
                    is_restated = number <= last_reply and not self._said[identity] and was_shown(message.role, part)
                    self._said[identity] = max(self._said[identity], in_prompt[identity])
                    if not is_restated:
                        self._add_new(message.role, part, place, earlier_user)
                if is_last:
                    self._replies.add((replied_to, identity))
        if len(messages) == opening + 1:
            self._latest_user[asker] = messages[-1].text
        if messages and messages[-1].role == "user":
            self._recent["user"].append(_squeezed(messages[-1].text))
        self._is_new_run = False
        self._skips_history &= last_reply < 0

    def add_answer(self, messages: list[Message], place: Place, cut_off: bool = False) -> None:
        self.tool_calls.start_prompt()
        if messages and self._opening:
            self._answered_openings.add(self._opening)
        start = len(place.outline)
        for message in messages:
            # A provider's own tools have their result in the same answer.
            has_results = any(isinstance(part, ToolResult) for part in message.parts)
            for part in message.parts:
                if isinstance(part, ToolCall):
                    self.tool_calls.requested(part, place)
                    if has_results:
                        self.tool_calls.in_prompt(part, place)
                elif isinstance(part, ToolResult):
                    self.tool_calls.result_in_prompt(part, place)
                else:
                    self._said[_identity(message.role, part)] += 1
                    self._add_new(message.role, part, place)
            if message.text:
                self._recent[message.role].append(_squeezed(message.text))
                self._answers_in_run += 1
        if cut_off:
            added = [item for item in place.outline[start:] if not isinstance(item, list)]
            (added[-1] if added else place.add("assistant")).cut_off = True

    def has_answered(self, text: str) -> bool:
        """Whether one of this run's latest answers holds the text."""
        latest = islice(reversed(self._recent["assistant"]), self._answers_in_run)
        return any(_squeezed(text) in answer for answer in latest)

    def _restatements(self, prompt: list[Message]) -> Callable[[str, Part], bool]:
        """Returns a test for whether a part of this prompt's history is a recent message in another form.

        Apps join an answer's pieces or take out its thinking, and keep a question without the context sent with it.
        """

        @cache
        def replaced(role: str) -> list[str]:
            kept = {_squeezed(message.text) for message in prompt if message.role == role and self._has_said(message)}
            return [text for text in self._recent[role] if text not in kept]

        return lambda role, part: isinstance(part, Text) and any(_squeezed(part.text) in old for old in replaced(role))

    def _is_aside(self, system_prompt: str, messages: list[Message], asker: tuple[str, str]) -> bool:
        """Whether a call has a system prompt of its own, and nothing of the conversation."""
        if system_prompt in self._asides:
            return True
        before = self._latest_system.get(asker)
        if self._is_new_run or not before or before == system_prompt or share_most_lines(before, system_prompt):
            return False
        is_similar = fuzz.ratio(before[:_LONG_PROMPT], system_prompt[:_LONG_PROMPT]) >= _SIMILAR
        return not is_similar and not any(map(self._has_said, messages))

    def _has_said(self, message: Message) -> bool:
        return any(self._said[_identity(message.role, part)] for part in message.parts)

    def _add_aside(self, system_prompt: str, place: Place) -> None:
        if system_prompt and system_prompt not in self._system_prompts:
            place.add("system", text=system_prompt)
            self._system_prompts.add(system_prompt)
            self._asides.add(system_prompt)

    def _add_system_prompt(self, text: str, place: Place, asker: tuple[str, str]) -> None:
        agent, _ = asker
        before = self._latest_system.get(asker)
        if before is None and text not in self._system_prompts:
            # Another step of the agent has a prompt of its own, unless that is plainly a new version.
            of_agent = self._latest_system.get((agent, None), "")
            before = of_agent if share_most_lines(of_agent, text) else None
        if before and before != text:
            place.add("change", role="system", text=line_diff(before, text))
        elif text and text not in self._system_prompts:
            place.add("system", text=text)
        self._system_prompts.add(text)
        self._latest_system[asker] = self._latest_system[agent, None] = text

    def _add_new(self, role: str, part: Part, place: Place, earlier_user: str = "") -> None:
        match part:
            case Text(text) | Reasoning(text) if not text.strip():
                pass
            case Text(text) if role == "user" and len(text) > _LONG_PROMPT and share_most_lines(earlier_user, text):
                # Some agents send one message, and rewrite it for each call.
                place.add("change", role=role, text=line_diff(earlier_user, text))
            case Text(text) if role in ("system", "user", "assistant"):
                place.add(role, text=text)  # type: ignore[arg-type]
            case Reasoning(text):
                place.add("reasoning", text=text)
            case Media():
                place.add("media", role=role, media=(part,))
            case Text(value) | Data(value):
                place.add("data", role=role, value=value)


def _says_nothing(message: Message) -> bool:
    """Whether a message only offers a tool, or stands for a call that is known from its execution."""
    # smolagents describes a call under a role of its own, and Mastra leaves a marker for a call and for its result.
    if message.role in (TOOL_DEFINITION, "tool-call"):
        return True
    match message.parts:
        case [Text(str(text)) | ToolResult(str(text))]:
            return _MARKERS.fullmatch(text) is not None
    return False


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _identity(role: str, part: Part) -> Hashable:
    """Returns what a part keeps when it goes from an answer into later prompts."""
    match part:
        case Text(text) | Reasoning(text):
            # A structured answer is often written out anew.
            value = jsontext.parsed(text := text.strip())
            return role, type(part), text if value is text else jsontext.encode_sorted(value)
        case Data(value):
            return role, Text, jsontext.encode_sorted(value)
        case Media():
            # MLflow stores the same image anew for each call.
            return role, part.data, without_ids(part.url), part.name
    return part.name, part.id
