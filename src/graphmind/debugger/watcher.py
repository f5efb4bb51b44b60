"""A process's copy of the breakpoints, and its calls that are paused at them."""

import os
import secrets
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import UNSET, Raw

from graphmind.debugger import tables
from graphmind.debugger.model import UNDECIDED, Breakpoint, Decision, ListedPause, Point, with_originals
from graphmind.debugger.presence import presence_in
from graphmind.errors import StoreError
from graphmind.runs.model import Execution, Failure
from graphmind.runs.payloads.privacy import label
from graphmind.runs.store import Store
from graphmind.runs.store.database import LockedError
from graphmind.text import jsontext
from graphmind.text.times import iso

# In seconds. How often a paused call looks whether it has been decided or its server has gone.
_LOOK = 0.025
# How long a server may be missing. It needs a moment to take a lost lock again, and longer after an outage.
_GRACE, _GRACE_AFTER_OUTAGE = 1.5, 10
# Nobody can decide while the database fails, or gives no answer at all. A locked one counts as neither.
_LONGEST_OUTAGE, _LONGEST_SILENCE = 15, 60

_decode_decision = msgspec.json.Decoder(Decision).decode


class PausedCall:
    """The wait for one decision. The first decision counts."""

    def __init__(
        self, describe: Callable[[], Execution], point: Point, appends: bool, can_wait: Callable[[], bool]
    ) -> None:
        # Here, since it is slow to import and few programs pause, and since the recorder's thread must import nothing.
        from graphmind.debugger.sealing import KeyPair

        self.id = secrets.token_hex(4)
        self.point = point
        self.since = time.time_ns()
        self.describe = describe
        self.appends = appends
        self.keys = KeyPair()
        self._can_wait = can_wait
        self._decisions: list[Decision] = []
        self._released = threading.Event()

    def release(self, decision: Decision = UNDECIDED) -> None:
        self._decisions.append(decision)
        self._released.set()

    def decision(self) -> Decision | None:
        # The caller judges this itself, since the thread that polls may be stuck on the database.
        if not (self._decisions or self._can_wait()):
            self.release()
        return self._decisions[0] if self._decisions else None

    def wait(self) -> Decision:
        while (decision := self.decision()) is None:
            self._released.wait(_LOOK)
        return decision

    async def wait_async(self) -> Decision:
        # The library that runs this coroutine is loaded already.
        asyncio = sys.modules.get("asyncio")
        sleep = (asyncio if asyncio and asyncio._get_running_loop() else sys.modules["trio"]).sleep
        while (decision := self.decision()) is None:
            await sleep(_LOOK)
        return decision


