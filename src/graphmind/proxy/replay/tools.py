"""Answering the calls of the tools that a replay does not run."""

import threading
from collections.abc import Callable
from typing import Any

from graphmind.errors import InputError
from graphmind.proxy.replay import replies
from graphmind.proxy.replay.matching import least_different
from graphmind.proxy.replay.recording import Recording, is_cut
from graphmind.proxy.replay.renaming import Renaming
from graphmind.record.recorded_tools import ToolMessage
from graphmind.redaction import MASK
from graphmind.runs.compare.differences import Difference
from graphmind.runs.compare.noise import Noise
from graphmind.runs.model import Execution
from graphmind.runs.payloads import masking
from graphmind.text import jsontext


class RecordedTools:
    """`report` is told why a call has no answer, with its differences, and returns whether the tool may run instead."""

    def __init__(
        self,
        recording: Recording,
        noise: Noise,
        renaming: Renaming,
        accepts: bool,
        report: Callable[[str, list[Difference]], bool],
    ) -> None:
        # How many calls had no answer, and were run after all.
        self.ran = 0
        self.unused = list(recording.tool_calls)
        # Each call that was answered, with the input that it now had if that was accepted in place of its own.
        self.answered: list[tuple[Execution, Any]] = []
        self._noise, self._renaming, self._accepts, self._report = noise, renaming, accepts, report
        self._lock = threading.Lock()

    def answer(self, question: ToolMessage) -> ToolMessage:
        with self._lock:
            now = self._content(question.input)
            of_tool = (each for each in self.unused if each.name == question.tool)
            compared = ((each, self._content(self._renaming.forward(each.input)), now) for each in of_tool)
            recorded, found = least_different(compared) or (None, [])
            why = "The recording has no more calls of it." if recorded is None else _why_unusable(recorded)
            if recorded and not why and (self._accepts or not found):
                self.unused.remove(recorded)
                self.answered.append((recorded, question.input if found else None))
                return ToolMessage(output=self._renaming.forward(recorded.output), error=recorded.error)
        problem = (
            f"The tool {question.tool} has no recorded answer. {why or 'Its arguments differ from the recording:'}"
        )
        if self._report(problem, found):
            self.ran += 1
            return ToolMessage(must_run=True)
        return ToolMessage(refusal=f"Graphmind stopped the replay at a call of {question.tool}.")

    def _content(self, input: Any) -> Any:
        return self._noise.remove(masking.mask(input), "arguments")


def check_names(recording: Recording, names: list[str]) -> None:
    """A misspelt name would let the real tool run."""
    if unknown := [name for name in names if name not in recording.tool_names]:
        known = f" It has calls of {', '.join(sorted(recording.tool_names))}." if recording.tool_names else ""
        raise InputError(
            f"The recording has no call of the tool {unknown[0]!r} to answer from.{known} "
            "Put @graphmind.tool on the function, or mcp-proxy before its server, and record it again."
        )


def _why_unusable(recorded: Execution) -> str:
    if is_cut(recorded.output) or recorded.status not in ("ok", "error"):
        return "Its result was not recorded whole."
    return replies.ALTERED if MASK in jsontext.text(recorded.output) and not recorded.error else ""
