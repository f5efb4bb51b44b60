"""Notes in Markdown as a graph: each heading is an entity, and each bullet under it a fact."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.limits import DEPTH_LIMIT, MAX_DEPTH, STRING_LIMIT, too_long
from graphmind.text.json_stream import Malformed
from graphmind.text.wording import one_line

TYPE = "note"

FRONT_MATTER = re.compile(r"\A---[ \t]*\r?\n(?=[\w-]+:).*?\n---[ \t]*(?=\r?\n|\Z)", re.S)
# Word processors and chat programs turn a list's dashes into these, and its spaces into unbreakable ones.
_TYPED_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣–—・][ \t\xa0\u3000]*|[-*+][\xa0\u3000])", re.M)
_TYPED_HEADING = re.compile(r"^(#{1,6})[\xa0\u3000]", re.M)
# A bullet repeats this much of the one that it is nested in.
_CONTEXT_CHARS = 200


class Notes(NamedTuple):
    graph: Graph
    left_out: list[int]  # The first line of each paragraph, table or block of code that is in no bullet.


@dataclass(eq=False)
class _Bullet:
    parent: "_Bullet | None"
    parts: list[str] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        return ": ".join(filter(None, [self.parent.context if self.parent else "", " ".join(self.parts)]))

    @cached_property
    def context(self) -> str:
        # A credential that is cut in two would no longer be recognised, and skipped.
        whole = credentials.masked(self.text) if len(self.text) > _CONTEXT_CHARS else self.text
        return whole[:_CONTEXT_CHARS].rstrip(":. ")


def read(text: str, title: str, *, with_prose: bool = False) -> Notes:
    """Returns the notes as a graph. `title` names the entity of the bullets that come before any heading.

    `with_prose` makes a fact of each paragraph too.
    """
    text = FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = _TYPED_HEADING.sub(r"\1 ", _TYPED_BULLET.sub(r"\1- ", text))
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH + 2}).disable("inline")
    # A quote ends at the first line without ">". To look past such lines, the parser takes quadratic time.
    parser.block.ruler.push("end_quote", lambda state, start, end, only_asking: only_asking, {"alt": ["blockquote"]})
    sections: dict[tuple[str, ...], list[_Bullet]] = defaultdict(list)
    headings: dict[str, str] = {}
    bullet: _Bullet | None = None
    # The latest paragraph, and the same while it introduces a list.
    paragraph: _Bullet | None = None
    lead_in: _Bullet | None = None
    left_out = []
    tokens = parser.parse(text)
    for before, token in zip([None, *tokens], tokens, strict=False):
        line = token.map[0] + 1 if token.map else 0
        if token.level >= 2 * MAX_DEPTH:
            raise Malformed(f"the list at line {line} is over {DEPTH_LIMIT}")
        if token.type == "list_item_open":
            bullet = _Bullet(parent=bullet or lead_in)
            sections[tuple(headings.values()) or (title,)].append(bullet)
        elif token.type == "list_item_close":
            paragraph = None
            bullet = bullet.parent if bullet and bullet.parent is not lead_in else None
        elif token.content.strip() and not token.content.startswith("<!--"):
            if bullet:
                bullet.parts.append(_content(token))
            elif before and before.type == "heading_open":
                headings = {tag: name for tag, name in headings.items() if tag < before.tag}
                headings[before.tag] = _content(token).strip("*`: ") or title
                paragraph = lead_in = None
            elif not with_prose:
                left_out.append(line)
            elif paragraph and token.type != "inline":
                paragraph.parts.append(_content(token))  # Code belongs to the words before it.
                lead_in = None
            else:
                paragraph = _Bullet(parent=None, parts=[_content(token)])
                sections[tuple(headings.values()) or (title,)].append(paragraph)
                lead_in = paragraph if paragraph.parts[0].rstrip("*").endswith(":") else None
    return Notes(Graph(_entities(sections)), left_out)


def _content(token: Token) -> str:
    return one_line(token.content) if token.type == "inline" else token.content.strip()


def _entities(sections: dict[tuple[str, ...], list[_Bullet]]) -> dict[str, Entity]:
    """Returns an entity for each heading. One that is used twice, as "Tests" may be, is named with its parent."""
    uses = Counter(path[-size:] for path in sections for size in range(1, len(path) + 1))
    entities: dict[str, Entity] = {}
    for path, bullets in sections.items():
        name = " / ".join(next((path[-size:] for size in range(1, len(path)) if uses[path[-size:]] == 1), path))
        # A bullet that only introduces others is no fact itself, since each of them repeats it.
        parents = {bullet.parent for bullet in bullets}
        facts = [
            bullet.text
            for bullet in bullets
            if bullet.parts and not (bullet in parents and len(bullet.text) <= _CONTEXT_CHARS)
        ]
        if any(map(too_long, [name, *facts])):
            raise Malformed(f"a heading or bullet is over {STRING_LIMIT}")
        if facts:
            entities[name] = entities.get(name, Entity(TYPE)).adding(facts, date=None)
    return entities