class Watcher:
    """Any thread may match and pause calls; one keeps calling `poll`.

    In a server, give its id: the server's presence then stands for the pauses too.
    """

    def __init__(self, store: Store, server: str = "") -> None:
        self.breakpoints: list[Breakpoint] = []
        self._store = store
        self._presence = presence_in(store)
        self._owner = server or self._presence.id
        # For each server, when it counts as gone. None while it is there.
        self._servers: dict[str, float | None] = {server: None} if server else {}
        self._paused: dict[str, PausedCall] = {}
        # What each listed pause shows, masked.
        self._contents: dict[str, bytes] = {}
        self._polled = time.monotonic()
        self._failing_since: float | None = None
        self._last_failure = -float("inf")

    @property
    def watched(self) -> bool:
        """Whether anyone could set a breakpoint or decide a pause."""
        return bool(self._servers or self._paused)

    def is_alive(self, server: str) -> bool:
        now, failing_since = time.monotonic(), self._failing_since
        if now > self._polled + _LONGEST_SILENCE or (failing_since and now > failing_since + _LONGEST_OUTAGE):
            return False
        gone_at = self._servers.get(server, 0)
        return gone_at is None or now < gone_at

    def matching(self, app: str, kind: str, name: str, point: Point) -> Breakpoint | None:
        for each in self.breakpoints:
            if each.matcher.matches(app, kind, name, point) and self.is_alive(each.server):
                return each
        return None

    def pause(self, describe: Callable[[], Execution], point: Point, server: str, appends: bool = False) -> PausedCall:
        """Begins a pause that lasts until it is decided or the server has gone. `poll` calls `describe`."""
        paused = PausedCall(describe, point, appends, lambda: self.is_alive(server))
        self._paused[paused.id] = paused
        return paused

    def paused(self) -> list[PausedCall]:
        return list(self._paused.values())

    def release_all(self) -> None:
        self.breakpoints = []
        for paused in self.paused():
            paused.release()

    def poll(self, to_list: Collection[PausedCall] = ()) -> None:
        """Reads the breakpoints and decisions, and lists these pauses, whose executions should be stored by now."""
        try:
            listed = self._read()
            self._write(listed, to_list)
        except LockedError:
            self._failing_since = None
            with suppress(StoreError):
                self._note_servers(self._servers)
            raise
        except StoreError:
            self._last_failure = time.monotonic()
            self._failing_since = self._failing_since or self._last_failure
            raise
        else:
            self._failing_since = None
        finally:
            self._polled = time.monotonic()

    def close(self) -> None:
        """Gives up this process's lock. The next poll takes it again if a call is paused."""
        self._presence.withdraw()

    def _read(self) -> dict[str, bool]:
        """Returns, for each of the pauses that is listed, whether it has a decision."""
        location = self._store.location
        # Reading a database that is not there yet would make an empty one in memory each time, which is slow.
        if isinstance(location, Path) and not (self._servers or os.access(location, os.F_OK)):
            self.breakpoints = []
            return {}
        with self._store.database.reading() as session:
            servers = tables.servers(session)
            breakpoints = tables.breakpoints(session) if servers or self._servers else []
            listed = tables.which_are_decided(session, list(self._paused))
        self._note_servers(servers)
        # Update the breakpoints first, so that a released call meets those that were set during its pause.
        self.breakpoints = [each for each in breakpoints if each.server in self._servers]
        return listed

    def _note_servers(self, listed: Collection[str]) -> None:
        now = time.monotonic()
        present = self._presence.among({*listed, *self._servers})
        gone_at = max(now + _GRACE, self._last_failure + _GRACE_AFTER_OUTAGE)
        missing = {id: then or gone_at for id, then in self._servers.items() if then is None or now < then}
        self._servers = missing | dict.fromkeys(present)

    def _write(self, listed: dict[str, bool], to_list: Collection[PausedCall]) -> None:
        ended = {paused.id for paused in self.paused() if paused.decision()}
        decided = [id for id, has_decision in listed.items() if has_decision and id not in ended]
        # A pause is listed again if its row went, as it does when the database is replaced.
        new = [each for each in to_list if each.id not in listed and each.id in self._paused and each.id not in ended]
        if self._owner == self._presence.id and self._paused.keys() - ended:
            self._presence.announce()
        for paused in new:
            self._contents[paused.id] = self._contents.get(paused.id) or self._content(paused)
        decisions = {}
        if new or decided or not ended.isdisjoint(listed):
            with self._store.database.writing() as session:
                decisions = tables.take_decisions(session, decided)
                tables.end_pauses(session, ended)
                for paused in new:
                    tables.add_pause(session, paused.id, self._owner, self._contents[paused.id])
        for id, sealed in decisions.items():
            self._paused[id].release(self._unsealed(self._paused[id], sealed))
        for id in (*ended, *decisions):
            del self._paused[id]
            self._contents.pop(id, None)

    def _content(self, paused: PausedCall) -> bytes:
        privacy, execution = self._store.privacy, paused.describe()
        error = execution.error if paused.point == "error" else None
        return jsontext.encode(
            ListedPause(
                id=paused.id,
                run_id=label(execution.run_id),
                app=privacy.label(execution.app),
                node_id=privacy.label(execution.node_id or f"{execution.kind}:{execution.name}"),
                instance_id=label(execution.id),
                point=paused.point,
                since=iso(paused.since),
                input=Raw(privacy.input(execution.input)),
                output=Raw(privacy.output(execution.output)),
                error=error and Failure(*map(privacy.text, msgspec.structs.astuple(error))),
                attempt=execution.attempt or UNSET,
                appends=paused.appends or UNSET,
                public_key=paused.keys.public,
            )
        )

    def _unsealed(self, paused: PausedCall, sealed: bytes) -> Decision:
        """Only this process has the masked values. `Controls.resume` has checked that each mask matches one."""
        decision = _decode_decision(paused.keys.unseal(sealed))
        if decision.action != "inject":
            return decision
        shown = jsontext.decode(self._contents[paused.id])["output"]
        return Decision("inject", with_originals(decision.output, shown, paused.describe().output))
