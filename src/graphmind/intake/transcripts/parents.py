"""Finding the turn or tool call under which a sub-agent belongs."""

from bisect import bisect_right

from msgspec import Struct
from msgspec.structs import replace

from graphmind.assistants.transcript import fingerprint


class Parent(Struct, frozen=True):
    """The execution under which a sub-agent belongs."""

    run_id: str
    parent_id: str
    conversation: str
    cwd: str


class _TimedParent(Struct):
    at: int
    parent: Parent
    # For a turn, the time of its latest step.
    until: int = 0


class Parents:
    """The turns and tool calls of one chat that may have started a sub-agent."""

    def __init__(self) -> None:
        self.last_seen = 0
        # The ids that a gateway gave to several answers. It will give them to a sub-agent's too.
        self.repeated_ids: set[str] = set()
        self._turns: list[_TimedParent] = []
        # By a call's id, the id of the agent that it started, and the fingerprint of the prompt that it gave.
        self._calls: dict[str | int, list[_TimedParent]] = {}

    def add_turn(self, at: int, parent: Parent) -> None:
        self._turns.append(_TimedParent(at, parent))

    def extend_turn(self, until: int) -> None:
        if self._turns:
            self._turns[-1].until = until

    def add_call(self, at: int, parent: Parent, *, prompt: str = "", agent_id: str = "") -> None:
        for key in filter(None, (parent.parent_id, agent_id, prompt and fingerprint(prompt))):
            self._calls.setdefault(key, []).append(_TimedParent(at, parent))

    def find(self, at: int, prompt: str, *, agent_id: str, call_id: str) -> Parent | None:
        """Returns the call that gave a sub-agent its task at this time, or else the turn that was going on."""
        by_id, by_prompt = self._call(call_id, at) or self._call(agent_id, at), self._call(fingerprint(prompt), at)
        # Two agents may have one prompt, and one agent may be given another task in a later turn.
        if by_id and (by_prompt is None or by_prompt.run_id == by_id.run_id):
            return by_id
        if by_prompt:
            return by_prompt
        turn = self._latest(self._turns, at)
        # A call that is named but not here is another sub-agent's, which may outlast the turn.
        if turn is None or at > (self.last_seen if call_id else turn.until):
            return None
        return replace(turn.parent, parent_id=call_id or turn.parent.parent_id)

    def _call(self, key: str | int, at: int) -> Parent | None:
        links = self._calls.get(key)
        return (self._latest(links, at) or links[0]).parent if links else None

    @staticmethod
    def _latest(links: list[_TimedParent], at: int) -> _TimedParent | None:
        place = bisect_right(links, at, key=lambda link: link.at)
        return links[place - 1] if place else None


class TooEarlyError(Exception):
    """A sub-agent began after the last line of its parent's file, so nothing says yet where it belongs."""
