"""Deciding, for each request of a replay, whether the recording answers it, the real model, or nobody."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec import UNSET

from graphmind.failures.identity import tells_of, telltales
from graphmind.providers.api import MISSHAPEN, Api, ChatApi
from graphmind.providers.reader import read_prompt
from graphmind.proxy.http.destinations import Hosts
from graphmind.proxy.http.messages import Reply, Request, refusal
from graphmind.proxy.model.answers import reply_with
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.command import COMMAND_FAILED
from graphmind.proxy.model.credentials import placeholders
from graphmind.proxy.model.outside import OutsideCall
from graphmind.proxy.model.session import Source
from graphmind.proxy.model.tool_calls import new_results, result_text
from graphmind.proxy.replay import replies
from graphmind.proxy.replay.matching import Matcher
from graphmind.proxy.replay.outside import OutsideWorld
from graphmind.proxy.replay.recording import RecordedCall, Recording
from graphmind.redaction import MASK, mask_text
from graphmind.runs.compare.differences import Difference
from graphmind.runs.model import Failure
from graphmind.runs.payloads.linediff import from_where_it_differs, line_diff
from graphmind.text import jsontext

_MOST_SHOWN = 5
_LONGEST_VALUE = 400
_LONGEST_DIFF = 4000


class Player:
    """The real model answers from call `live_from` on or, if `live`, from a difference. `say` is told each of those."""

    def __init__(
        self,
        recording: Recording,
        say: Callable[[str], None],
        *,
        ignore: Iterable[str] = (),
        allow: Iterable[str] = (),
        live: bool = False,
        live_from: int | None = None,
    ) -> None:
        self.recording, self.run_id = recording, recording.run_id
        self.replayed = self.asked = self.live_calls = 0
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
        self._matcher = Matcher(recording, ignore)
        self._allowed = Hosts(["*"] if self.may_go_live else allow)
        self.world = OutsideWorld(recording, self._matcher.noise, self._allowed, self._report_refusal)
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

    def _report_refusal(self, what: str, found: list[Difference], fails: bool) -> None:
        said = _with_differences(what, found)
        with self._lock:
            if said in (self.problem, *self.refusals):
                return
            if fails and not self.problem:
                self.problem = said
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
        if (recorded := self._matcher.take(call)) is None:
            is_before_live = bool(self._live_from and not self._live)
            closest = self._matcher.closest(call, before=self._live_from if is_before_live else None)
            if closest is None:
                return self._stop(call, f"Call {self.asked} goes beyond the recording. {_last_said(call)}".strip())
            recorded, found = closest
            self.passed_failure |= self._tells_of_failure(recorded.request, call.api)
            difference = _described(self.asked, recorded, found)
            if not is_before_live or recorded.api not in ("", call.api.name):
                return self._stop(call, difference)
            self._say(f"{difference}\nIt comes before call {self._live_from}, so it gets the recorded answer.")
            del self._matcher.unused[recorded.number]
        if why := replies.why_unusable(recorded):
            return self._stop(call, f"Call {self.asked} is in the recording. {why}")
        self._reply(recorded, call, request)  # A damaged answer is found here, where it can still be told.
        self.replayed += 1
        if recorded.has_mask:
            self._masked_texts.update(_masked_in(recorded.request))
        call.replayed = True
        return lambda: self._reply(recorded, call, request)

    def _reply(self, recorded: RecordedCall, call: ModelCall, request: Request) -> Reply | None:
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
        message = f"Graphmind stopped the replay. {self.problem.splitlines()[0].partition('. ')[0].rstrip('.:')}."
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
    return _with_differences(f"Call {number} differs from {other}:", found)


def _with_differences(heading: str, found: list[Difference]) -> str:
    lines = [heading]
    for difference in found[:_MOST_SHOWN]:
        lines += [f"  at {difference.path}", *(f"    {line}" for line in _values(difference).split("\n"))]
    return "\n".join(lines + ["  and elsewhere"] * (len(found) > _MOST_SHOWN))


def _values(difference: Difference) -> str:
    a, b = difference.a, difference.b
    if isinstance(a, str) and isinstance(b, str) and "\n" in a + b:
        return line_diff(a, b)[:_LONGEST_DIFF]
    a, b = ("(nothing)" if value is UNSET else jsontext.text(value) for value in (a, b))
    recorded, now = from_where_it_differs(a, b, _LONGEST_VALUE), from_where_it_differs(b, a, _LONGEST_VALUE)
    return f"recorded: {recorded}\nnow:      {now}"


def _last_said(call: ModelCall) -> str:
    results, messages = new_results(call.input, call.api), read_prompt(call.input)
    text = result_text(results[-1]) if results else messages[-1].text if messages else ""
    shown = from_where_it_differs(" ".join(mask_text(text).split()), "", _LONGEST_VALUE)
    return text and f"It ends with {'the tool result' if results else 'the message'}: {shown}"
