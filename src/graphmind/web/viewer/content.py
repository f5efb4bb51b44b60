"""What the viewer shows of a payload besides its JSON: its messages, or the images and files in it."""

import string
from typing import Any

from msgspec.structs import asdict

from graphmind.providers.media import find_media
from graphmind.providers.messages import Conversation, Media
from graphmind.providers.reader import read_conversation
from graphmind.runs import answers
from graphmind.text import jsontext

_BASE64 = f"{string.ascii_letters}{string.digits}+/-_".encode()
_BASE64_AS_A = bytes.maketrans(_BASE64, b"A" * len(_BASE64))
_SHORTEST_FILE = b"A" * 32


class MediaList(answers.QueryResult):
    media: list[Media]


Content = Conversation | MediaList


class InstanceWithContent(answers.Instance, kw_only=True):
    input_content: Content
    output_content: Content


def content_of(payload: Any) -> Content:
    return read_conversation(payload) or MediaList(find_media(jsontext.parsed(payload)) if _has_base64(payload) else [])


def _has_base64(payload: Any) -> bool:
    """Whether any stretch of it could be base64. This spares most large payloads a search value by value."""
    return _SHORTEST_FILE in jsontext.encode(payload).translate(_BASE64_AS_A)


def with_content(instances: list[answers.Instance]) -> list[InstanceWithContent]:
    return [
        InstanceWithContent(
            **asdict(each), input_content=content_of(each.input), output_content=content_of(each.output)
        )
        for each in instances
    ]
