"""Writing a test's recording, so that a line changes only when what it says does."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from graphmind.errors import GraphmindError, StoreError
from graphmind.intake.files import recordings
from graphmind.proxy.model.call import EVENTS, IN_EVERY_EVENT
from graphmind.proxy.model.outside import OUTSIDE_REPORTER, OutsideCall
from graphmind.proxy.model.proxied import ADDRESS, HEADERS, WORKING_FOLDER, ProxiedCall
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.replay.matching import noise_between
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import RECORDED_TOOLS, digest_of, load_file
from graphmind.proxy.replay.renaming import without_folder
from graphmind.proxy.replay.replies import with_output
from graphmind.record.call import Call
from graphmind.runs.compare.noise import Noise
from graphmind.runs.model import SECOND, Execution, Report, RunUpdate, Score
from graphmind.runs.payloads.privacy import Privacy
from graphmind.text import jsontext

_DAY = 86_400 * SECOND


def save(path: Path, session: ProxySession) -> None:
    """Writes the session's calls. A file that has the same ones, but for their noise, is left as it is."""
    for_a_file, started = _cleaner(session.folder), session.root.started
    calls = [for_a_file(call.execution()) for call in _kept(session)]
    if not _holds_the_same(path, calls, started, session.recorded):
        _write(path, session, calls, started)


def update(path: Path, session: ProxySession, player: Player) -> None:
    """Writes what a replay came to: the recorded calls that it used, as they were, and then those that were new."""
    recording, sources = player.recording, player.sources | player.world.sources
    for_a_file, lines = _cleaner(session.folder, recording.folder), _UnchangedLines(player)
    used = [(each, each.input if input is None else input) for each, input in player.tools.answered]
    new: list[Execution] = []
    for call in _kept(session):
        now = call.execution()
        old, was_accepted = sources.get(call, (None, False))
        if old and (recording.is_verbatim or old.reporter == OUTSIDE_REPORTER):
            lines.learn(old.input, now.input)
            used.append((old, now.input if was_accepted else old.input))
        else:
            new.append(now)
    used.sort(key=lambda pair: pair[0].started)
    calls = [old if input is old.input else replace(old, input=lines.kept(input)) for old, input in used]
    calls += [lines.renamed_back(replace(each, input=lines.kept(each.input))) for each in new]
    # The file has one day. Where a new line has today's, the old ones must have it too.
    is_dated = any(map(_depends_on_time(session.root.started), lines.new))
    if is_dated and _day(recording.started) != _day(session.root.started):
        return _write(path, session, [for_a_file(call.execution()) for call in _kept(session)], session.root.started)
    if player.accepts and recording.export:
        accepted = [_cleaner()(call) for call, (old, _) in zip(calls, used, strict=False) if call is not old]
        return _replace_file(path, _export_with_inputs(recording.export, accepted))
    return _write(path, session, list(map(for_a_file, calls)), recording.started)


def _export_with_inputs(export: list[Report], accepted: list[Execution]) -> Iterator[bytes]:
    """Yields an export's lines as they were, but for the inputs of these calls."""
    inputs = {(call.run_id, call.id): call.input for call in accepted}
    for run in (each for each in export if isinstance(each, RunUpdate)):
        own = [each for each in export if not isinstance(each, RunUpdate) and each.run_id == run.id]
        calls = (each for each in own if isinstance(each, Execution))
        updated = (replace(call, input=inputs.get((run.id, call.id), call.input)) for call in calls)
        yield from recordings.lines_of_export(run, updated, [each for each in own if isinstance(each, Score)])


class _UnchangedLines:
    """Knows the recorded form of each message and setting that now differs from it only by noise."""

    def __init__(self, player: Player) -> None:
        self._noise, self._renaming = player.noise, player.renaming
        self._recorded: dict[bytes, Any] = {}
        self.new: list[Any] = []

    def learn(self, old: Any, now: Any) -> None:
        for key, before, after in _lines_of_both(old, now):
            if (text := jsontext.encode([key, after])) not in self._recorded:
                for each in before:
                    if each == after or self._is_same(key, each, after):
                        self._recorded[text] = each
                        break

    def kept(self, input: Any) -> Any:
        if not isinstance(input, dict):
            return self._line("", input)
        return {
            key: [self._line(key, item) for item in value] if isinstance(value, list) else self._line(key, value)
            for key, value in input.items()
        }

    def renamed_back(self, execution: Execution) -> Execution:
        """The file keeps the ids of its first recording."""
        return with_output(execution, self._renaming.backward(execution.output))

    def _line(self, key: str, value: Any) -> Any:
        if (text := jsontext.encode([key, value])) not in self._recorded:
            self._recorded[text] = self._renaming.backward(value)
            self.new.append(value)
        return self._recorded[text]

    def _is_same(self, key: str, old: Any, now: Any) -> bool:
        return bool(self._noise.remove({key: self._renaming.forward(old)}) == self._noise.remove({key: now}))


