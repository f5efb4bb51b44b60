"""Stored text as a model is given it: masked, and on one line, so that it cannot pass for a heading."""

import json

from graphmind import settings
from graphmind.text.wording import excerpt


def size(text: str) -> int:
    """Returns the characters that a line takes in JSON. The two quotes count for its `\\n`."""
    return len(json.dumps(text, ensure_ascii=False))


def masked(text: str) -> str:
    if not settings.is_masking_on():
        return text
    # Imported late, since most events have nothing to give.
    from graphmind.redaction import mask_text

    return mask_text(text, seldom=True)


def masked_excerpt(text: str, longest: int) -> str:
    """Returns stored text masked, on one line, and cut. Masking comes first, since half a credential is not found."""
    return excerpt(masked(text[: 10 * longest + 4000]), longest)
