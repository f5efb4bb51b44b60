"""The tool calls that a conversation shows: one answer asks for each, and a later request has its result."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from graphmind.failures.results import ToolOutcome, of_result
from graphmind.failures.tracebacks import begins_in, raised_in
from graphmind.providers.api import Api, ChatApi
from graphmind.providers.messages import ToolCall, ToolResult
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.exceptions import ProgramExceptions
from graphmind.proxy.model.proxied import error_without
from graphmind.record.call import Call
from graphmind.redaction.known import KnownSecrets
from graphmind.runs.model import INFERRED_REPORTER, Execution, Failure, Status
from graphmind.text import jsontext

# Items without a result that are read past, so that a long prompt costs no more than a short one.
_MOST_PASSED = 12
_MOST_EARLY = _MOST_FAILURES = 256


class InferredCall(Call):
    """It lasts from the answer to the next request, and so includes whatever else the agent did in between."""

    secrets: KnownSecrets
    # The inputs of the calls that a crash may have come from, if it does not tell which of several.
    possible_inputs: Sequence[object] = ()
    outcome: ToolOutcome | None = None

    def execution(self) -> Execution:
        execution = super().execution()
        execution.reporter = INFERRED_REPORTER
        payloads = [execution.input, execution.output, list(self.possible_inputs)]
        execution.input, execution.output, inputs = self.secrets.masked(payloads, bool(self.error))
        execution.error = self.error and error_without(self.secrets, self.error)
        if self.outcome and self.outcome.declined:
            reason = self.secrets.masked_text(self.outcome.reason)
            execution.declined, execution.attributes = self.outcome.declined, {"reason": reason} if reason else {}
        elif execution.status == "aborted" and not self.outcome:
            execution.attributes = {"note": "The model asked for this call, and the agent ended without answering."}
        elif execution.status == "ok":
            execution.attributes = {"note": "Read from the conversation, which does not show every failure of a tool."}
        elif self.possible_inputs:
            note = "The stack does not tell which of this tool's calls raised. It had one of the possible inputs."
            execution.attributes = {"note": note, "possibleInputs": inputs}
        return execution


class ToolCalls:
    def __init__(
        self,
        new_call: Callable[[str, ModelCall], InferredCall],
        finish: Callable[[Call, Status, int], None],
        exceptions: ProgramExceptions,
    ) -> None:
        self._new_call, self._finish, self._exceptions = new_call, finish, exceptions
        self.failures: deque[tuple[str, Failure]] = deque(maxlen=_MOST_FAILURES)  # Each after its node's id.
        self.succeeded: set[str] = set()  # The ids of those nodes.
        self._lock = threading.Lock()
        # By the call's id or, for Gemini, which may give none, by the tool's name.
        self._waiting: defaultdict[str, deque[InferredCall]] = defaultdict(deque)
        # An agent may be quicker with a result than we are at reading the answer that asked for it.
        self._early: deque[tuple[ToolResult, int]] = deque(maxlen=_MOST_EARLY)

    def asked_for_in(self, call: ModelCall) -> None:
        """Notes the calls that an answer asks for."""
        answer = read_answer(call.response) if isinstance(call.api, ChatApi) else []
        with self._lock:
            asked = [part for message in answer for part in message.parts if isinstance(part, ToolCall) and part.name]
            for part in asked:
                tool = self._new_call(part.name, call)
                tool.input, tool.started = part.arguments, call.answered
                self._exceptions.add_call(tool)
                self._waiting[part.id or part.name].append(tool)
            for early in [early for early in self._early if early[1] > call.started]:
                if self._answer(*early):
                    self._early.remove(early)

    def answered_in(self, call: ModelCall) -> None:
        """Finishes the calls whose results a request brings."""
        for result in new_results(call.input, call.api):
            with self._lock:
                if not self._answer(result, call.started):
                    self._early.append((result, call.started))

    @property
    def is_any_waiting(self) -> bool:
        return bool(self._waiting)

    def maker_of(self, request: object) -> InferredCall | None:
        """Returns the call that made a request: the only one waiting, or the only one whose arguments it holds."""
        with self._lock:
            tools = self._all_waiting()
            if len(tools) > 1:
                text = jsontext.text(request)
                tools = [tool for tool in tools if _has_arguments(text, tool.input)]
            return tools[0] if len(tools) == 1 else None

    def end_makers(self) -> None:
        """Finishes the calls that made requests but never got a result, as a tool whose result ends the run does."""
        with self._lock:
            tools = [tool for tool in self._all_waiting() if tool.has_children]
        for tool in tools:
            self._finish(tool, "aborted", time.time_ns())

    def _all_waiting(self) -> list[InferredCall]:
        return [tool for tools in self._waiting.values() for tool in tools]

    def end_unanswered(self, crash: Failure | None) -> Failure | None:
        """Finishes the calls that never got a result. If the agent's crash came from one, returns that call's error."""
        with self._lock:
            tools = self._all_waiting()
        raised = {name: crash and raised_in(crash, name) for name in {tool.name for tool in tools}}
        if suspects := [tool for tool in tools if raised[tool.name]]:
            failed = suspects[-1]
            failed.error = (cause := raised[failed.name]) and Failure(*cause)
            if len(suspects) > 1:
                failed.possible_inputs, failed.input = [tool.input for tool in suspects], None
        for tool in tools:
            self._end(tool, "error" if tool.error else "aborted", time.time_ns())
        return suspects[-1].error if suspects else None

    def end_with_logged(self, error: Failure, at: int) -> InferredCall | None:
        """Finishes and returns the waiting call that an exception came out of, which the program logged."""
        with self._lock:
            for key, tools in self._waiting.items():
                tool = tools[0]
                if tool.started <= at and not begins_in(error, tool.name) and (cause := raised_in(error, tool.name)):
                    others = [
                        each.input for each in self._all_waiting() if each.name == tool.name and each.started <= at
                    ]
                    if len(others) > 1:
                        tool.possible_inputs, tool.input = others, None
                    tool.error = Failure(*cause)
                    self._end(self._stop_waiting(key), "error", at)
                    return tool
        return None

    def _stop_waiting(self, key: str) -> InferredCall:
        tool = self._waiting[key].popleft()
        if not self._waiting[key]:
            del self._waiting[key]
        return tool

    def _end(self, tool: InferredCall, status: Status, at: int) -> None:
        self._exceptions.remove_call(tool)
        if tool.error:
            self.failures.append((f"tool:{tool.name}", tool.error))
        elif status == "ok":
            self.succeeded.add(f"tool:{tool.name}")
        self._finish(tool, status, at)

    def _answer(self, result: ToolResult, at: int) -> bool:
        key = result.id if result.id in self._waiting else result.name
        if key not in self._waiting:
            return False
        tool = self._stop_waiting(key)
        tool.output, tool.started = result.result, min(tool.started, at)
        tool.size += len(text := result_text(result))
        outcome = of_result(tool.name, tool.input, result.result, is_error=result.is_error)
        cause = self._exceptions.take_for(tool, text) or outcome.cause
        tool.error, tool.outcome = cause and Failure(*cause), outcome
        self._end(tool, "error" if cause else outcome.status, at)
        return True


def _has_arguments(text: str, arguments: object) -> bool:
    values = [value for value in arguments.values() if isinstance(value, str)] if isinstance(arguments, dict) else []
    return bool(values) and all(jsontext.text(value)[1:-1] in text for value in values)


def result_text(result: ToolResult) -> str:
    return jsontext.as_text(result.result)


def new_results(request: object, api: Api) -> list[ToolResult]:
    """Returns the results that follow the model's last turn in a request."""
    history = request.get(api.history) if isinstance(api, ChatApi) and isinstance(request, dict) else None
    results: list[ToolResult] = []
    passed = 0
    for item in reversed(history) if isinstance(history, list) else ():
        messages = read_prompt([item])
        found = [part for message in messages for part in message.parts if isinstance(part, ToolResult)]
        results += reversed(found)
        passed += not found
        # The Responses API lets each result follow its own call.
        is_call = isinstance(item, dict) and str(item.get("type")).endswith("_call")
        if passed > _MOST_PASSED or (not is_call and any(message.role == "assistant" for message in messages)):
            break
    return results[::-1]
