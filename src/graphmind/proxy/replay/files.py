"""Writing a test's recording, so that it changes only when the calls do."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from graphmind.errors import GraphmindError, StoreError
from graphmind.intake.files import recordings
from graphmind.proxy.model.call import EVENTS, IN_EVERY_EVENT
from graphmind.proxy.model.outside import OUTSIDE_REPORTER, OutsideCall
from graphmind.proxy.model.proxied import ADDRESS, HEADERS
from graphmind.proxy.model.session import Session
from graphmind.proxy.replay.matching import noise_between
from graphmind.proxy.replay.recording import digest_of, load_file
from graphmind.runs.compare.noise import Noise
from graphmind.runs.model import SECOND, Execution, Failure
from graphmind.runs.payloads.privacy import Privacy
from graphmind.text import jsontext

_DAY = 86_400 * SECOND


def save(path: Path, session: Session) -> None:
    """Writes the session's calls. A file that has the same ones, but for their noise, is left as it is."""
    privacy, started = Privacy(), session.root.started
    kept = (call for call in session.calls if not (isinstance(call, OutsideCall) and call.is_side_call))
    calls = [_for_a_file(call.execution(), privacy) for call in sorted(kept, key=lambda call: call.started)]
    if _holds_the_same(path, calls, started):
        return
    # The file has no tool calls, and an exception that wraps a tool's would not tell one failure from another.
    crash = session.tool_crash or session.root.error
    root = _for_a_file(replace(session.root.execution(), error=crash and Failure(crash.name, crash.message)), privacy)
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as stream:
            stream.writelines(recordings.lines([root, *calls], _coarsest_time(calls, started)))
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise StoreError(f"Cannot write the recording {path}: {error.strerror}.") from None


def _for_a_file(execution: Execution, privacy: Privacy) -> Execution:
    """Returns it masked, and without what tells of this machine or of this one time."""
    attributes = {name: value for name, value in execution.attributes.items() if name != ADDRESS}
    if headers := {name: value for name, value in attributes.pop(HEADERS, {}).items() if "request-id" not in name}:
        attributes[HEADERS] = headers
    input = privacy.payload(execution.input)
    return replace(
        execution,
        # The original shares its messages with the other calls.
        input=execution.input if input == jsontext.encode(execution.input) else jsontext.decode(input),
        output=jsontext.decode(privacy.payload(execution.output)),
        attributes=jsontext.decode(privacy.payload(attributes)),
        error=execution.error and Failure(execution.error.name, privacy.text(execution.error.message)),
    )


def _coarsest_time(calls: list[Execution], started: int) -> int | None:
    """Returns as little of the run's start as a replay needs in order to tell its date and clock readings."""
    exact = noise_between([started / SECOND], [])
    noon = started - started % _DAY + _DAY // 2
    for time, noise in (None, Noise([])), (noon, noise_between([noon / SECOND], [])):
        if all(noise.remove(call.input) == exact.remove(call.input) for call in calls):
            return time
    return started


def _holds_the_same(path: Path, calls: list[Execution], started: int) -> bool:
    try:
        old = load_file(path)
    except GraphmindError:
        return False
    noise = noise_between([old.started / SECOND], [started / SECOND])

    def content(request: object, call: Execution) -> bytes:
        # The pieces of a stream differ from one time to the next, and so do the headers of other servers.
        passing = (HEADERS,) if call.reporter == OUTSIDE_REPORTER else (EVENTS, IN_EVERY_EVENT)
        attributes = {name: value for name, value in call.attributes.items() if name not in passing}
        return digest_of(noise.remove([request, call.output, call.status, attributes]))

    before = [content(call.request, call.execution) for call in old.calls]
    before += [content(each.input, each) for each in old.requests]
    return sorted(before) == sorted(content(call.input, call) for call in calls)
