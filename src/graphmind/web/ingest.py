"""The WebSocket that the published GraphMind SDKs dial."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import anyio
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from graphmind.errors import InputError, StoreError
from graphmind.intake.graphmind_sdk import frames
from graphmind.intake.graphmind_sdk.client import Order, SdkClient
from graphmind.intake.graphmind_sdk.frames import Frame, OtherProtocolError
from graphmind.runs.store import Store
from graphmind.text import jsontext

logger = logging.getLogger(__name__)

_PROTOCOL_ERROR, _TRY_AGAIN_LATER = 1002, 1013
_HELLO_SECONDS = 10
_TICK = 0.1
_LAST_TRIES = 30
# With this much waiting to be stored, reading stops, and the client has to slow down.
_MOST_WAITING = 4 * 1024 * 1024
_FRAME_OVERHEAD = 1000


def route(store: Store, server: str) -> WebSocketRoute:
    # More threads would only wait for the database, and leave none for the viewer.
    turns = anyio.CapacityLimiter(4)

    async def ingest(socket: WebSocket) -> None:
        await socket.accept()
        await _SdkSocket(socket, turns).run(store, server)

    return WebSocketRoute("/ingest", ingest)


class _SdkSocket:
    def __init__(self, socket: WebSocket, turns: anyio.CapacityLimiter) -> None:
        self._socket = socket
        self._turns = turns
        self._seq = count()
        self._ordering = anyio.Lock()
        self._waiting: list[Frame] = []
        self._waiting_bytes = 0
        self._left = False
        self._complained = False

    async def run(self, store: Store, server: str) -> None:
        hello = None
        with anyio.move_on_after(_HELLO_SECONDS):
            hello = await self._receive()
        if hello is None or hello.type != "hello":
            await self._close(_PROTOCOL_ERROR, "The first frame must be `hello`.")
            return
        client = SdkClient(store, server, hello)
        try:
            await self._send(await anyio.to_thread.run_sync(client.acknowledgement))
        except StoreError as error:
            logger.warning("%s", error)
            await self._close(_TRY_AGAIN_LATER, "The runs database cannot be read.")
            return
        async with anyio.create_task_group() as group:
            group.start_soon(self._read)
            group.start_soon(self._keep_ordering, client)
            await self._keep_storing(client)
            group.cancel_scope.cancel()

    async def _read(self) -> None:
        while frame := await self._receive():
            self._waiting.append(frame)
            while self._waiting_bytes > _MOST_WAITING:
                await anyio.sleep(0.005)
        self._left = True

    async def _keep_storing(self, client: SdkClient) -> None:
        def store(taken: list[Frame], leaving: bool) -> None:
            try:
                client.take(taken, leaving)
            finally:
                # This goes on while the database is locked, since paused calls must outlast that.
                client.steer(leaving)

        leaving = False
        while not leaving:
            began = time.monotonic()
            leaving, taken, self._waiting, self._waiting_bytes = self._left, self._waiting, [], 0
            await self._until_done(store, taken, leaving)
            await self._send_orders(client)
            while not (self._left or self._waiting_bytes > _MOST_WAITING) and time.monotonic() < began + _TICK / 2:
                await anyio.sleep(_TICK / 4)

    async def _until_done(self, work: Callable[[list[Frame], bool], None], taken: list[Frame], leaving: bool) -> None:
        """Frames are not acknowledged, so a client would not know to send them again."""
        tries = 0
        while tries < _LAST_TRIES:
            try:
                await anyio.to_thread.run_sync(work, taken, leaving, limiter=self._turns)
            except StoreError as error:
                self._complain(error)
                tries += self._left
                await anyio.sleep(1)
            else:
                return

    async def _keep_ordering(self, client: SdkClient) -> None:
        """Runs separately from storing, so that a paused call goes on even while the database does not answer."""
        while True:
            await anyio.sleep(_TICK * 2)
            await self._send_orders(client)

    async def _send_orders(self, client: SdkClient) -> None:
        async with self._ordering:
            for order in list(client.orders()):
                await self._send(order)

    async def _receive(self) -> Frame | None:
        """None when the client has gone. A frame that cannot be read is passed over."""
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            data = message.get("text") or message.get("bytes") or ""
            try:
                frame = frames.parse(data)
            except OtherProtocolError as error:
                self._complain(error)
                await self._close(_PROTOCOL_ERROR, f"This server speaks protocol {frames.PROTOCOL}.")
                break
            except InputError as error:
                self._complain(error)
            else:
                self._waiting_bytes += len(data) + _FRAME_OVERHEAD
                return frame
        return None

    async def _send(self, order: Order) -> None:
        type, run_id, payload = order
        frame = Frame(frames.PROTOCOL, next(self._seq), run_id, type, time.time_ns() // 1_000_000, payload)
        with suppress(WebSocketDisconnect, RuntimeError):  # The reader learns of it too.
            await self._socket.send_text(jsontext.text(frame))

    async def _close(self, code: int, reason: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(code, reason)

    def _complain(self, error: Exception) -> None:
        if not self._complained:
            self._complained = True
            logger.warning("On /ingest: %s", ascii(str(error))[1:-1])
