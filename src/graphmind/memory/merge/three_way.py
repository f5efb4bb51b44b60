"""The merge itself: with a common ancestor for git, and without one for an import."""

import subprocess
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from graphmind.errors import StoreError
from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import DEFAULT_TYPE, Entity, Extra
from graphmind.memory.facts.model import Pinned
from graphmind.memory.graph import Graph, Triple, changed_records
from graphmind.memory.limits import quoted
from graphmind.memory.merge.corrections import contradictions
from graphmind.memory.merge.renames import aligned
from graphmind.memory.storage import files
from graphmind.memory.storage.render import Renderer
from graphmind.memory.storage.store import load_existing

T = TypeVar("T", bound=Hashable)

# `git merge-file` exits with its number of conflicts, and with more than this for an error.
_MOST_CONFLICTS = 127


def merge_files(base: Path, ours: Path, theirs: Path, tell: Callable[[str], None] = lambda _: None) -> list[str]:
    """Writes the merged graph over `ours`, and returns the conflicts. `tell` gets each contradiction that is new."""
    merger = _Merger(first_type=DEFAULT_TYPE)
    graph = _merge(merger, *_sides(base, ours, theirs))
    target = ours.resolve()
    pieces = Renderer(graph.layout).render(graph)
    with files.reporting("write", ours), files.staged(target, pieces, target.parent) as (staged, _):
        files.replace(target, staged)
    for contradiction in merger.contradictions:
        tell(credentials.masked(contradiction))
    return [*map(credentials.masked, merger.conflicts)]


def _sides(base: Path, ours: Path, theirs: Path) -> list[Graph]:
    """Returns the three graphs. If one cannot be read, it merges the files as text, and raises."""
    graphs = []
    for name, path in ("the common ancestor", base), ("ours", ours), ("theirs", theirs):
        try:
            graphs.append(load_existing(path))
        except StoreError as error:
            # Git would leave only our side, without markers, which looks ready to commit.
            outcome = "The file lacks the other side's changes, so do not commit it. Abort the merge."
            with suppress(OSError):
                by_line = ["git", "merge-file", "-Lours", "-Lbase", "-Ltheirs", "--", *map(str, (ours, base, theirs))]
                if 0 <= subprocess.call(by_line) <= _MOST_CONFLICTS:
                    outcome = "The file was merged line by line instead. Mend it, and run `graphmind memory check`."
            raise StoreError(
                f"The facts were not merged, because {name} is not a readable graph. {error}\n{outcome}"
            ) from None
    return graphs


def union(graph: Graph, other: Graph) -> tuple[Graph, list[str]]:
    """Returns `graph` with what `other` has besides, and the conflicts."""
    merger = _Merger()
    return graph.edited(*merger.tables(Graph(), graph, other)), merger.conflicts


def _merge(merger: "_Merger", base: Graph, ours: Graph, theirs: Graph) -> Graph:
    """Returns the merged graph. Where the sides truly conflict, the data is kept."""
    if base not in (ours, theirs):
        base, ours, theirs, merger.conflicts = aligned(base, ours, theirs)
    entities, relations = merger.tables(base, ours, theirs)
    # A side that has no facts says nothing of the layout.
    layout = theirs.layout if ours.layout == base.layout and theirs.entities else ours.layout
    extra = merger.extra("the graph", base.extra, ours.extra, theirs.extra)
    foreign = tuple(_merged(base.foreign, ours.foreign, theirs.foreign))
    return replace(ours.edited(entities, relations), layout=layout, extra=extra, foreign=foreign)


def _merged(base: Collection[T], ours: Collection[T], theirs: Collection[T], keep: Iterable[T] = ()) -> list[T]:
    """Returns an ordered set with both sides' additions and removals, in our order unless only they changed it."""
    dropped = set(base).difference(set(ours).intersection(theirs), keep)
    first, second = (theirs, ours) if list(ours) == list(base) else (ours, theirs)
    # What the second side added goes before the old item that follows it there, so a correction keeps its place.
    known, old = set(first), set(base)
    before: dict[T, list[T]] = {}
    added: list[T] = []
    for item in second:
        if item not in known:
            added.append(item)
        elif added and item in old:
            before[item], added = added, []
    merged = [*(each for item in first for each in (*before.get(item, ()), item)), *added]
    return [item for item in merged if item not in dropped]


