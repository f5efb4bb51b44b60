"""Values in YAML that stand on the lines below their name."""

import re
from collections.abc import Iterator

from graphmind.redaction import values
from graphmind.redaction.literals import LINE_PREFIX, line_before
from graphmind.redaction.names import Name
from graphmind.redaction.rule import Range, Rule
from graphmind.text.patterns import deferred

_BLOCK_START = deferred(r"(?P<scalar>[|>][-+\d]{0,2})?[ \t]{0,80}\r?(?=\n)")
_LINE = deferred(rf"\r?\n{LINE_PREFIX}(?P<indent> *+)(?P<content>[^\r\n]*+)")
_INDENT = deferred(rf"{LINE_PREFIX}( *+(?:- )?)")
_ITEM = deferred(r"""(?:- +)?["']?([^\s"']++)["']?""")
_ENTRY = deferred(r"""[\w.-]{1,200}: +["']?(?P<value>[^"'\s].*?)["']?$""")
_VALUE_ABOVE = deferred(rf"""- value: ["']?([^\n]{{1,400}}?)["']?\r?\n{LINE_PREFIX} *+name: ["']?\Z""")
# How far from `kind: Secret` its data may stand, within one document.
_REACH = 2000


def starts_at(text: str, position: int) -> bool:
    """Says whether nothing but a mark such as `|` is left on the line, after a name and its colon."""
    return _BLOCK_START.match(text, position) is not None


def value(text: str, position: int, kind: Name) -> Iterator[Range]:
    """Yields the lines of a block of text, or the items of a list, that are credentials."""
    start = _BLOCK_START.match(text, position)
    if not start:
        return
    for line in _block(text, start.end(), with_items=not start["scalar"]):
        if start["scalar"]:
            if not values.is_credential(kind, line["content"]):
                return
            yield line.span("content")
        elif (item := _ITEM.fullmatch(text, *line.span("content"))) and _is_item(item[1][: values.SAMPLE]):
            yield item.span(1)
        else:
            return


def value_above(text: str, position: int, kind: Name) -> Iterator[Range]:
    """Yields the value of a list item that has its `value` before its `name`, which starts here."""
    above = _VALUE_ABOVE.search(text, max(0, position - 500), position)
    if above and values.is_credential(kind, above[1]):
        yield above.span(1)


def _is_item(item: str) -> bool:
    return not item.endswith(":") and not values.is_code(item) and values.is_credential(Name.AMBIGUOUS, item)


def _kubernetes_secret(text: str, position: int) -> Iterator[Range]:
    """Yields every value of a Secret's data, whatever its name."""
    if text.find("kind: Secret", max(0, position - _REACH), position + _REACH) < 0:
        return
    above = text[max(0, position - _REACH) : position].rpartition("---\n")[2]
    below = text[position : position + _REACH].partition("---\n")[0]
    kind = above[above.rfind("kind: ") :] if "kind: " in above else below[below.find("kind: ") :]
    if not re.match(r"kind: Secret\b", kind) or text[position - 4 : position] == "meta":
        return
    for line in _block(text, position + len("data:"), with_items=False):
        entry = _ENTRY.match(text, *line.span("content"))
        start, end = entry.span("value") if entry else line.span("content")
        if not values.is_placeholder(text[start:end][: values.SAMPLE]):
            yield start, end


def _block(text: str, position: int, *, with_items: bool) -> Iterator[re.Match[str]]:
    """Yields the lines that are indented further than the one that ends here."""
    parent = _INDENT.match(line_before(text, position))
    depth = len(parent[1]) if parent else 0
    while line := _LINE.match(text, position):
        is_item = with_items and line["content"].startswith("- ")
        if line["content"] and len(line["indent"]) + is_item <= depth:
            return
        if line["content"]:
            yield line
        position = line.end()


RULES = [Rule("data:", _kubernetes_secret, followed_by=r"\r?\n|(?:\\+r)?\\+n")]
