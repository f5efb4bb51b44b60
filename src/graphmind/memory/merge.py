"""Two graphs into one, fact by fact: with a common ancestor for git, and without one for an import."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from graphmind.errors import StoreError
from graphmind.git import run_git
from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import DEFAULT_TYPE, Contradiction, Entity, Extra, Pinned
from graphmind.memory.graph import Graph, Triple, changed_records
from graphmind.memory.limits import quoted
from graphmind.memory.storage import files
from graphmind.memory.storage.render import Renderer
from graphmind.memory.storage.store import load_existing
from graphmind.memory.text.likeness import plain, rewordings
from graphmind.memory.writing.edits import renamed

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
                by_line = ["merge-file", "-Lours", "-Lbase", "-Ltheirs", "--", *map(str, (ours, base, theirs))]
                if 0 <= run_git(Path.cwd(), *by_line).returncode <= _MOST_CONFLICTS:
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


# A fact or relation that more entities than this have says nothing of which one it came from.
_COMMON = 20

Trait = str | tuple[str, str, bool]  # A fact, or a relation's type, its other end, and whether it leads out.


def aligned(base: Graph, ours: Graph, theirs: Graph) -> tuple[Graph, Graph, Graph, list[str]]:
    """Returns the three graphs with each side's renames made in all of them, and the conflicts between renames."""
    our_names, their_names = _renames(base, ours), _renames(base, theirs)
    conflicts = []
    overruled = {}
    for old, new in our_names.items():
        if (other := their_names.get(old, new)) != new:
            conflicts.append(
                f"{quoted(old)} was renamed to {quoted(new)} in ours and to {quoted(other)} in theirs; kept ours."
            )
            if other not in base.entities and other not in ours.entities:
                overruled[other] = new
    # Two branches may each have merged one of a pair into the other.
    theirs_alone = {old: new for old, new in their_names.items() if old not in our_names and new not in our_names}
    ours_alone = {old: new for old, new in our_names.items() if new not in their_names}
    return (
        renamed(base, {**theirs_alone, **ours_alone}),
        renamed(ours, theirs_alone),
        renamed(theirs, {**ours_alone, **overruled}),
        conflicts,
    )


def _renames(base: Graph, side: Graph) -> dict[str, str]:
    """Returns for each entity that is gone the one that gained more than half of its facts and relations."""
    gone = [name for name in base.entities if name not in side.entities]
    if not gone:
        return {}
    gainers: dict[Trait, list[str]] = defaultdict(list)
    linked = {name for triple in side.relations if triple not in base.relations for name in triple[:2]}
    for name, entity in side.entities.items():
        if name in linked or entity != base.entities.get(name):
            for trait in _traits(side, name, base) - _traits(base, name, side):
                gainers[trait].append(name)
    names = {}
    for old in gone:
        traits = _traits(base, old, side)
        facts = set(base.entities[old].observations)
        votes = Counter(name for trait in traits if len(gainers[trait]) <= _COMMON for name in gainers[trait])
        (best, most), (_, second) = [*votes.most_common(2), ("", 0), ("", 0)][:2]
        if most == second:
            continue
        held = _traits(side, best, base)
        if best in base.entities:  # A merge, which takes in everything.
            is_same = traits - {t for t in traits if isinstance(t, tuple) and t[1] == best} <= held
        elif facts:
            is_same = 2 * len(facts & held) > len(facts) or (bool(facts & held) and 2 * most >= len(traits))
        else:
            is_same = traits <= held and side.entities[best].type == base.entities[old].type
        if is_same and (facts or best not in base.entities):
            names[old] = best
    return names


def _traits(graph: Graph, name: str, other: Graph) -> set[Trait]:
    """Returns an entity's facts, retired ones too, and its relations to entities that both graphs have."""
    if (entity := graph.entities.get(name)) is None:
        return set()
    ends = (
        (kind, target if source == name else source, source == name)
        for source, target, kind in graph.links.touching([name])
    )
    retired = (record.observation for record in entity.retired)
    return {*entity.observations, *retired, *(end for end in ends if end[1] in other.entities)}


# Beyond this many pairs of a removed and an added fact, only a fact's record and its place tell what corrected it.
_MOST_COMPARISONS = 10_000


def contradictions(base: Entity, ours: Entity, theirs: Entity) -> Iterator[Contradiction]:
    kept = {*ours.observations, *theirs.observations}
    if gone := [text for text in base.observations if text not in kept]:
        mine, other = _corrections(base, ours, gone), _corrections(base, theirs, gone)
        for old in gone:
            if old in mine and old in other and {*map(plain, mine[old])}.isdisjoint(map(plain, other[old])):
                yield Contradiction((*mine[old], *other[old]))


def _corrections(base: Entity, side: Entity, gone: list[str]) -> dict[str, list[str]]:
    """Returns the facts of `side` that stand for each of `gone`: by its record, by its wording, or by its place."""
    old, held = set(base.observations), set(side.observations)
    added = [text for text in side.observations if text not in old]
    found: dict[str, list[str]] = {}
    for successor, records in side.predecessors().items():
        for record in records:
            found.setdefault(record.observation, []).append(successor)
    removed_runs, added_runs = _runs(base.observations, held), _runs(side.observations, old)
    in_place = {
        text: new
        for before, run in removed_runs.items()
        if len(run) == len(added_runs.get(before, ()))
        for text, new in zip(run, added_runs[before], strict=True)
    }
    alike = rewordings(gone, added) if 0 < len(gone) * len(added) <= _MOST_COMPARISONS else {}
    for text in gone:
        if text not in found and (new := alike.get(text) or in_place.get(text)):
            found[text] = [new]
    return found


def _runs(texts: tuple[str, ...], shared: set[str]) -> dict[str | None, list[str]]:
    """Returns the stretches of texts that are not shared, each under the shared text before it."""
    runs: dict[str | None, list[str]] = {}
    before = None
    for text in texts:
        if text in shared:
            before = text
        else:
            runs.setdefault(before, []).append(text)
    return runs
