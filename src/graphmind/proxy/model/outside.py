"""A request to another machine that is no model call, such as a tool's, and what is stored of it."""

import hashlib
import re
from typing import Any
from urllib.parse import parse_qs

from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.messages import Request, decompressed
from graphmind.proxy.model.credentials import is_credential_header, is_credential_parameter
from graphmind.proxy.model.proxied import BROKE_OFF, HEADERS, ProxiedCall, stored_body
from graphmind.proxy.model.received import as_json
from graphmind.proxy.model.side_calls import is_side_call
from graphmind.record.snapshot import cut
from graphmind.redaction import MASK
from graphmind.runs.model import Execution, Status
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES

# These are part of the stored format.
OUTSIDE_REPORTER = "graphmind.outside"
# The method of a connection of which no request was read. Its output says why, under one of these keys.
CONNECT, UNREAD, UNREACHABLE = "CONNECT", "unread", "unreachable"
# How the hint begins of a request that a replay did not answer.
REFUSED_REQUEST = "The replay refused it."

# In base64 it still fits into a payload.
_MOST_BYTES = MAX_PAYLOAD_BYTES // 2
# The headers that are part of what is asked. Others describe the client, or sign it in.
_ASKING_HEADERS = ("range", "x-amz-target", "soapaction", "x-http-method-override")
_NOT_STORED = ("content-length", "content-encoding", "date", "alt-svc", "report-to", "nel", "content-security-policy")
# A signed URL has its time and its signature in these.
_SIGNING = re.compile(r"x-amz-|x-goog-|oauth_", re.I)


class OutsideCall(ProxiedCall):
    # The program's own business with its makers, which a replay does not compare.
    is_side_call = False
    # Why there was no reply.
    trouble = ""
    _most_kept = _MOST_BYTES

    def read_request(self, request: Request) -> None:
        self._host, self.name = request.host, f"{request.method} {request.host}"
        self.is_side_call = is_side_call(request.host, request.path)
        fields = {"method": request.method, "url": f"{request.destination.scheme}://{request.host}{request.path}"}
        details = {
            "query": _parameters(request.query),
            "headers": {name: value for name in _ASKING_HEADERS if (value := request.header(name))},
            "body": None if self.is_side_call else _request_body(request),
        }
        self.input = fields | {name: value for name, value in details.items() if value not in (None, {})}
        self.size += min(len(request.body), _MOST_BYTES)

    def note_connection(self, destination: Destination, what: str, why: str) -> None:
        self._host, self.name = destination.authority, f"{CONNECT} {destination.address}"
        self.input, self.output = {"method": CONNECT, "url": destination.address}, {what: why}
        self.is_side_call = is_side_call(destination.host, "/")

    def conclude(self) -> Status:
        """An error's status is no failure here: what the tool makes of it is."""
        return "ok" if self.is_whole and not self.is_refused else "aborted"

    def execution(self) -> Execution:
        execution = super().execution()
        answer = {"status": self._reply.status, "body": self._body()} if self._reply else self.output
        execution.reporter, execution.replayed, execution.hint = OUTSIDE_REPORTER, self.replayed, self.trouble
        execution.input = self.without_secrets(self.input)
        execution.output = self.without_secrets(answer, in_error=bool(self._reply and self._reply.status >= 400))
        execution.attributes = self.shared_attributes(answer)
        if self._reply:
            execution.attributes[HEADERS] = self.without_secrets(self._headers())
        if self._reply and not self.is_whole:
            execution.attributes[BROKE_OFF] = True
        return execution

    def _headers(self) -> dict[str, str]:
        assert self._reply
        headers: dict[str, str] = {}
        for name, value in ((name.lower(), value) for name, value in self._reply.headers):
            # A HEAD request asks for little else than the length.
            if self.input["method"] == "HEAD" if name == "content-length" else name not in _NOT_STORED:
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return {name: value for name, value in headers.items() if not is_credential_header(name)}

    def _body(self) -> Any:
        assert self._reply
        try:
            chunks = [chunk for _, chunk in decompressed(self._chunks.copy(), self._reply.header("content-encoding"))]
        except ValueError as error:
            return cut("", str(error))
        if max(self._reply_size, sum(map(len, chunks))) > _MOST_BYTES:
            return cut("", "it is over the limit of 4 MB")
        body = stored_body(chunks)
        return cut("", "it holds a credential") if self.hides_credential(body) else body


def _parameters(query: str) -> dict[str, Any]:
    found = parse_qs(query, keep_blank_values=True, errors="backslashreplace")
    return {
        name: MASK if is_credential_parameter(name, values[0]) else values if len(values) > 1 else values[0]
        for name, values in found.items()
        if not _SIGNING.match(name)
    }


def _request_body(request: Request) -> Any:
    """Returns the body in a form that is the same each time it is sent. A replay only compares it."""
    kind = request.header("content-type")
    try:
        body = request.content()
    except ValueError:
        return {"sha256": request.digest or hashlib.sha256(request.body).hexdigest()}
    if len(body) > _MOST_BYTES or not isinstance(text := stored_body([body]), str):
        return {"bytes": len(body), "sha256": hashlib.sha256(body).hexdigest()}
    # curl and urllib call any body a form.
    return _parameters(text) if "x-www-form-urlencoded" in kind and not text.startswith(("{", "[")) else as_json(body)
