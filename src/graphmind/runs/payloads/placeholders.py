"""Short placeholders for the images and files in a payload, whose base64 tells a reader nothing."""

import base64
import hashlib
import re
import string
from typing import Any

from graphmind.providers.media import DATA_URL, MEDIA_TYPE_KEYS, sniff_media_type
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

# With nothing to say that it is a file, anything shorter could be an id or a key that the reader needs.
_SHORTEST_BARE = 400
_SHORTEST_LABELLED = 64
# On one line, or wrapped as in an email; the line ends are escaped where the text is itself JSON.
_BARE = deferred(
    rf"(?<![\w+/-])(?:(?:[\w+/]{{60,76}}+(?:\r?\n|(?:\\r)?\\n)){{6,}}+(?:[\w+/]{{4}})*+(?:[\w+/]{{2,3}}=)?"
    rf"|[\w+/-]{{{_SHORTEST_BARE},}}+)={{0,2}}",
    re.A,
)
_WHOLE = deferred(rf"[\w+/-]{{{_SHORTEST_LABELLED},}}+={{0,2}}", re.A)
_ALPHABET = bytes(chr(byte) in f"{string.ascii_letters}{string.digits}+/_-" for byte in range(256))
_LONG_STRETCH = b"\1" * 60
_LINE_ENDS = re.compile(r"\\[rn]|\s")
_DATA_KEYS = ("data", "base64", "bytes", "content", "image", "blob")


def with_placeholders(value: Any) -> Any:
    """Returns the JSON value with a placeholder for each image or file, wherever it is."""
    return value if isinstance(value, dict | list) and not may_hold_media(value) else _replaced(value)


def may_hold_media(value: object) -> bool:
    """A quick test that most payloads and answers fail, which spares going through them."""
    return json_may_hold_media(jsontext.encode(value))


def json_may_hold_media(data: bytes) -> bool:
    return _LONG_STRETCH in data.translate(_ALPHABET) or b";base64," in data or b'"Buffer"' in data


def has_long_base64(data: bytes) -> bool:
    return b"\1" * _SHORTEST_BARE in data.translate(_ALPHABET)


def _replaced(value: Any) -> Any:
    if isinstance(value, str):
        return text_with_placeholders(value)
    if isinstance(value, list):
        return [_replaced(item) for item in value]
    if not isinstance(value, dict):
        return value
    if (content := _node_buffer(value)) is not None:
        return placeholder(base64.b64encode(content).decode())
    media_type = next((value[key] for key in MEDIA_TYPE_KEYS if isinstance(value.get(key), str)), "")
    return {
        key: placeholder(item, media_type)
        if media_type and key in _DATA_KEYS and isinstance(item, str) and _WHOLE.fullmatch(item)
        else _replaced(item)
        for key, item in value.items()
    }


def text_with_placeholders(text: str) -> str:
    """Returns the text with a placeholder for each data URL and each long stretch of base64."""
    if ";base64," in text:
        text = DATA_URL.sub(lambda found: placeholder(found["data"], found["type"] or ""), text)
    if len(text) >= _SHORTEST_BARE:
        return _BARE.sub(_bare_placeholder, text)
    return placeholder(text) if _WHOLE.fullmatch(text) and sniff_media_type(text) else text


def placeholder(data: str, media_type: str = "") -> str:
    """Returns what stands for base64 content, such as `[image/png, 44 KB, 5f3a9c1e]`. The digest tells two apart."""
    size = len(data.rstrip("=")) * 3 // 4
    amount = f"{size} bytes" if size < 1000 else f"{size / 1e3:.0f} KB" if size < 1e6 else f"{size / 1e6:.1f} MB"
    digest = hashlib.blake2b(data.encode(), digest_size=4).hexdigest()
    return f"[{media_type[:100] or sniff_media_type(data) or 'base64 data'}, {amount}, {digest}]"


def _bare_placeholder(found: re.Match[str]) -> str:
    data = _LINE_ENDS.sub("", found[0])
    # Hex, a gene or a list of paths is made of the same characters, but of few of them, or with many separators.
    sample = data[:2000]
    is_varied = len(set(sample)) > 50 and sum(map(str.isupper, sample)) > len(sample) / 4
    return placeholder(data) if is_varied or sniff_media_type(data) else found[0]


def _node_buffer(value: dict[str, Any]) -> bytes | None:
    """Returns the bytes of a long Node.js Buffer, which JSON spells as a list of numbers."""
    match value:
        case {"type": "Buffer", "data": list(numbers)} if len(numbers) >= _SHORTEST_LABELLED:
            if all(type(number) is int and 0 <= number < 256 for number in numbers):
                return bytes(numbers)
    return None
