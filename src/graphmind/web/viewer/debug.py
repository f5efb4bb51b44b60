"""The viewer's routes for breakpoints and pauses, and the server's registration, without which nothing is paused."""

import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
from msgspec import UNSET, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.debugger.controls import Controls
from graphmind.debugger.model import Action, BreakpointMatcher, State
from graphmind.debugger.presence import Registration
from graphmind.errors import StoreError
from graphmind.runs.store import Store
from graphmind.web.bodies import json_body
from graphmind.web.replies import answer

logger = logging.getLogger(__name__)

T = TypeVar("T")

# In seconds.
_RENEWAL = 0.4


class _Clear(Struct, forbid_unknown_fields=True):
    id: str | None = None


class _Dismiss(Struct, forbid_unknown_fields=True):
    pass


class _StepMode(Struct, forbid_unknown_fields=True):
    on: bool
    app: str | None = None


class _Resume(Struct, forbid_unknown_fields=True, rename="camel"):
    pause_id: str
    action: Action
    output: Any = UNSET


class Debugger:
    def __init__(self, store: Store, location: Path | str) -> None:
        self.controls = Controls(store)
        # It gives up soon, so that a locked database holds up neither the start nor the exit.
        self._own_store = Store(location, lock_seconds=1)
        self._own_controls = Controls(self._own_store)
        self._registration = Registration(self._own_store)
        self.id = self._registration.id
        # Set once the server is registered and the breakpoints of its options are armed.
        self.armed = threading.Event()
        self._from_options: list[BreakpointMatcher] = []
        self._complained = False

    def start(self, breakpoints: list[BreakpointMatcher]) -> None:
        """Registers the server. Call it before the server announces itself, so that an agent started then is paused."""
        for matcher in breakpoints:
            self.controls.check(matcher)
        self._from_options = list(breakpoints)
        self._renew()

    @asynccontextmanager
    async def alive(self) -> AsyncIterator[None]:
        # A thread of its own, so that it does not queue behind requests.
        turn = anyio.CapacityLimiter(1)

        async def keep_renewing() -> None:
            while True:
                await anyio.to_thread.run_sync(self._renew, limiter=turn)
                await anyio.sleep(_RENEWAL)

        async with anyio.create_task_group() as group:
            group.start_soon(keep_renewing)
            yield
            group.cancel_scope.cancel()
        with suppress(StoreError):
            # This server has reported the dropped breakpoints, so the next one need not.
            self._own_controls.dismiss_dropped()
        with suppress(StoreError):
            self._registration.end()
        self._own_store.close()

    def routes(self) -> list[Route]:
        controls = self.controls

        def command(name: str, shape: type[T], carry_out: Callable[[T], object]) -> Route:
            def state_after(body: T) -> State:
                pending = carry_out(body) is False
                state = controls.state()
                state.pending = pending
                return state

            async def endpoint(request: Request) -> Response:
                return answer(await run_in_threadpool(state_after, await json_body(request, shape)))

            return Route(f"/api/debug/{name}", endpoint, methods=["POST"])

        return [
            Route("/api/debug", lambda _: answer(controls.state())),
            command("break", BreakpointMatcher, lambda matcher: controls.set_breakpoint(matcher, server=self.id)),
            command("clear", _Clear, lambda body: controls.clear(body.id)),
            command("dismiss", _Dismiss, lambda _: controls.dismiss_dropped()),
            command("step", _StepMode, lambda body: controls.set_step(body.on, body.app, server=self.id)),
            command("resume", _Resume, lambda body: controls.resume(body.pause_id, body.action, body.output)),
        ]

    def _renew(self) -> None:
        try:
            self._registration.renew()
            if not self.armed.is_set():
                self._arm()
        except StoreError as error:
            if not self._complained:
                logger.warning("Breakpoints cannot pause calls for now. %s", error)
            self._complained = True
        else:
            self._complained = False

    def _arm(self) -> None:
        for matcher in self._from_options:
            self._own_controls.set_breakpoint(matcher, server=self.id, from_option=True)
        if dropped := self._own_controls.state().dropped:
            logger.warning(
                "Breakpoints that ended when their server stopped: %d. `graphmind debug pauses` lists them.",
                len(dropped),
            )
        self.armed.set()
