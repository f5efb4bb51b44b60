"""What every call through the proxy has, be it to a model or not: a reply that is noted as it passes."""

import re
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec import structs

from graphmind.proxy.http.messages import MAX_BODY_BYTES, CutOffError, Reply
from graphmind.record.call import Call
from graphmind.redaction import MASK, holds_credential
from graphmind.redaction.known import KnownSecrets
from graphmind.runs.model import Failure
from graphmind.runs.payloads import masking
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES
from graphmind.text import jsontext

T = TypeVar("T")

# Attributes that a replay reads. They are part of the stored format.
ADDRESS = "server.address"
HEADERS = "graphmind.headers"
# The folder in which the program ran.
WORKING_FOLDER = "graphmind.working_folder"
# The reply ended early.
BROKE_OFF = "graphmind.broke_off"
# The reply itself had the word that stands for a masked credential, and masking has left it as it was.
UNALTERED = "graphmind.unaltered"

_PIECE_OF_A_STREAM = re.compile(r'"(?:text|content|response|input|thinking|delta)": ?"((?:[^"\\]|\\.)*+)"')


class ProxiedCall(Call):
    secrets: KnownSecrets
    # Whether masking is on where it is stored.
    is_masked = True
    # Its answer came from a recording.
    replayed = False
    # A replay had no answer for it, which is no failure of the server.
    is_refused = False
    # The time of the last chunk, and whether no more will come.
    answered = 0
    is_whole = False
    # The id of the root of its run, if that is not the command's.
    top = ""
    # Attributes that a replay needs once for a run.
    for_replay: Mapping[str, Any] = {}
    _host = ""
    _most_kept = MAX_BODY_BYTES
    _reply: Reply | None = None
    _chunks: list[tuple[int, bytes]]
    _reply_size = _held_before_reply = 0
    _broke_off = ""

    def watch(self, reply: Reply) -> Reply:
        """Returns the same reply, whose chunks are noted here as they are read."""
        self._chunks = []
        self._reply = reply
        return structs.replace(reply, chunks=self._noted(reply))

    def without_secrets(self, value: Any, in_error: bool = False) -> Any:
        """Returns the value without the program's known keys, which are taken out even if masking is off."""
        return self.secrets.masked(value, in_error)

    def is_kept(self, value: Any) -> bool:
        """Whether the value is stored as it is."""
        return self.without_secrets(value) is value and not (self.is_masked and masking.mask(value) is not value)

    def hides_credential(self, body: Any) -> bool:
        """Whether a body has one where masking does not look: in base64, or in pieces over a stream's events."""
        if is_binary(body):
            text = body_bytes(body).decode(errors="replace")
        elif isinstance(body, str) and "\n" in body and self.is_kept(body):
            text = ""
        else:
            return False
        text += "\n" + "".join(_PIECE_OF_A_STREAM.findall(text or body))
        return self.secrets.masked_text(text) != text or (self.is_masked and holds_credential(text))

    def shared_attributes(self, answer: Any) -> dict[str, Any]:
        attributes = {
            ADDRESS: self._host,
            **self.for_replay,
            UNALTERED: MASK in jsontext.text(answer) and self.is_kept(answer),
        }
        return {name: value for name, value in attributes.items() if value}

    def received_by(self, read: Callable[[Reply, list[tuple[int, bytes]]], T]) -> T | None:
        return read(self._reply, self._chunks.copy()) if self._reply else None

    def _noted(self, reply: Reply) -> Iterator[bytes]:
        self._held_before_reply, length = self.held, reply.header("content-length")
        try:
            for chunk in reply.chunks:
                self.answered = time.time_ns()
                self._reply_size += len(chunk)
                if self._reply_size <= self._most_kept:
                    self._chunks.append((self.answered, chunk))
                    if self._reply_size <= MAX_PAYLOAD_BYTES:
                        self.size += len(chunk)
                    self.changed = True
                # A client leaves as soon as it has this many bytes.
                self.is_whole = length == str(self._reply_size)
                yield chunk
        except CutOffError as error:
            self._broke_off = str(error)
            raise
        self.is_whole = True


def error_without(secrets: KnownSecrets, error: Failure) -> Failure:
    return Failure(error.name, *(secrets.masked_text(text, in_error=True) for text in (error.message, error.stack)))


def stored_body(chunks: Iterable[bytes]) -> str | dict[str, str]:
    """Returns a body as its text or, if it is no UTF-8, in base64."""
    body = b"".join(chunks)
    try:
        return body.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(body).decode()}


def is_binary(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.keys() == {"base64"}


def body_bytes(stored: Any) -> bytes:
    """Undoes `stored_body`. Raises ValueError if masking has altered the base64."""
    return b64decode(stored["base64"], validate=True) if is_binary(stored) else (stored or "").encode()
