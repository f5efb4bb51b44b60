"""The messages between a client and a server, as the calls of one run."""

import threading
from collections.abc import Callable, Sequence
from typing import Self

from graphmind.debugger.model import Point
from graphmind.failures.tracebacks import last_words
from graphmind.proxy.mcp import messages
from graphmind.proxy.mcp.messages import Id, RpcMessage
from graphmind.proxy.programs import program_name
from graphmind.record import outer_run
from graphmind.record.call import Call
from graphmind.record.live import LiveCall, Step
from graphmind.record.recorder import Recorder
from graphmind.runs.model import Execution, Failure, Status

_STDERR_TAIL = 8000
_LONGEST_QUOTE = 2000
_MOST_UNANSWERED = 100_000
_GREETINGS = ("initialize", "server/discover")
# Still open at the end by design.
_SUBSCRIPTION = "subscriptions/listen"

# A request's id or, for a question inside a result, the name of the call that asked and the question's own.
Key = Id | tuple[str, str]


class Party:
    """The client or the server."""

    def __init__(self, stream: str, deliver: Callable[[bytes], None]) -> None:
        self.stream = stream
        self.deliver = deliver
        self.asked: dict[Key, LiveCall[Exchange]] = {}


class Exchange(Call):
    """A request and its reply. `line` is empty for one that cannot be sent again by itself."""

    request: RpcMessage
    line: bytes
    reply: RpcMessage | None = None

    def take(self, reply: RpcMessage) -> None:
        self.reply, self.changed = reply, True
        self.size += len(reply.result)

    def next_attempt(self, id: str) -> Self:
        again = super().next_attempt(id)
        again.request, again.line = self.request, self.line
        again.size += len(self.line)
        return again

    def execution(self) -> Execution:
        execution = super().execution()
        execution.input = messages.input_of(self.request)
        if reply := self.reply:
            execution.output = messages.payload(reply.result)
        if self.kind == "llm" and isinstance(execution.output, dict):
            execution.model = str(execution.output.get("model") or "")
        return execution


