"""A mark of what a model answered, which is the same in every library's report of the answer."""

import re
import zlib
from typing import Any

from graphmind.providers.messages import Text
from graphmind.providers.reader import read_answer

# Libraries cut long answers at different places, so only the start counts.
_START = 16
# An answer that starts otherwise may be JSON that was written anew, thinking in tags, or a note that it was hidden.
_PROSE = re.compile(r"\s*(?!redacted|hidden|masked|omitted)[^\W_]", re.I)


def answer_mark(output: Any) -> int:
    """Returns a small number for the start of an answer that is one plain text, and 0 for any other output."""
    # A bare text may be an object as a library printed it.
    match read_answer(output) if isinstance(output, list | dict) else []:
        case [message] if len(message.parts) == 1 and isinstance(message.parts[0], Text) and _PROSE.match(message.text):
            start = "".join(filter(str.isalnum, message.text[: 4 * _START]))[:_START]
            return zlib.crc32(start.encode(errors="replace")) % 9973 + 1
    return 0
