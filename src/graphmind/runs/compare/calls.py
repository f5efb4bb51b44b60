"""A run's executions, ready to compare: without noise, in brief, and in an order that timing does not change."""

import hashlib
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from msgspec import Struct

from graphmind.failures.identity import MAX_MESSAGE
from graphmind.redaction import MASK
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.compare.noise import Noise, Place
from graphmind.runs.model import MILLISECOND, OWN_REPORTER, Execution
from graphmind.runs.rows import Row, is_embedding
from graphmind.runs.store import Reader
from graphmind.text import jsontext
from graphmind.text.names import without_ids

# These mostly hand on what a model or tool produced.
STEP_KINDS = ("agent", "chain", "custom", "server")
# JavaScript rounds a start to the millisecond, so neighbours may seem to overlap.
_CLOCK_ERROR = 2 * MILLISECOND
# The attributes in which the conventions say how a model was asked, and which tools it was offered.
_SETTING = re.compile(
    r"(?:gen_ai\.request|ai\.settings|llm\.request)\.(?!model$|type$|stream|max_?[rR]etries$|headers).+"
    r"|llm\.invocation_parameters|llm\.tools\..+|gen_ai\.tool\.definitions|ai\.prompt\.tool(?:s|Choice)"
)
# What a plain span says of its request. A host or a port may be new in every run.
_REQUEST = ("db.query.text", "db.statement", "http.response.status_code", "http.status_code")
# What OpenInference leaves in place of hidden content.
_HIDDEN = "__REDACTED__"


class ComparedCall(Struct, gc=False, eq=False):
    """An execution in brief. Payloads with equal digests mean the same, and a null one has an empty digest."""

    row: Row
    # Without the ids that are new in every run.
    node: str
    # The node again, except for a model call: its node is often named after a model, and another may do its job.
    purpose: str
    kind: str
    input: bytes
    output: bytes
    settings: bytes
    depth: int = 0
    parallel: bool = False


class CallContent(Struct):
    """An execution's payloads without their noise."""

    input: Any
    output: Any
    settings: dict[str, Any]


class Cleaner:
    """Takes the noise out of the executions of both runs."""

    def __init__(self, run_times: Sequence[float], ignore: Sequence[str]) -> None:
        self.noise = Noise(run_times, ignore)
        self._to_show = Noise(run_times, ignore, as_recorded=True)
        self._lasting_id = cache(without_ids)
        # Most inputs of one run are in the other too, byte for byte.
        self._inputs: dict[tuple[str, Place], bytes] = {}
        self.met_a_mask = False

    def content(self, execution: Execution) -> CallContent:
        noise = self._to_show
        return CallContent(_input(execution, noise), _output(execution, noise), _settings(execution, noise))

    def output(self, execution: Execution) -> bytes:
        return _digest(_output(execution, self.noise))

    def call(self, row: Row, execution: Execution) -> ComparedCall:
        """Returns the call with the digest of its output as it was recorded."""
        # A row has no digest if its input is in a duplicate or a log record.
        recorded = row.meta.input_digest, _place_of_input(execution)
        if not row.meta.input_digest or recorded not in self._inputs:
            self._inputs[recorded] = self._noted(_input(execution, self.noise))
        node = self._lasting_id(row.node)
        return ComparedCall(
            row,
            node=node,
            purpose=node if execution.kind != "llm" else "embedding" if is_embedding(row) else "answer",
            kind=execution.kind,
            input=self._inputs[recorded],
            output=b"" if execution.output == _HIDDEN else self._noted(execution.output),
            settings=_digest(_settings(execution, self.noise) or None) if execution.attributes else b"",
        )

    def _noted(self, payload: Any) -> bytes:
        """Returns the payload's digest, and notes whether a credential in it was masked."""
        if payload is None:
            return b""
        encoded = jsontext.encode(payload)
        self.met_a_mask |= MASK.encode() in encoded
        return _digest_of(encoded)


class Side:
    """One of the two runs that are compared."""

    def __init__(self, reader: Reader, tree: Tree, cleaner: Cleaner) -> None:
        self.tree, self.run, self.app = tree, tree.run, reader.app_of(tree.run)
        self._reader, self._cleaner = reader, cleaner
        self._calls = self._read_calls()
        self._tools_have_input = any(call.kind == "tool" and call.input for call in self._calls.values())
        self._tools_have_output = any(call.kind == "tool" and call.output for call in self._calls.values())
        self.has_content = any(call.input or call.output for call in self._calls.values())

    def outputs(self) -> set[bytes]:
        return {call.output for call in self._calls.values()}

    def in_order(self, other_outputs: set[bytes]) -> list[ComparedCall]:
        """Returns the calls. An output loses its noise only if the other run does not have it, noise and all."""
        rows = [call.row for call in self._calls.values() if call.output and call.output not in other_outputs]
        for row, execution in zip(rows, self._reader.executions(self.run, rows), strict=True):
            self._calls[row.key].output = self._cleaner.output(execution)
        return _in_order(self.tree, self._calls)

    def content(self, call: ComparedCall) -> CallContent:
        (execution,) = self._reader.executions(self.run, [call.row], attributes=_has_settings(call.row))
        return self._cleaner.content(execution)

    def error(self, call: ComparedCall) -> Any:
        """Returns the call's error without its noise. A row has only the start of a long message."""
        if (error := call.row.meta.error) and len(error.message) >= MAX_MESSAGE:
            (execution,) = self._reader.executions(self.run, [call.row])
            error = execution.error or error
        return error and self._cleaner.noise.remove(f"{error.name}: {error.message}".strip(": "))

    def lacks_input(self, call: ComparedCall) -> bool:
        """Whether the call's input was not recorded, as against being null."""
        if call.kind == "tool":
            return not self._tools_have_input
        return not call.input if call.kind == "llm" else not self.has_content

    def lacks_output(self, call: ComparedCall) -> bool:
        """Whether the call's output was not recorded, as against being null."""
        if call.output or call.row.status != "ok":
            return False
        if call.kind == "llm":
            return not is_embedding(call.row)
        # A row says that there was an output also when that was hidden before it was stored.
        return call.row.meta.has_output or (self.lacks_input(call) and not self._tools_have_output)

    def _read_calls(self) -> dict[str, ComparedCall]:
        calls = {}
        for with_attributes in (True, False):
            rows = [row for row in self.tree.rows if _has_settings(row) == with_attributes]
            for row, execution in zip(rows, self._reader.executions(self.run, rows, with_attributes), strict=True):
                calls[row.key] = self._cleaner.call(row, execution)
        return calls


