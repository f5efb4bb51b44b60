"""What may be stored: credentials masked, payloads hidden on request, and everything bounded."""

import os
from collections.abc import Collection
from copy import copy
from typing import Any, Self

from graphmind import settings
from graphmind.text import jsontext, unicode

MAX_PAYLOAD_BYTES = 8 * 1024 * 1024
MAX_LABEL = 300
_LONGEST_TEXT = MAX_PAYLOAD_BYTES // 8


class Privacy:
    def __init__(self) -> None:
        # Imported late: its patterns are slow to compile, and the MCP server's start needs only `label` from here.
        from graphmind.redaction import mask_text
        from graphmind.redaction.known import KnownSecrets
        from graphmind.runs.payloads.masking import mask_json

        self._mask_json, self._mask_text = mask_json, mask_text
        self.masks = settings.is_masking_on()
        self.hides_inputs = settings.switch("GRAPHMIND_HIDE_INPUTS")
        self.hides_outputs = settings.switch("GRAPHMIND_HIDE_OUTPUTS")
        self.known = KnownSecrets()
        self.read_variables()

    @property
    def hidden(self) -> frozenset[str]:
        sides = {"inputs": self.hides_inputs, "outputs": self.hides_outputs}
        return frozenset(side for side, is_hidden in sides.items() if is_hidden)

    def also_hiding(self, hidden: Collection[str]) -> Self:
        stricter = copy(self)
        stricter.hides_inputs |= "inputs" in hidden
        stricter.hides_outputs |= "outputs" in hidden
        return stricter

    def read_variables(self) -> None:
        """Learns the values of this process's secret variables, which a `.env` file may add to at any time."""
        self.known.add_variables(os.environ)

    def input(self, value: Any) -> bytes:
        return self.payload(None if self.hides_inputs else value)

    def output(self, value: Any) -> bytes:
        return self.payload(None if self.hides_outputs else value)

    def attributes(self, attributes: dict[str, Any]) -> bytes:
        if self.hides_inputs or self.hides_outputs:
            # Any text that no convention claimed could be a prompt or an answer.
            attributes = {key: value for key, value in attributes.items() if isinstance(value, int | float)}
        data = self.payload(attributes)
        # What is nested too deeply becomes text, but attributes are read back as an object.
        return b'{"attributes":%b}' % data if data.startswith(b'"') else data

    def payload(self, value: Any) -> bytes:
        """The value as the JSON that is stored."""
        if value is None:
            return b"null"
        data = jsontext.encode(value)
        if len(data) > 2 * jsontext.MAX_DEPTH and jsontext.too_deep(value):
            data = jsontext.encode(data.decode())
        if self.masks and self.known.is_any_in(data):
            data = jsontext.encode(self.known.masked(jsontext.decode(data)))
        if self.masks:
            data = self._mask_json(data)
        return _cut(data) if len(data) > MAX_PAYLOAD_BYTES else data

    def text(self, text: str) -> str:
        text = unicode.repair(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} [cut]")
        return self._mask_text(self.known.masked_text(text)) if self.masks else text

    def label(self, text: str) -> str:
        return label(self.text(text))


def label(text: str) -> str:
    """An id or name in a form that both databases can index."""
    if len(text) <= MAX_LABEL and text.isprintable():
        return text
    return unicode.repair(text[:MAX_LABEL].replace("\0", "\ufffd"))


def _cut(data: bytes) -> bytes:
    def marked(length: int) -> bytes:
        note = f"Cut when it was recorded: it had {len(data):,} bytes and the limit is 8 MB."
        return jsontext.encode({"truncated": True, "note": note, "preview": data[:length].decode(errors="ignore")})

    # Escaping lengthens the preview, and the result must fit so that an export imports unchanged.
    excess = len(marked(MAX_PAYLOAD_BYTES)) - MAX_PAYLOAD_BYTES
    return marked(max(MAX_PAYLOAD_BYTES - excess, MAX_PAYLOAD_BYTES // 2 - 200))
