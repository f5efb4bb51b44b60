"""Taking one model call through its breakpoints and attempts, to the real model or to a replay's answer."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from graphmind.debugger.model import Point
from graphmind.errors import InputError
from graphmind.proxy.http.client import Client
from graphmind.proxy.http.messages import CutOffError, Reply, Request, cut_off, json_reply, refusal
from graphmind.proxy.http.upstream import UnreachableError
from graphmind.proxy.model.answers import injected_reply
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.gate import World
from graphmind.proxy.model.outside import OutsideCall
from graphmind.record.live import LiveCall, Step
from graphmind.record.process import process
from graphmind.record.recorded_tools import ToolMessage
from graphmind.runs.model import Failure, Status

# Makes the reply to one attempt at a call. None stands for dropping the connection.
Source = Callable[[], Reply | None]


class Playback(Protocol):
    """What answers in the upstream's place, from another run."""

    run_id: str

    @property
    def world(self) -> World: ...

    def source_for(self, call: ModelCall, request: Request) -> Source | None:
        """Returns None to let the call through."""

    def source_for_outside(self, call: OutsideCall, request: Request, in_tool: bool) -> Source | None:
        """Returns None to let the request through."""

    def answer_tool(self, question: ToolMessage) -> ToolMessage: ...


class Answering(Protocol):
    playback: Playback | None
    # The agent was told to stop, so a call that it leaves is no failure.
    interrupted: bool


def serve(
    call: ModelCall, live: LiveCall[ModelCall] | None, request: Request, client: Client, session: Answering
) -> Status:
    """Takes a call through its breakpoints and attempts, and returns how the last of those went."""
    step = _reach(live, "before", client) if live else "run"
    source = session.playback.source_for(call, request) if session.playback and step == "run" else None
    while step == "run":
        call = live.call if live else call
        reply = source() if source else _forward(request, client, call)
        if reply is None or client.has_left:
            client.drop()
            if session.interrupted or reply is None:
                return "aborted"
            call.give_up()
            return "error"
        reply = call.watch(reply)
        if not (live and live.is_watched("error" if reply.status >= 400 else "after")):
            client.send(reply)
            return _conclude(call, client)
        _hold_back(reply)
        status = _conclude(call, client)
        step = _reach(live, "error" if status == "error" else "after", client)
        if step == "pass":
            client.send(reply)
            call.answered = time.time_ns()
            return status
    if step == "abort" or not live:
        client.send(refusal(call.api.error(400, "The call was aborted at a Graphmind breakpoint.")))
        return "aborted"
    return _inject(live, request, client)


def _conclude(call: ModelCall, client: Client) -> Status:
    with only_recording():
        return call.conclude(client.has_left)
    return "aborted"


def _forward(request: Request, client: Client, call: ModelCall) -> Reply:
    try:
        return client.upstream.send(request, readable=True)
    except UnreachableError as error:
        return json_reply(502, call.api.error(502, str(error)))


def _reach(live: LiveCall[ModelCall], point: Point, client: Client) -> Step:
    client.on_leaving = live.release
    step = live.reach(point)
    if step is None and client.has_left:
        live.release()
    step = step or live.wait()
    return "abort" if client.has_left and step == "run" else step


def _inject(live: LiveCall[ModelCall], request: Request, client: Client) -> Status:
    call = live.call
    try:
        reply = injected_reply(live.decision.output, call, request)
    except InputError as error:
        call.error = Failure("BadInjection", str(error))
        client.send(refusal(call.api.error(400, str(error))))
        return "error"
    call.inject(reply)
    client.send(reply)
    return "ok"


def _hold_back(reply: Reply) -> None:
    """Reads all of a reply, which can then still be sent as it came."""
    chunks: list[bytes] = []
    try:
        for chunk in reply.chunks:
            chunks.append(chunk)
        reply.chunks = chunks
    except CutOffError as error:
        reply.chunks = cut_off(chunks, str(error))


@contextmanager
def only_recording() -> Iterator[None]:
    """A fault in recording must not reach the agent."""
    try:
        yield
    except Exception as error:
        process.fault(error)
