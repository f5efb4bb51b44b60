"""Deciding, for each request of a replay, whether the recording answers it, the real model, or nobody."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from graphmind.failures.identity import tells_of, telltales
from graphmind.providers.api import MISSHAPEN, Api, ChatApi
from graphmind.providers.messages import ToolCall, ToolResult
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.proxy.http.destinations import Hosts
from graphmind.proxy.http.messages import Reply, Request, refusal
from graphmind.proxy.model.answers import reply_with
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.credentials import placeholders
from graphmind.proxy.model.ending import COMMAND_FAILED
from graphmind.proxy.model.outside import OutsideCall
from graphmind.proxy.model.serving import Source
from graphmind.proxy.model.tool_calls import new_results, result_text
from graphmind.proxy.replay import replies
from graphmind.proxy.replay.matching import Matcher
from graphmind.proxy.replay.outside import OutsideWorld
from graphmind.proxy.replay.recording import RecordedCall, Recording
from graphmind.proxy.replay.renaming import Renaming
from graphmind.proxy.replay.tools import RecordedTools, check_names
from graphmind.proxy.replay.wording import LONGEST_VALUE, paths_to_ignore, with_differences
from graphmind.record.call import Call
from graphmind.record.recorded_tools import ToolMessage
from graphmind.redaction import MASK, mask_text
from graphmind.runs.compare.differences import Difference
from graphmind.runs.model import Execution, Failure
from graphmind.runs.payloads.linediff import from_where_it_differs
from graphmind.text import jsontext

STOPPED = "Graphmind stopped the replay."


class Player:
    """The real model answers from call `live_from` on or, if `live`, from a difference. `say` is told each of those.

    With `accepts`, a request that differs gets the answer of the closest recorded one.
    """

    def __init__(
        self,
        recording: Recording,
        say: Callable[[str], None],
        *,
        ignore: Iterable[str] = (),
        allow: Iterable[str] = (),
        recorded: Iterable[str] = (),
        accepts: bool = False,
        live: bool = False,
        live_from: int | None = None,
    ) -> None:
        self.recording, self.run_id = recording, recording.run_id
        self.replayed = self.asked = self.live_calls = self.accepted = 0
        # Why the replay was stopped.
        self.problem = ""
        # The agent asked for more after all that was recorded.
        self.went_further = False
        # Where the recording told the model of the failure, the agent now told it something else.
        self.passed_failure = False
        self.is_stopped_at_model_call = False
        # The requests that were refused without failing the replay.
        self.refusals: list[str] = []
        # A tool's result that was sent to the model told of the original failure.
        self.saw_failure = False
        self.may_go_live = live or live_from is not None
        self._say, self._live, self._live_from = say, live, live_from
        self.recorded, self.accepts = list(recorded), accepts
        check_names(recording, self.recorded)
        # The paths that would have passed the difference that stopped it.
        self.to_ignore: list[str] = []
        # For each call that was answered: what was recorded, and whether it was accepted though it differs.
        # Each holds the whole conversation so far, so it stays only if the session keeps it for a file.
        self.sources = WeakKeyDictionary[Call, tuple[Execution, bool]]()
        self.renaming = Renaming(recording.folder, str(Path.cwd()))
        self._matcher = Matcher(recording, ignore, self.renaming)
        self.noise, self.unmatched_paths = self._matcher.noise, self._matcher.unmatched_paths
        self.tools = RecordedTools(recording, self.noise, self.renaming, accepts, self._report_tool)
        self._allowed = Hosts(["*"] if self.may_go_live else allow)
        self.world = OutsideWorld(recording, self.noise, self.renaming, self._allowed, accepts, self._report_refusal)
        self._last_answer: object = None
        self._masked_texts: set[str] = set()
        self._lock = threading.Lock()

    def keys(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns the placeholders that an agent with these variables is given."""
        if self.may_go_live:
            return {}
        return placeholders(variables, self.recording.key_variables, keeps_keys=bool(self._allowed))

    @property
    def uncompared(self) -> int:
        """How many masked values the requests had, where a change would not have been noticed."""
        texts = self._masked_texts.union(*map(_masked_in, self.world.compared))
        return sum(text.count(MASK) for text in texts)

    @property
    def has_changed(self) -> bool:
        """Whether anything was asked that the recording lacks, or is left over."""
        world, tools = self.world, self.tools
        was_accepted = any(flag for _, flag in world.sources.values()) or any(
            now is not None for _, now in tools.answered
        )
        is_new = self.live_calls or self.accepted or world.let_through or tools.ran
        return bool(is_new or was_accepted or self.left_over or world.left_over or tools.unused)

    @property
    def left_over(self) -> list[RecordedCall]:
        return list(self._matcher.unused.values())

    @property
    def failure_texts(self) -> list[str]:
        """The texts by which the original failure can be known where all of them are printed. There may be none."""
        return telltales(error) if (error := self._repeatable_error()) else []

    def _repeatable_error(self) -> Failure | None:
        failure = self.recording.failure
        return None if not failure or failure.in_model_call or failure.error.name == COMMAND_FAILED else failure.error

    def source_for(self, call: ModelCall, request: Request) -> Source | None:
        with self._lock:
            self.asked += 1
            self.saw_failure |= self._tells_of_failure(call.input, call.api)
            self.went_further |= not self._matcher.unused
            if not self.problem and (self.live_calls or (self._live_from and self.asked >= self._live_from)):
                return self._go_live()
            try:
                return self._refuse(call) if self.problem else self._answer(call, request)
            except MISSHAPEN as error:
                return self._stop(
                    call, f"Call {self.asked} cannot be replayed, as its recording is damaged: {error!r}."
                )

    def source_for_outside(self, call: OutsideCall, request: Request, in_tool: bool) -> Source | None:
        return self.world.source_for(call, request.destination, in_tool)

    def answer_tool(self, question: ToolMessage) -> ToolMessage:
        return self.tools.answer(question)

    def _report_tool(self, what: str, found: list[Difference]) -> bool:
        self._report_refusal(what, found, fails=not self.may_go_live)
        return self.may_go_live

    def _report_refusal(self, what: str, found: list[Difference], fails: bool) -> None:
        said = with_differences(what, found)
        with self._lock:
            if said in (self.problem, *self.refusals):
                return
            if fails and not self.problem:
                self.problem, self.to_ignore = said, paths_to_ignore(found)
            else:
                self.refusals.append(said)
            self._say(said)

    def _tells_of_failure(self, request: object, api: Api) -> bool:
        if (error := self._repeatable_error()) is None:
            return False
        return any(tells_of(result_text(each), error, is_error=each.is_error) for each in new_results(request, api))

    def _answer(self, call: ModelCall, request: Request) -> Source | None:
        if not (self.recording.is_verbatim or isinstance(call.api, ChatApi)):
            if self.may_go_live:
                self.asked -= 1
                return None
            return self._stop(call, f"Call {self.asked} is no chat, and only `graphmind record` records those.")
        accepted = self.accepted
        if (recorded := self._take(call)) is None:
            is_before_live = bool(self._live_from and not self._live)
            closest = self._matcher.closest(call, before=self._live_from if is_before_live else None)
            if closest is None:
                return self._stop(call, f"Call {self.asked} goes beyond the recording. {_last_said(call)}".strip())
            recorded, found = closest
            self.passed_failure |= self._tells_of_failure(recorded.request, call.api)
            difference = _described(self.asked, recorded, found)
            if not (is_before_live or self.accepts) or recorded.api not in ("", call.api.name):
                # The recorded answer is to the failure, so it must not be kept for a tool that has been fixed.
                is_fixed = self.passed_failure and not self._tells_of_failure(call.input, call.api)
                self.to_ignore = [] if self._live or is_fixed else paths_to_ignore(found)
                return self._stop(call, difference)
            self._say(f"{difference}\nIt comes before call {self._live_from}, so it gets the recorded answer.")
            del self._matcher.unused[recorded.number]
            self.accepted += 1
        if why := replies.why_unusable(recorded):
            return self._stop(call, f"Call {self.asked} is in the recording. {why}")
        # A damaged answer is found here, where it can still be told.
        ready = [self._reply(recorded, call, request)]
        self.replayed += 1
        self._last_answer = recorded.execution.output
        if recorded.has_mask:
            self._masked_texts.update(_masked_in(recorded.request))
        call.replayed, self.sources[call] = True, (recorded.execution, self.accepted > accepted)
        return lambda: ready.pop() if ready else self._reply(recorded, call, request)

    def _take(self, call: ModelCall) -> RecordedCall | None:
        """Returns the recorded call that a request repeats, but for the ids that its tools have made anew."""
        if recorded := self._matcher.take(call):
            # An id that counts as noise must be carried all the same.
            self._learn_ids(recorded, call)
            return recorded
        closest = self._matcher.closest(call)
        return self._matcher.take(call) if closest and self._learn_ids(closest[0], call) else None

    def _learn_ids(self, recorded: RecordedCall, call: ModelCall) -> bool:
        if call.input is recorded.request or not (results := new_results(call.input, call.api)):
            return False
        if self.recording.is_verbatim:
            before = new_results(recorded.request, call.api)
        else:
            parts = [part for message in read_prompt(recorded.request) for part in message.parts]
            before = [part for part in parts if isinstance(part, ToolResult)][-len(results) :]
        by_id = {each.id: each for each in before if each.id}
        pairs = [(by_id.get(now.id, old), now) for old, now in zip(before, results, strict=False)]
        if all(old.result == now.result for old, now in pairs):
            return False
        # A result may name only the id of its call.
        messages = read_prompt(recorded.request) + read_answer(self._last_answer)
        names = {part.id: part.name for each in messages for part in each.parts if isinstance(part, ToolCall)}
        said = jsontext.text([part for each in messages for part in each.parts if not isinstance(part, ToolResult)])

        def is_known(id: str) -> bool:
            return re.search(rf"(?<![\w-]){re.escape(id)}(?![\w-])", said) is not None

        learned = [
            self.renaming.learn(old.result, now.result, now.name or names.get(now.id, ""), is_known)
            for old, now in pairs
        ]
        return any(learned)

    def _reply(self, recorded: RecordedCall, call: ModelCall, request: Request) -> Reply | None:
        recorded = replace(recorded, execution=replies.renamed(recorded.execution, self.renaming))
        if self.recording.is_verbatim or not isinstance(call.api, ChatApi):
            was_retried = recorded.execution.error is not None and self._matcher.is_asked_again(recorded)
            return replies.verbatim_reply(recorded, call, request, was_retried)
        if recorded.execution.output is None or recorded.execution.status == "error":
            return replies.rebuilt_error(recorded.execution.error, call)
        response = replies.rebuilt_response(recorded, call, call.api)
        self._matcher.note_answer(call, response)
        return reply_with(response, call, request)

    def _stop(self, call: ModelCall, problem: str) -> Source | None:
        if self._live:
            self._say(f"{problem}\nThe real model answers from here on.")
            return self._go_live()
        self.problem, self.is_stopped_at_model_call = problem, True
        self._say(problem)
        return self._refuse(call)

    def _go_live(self) -> Source | None:
        self.live_calls += 1
        return None

    def _refuse(self, call: ModelCall) -> Source:
        call.is_refused = True
        # Without the values: an agent that printed them would seem to meet the original failure again.
        message = f"{STOPPED} {self.problem.splitlines()[0].partition('. ')[0].rstrip('.:')}."
        return lambda: refusal(call.api.error(400, message))


def _masked_in(value: object, key: str = "") -> Iterator[str]:
    """Yields each text with a masked value, after its key. A conversation repeats them, so they count as a set."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _masked_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _masked_in(item, key)
    elif isinstance(value, str) and MASK in value:
        yield f"{key}: {value}"


def _described(number: int, recorded: RecordedCall, found: list[Difference]) -> str:
    other = (
        "the recording" if recorded.number == number else f"the recording, in which call {recorded.number} is closest"
    )
    return with_differences(f"Call {number} differs from {other}:", found)


def _last_said(call: ModelCall) -> str:
    results, messages = new_results(call.input, call.api), read_prompt(call.input)
    text = result_text(results[-1]) if results else messages[-1].text if messages else ""
    shown = from_where_it_differs(" ".join(mask_text(text).split()), "", LONGEST_VALUE)
    return text and f"It ends with {'the tool result' if results else 'the message'}: {shown}"
