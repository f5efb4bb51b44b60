"""How much a graph may hold, and how much of a text a message shows."""

from graphmind.text.wording import shortened

MAX_FILE_BYTES = 256 * 2**20
MAX_STRING_BYTES = 2**20
MAX_DEPTH = 100
# Parsing Markdown takes up to several hundred times its size in memory.
MAX_MARKDOWN_BYTES = 2 * 2**20
SURELY_SHORT = MAX_STRING_BYTES // 4  # In characters, each of which takes at most four bytes.

FILE_LIMIT = "the limit of 256 MB a file"
STRING_LIMIT = "the limit of 1 MB a string"
MARKDOWN_LIMIT = "the limit of 2 MB for Markdown"
DEPTH_LIMIT = "the limit of 100 levels of nesting"


def too_long(text: str) -> bool:
    return len(text) > SURELY_SHORT and len(text[: MAX_STRING_BYTES + 1].encode()) > MAX_STRING_BYTES


def quoted(text: str, most: int = 120) -> str:
    """Returns a user's text as it appears in a message."""
    return f'"{shortened(text, most)}"'