class McpConversation:
    def __init__(
        self,
        recorder: Recorder,
        command: Sequence[str],
        name: str | None,
        app: str | None,
        client: Party,
        server: Party,
    ) -> None:
        self.client, self.server = client, server
        self._recorder = recorder
        self._named = bool(name)
        name = name or program_name(command)
        self._root = recorder.new_call(Call, None, app or name, "server", name)
        if outer := outer_run.current():
            self._root.trace = outer.trace
            outer.adopt(self._root, "")
        self._root.set_input({"command": list(command)})
        self._stderr = b""
        self._missed = False
        self._waiters: dict[threading.Thread, LiveCall[Exchange]] = {}
        recorder.queue.start(self._root)

    def passes(self, sender: Party, line: bytes) -> bool:
        """Records a line. False if it is paused or answered here, and so no longer the caller's to pass on."""
        found = messages.parse(line)
        if not found and line.strip():
            quote = line[:_LONGEST_QUOTE].decode(errors="replace").rstrip()
            self._stray(sender.stream, Failure("NotJsonRpc", f"A line on {sender.stream} is not JSON-RPC: {quote}"))
        # A batch cannot be taken apart without changing its bytes.
        alone = line.lstrip()[:1] == b"{"
        for message in found:
            handle = self._replied if message.method is None else self._requested
            if not handle(sender, message, line if alone else b""):
                return False
        return True

    def note_answered(self, request: RpcMessage, reply: bytes) -> None:
        """Records a request that a replay has answered in the server's place."""
        call, (answer,) = self._exchange(request, b""), messages.parse(reply)
        call.error = messages.failure_of(answer)
        call.take(answer)
        self._recorder.finish(call, "error" if call.error else "ok")

    def missed_a_line(self) -> None:
        self._missed = True
        self._recorder.queue.mark_incomplete(self._root)

    def add_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_TAIL:]
        self._root.output, self._root.changed = {"stderr": self._stderr_text()}, True

    def wait_for_pauses(self, release: bool) -> None:
        while waiters := list(self._waiters.items()):
            for waiter, live in waiters:
                if release:
                    live.release()
                waiter.join()

    def end(self, code: int, status: Status, problem: Failure | None) -> None:
        """Ends the run. `status` is how the process ended; an unanswered request makes it an error."""
        stderr = self._stderr_text()
        if problem and stderr:
            problem = Failure(problem.name, f"{problem.message} Its last words: {last_words(stderr)}", stderr)
        for live in list(self.server.asked.values()):
            self._recorder.finish(live.call, "aborted")
        for call in [live.call for live in list(self.client.asked.values())]:
            # A server that dies at its start has failed itself, whatever it was asked.
            excused = self._missed or (problem and call.request.method in _GREETINGS)
            if excused or call.request.method == _SUBSCRIPTION:
                self._recorder.finish(call, "aborted" if excused else "ok")
                continue
            cause = problem.message if problem else f"The server exited with code {code}."
            call.error = Failure("Unanswered", f"The request got no answer. {cause}", stderr)
            self._recorder.finish(call, "error")
            status = "error" if status == "ok" else status
        self._root.error = problem
        self._root.set_output({"exitCode": code, "stderr": stderr})
        self._recorder.finish(self._root, status)

    def _requested(self, sender: Party, request: RpcMessage, line: bytes) -> bool:
        call = self._exchange(request, line)
        if not isinstance(id := request.id, Id):
            self._recorder.finish(call, "ok")
            if (id := messages.cancelled_id(request)) is not None:
                self._give_up(sender.asked.pop(id, None))
            return True
        for key, answer in messages.answers_in(request).items():
            if question := self._other(sender).asked.pop((call.name, key), None):
                question.call.take(answer)
                self._recorder.finish(question.call, "ok")
        return self._reach(sender, self._await_reply(sender, id, call), "before", line)

    def _replied(self, sender: Party, reply: RpcMessage, line: bytes) -> bool:
        asker, error = self._other(sender), messages.failure_of(reply)
        live = asker.asked.get(reply.id) if isinstance(reply.id, Id) else None
        if live is None or live.is_paused:
            if error and not isinstance(reply.id, Id):
                self._stray(sender.stream, error)
            return True
        call = live.call
        call.error = error
        call.take(reply)
        for key, question in messages.questions_in(reply).items():
            self._await_reply(sender, (call.name, key), self._exchange(question, b""))
        if not self._named and call.request.method in _GREETINGS and (name := messages.announced_name(reply)):
            self._root.name, self._root.changed = name, True
        return self._reach(asker, live, "error" if error else "after", line)

    def _exchange(self, request: RpcMessage, line: bytes) -> Exchange:
        call = self._recorder.new_call(Exchange, self._root, self._root.app, *messages.node_of(request))
        call.request, call.line = request, line
        call.size += len(line or request.params)
        return call

    def _await_reply(self, asker: Party, key: Key, call: Exchange) -> LiveCall[Exchange]:
        live = LiveCall(self._recorder, call)
        call.pausable = bool(call.line)
        self._give_up(asker.asked.pop(key, None))
        if len(asker.asked) < _MOST_UNANSWERED:
            asker.asked[key] = live
            self._recorder.queue.start(call)
        else:
            self.missed_a_line()
        return live

    def _reach(self, asker: Party, live: LiveCall[Exchange], point: Point, line: bytes) -> bool:
        """Returns whether the line is the caller's to pass on. A paused one is left to a thread of its own."""
        step = live.reach(point) if line and live.call.line else "run" if point == "before" else "pass"
        if step:
            return self._carry_out(asker, live, point, step)

        def wait() -> None:
            try:
                if self._carry_out(asker, live, point, live.wait()):
                    (self._other(asker) if point == "before" else asker).deliver(line)
            finally:
                del self._waiters[waiter]

        waiter = threading.Thread(target=wait, daemon=True)
        self._waiters[waiter] = live
        waiter.start()
        return False

    def _carry_out(self, asker: Party, live: LiveCall[Exchange], point: Point, step: Step) -> bool:
        """Returns whether the request or reply that reached this point is to be passed on."""
        call = live.call
        if call.status != "running":
            return False  # Cancelled meanwhile.
        if step == "run":
            if point != "before":
                self._other(asker).deliver(call.line)
            return point == "before"
        if step == "pass":
            self._finish(asker, call, "error" if point == "error" else "ok")
            return True
        if step == "answer":
            call.output, call.reply = messages.result_for(call.request, live.decision.output), None
            self._finish(asker, call, "ok")
            asker.deliver(messages.result_line(call.request, call.output))
        else:
            self._finish(asker, call, "aborted")
            asker.deliver(messages.error_line(call.request, "Aborted at a Graphmind breakpoint."))
        return False

    def _finish(self, asker: Party, call: Exchange, status: Status) -> None:
        if isinstance(call.request.id, Id):
            asker.asked.pop(call.request.id, None)
        self._recorder.finish(call, status)

    def _give_up(self, live: LiveCall[Exchange] | None) -> None:
        if live:
            self._recorder.finish(live.call, "aborted")
            live.release()

    def _stray(self, stream: str, error: Failure) -> None:
        call = self._recorder.new_call(Call, self._root, self._root.app, "custom", stream)
        call.error = error
        call.size += len(error.message) + len(error.stack)
        self._recorder.finish(call, "error")

    def _other(self, party: Party) -> Party:
        return self.server if party is self.client else self.client

    def _stderr_text(self) -> str:
        return self._stderr.decode(errors="replace")
