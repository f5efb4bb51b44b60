"""JSON values that follow one another in a file: one alone, one a line, or indented and back to back."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from graphmind.errors import InputError
from graphmind.text.json_stream import LENIENT

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
_CHUNK = 1024 * 1024
_LONG = 8 * _CHUNK
_NEXT_VALUE = re.compile(rb"[}\]][\s\0]*+[{\[]")
_SPACE = re.compile(r"[\s\ufeff]*")
# Longer than any literal, number or escape that the end of a chunk could cut in two.
_TAIL = 16


def documents(stream: IO[bytes], encoding: str) -> Iterator[tuple[int, Any]]:
    """Each value with the line where it starts. Only one value at a time is held in memory."""
    decode = codecs.getincrementaldecoder(encoding)().decode
    parse = LENIENT.raw_decode
    text, at, line, ended = "", 0, 1, False
    while True:
        start = _SPACE.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        at = start
        try:
            value, end = parse(text, at)
        except json.JSONDecodeError as error:
            if ended and at == len(text):
                return
            if ended or (error.pos < len(text) - _TAIL and not error.msg.startswith("Unterminated string")):
                where = line + text.count("\n", at, error.pos)
                raise InputError(f"Line {where} is not valid JSON: {error.msg.removesuffix(' at')}.") from None
        except RecursionError:
            raise InputError(f"The JSON at line {line} is nested too deeply.") from None
        else:
            yield line, value
            line += text.count("\n", at, end)
            at = end
            continue
        pending = len(text) - at
        if pending > MAX_DOCUMENT_BYTES:
            raise _too_long(line)
        # Doubling keeps the repeated attempts at one long value linear, and a very long one gets just one more.
        chunk = stream.read(max(_CHUNK, pending) if pending < _LONG else MAX_DOCUMENT_BYTES + 1 - pending)
        if pending + len(chunk) > MAX_DOCUMENT_BYTES and not _NEXT_VALUE.search(chunk):
            raise _too_long(line)
        ended = not chunk
        try:
            text, at = text[at:] + decode(chunk, ended), 0
        except UnicodeError:
            raise InputError(f"The text from line {line} on is not valid {encoding.upper()}.") from None


def _too_long(line: int) -> InputError:
    return InputError(f"The JSON at line {line} is over the limit of 256 MB. Write one request a line instead.")