def _has_settings(row: Row) -> bool:
    """Whether its attributes are compared, as those of a model call, a query or an HTTP request are."""
    return row.meta.kind == "llm" or (row.meta.kind == "custom" and not row.meta.input_digest)


def _input(execution: Execution, noise: Noise) -> Any:
    return None if execution.input in (None, _HIDDEN) else noise.remove(execution.input, _place_of_input(execution))


def _output(execution: Execution, noise: Noise) -> Any:
    return None if execution.output in (None, _HIDDEN) else noise.remove(execution.output, _place(execution))


def _place_of_input(execution: Execution) -> Place:
    return "arguments" if execution.kind == "tool" else _place(execution)


def _place(execution: Execution) -> Place:
    return "content" if execution.kind in ("llm", "tool") or execution.reporter == OWN_REPORTER else "step"


def _settings(execution: Execution, noise: Noise) -> dict[str, Any]:
    if execution.kind != "llm":
        return {key: noise.remove(execution.attributes[key]) for key in _REQUEST if key in execution.attributes}
    settings = {key: value for key, value in execution.attributes.items() if _SETTING.fullmatch(key)}
    # Each setting goes by its own name, so that it reads, and can be ignored, alike in every convention.
    if isinstance(parameters := jsontext.parsed(settings.get("llm.invocation_parameters")), dict):
        del settings["llm.invocation_parameters"]
        settings |= {key: value for key, value in parameters.items() if key not in ("model", "model_name")}
    named = {re.sub(r"^\w+\.(?:request|settings)\.", "", key): value for key, value in settings.items()}
    cleaned: dict[str, Any] = noise.remove(named, "step") if named else {}
    return cleaned


def _digest(payload: Any) -> bytes:
    return b"" if payload is None else _digest_of(jsontext.encode(payload))


def _digest_of(encoded: bytes) -> bytes:
    return hashlib.blake2b(encoded, digest_size=16).digest()


def _in_order(tree: Tree, calls: dict[str, ComparedCall]) -> list[ComparedCall]:
    """Returns the calls depth first. Siblings that have no order of their own are put in one by their content."""
    branches = cache(partial(_branch_digests, tree, calls))
    for siblings in list(tree.children.values()):
        groups = _unordered_groups(siblings)
        for group in groups:
            if len(group) > 1:
                group.sort(key=lambda row: (calls[row.key].node, calls[row.key].input, branches()[row.key]))
                for row in group:
                    calls[row.key].parallel = True
        siblings[:] = [row for group in groups for row in group]
    ordered = [calls[row.key] for row in tree.depth_first()]
    for call in ordered:
        parent = tree.parents[call.row.key]
        call.depth = calls[parent.key].depth + 1 if parent else 0
    return ordered


def _branch_digests(tree: Tree, calls: dict[str, ComparedCall]) -> dict[str, bytes]:
    """Returns a digest of each call together with all below it, which tells apart calls of one input."""
    branches: dict[str, bytes] = {}
    for row in reversed(list(tree.depth_first())):
        call, children = calls[row.key], tree.children.get(row.key, ())
        below = b"".join(sorted(branches.get(child.key, b"") for child in children))
        whole = call.node.encode() + call.input + call.output + row.status.encode() + below
        branches[row.key] = hashlib.blake2b(whole, digest_size=8).digest()
    return branches


def _unordered_groups(siblings: list[Row]) -> list[list[Row]]:
    """Groups the siblings that overlap in time, and the tool calls that follow one model call."""
    groups: list[list[Row]] = []
    after_model = False
    for group in _overlapping(siblings):
        follows_tools = after_model and groups[-1][0].meta.kind == groups[-1][-1].meta.kind == "tool"
        if follows_tools and all(row.meta.kind == "tool" for row in group):
            groups[-1] += group
        else:
            groups.append(group)
            after_model |= group[0].meta.kind == "llm"
    return groups


def _overlapping(siblings: list[Row]) -> list[list[Row]]:
    groups: list[list[Row]] = []
    reached = 0
    for row in siblings:
        both_tools = groups and groups[-1][-1].meta.kind == row.meta.kind == "tool"
        if min(reached, row.finished) - row.started > (0 if both_tools else _CLOCK_ERROR):
            groups[-1].append(row)
            reached = max(reached, row.finished)
        else:
            groups.append([row])
            reached = row.finished
    # By their middles, since a rounded start can put a long call before the short one that it follows.
    return sorted(groups, key=lambda group: group[0].started + group[0].finished)