class _Merger:
    def __init__(self, first_type: str = "") -> None:
        """Of an entity that both sides created, `first_type` gives way to any other type."""
        self._first_type = first_type
        self.conflicts: list[str] = []
        self.contradictions: list[str] = []

    def tables(self, base: Graph, ours: Graph, theirs: Graph) -> tuple[dict[str, Entity], dict[Triple, Extra]]:
        sides = base.relations, ours.relations, theirs.relations
        edited = [triple for side in sides[1:] for _, triple, _ in changed_records(side, base.relations)]
        relations = {triple: self._relation(triple, *sides) for triple in _merged(*sides, keep=edited)}
        contested = [*self._contested(base, ours, theirs, "theirs"), *self._contested(base, theirs, ours, "ours")]
        entities = {
            name: self._entity(name, base.entities.get(name), ours.entities.get(name), theirs.entities.get(name))
            for name in _merged(base.entities, ours.entities, theirs.entities, keep=contested)
        }
        for name in contested:
            # The relations went only because the entity did.
            keeper = ours if name in ours.entities else theirs
            for triple in keeper.links.touching([name]):
                if triple[0] in entities and triple[1] in entities:
                    relations.setdefault(triple, keeper.relations[triple])
        return entities, relations

    def extra(self, owner: str, base: Extra, ours: Extra, theirs: Extra) -> Extra:
        if ours == theirs:
            return ours
        was, mine, other = dict(base), dict(ours), dict(theirs)
        values = {
            key: self._value(f"{quoted(key)} of {owner}", was.get(key), mine.get(key), other.get(key))
            for key in (other | mine if ours == base else mine | other)
        }
        return tuple((key, value) for key, value in values.items() if value is not None)

    def _contested(self, base: Graph, editor: Graph, deleter: Graph, deleting_side: str) -> list[str]:
        """Returns the entities that one side deleted while the other gave them something new."""
        names = []
        for name, was in base.entities.items():
            if name in deleter.entities or (now := editor.entities.get(name)) is None:
                continue
            has_new_facts = not set(now.observations).issubset(was.observations)
            has_new_relations = any(
                triple not in base.relations and triple not in deleter.relations
                for triple in editor.links.touching([name])
            )
            if has_new_facts or has_new_relations or (now.type, now.extra) != (was.type, was.extra):
                self.conflicts.append(f"{quoted(name)} was deleted in {deleting_side} but edited in the other; kept.")
                names.append(name)
        return names

    def _entity(self, name: str, base: Entity | None, ours: Entity | None, theirs: Entity | None) -> Entity:
        if ours is None or theirs is None or ours == theirs:
            return ours or theirs or Entity("")
        base = base or Entity(self._first_type if ours.type and theirs.type else "")
        kind = self._value(f"The type of {quoted(name)}", base.type, ours.type, theirs.type) or ""
        details = _merged(base.details(), ours.details(), theirs.details())
        for each in contradictions(base, ours, theirs):
            details.append(each)
            self.contradictions.append(f"{quoted(name)} now has {' and '.join(map(quoted, each.observations))}")
        # A pin set on one branch goes to what replaced its fact on the other.
        for side, other in ((ours, theirs), (theirs, ours)):
            newly_pinned = set(other.pinned).difference(base.pinned)
            successors = side.predecessors().items() if newly_pinned else ()
            details += [
                Pinned(successor)
                for successor, past in successors
                if any(old.observation in newly_pinned for old in past)
            ]
        merged = Entity(kind, extra=self.extra(quoted(name), base.extra, ours.extra, theirs.extra))
        return merged.holding(_merged(base.observations, ours.observations, theirs.observations), details)

    def _relation(self, triple: Triple, *sides: Mapping[Triple, Extra]) -> Extra:
        base, ours, theirs = (side.get(triple) for side in sides)
        if ours == theirs:
            return ours or ()
        what = f"relation from {quoted(triple[0])} to {quoted(triple[1])}"
        if ours is not None and theirs is not None:
            return self.extra(f"the {what}", base or (), ours, theirs)
        if base is not None:
            self.conflicts.append(f"The {what} was deleted on one side but edited on the other; kept.")
        return ours or theirs or ()

    def _value(self, what: str, base: str | None, ours: str | None, theirs: str | None) -> str | None:
        if theirs in (base, ours):
            return ours
        if ours == base:
            return theirs
        self.conflicts.append(
            f"{what} is {quoted(ours or '')} in ours and {quoted(theirs or '')} in theirs; "
            f"kept {'ours' if ours else 'theirs'}."
        )
        return ours or theirs
