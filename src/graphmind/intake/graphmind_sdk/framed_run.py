"""One run's frames, put together into executions."""

from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from graphmind.intake.graphmind_sdk.frames import ENDINGS, Frame
from graphmind.providers.usage import Usage, UsageKeys
from graphmind.runs.model import KINDS, MILLISECOND, Execution, Failure, Kind, RunUpdate, Status
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES, label
from graphmind.text import jsontext

_TAKEN = frozenset("nodeId parentId kind name instanceId input output usage durationMs status injected heldMs".split())
_USAGE = UsageKeys(
    input="inputTokens",
    output="outputTokens",
    cache_read="cacheReadTokens cachedInputTokens",
    cache_write="cacheWriteTokens cacheCreationTokens",
    reasoning="reasoningTokens",
)
# Added between frames of the same millisecond, so that they keep their order.
_TICK = 1000
_LONGEST_ID = 250


class FramedRun:
    def __init__(self, id: str, app: str = "") -> None:
        self.id = id
        self.app = app
        self.finished = False
        self._update: RunUpdate | None = None
        self._changed: dict[str, Execution] = {}
        # By node and then by id, oldest first.
        self._open: dict[str, dict[str, Execution]] = {}
        # For a node and the instance id that the client gave it, the ids of the open executions.
        self._instances: dict[tuple[str, str], list[str]] = {}
        self._latest: dict[str, str] = {}
        self._ids: set[str] = set()
        self._streams: dict[str, _Stream] = {}
        # By an open execution's id: when it last failed, and how long it was paused between its attempts.
        self._failed_at: dict[str, int] = {}
        self._between_attempts: Counter[str] = Counter()
        # By the pause's id.
        self._paused: dict[str, Execution | None] = {}
        self._root: Execution | None = None
        self._has_error = False
        self._time = self._began = 0

    def resume(self, ids: Iterable[tuple[str, str]], running: Iterable[Execution], has_error: bool) -> None:
        """Goes on from what is stored: each execution's node and id, and the unfinished ones whole."""
        self._has_error = has_error
        for node, id in ids:
            self._latest[node] = id
            self._ids.add(id)
        for execution in running:
            self._opened(execution, execution.id.partition("~")[0])
            if isinstance(execution.output, str):
                self._streams[execution.id] = _Stream()
                self._streams[execution.id].add("text", execution.output)

    def take(self, frame: Frame) -> None:
        """A frame of an unknown type is passed over."""
        if handle := _HANDLERS.get(frame.type):
            time = int(frame.ts * 1000) * 1000
            self._time = self._time + _TICK if 0 <= self._time - time < MILLISECOND else time
            self._began = self._began or self._time
            handle(self, frame)

    def mark_undecided(self, pause_id: str) -> None:
        """Records that nobody decided this pause. Call it before taking the frame that ends the pause."""
        if execution := self._paused.get(pause_id):
            execution.released_undecided = True
            self._changed[execution.id] = execution

    def recall_pause(self, frame: Frame) -> bool:
        """Takes the start of a pause that an earlier connection reported. Returns whether it was unknown."""
        is_unknown = frame.text("pauseId") not in self._paused
        if is_unknown:
            self._pause_began(frame)
        return is_unknown

    def news(self) -> tuple[list[Execution], list[RunUpdate]]:
        """What has changed since it was last asked."""
        changed, update, self._changed, self._update = self._changed, self._update, {}, None
        return list(map(self.as_of_now, changed.values())), [update] if update else []

    def as_of_now(self, execution: Execution) -> Execution:
        if execution.status != "running":
            return execution
        execution = copy(execution)
        if stream := self._streams.get(execution.id):
            execution.output = stream.whole()
        return execution

    def open_execution(self, frame: Frame) -> Execution | None:
        """Without an instance id, the node's latest."""
        node = label(frame.text("nodeId"))
        candidates = self._open.get(node, {})
        if instance := _instance(frame):
            ids = self._instances.get((node, instance)) or self._instances.get((node, ""))
            return candidates[ids[-1]] if ids else None
        return next(reversed(candidates.values()), None)

    def _run_started(self, frame: Frame) -> None:
        update, meta = self._updated(), frame.fields("meta")
        update.app = self.app = frame.text("app") or self.app
        update.name, update.started = str(meta.get("name") or update.name), update.started or self._time
        # The run that an SDK makes up for calls outside any never ends, so its calls decide its status.
        update.status = None if meta.get("implicit") else update.status or "running"

    def _run_finished(self, frame: Frame) -> None:
        update, self.finished = self._updated(), True
        update.status, update.finished = _ending(frame, failed=False), self._time
        # Errors belong to executions, so make one for a run's error that no node reported.
        if update.status == "error" and frame.payload.get("error") and not self._has_error:
            execution = self._new(f"run~{frame.seq}", "agent", self.app or "run")
            execution.started, execution.finished = self._began, self._time
            execution.status, execution.error = "error", _failure(frame)

    def _hinted(self, frame: Frame) -> None:
        self._updated().planned = [str(node["nodeId"]) for node in frame.items("nodes") if node.get("nodeId")]

    def _started(self, frame: Frame) -> Execution:
        node, instance = label(frame.text("nodeId")), _instance(frame)
        kind, name = kind_and_name(frame)
        # Clients number steps node by node, so an instance id alone may not be the run's only one.
        id = instance if instance and instance not in self._ids else f"{instance}~{frame.seq}"
        execution = self._new(id, kind, name)
        execution.node_id = node or label(f"{kind}:{execution.name}")
        execution.input, execution.model = frame.payload.get("input"), _model(frame)
        execution.attributes = _others(frame)
        parent = label(frame.text("parentId"))
        if parent in self._latest:
            execution.parent_id = next(reversed(self._open.get(parent, {})), self._latest[parent])
        elif self._root:
            execution.parent_id = self._root.id
        self._opened(execution, instance)
        return execution

    def _failed(self, frame: Frame) -> None:
        execution = self.open_execution(frame) or self._started(frame)
        if execution.error:
            self._next_attempt(execution, frame, began=self._failed_at.get(execution.id, self._time))
        execution.error, self._has_error = _failure(frame), True
        self._failed_at[execution.id] = self._time
        self._changed[execution.id] = execution

    def _pause_began(self, frame: Frame) -> None:
        self._paused[frame.text("pauseId")] = self.open_execution(frame)

    def _pause_ended(self, frame: Frame) -> None:
        execution = self._paused.pop(frame.text("pauseId"), None)
        if frame.text("action") == "abort":
            self._updated().aborted_by_user = True
        if execution and execution.error and execution.status == "running" and frame.text("action") == "retry":
            self._next_attempt(execution, frame, began=self._time)

    def _next_attempt(self, execution: Execution, frame: Frame, *, began: int) -> None:
        """Makes the failed attempt an execution of its own. The open one goes on as the next, and keeps its id."""
        failed = copy(self.as_of_now(execution))
        failed.id, failed.attempt = f"{execution.id}~{frame.seq}", execution.attempt or 1
        failed.status, failed.finished = "error", self._failed_at.pop(execution.id, began)
        self._between_attempts[execution.id] += began - failed.finished
        self._streams.pop(execution.id, None)
        execution.started, execution.attempt, execution.error = began, failed.attempt + 1, None
        self._changed |= {failed.id: failed, execution.id: execution}

    def _streamed(self, frame: Frame) -> None:
        if execution := self.open_execution(frame):
            stream = self._streams.setdefault(execution.id, _Stream())
            for delta in frame.items("deltas"):
                if isinstance(text := delta.get("v"), str):
                    stream.add(str(delta.get("t") or "text"), text)
            self._changed[execution.id] = execution

    def _finished(self, frame: Frame) -> None:
        duration = int((frame.number("durationMs") or 0) * MILLISECOND)
        if (execution := self.open_execution(frame)) is None:
            # Its start was lost, as happens when a client's buffer overflows before it connects.
            execution = self._started(frame)
            execution.started -= duration
        self._closed(execution)
        stream, output = self._streams.pop(execution.id, None), frame.payload.get("output")
        execution.output = stream.whole() if stream and output is None else output
        # The frame's times are those of all attempts together.
        is_timed = frame.number("durationMs") is not None and not execution.attempt
        execution.finished = execution.started + duration if is_timed else self._time
        held = int((frame.number("heldMs") or 0) * MILLISECOND)
        execution.held = max(0, held - self._between_attempts.pop(execution.id, 0))
        self._failed_at.pop(execution.id, None)
        execution.status, execution.usage = _ending(frame, failed=execution.error is not None), _usage(frame)
        if execution.status == "error" and not execution.error:
            execution.error, self._has_error = _failure(frame), True
        execution.injected = frame.payload.get("injected") is True
        execution.model = _model(frame) or execution.model
        execution.attributes = execution.attributes | _others(frame)
        self._changed[execution.id] = execution

    def _new(self, id: str, kind: Kind, name: str) -> Execution:
        execution = Execution(run_id=self.id, id=id, kind=kind, name=name, started=self._time, app=self.app)
        self._changed[id] = execution
        return execution

    def _opened(self, execution: Execution, instance: str) -> None:
        self._ids.add(execution.id)
        self._latest[execution.node_id] = execution.id
        self._open.setdefault(execution.node_id, {})[execution.id] = execution
        self._instances.setdefault((execution.node_id, instance), []).append(execution.id)
        if execution.kind == "agent" and not (self._root or execution.parent_id):
            self._root = execution

    def _closed(self, execution: Execution) -> None:
        del self._open[execution.node_id][execution.id]
        key = execution.node_id, execution.id.partition("~")[0]
        self._instances[key].pop()
        if not self._instances[key]:
            del self._instances[key]
        if execution is self._root:
            self._root = None

    def _updated(self) -> RunUpdate:
        self._update = self._update or RunUpdate(id=self.id)
        return self._update


