"""Finding the facts that two branches corrected in different ways."""

from collections.abc import Iterator

from graphmind.memory.facts.entity import Entity
from graphmind.memory.facts.model import Contradiction
from graphmind.memory.text.likeness import plain, rewordings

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