def _lines_of_both(old: Any, now: Any) -> Iterator[tuple[str, list[Any], Any]]:
    """Yields each line of a request, with the recorded lines that it may be: the one in its place first."""
    for key in old.keys() & now.keys() if isinstance(old, dict) and isinstance(now, dict) else ():
        if isinstance(old[key], list) and isinstance(now[key], list):
            shift = len(old[key]) - len(now[key])
            for at, item in enumerate(now[key]):
                yield key, [old[key][place] for place in (at, at + shift) if 0 <= place < len(old[key])], item
        else:
            yield key, [old[key]], now[key]


def _kept(session: ProxySession) -> list[Call]:
    """Returns the calls in their order, without side calls and those inside a tool that a replay will not run."""
    answered = {call.id for call in session.calls if not isinstance(call, ProxiedCall)}

    def is_kept(call: Call) -> bool:
        is_inside = call.remote_parent in answered or (call.parent and call.parent.name in session.recorded)
        return not (is_inside or (isinstance(call, OutsideCall) and call.is_side_call))

    return sorted(filter(is_kept, session.calls), key=lambda call: call.started)


def _write(path: Path, session: ProxySession, calls: list[Execution], started: int) -> None:
    # The file has few tool calls, and an exception that wraps a tool's would not tell one failure from another.
    root = replace(session.root.execution(), error=session.tool_crash or session.root.error)
    root.attributes = {RECORDED_TOOLS: session.recorded} if session.recorded else {}
    executions = [_cleaner(session.folder)(root), *calls]
    _replace_file(path, recordings.lines_of_test(executions, _coarsest_time(calls, started)))


def _replace_file(path: Path, lines: Iterable[bytes]) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as stream:
            stream.writelines(lines)
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise StoreError(f"Cannot write the recording {path}: {error.strerror}.") from None


def _cleaner(*folders: str) -> Callable[[Execution], Execution]:
    """Returns a function that gives a call masked, and without what tells of this machine or of this one time."""
    privacy, removers = Privacy(), list(map(without_folder, folders))

    def clean(value: Any) -> Any:
        for remove in removers:
            value = remove(value)
        # The original shares its messages with the other calls.
        return value if (stored := privacy.payload(value)) == jsontext.encode(value) else jsontext.decode(stored)

    def for_a_file(execution: Execution) -> Execution:
        attributes = {
            name: each for name, each in execution.attributes.items() if name not in (ADDRESS, WORKING_FOLDER)
        }
        if HEADERS in attributes:
            attributes[HEADERS] = {name: each for name, each in attributes[HEADERS].items() if "request-id" not in name}
        attributes = {name: each for name, each in attributes.items() if each != {}}
        if error := execution.error:
            # A tool's exception is raised again, and its class is known from the last line of its stack.
            stack = error.stack.strip().rpartition("\n")[2] if execution.kind == "tool" else ""
            error = replace(error, message=clean(error.message), stack=clean(stack))
        cleaned = replace(execution, input=clean(execution.input), attributes=clean(attributes), error=error)
        return with_output(cleaned, clean(execution.output))

    return for_a_file


def _day(time: int) -> int:
    return time - time % _DAY


def _depends_on_time(started: int) -> Callable[[Any], bool]:
    timeless, exact = Noise([]), noise_between([started / SECOND], [])
    return lambda value: bool(timeless.remove(value) != exact.remove(value))


def _coarsest_time(calls: list[Execution], started: int) -> int | None:
    """Returns as little of the run's start as a replay needs in order to tell its date and clock readings."""
    exact = noise_between([started / SECOND], [])
    noon = _day(started) + _DAY // 2
    for time, noise in (None, Noise([])), (noon, noise_between([noon / SECOND], [])):
        if all(noise.remove(call.input) == exact.remove(call.input) for call in calls):
            return time
    return started


def _holds_the_same(path: Path, calls: list[Execution], started: int, recorded: list[str]) -> bool:
    try:
        old = load_file(path, recorded)
    except GraphmindError:
        return False
    noise = noise_between([old.started / SECOND], [started / SECOND])

    def content(call: Execution) -> bytes:
        # The pieces of a stream differ from one time to the next, and so do the headers of other servers.
        passing = (HEADERS,) if call.reporter == OUTSIDE_REPORTER else (EVENTS, IN_EVERY_EVENT)
        attributes = {name: value for name, value in call.attributes.items() if name not in passing}
        return digest_of(noise.remove([call.input, call.output, call.status, attributes]))

    before = [*(call.execution for call in old.calls), *old.requests, *old.tool_calls]
    return old.tool_names >= set(recorded) and sorted(map(content, before)) == sorted(map(content, calls))
