"""Running the agent's command so that its terminal, signals and exit code are as they would be without us."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence

from graphmind.proxy import programs
from graphmind.proxy.child.output import Output
from graphmind.proxy.child.signals import Signals

_STDOUT, _STDERR = 1, 2


class Child:
    """`wanted` are texts to look out for in what the command prints. `on_errors` gets its standard error."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        wanted: Sequence[str] = (),
        on_errors: Callable[[bytes], None] | None = None,
    ) -> None:
        self.signals: set[int] = set()
        self._command, self._environment = command, environment
        # One pipe for both keeps their lines in order.
        self._is_merged = not os.isatty(_STDERR) and os.path.sameopenfile(_STDOUT, _STDERR)
        # Windows has no terminal to give the command in place of its own.
        reads_errors = wanted or os.name != "nt" or not os.isatty(_STDERR)
        self._stderr = Output(_STDERR, wanted, on_errors) if reads_errors else None
        self._stdout = Output(_STDOUT, wanted) if wanted and not (self._is_merged or os.isatty(_STDOUT)) else None
        self._outputs = [output for output in (self._stdout, self._stderr) if output]
        if self._outputs and sys.platform == "win32":
            # Python would write to our pipes in a legacy code page, and we read UTF-8.
            self._environment = {"PYTHONIOENCODING": "utf-8", **environment}

    @property
    def printed_wanted(self) -> bool:
        return any(output.has_wanted for output in self._outputs)

    @property
    def is_still_written_to(self) -> bool:
        """Whether a process that it left running holds its output."""
        return any(output.pump.is_alive() for output in self._outputs)

    @property
    def last_errors(self) -> str:
        """The end of what it wrote to standard error."""
        return self._stderr.end if self._stderr else ""

    def run(self, on_signal: Callable[[], None]) -> int:
        """Returns the exit code, which is negative if a signal ended it. Raises OSError if it cannot be started."""
        signals = Signals(on_signal)
        self.signals = signals.received
        if sys.platform != "win32" and (stderr := self._stderr):
            signal.signal(signal.SIGWINCH, lambda *_: stderr.follow_size())
        child = self._start()
        signals.pass_on(child.send_signal)
        code = child.wait()
        for output in self._outputs:
            output.pump.drain(hurried=lambda: self.signals)
        return code

    def _start(self) -> "subprocess.Popen[bytes]":
        stdout = self._stderr if self._is_merged else self._stdout
        try:
            return subprocess.Popen(
                programs.runnable(self._command),
                env=self._environment,
                close_fds=False,
                stdout=stdout.inlet if stdout else None,
                stderr=self._stderr.inlet if self._stderr else None,
            )
        finally:
            for output in self._outputs:
                os.close(output.inlet)