_HANDLERS: dict[str, Callable[[FramedRun, Frame], object]] = {
    "run.started": FramedRun._run_started,
    "run.finished": FramedRun._run_finished,
    "graph.hint": FramedRun._hinted,
    "node.started": FramedRun._started,
    "node.token": FramedRun._streamed,
    "node.error": FramedRun._failed,
    "node.finished": FramedRun._finished,
    "exec.paused": FramedRun._pause_began,
    "exec.resumed": FramedRun._pause_ended,
}


class _Stream:
    """Streamed text, by its channel: the answer, the reasoning or a tool's arguments."""

    def __init__(self) -> None:
        self._channels: dict[str, list[str]] = {}
        self._size = 0

    def add(self, channel: str, text: str) -> None:
        if self._size <= MAX_PAYLOAD_BYTES:
            self._channels.setdefault(channel, []).append(text)
            self._size += len(text) + 1

    def whole(self) -> str | dict[str, str] | None:
        texts = {channel: "".join(pieces) for channel, pieces in self._channels.items()}
        return texts.get("text") if texts.keys() <= {"text"} else texts


def kind_and_name(frame: Frame) -> tuple[Kind, str]:
    """Returns what the frame gives, or else what its node's id suggests."""
    node = label(frame.text("nodeId"))
    prefix, _, rest = node.partition(":")
    kind: Kind = frame.choice("kind", KINDS, next((kind for kind in KINDS if kind == prefix), "custom"))
    return kind, frame.text("name") or rest or node or "unnamed"


def _instance(frame: Frame) -> str:
    return label(frame.text("instanceId"))[:_LONGEST_ID].replace("~", "-")


def _ending(frame: Frame, failed: bool) -> Status:
    """If the frame has no readable status, its error decides."""
    return frame.choice("status", ENDINGS, "error" if failed or frame.payload.get("error") else "ok")


def _failure(frame: Frame) -> Failure:
    error = frame.fields("error") or {"message": frame.text("error")}
    parts = (error.get(field) or "" for field in ("name", "message", "stack"))
    return Failure(*map(jsontext.as_text, parts))


def _usage(frame: Frame) -> Usage | None:
    counts = dict(frame.fields("usage"))
    # Before 0.6 the Anthropic adapter, known by this field, left the cache out of the input.
    return _USAGE.take(counts, cache_apart="cacheCreationTokens" in counts and counts.get("inclusive") is not True)


def _model(frame: Frame) -> str:
    named = (frame.payload.get("model"), frame.payload.get("modelId"), frame.fields("input").get("model"))
    return next((model for model in named if isinstance(model, str)), "")


def _others(frame: Frame) -> dict[str, Any]:
    return {field: value for field, value in frame.payload.items() if field not in _TAKEN and field != "error"}
