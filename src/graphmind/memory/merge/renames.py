"""Finding the entities that a branch renamed, so that the other branch's edits follow them."""

from collections import Counter, defaultdict

from graphmind.memory.graph import Graph
from graphmind.memory.limits import quoted
from graphmind.memory.writing.edits import renamed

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
