"""Running the server, and passing on its bytes, signals and exit code whatever becomes of the recording."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, cast

from graphmind.proxy import programs
from graphmind.proxy.pipes import MAX_LINE_BYTES, Outlet, Pump
from graphmind.record.recorder import SHORT_SWITCH_INTERVAL

if TYPE_CHECKING:
    from graphmind.proxy.mcp.conversation import McpConversation, Party
    from graphmind.proxy.mcp.messages import RpcMessage
    from graphmind.proxy.mcp.recorded import RecordedCalls

_CHUNK = 65536


class Relay:
    def __init__(self, command: Sequence[str], name: str | None, app: str | None, db: str | None) -> None:
        self._command, self._name, self._app, self._db = command, name, app, db
        self._conversation: McpConversation | None = None
        self._signalled: set[int] = set()
        self._client_left = False
        self._recorded: RecordedCalls | None = None

    def run(self) -> int:
        """The server's exit code, which is negative if a signal ended it."""
        try:
            pipe = subprocess.PIPE
            child = subprocess.Popen(programs.runnable(self._command), _CHUNK, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            code, message = programs.start_failure(self._command, error)
            _say(message)
            self._start_recording(lambda _: None, lambda _: None)
            self._end(code, "CommandNotFound" if code == programs.NOT_FOUND else "CannotStart", message)
            return code
        self._forward_signals(child)
        self._relay(child)
        code = child.returncode
        if code == 0 or programs.was_stopped(code, self._signalled):
            self._end(code)
        else:
            self._end(code, "ServerExited", f"The server {programs.how_it_ended(code)}.")
        return code

    def _relay(self, child: "subprocess.Popen[bytes]") -> None:
        stdin, stdout, stderr = (cast(IO[bytes], stream) for stream in (child.stdin, child.stdout, child.stderr))
        to_server, to_client, to_log = Outlet(stdin), Outlet(_take_stdout()), Outlet(_own(2, "wb"))
        self._to_client = to_client
        # Only now, so that the recorder loads while the server starts.
        self._start_recording(to_client.write, to_server.write)
        conversation = self._conversation

        def client_left() -> None:
            self._client_left = True
            if conversation:
                conversation.wait_for_pauses(release=False)
            to_server.close()

        def server_left() -> None:
            if conversation:
                conversation.wait_for_pauses(release=True)
            stdout.close()
            to_client.close()

        def log(data: bytes) -> bool:
            to_log.write(data)
            if conversation:
                conversation.add_stderr(data)
            return True

        self._pump(_own(0, "rb"), to_server, conversation.client if conversation else None, client_left)
        replies = self._pump(stdout, to_client, conversation.server if conversation else None, server_left)
        logs = Pump(lambda: os.read(stderr.fileno(), _CHUNK), log, stderr.close)
        child.wait()
        for pump in replies, logs:
            pump.drain(hurried=lambda: self._signalled)

    def _pump(self, source: IO[bytes], outlet: Outlet, sender: "Party | None", ended: Callable[[], None]) -> Pump:
        def read() -> bytes:
            return source.readline(MAX_LINE_BYTES)

        def handle(line: bytes) -> bool:
            if len(line) < MAX_LINE_BYTES or line.endswith(b"\n"):
                if self._passes(sender, line, outlet is not self._to_client):
                    outlet.write(line)
                return not outlet.broken
            if self._conversation:
                self._conversation.missed_a_line()
            with outlet.lock:
                outlet.write(line)
                while not line.endswith(b"\n") and (line := source.readline(_CHUNK)):
                    outlet.write(line)
            return not outlet.broken

        return Pump(read, handle, ended)

    def _passes(self, sender: "Party | None", line: bytes, from_client: bool) -> bool:
        if self._recorded and not self._recorded.passes(line, from_client):
            return False
        try:
            return not (sender and self._conversation) or self._conversation.passes(sender, line)
        except Exception as error:
            from graphmind.record.process import process

            process.fault(error)
            return True

    def _start_recording(self, to_client: Callable[[bytes], None], to_server: Callable[[bytes], None]) -> None:
        from graphmind.proxy.mcp.conversation import McpConversation, Party
        from graphmind.proxy.mcp.recorded import RecordedCalls
        from graphmind.record.process import process
        from graphmind.record.recorded_tools import link

        def answer(request: "RpcMessage", reply: bytes) -> None:
            if conversation := self._conversation:
                conversation.note_answered(request, reply)
            to_client(reply)

        self._recorded = RecordedCalls(link, answer) if link.tools else None
        process.configure(None, self._db)
        if process.recorder:
            # A line that arrives while the recorder is busy would otherwise wait 5 ms for its turn.
            sys.setswitchinterval(SHORT_SWITCH_INTERVAL)
            parties = Party("stdin", to_client), Party("stdout", to_server)
            self._conversation = McpConversation(process.recorder, self._command, self._name, self._app, *parties)

    def _end(self, code: int, error: str = "", message: str = "") -> None:
        from graphmind.record.process import process
        from graphmind.runs.model import Failure

        if conversation := self._conversation:
            conversation.wait_for_pauses(release=True)
            if error:
                conversation.end(code, "error", Failure(error, message))
            else:
                # Clients close a server by closing its input, and signal it if that is not enough.
                stopped = code != 0 and not self._client_left
                conversation.end(code, "aborted" if stopped else "ok", None)
        recorder = process.recorder
        process.close()
        if recorder and not recorder.has_stored_all:
            _say("The conversation was passed on unchanged, but is not fully recorded. The exit code is the server's.")

    def _forward_signals(self, child: "subprocess.Popen[bytes]") -> None:
        def forward(number: int, _frame: object) -> None:
            self._signalled.add(number)
            # Windows cannot send most of them, but its console has already told the server.
            with suppress(ValueError, OSError):
                child.send_signal(number)

        for number in programs.SIGNALS:
            signal.signal(number, forward)


def _say(message: str) -> None:
    print(f"graphmind mcp-proxy: {message}", file=sys.stderr)


def _own(descriptor: int, mode: str) -> IO[bytes]:
    """Not `sys.stdin` and the like, whose locks the interpreter wants at exit while a thread may hold them."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.set_blocking(descriptor, True)
    return os.fdopen(os.dup(descriptor), mode, _CHUNK)


def _take_stdout() -> IO[bytes]:
    """The only way to the client from now on, so that nothing else writes there and closing it is seen."""
    stream = _own(1, "wb")
    os.dup2(2, 1)
    return stream
