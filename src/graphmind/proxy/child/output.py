"""The output of an agent's command, which passes through Graphmind unchanged so that a crash can be read from it."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from graphmind.failures.tracebacks import without_colors
from graphmind.proxy.http.messages import CHUNK_BYTES
from graphmind.proxy.pipes import Outlet, Pump

_KEPT_BYTES = 32_000


class Output:
    """A stream that the command writes to as `inlet`, and that is copied to one of our own `descriptor`s.

    If that is a terminal, so is the inlet: the command keeps its colours and progress bars.
    """

    def __init__(self, descriptor: int, wanted: Sequence[str], on_data: Callable[[bytes], None] | None = None) -> None:
        # Whether all of the `wanted` texts have come, close together.
        self.has_wanted = False
        self._descriptor, self._end, self._on_data = descriptor, b"", on_data
        self._wanted = [text.encode(errors="backslashreplace") for text in wanted]
        self._reader, self.inlet = _new_stream(descriptor)
        self.follow_size()
        # A copy, which stays open after Graphmind has left the shell, for as long as the inlet does.
        self._outlet = Outlet(os.fdopen(os.dup(descriptor), "wb"))
        self.pump = Pump(lambda: os.read(self._reader, CHUNK_BYTES), self._pass_on, self._close)

    @property
    def end(self) -> str:
        """The last of what was written, without colours."""
        return without_colors(self._end.decode(errors="replace"))

    def follow_size(self) -> None:
        """Gives the inlet the size of our terminal, if both are terminals."""
        if sys.platform != "win32":
            import termios

            with suppress(termios.error):
                termios.tcsetwinsize(self._reader, termios.tcgetwinsize(self._descriptor))

    def _close(self) -> None:
        os.close(self._reader)
        self._outlet.close()

    def _pass_on(self, data: bytes) -> bool:
        if self._on_data:
            self._on_data(data)
        self._outlet.write(data)
        recent = self._end + data
        self.has_wanted |= bool(self._wanted) and all(text in recent for text in self._wanted)
        self._end = recent[-_KEPT_BYTES:]
        return not self._outlet.broken


def _new_stream(descriptor: int) -> tuple[int, int]:
    """Returns the two ends of a terminal if the descriptor is one, and otherwise of a pipe."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return os.pipe()
    import tty

    reader, inlet = os.openpty()
    tty.setraw(inlet)  # The real terminal translates the ends of lines.
    return reader, inlet
