"""What a person does to live calls, from the viewer or the commands."""

import secrets
import time
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import asdict

from graphmind.debugger import tables
from graphmind.debugger.model import (
    Action,
    Breakpoint,
    BreakpointMatcher,
    Decision,
    ShownBreakpoint,
    State,
    with_originals,
)
from graphmind.debugger.presence import presence_in
from graphmind.errors import InputError, NotFoundError
from graphmind.runs.payloads.privacy import MAX_LABEL, MAX_PAYLOAD_BYTES, label
from graphmind.runs.store import Store
from graphmind.text import jsontext

# A viewer asks several times a second, and a run may have very many executions.
_FRESH_SECONDS = 2
_MOST_REMEMBERED = 2000

MAX_BREAKPOINTS = 1000
# In seconds. How long `resume` waits for the program to take a decision, and how often it looks.
_LONGEST_WAIT, _LOOK = 5, 0.02


class Controls:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._presence = presence_in(store)
        # For each matcher: until when its verdict holds, and whether it cannot pause.
        self._verdicts: dict[BreakpointMatcher, tuple[float, bool]] = {}

    def state(self) -> State:
        armed, dropped = self._breakpoints()
        with self._database.reading() as session:
            owners = tables.pause_owners(session)
        owners = self._presence.among(owners)
        with self._database.reading() as session:
            pauses = tables.waiting_pauses(session, owners)
        step_apps = [each.matcher.app for each in armed if each.step]
        return State(
            breakpoints=[_shown(each, self.cannot_pause(each.matcher)) for each in armed if not each.step],
            step=bool(step_apps),
            pauses=pauses,
            step_apps=step_apps,
            dropped=[_shown(each) for each in dropped],
        )

    def cannot_pause(self, matcher: BreakpointMatcher) -> bool:
        """Whether the latest runs have calls that it matches, and all of those were only observed."""
        until, verdict = self._verdicts.get(matcher, (0, False))
        if time.monotonic() > until:
            with self._database.reading() as session:
                calls = tables.latest_calls(session, matcher)
            verdict = bool(calls) and all(call.is_only_observed for call in calls)
            if len(self._verdicts) > _MOST_REMEMBERED:
                self._verdicts.clear()
            self._verdicts[matcher] = time.monotonic() + _FRESH_SECONDS, verdict
        return verdict

    def set_breakpoint(
        self, matcher: BreakpointMatcher, *, server: str | None = None, step: bool = False, from_option: bool = False
    ) -> str:
        """Sets a breakpoint and returns its id. It ends with the given server, or else with the latest one."""
        self.check(matcher)
        if not (server := server or next(iter(self._live_servers()), None)):
            raise NotFoundError(
                f"No `graphmind serve` is running on {self._database.name}, and nothing is paused without one. "
                "Start it first."
            )
        with self._database.writing() as session:
            session.take_turn("breakpoints")
            existing = tables.breakpoints(session)
            id = next((each.id for each in existing if (each.matcher, each.step) == (matcher, step)), None)
            if id is None and len(existing) >= MAX_BREAKPOINTS:
                raise InputError(f"There are {MAX_BREAKPOINTS:,} breakpoints, which is the limit. Clear some first.")
            id = id or secrets.token_hex(4)
            tables.save_breakpoint(
                session, Breakpoint(id=id, matcher=matcher, server=server, step=step, from_option=from_option)
            )
        return id

    def check(self, matcher: BreakpointMatcher) -> None:
        """Raises InputError for a breakpoint that cannot be set."""
        for field, text in (("app", matcher.app), ("name", matcher.name)):
            if text is not None and (not text or label(text) != text):
                raise InputError(f"A breakpoint's {field} must be text of 1 to {MAX_LABEL} characters, or left out.")
        if matcher.app is None and not isinstance(self._store.location, Path):
            raise InputError(
                "On PostgreSQL a breakpoint or step mode must name an app, so that it pauses nobody else's agent: "
                "use `graphmind debug` with --app."
            )

    def set_step(self, on: bool, app: str | None, *, server: str | None = None) -> None:
        if on:
            self.set_breakpoint(BreakpointMatcher(app=app), server=server, step=True)
        else:
            armed, dropped = self._breakpoints()
            self._remove([each for each in armed + dropped if each.step and app in (None, each.matcher.app)])

    def clear(self, id: str | None = None, app: str | None = None) -> int:
        """Removes a breakpoint or, without an id, all of them and step mode. Returns how many were armed."""
        armed, dropped = (
            [each for each in some if id in (None, each.id) and app in (None, each.matcher.app)]
            for some in self._breakpoints()
        )
        if id is not None and not (armed or dropped):
            raise NotFoundError(f"There is no breakpoint {label(id)!r}. `graphmind debug pauses` lists them.")
        self._remove(armed + dropped)
        return len(armed)

    def dismiss_dropped(self) -> None:
        """Forgets the breakpoints that ended with their server."""
        self._remove(self._breakpoints()[1])

    def resume(self, pause_id: str, action: Action, output: object = UNSET) -> bool:
        """Decides a pause; the first decision wins. Returns False if the program is there but has not taken it yet."""
        from graphmind.debugger.sealing import seal  # Slow to import.

        decision, id = _encoded(action, output), label(pause_id)
        with self._database.reading() as session:
            pause, owner = tables.waiting_pause(session, id), tables.owner_of_pause(session, id)
        if pause and owner:
            if action == "inject":
                # Check the value as the program will get it: each mask left in it must match a real value.
                with_originals(jsontext.decode(decision)["output"], pause.output, pause.output)
            if not self._presence.among([owner]):
                raise _ended(id)
            sealed = seal(decision, pause.public_key)
            with self._database.writing() as session:
                is_first = tables.decide(session, id, sealed)
            if is_first:
                return self._is_taken(id)
        raise NotFoundError(
            f"No call is paused as {id!r}; it may have been released already. "
            "`graphmind debug pauses` lists the paused calls."
        )

    def _is_taken(self, id: str) -> bool:
        deadline = time.monotonic() + _LONGEST_WAIT
        while (owner := self._owner(id)) is not None:
            # It may have taken the decision and exited since its row was read.
            if not self._presence.among([owner]) and self._owner(id) is not None:
                with self._database.writing() as session:
                    tables.remove_pauses_of(session, [owner])
                raise _ended(id)
            if time.monotonic() > deadline:
                return False
            time.sleep(_LOOK)
        return True

    def _owner(self, pause_id: str) -> str | None:
        with self._database.reading() as session:
            return tables.owner_of_pause(session, pause_id)

    def _live_servers(self) -> list[str]:
        with self._database.reading() as session:
            servers = tables.servers(session)
        present = self._presence.among(servers)
        return [id for id in servers if id in present]

    def _breakpoints(self) -> tuple[list[Breakpoint], list[Breakpoint]]:
        """Returns those that are armed, and those that someone set and that ended with their server."""
        with self._database.reading() as session:
            found = tables.breakpoints(session)
        present = self._presence.among({each.server for each in found})
        return (
            [each for each in found if each.server in present],
            [each for each in found if each.server not in present and not each.from_option],
        )

    def _remove(self, breakpoints: list[Breakpoint]) -> None:
        if breakpoints:
            with self._database.writing() as session:
                tables.remove_breakpoints(session, breakpoints)


def _shown(each: Breakpoint, unpausable: bool = False) -> ShownBreakpoint:
    return ShownBreakpoint(id=each.id, **asdict(each.matcher), step=each.step, unpausable=unpausable)


def _encoded(action: Action, output: object) -> bytes:
    if action == "inject" and output is UNSET:
        raise InputError("`inject` needs an output: the result to use instead.")
    if action != "inject" and output not in (UNSET, None):
        raise InputError(f"An output goes only with `inject`, not with `{action}`.")
    decision = jsontext.encode(Decision(action, None if output is UNSET else output))
    if len(decision) > MAX_PAYLOAD_BYTES or jsontext.too_deep(output):
        raise InputError(f"An injected output may have at most 8 MB and {jsontext.MAX_DEPTH} levels.")
    return decision


def _ended(pause_id: str) -> NotFoundError:
    return NotFoundError(
        f"Nothing was done: the call that was paused as {pause_id!r} is no longer waiting. "
        "Its program has ended, or cancelled it."
    )
