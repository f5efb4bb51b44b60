"""The words with which an answer or an error says what to ask next, such as `offset=20` or `--offset 20`.

Code names arguments and tools as MCP does, and words them through `hints()`. Each other front end has a subclass of
`Hints`, and answers inside `worded_by`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from graphmind.errors import InputError
from graphmind.text.wording import shortened


class Hints:
    """The wording for an assistant, and for any program that passes the tools' arguments."""

    def tool(self, name: str) -> str:
        return name

    def argument(self, name: str) -> str:
        return f"`{name}`"

    def given(self, **arguments: object) -> str:
        """Returns these arguments with their values."""
        return " and ".join(f"{name}={value}" for name, value in arguments.items())

    def read_on(self, **arguments: object) -> str:
        """Returns the sentence that tells how to get the next page."""
        return f"Read on with {self.given(**arguments)}."

    def left_out(self, runs: str) -> str:
        """Returns the sentence that tells how to count these runs too."""
        return f"{runs} are left out: {self.given(source='all')} includes them."


_current = ContextVar[Hints]("hints")


def hints() -> Hints:
    return _current.get(Hints())


@contextmanager
def worded_by(wording: Hints) -> Iterator[None]:
    token = _current.set(wording)
    try:
        yield
    finally:
        _current.reset(token)


def bad_argument(name: str, given: str, takes: str) -> InputError:
    return InputError(f"{hints().argument(name)} takes {takes}. It was given {shortened(given, 100)!r}.")
