"""Reading a part that is an image or a file."""

import base64
import re
from typing import Any

from graphmind.providers.apis import words
from graphmind.providers.messages import Json, Media, remaining, take_text, unwrap

_MEDIA_TYPE = r"[\w.+-]{1,80}/[\w.+-]{1,100}"
DATA_URL = re.compile(rf"data:(?P<type>{_MEDIA_TYPE})?(?:;[\w.=-]{{1,100}}){{0,4}};base64,(?P<data>[\w+/=-]++)", re.A)
MEDIA_TYPE_KEYS = ("media_type", "mime_type", "mediaType", "mimeType")
_SIGNATURES = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "_9j_": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
    "UEsDB": "application/zip",
    "SUQz": "audio/mpeg",
}
_RIFF_FORMATS = {b"WEBP": "image/webp", b"WAVE": "audio/wav"}
_TYPES = frozenset(
    "image image_url input_image image-url image-data file input_file file-data file-url document document-url audio "
    "input_audio audio-url video video-url media blob uri binary".split()
)
_UNTYPED = words("media_parts")
_WRAPPERS = (*_UNTYPED, *words("media_wrappers"))
_CONTENT_KEYS = ("data", "base64", "bytes", "content", "file_data", "image", "image_url", "url", "uri", "file_url")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]+={0,2}\s*")
_SHORTEST_FILE = 64
_TO_STANDARD = str.maketrans("-_", "+/", "\r\n ")


def find_media(value: Any) -> list[Media]:
    """Returns the images and files whose content a JSON value holds, wherever they are in it."""
    if isinstance(value, str):
        holds_file = DATA_URL.fullmatch(value) or (len(value) > _SHORTEST_FILE and sniff_media_type(value))
        media = read_media("file", {"data": value}) if holds_file else None
        return [media] if media and media.data else []
    if isinstance(value, dict):
        media = read_media(str(value.get("type", "")), value)
        # Without a media type, a short `data` or `content` is just a word.
        if media and media.data and media.media_type:
            return [media]
        value = list(value.values())
    return [media for item in value for media in find_media(item)] if isinstance(value, list) else []


def read_media(type: str, part: Json) -> Media | None:
    """Returns the image or file that a part of this type holds or points to, or None."""
    if not (type in _TYPES or (not type and any(isinstance(part.get(key), dict) for key in _UNTYPED))):
        return None
    fields = dict(part)
    said = [type, take_text(fields, "modality")]
    while wrapper := unwrap(fields, *_WRAPPERS):
        said.append(wrapper)
    if take_text(fields, "type", "source_type") in ("text", "content"):
        return None  # A document that is given as plain text.
    media_type = take_text(fields, *MEDIA_TYPE_KEYS)
    url = take_text(fields, "file_uri", "fileUri", "file_id", "fileId")
    content, data = take_text(fields, *_CONTENT_KEYS), ""
    if not (media_type or url or content):
        return None
    if inline := DATA_URL.match(content):
        media_type, data = inline["type"] or media_type, content[inline.start("data") :]
    elif _BASE64.fullmatch(content):
        data = content
    elif "://" in content or not media_type:
        url = content or url
    else:
        fields["data"] = content  # What an instrumentation left in place of the bytes.
    data = data.translate(_TO_STANDARD)
    media_type = media_type or sniff_media_type(data)
    is_image = media_type.startswith("image") if media_type else any("image" in word for word in said)
    name = take_text(fields, "filename", "name", "title", "display_name")
    return Media(
        "image" if is_image else "file", media_type=media_type, name=name, data=data, url=url, rest=remaining(fields)
    )


def sniff_media_type(data: str) -> str:
    """Returns the media type that the first bytes of base64 content show, or ""."""
    if re.match(r"UklGR[\w+/-]{11}", data, re.A):
        return _RIFF_FORMATS.get(base64.urlsafe_b64decode(data[:16])[8:], "")
    return next((media_type for start, media_type in _SIGNATURES.items() if data.startswith(start)), "")
