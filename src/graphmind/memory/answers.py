"""What the operations return, in the JSON shapes of the official memory server."""

from collections.abc import Iterable, Mapping
from typing import NotRequired, TypedDict, TypeVar, cast

import msgspec

from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Triple
from graphmind.memory.inputs import Scope

A = TypeVar("A", bound=Mapping[str, object])

RelationData = TypedDict("RelationData", {"from": str, "to": str, "relationType": str})
RenameData = TypedDict("RenameData", {"from": str, "to": str, "merged": bool})


class ScopedRelation(RelationData):
    scope: NotRequired[Scope]


class Noting(TypedDict):
    note: NotRequired[str]


class Written(Noting):
    warning: NotRequired[str]


class EntityData(TypedDict):
    name: str
    entityType: str
    observations: NotRequired[list[str]]  # Left out only by `names_only`.


class GraphData(TypedDict):
    entities: list[EntityData]
    relations: list[RelationData]


class Suggesting(TypedDict):
    didYouMean: NotRequired[dict[str, list[str]]]


class DatedFact(TypedDict):
    observation: str
    date: NotRequired[str]
    retired: NotRequired[str]
    scope: NotRequired[Scope]


class Fact(TypedDict):
    entityName: str
    entityType: str
    observation: str | None  # None for an entity that has no observations.
    score: float
    date: NotRequired[str]
    pinned: NotRequired[bool]
    scope: NotRequired[Scope]
    previously: NotRequired[list[DatedFact]]
    later: NotRequired[list[DatedFact]]
    contradictedBy: NotRequired[list[DatedFact]]


class GraphTotals(TypedDict):
    entities: int
    observations: int
    relations: int


class Page(GraphData, Noting):
    nextCursor: NotRequired[str]
    totals: NotRequired[GraphTotals]


class Overview(GraphData):
    totals: GraphTotals
    types: dict[str, int]


class Neighbourhood(GraphData, Noting):
    otherRelations: NotRequired[list[RelationData]]  # To and from entities that are not in the answer.
    otherRelationsTotal: NotRequired[int]


class Matches(Neighbourhood):
    total: NotRequired[int]
    closest: NotRequired[list[Fact]]


class Opened(Neighbourhood, Suggesting):
    notFound: list[str]


class Recalled(Noting):
    facts: list[Fact]
    relations: list[ScopedRelation]
    hint: NotRequired[str]
    total: NotRequired[int]  # How many facts match, if that is more than `limit`.
    truncated: NotRequired[bool]


class Brief(Noting):
    text: str
    truncated: NotRequired[bool]


class Similar(TypedDict):
    facts: NotRequired[list[DatedFact]]
    entities: NotRequired[list[str]]


class Remembered(Written):
    entityName: str
    added: list[str]
    skipped: list[str]
    similar: Similar
    created: NotRequired[bool]
    retired: NotRequired[list[str]]
    relations: NotRequired[list[RelationData]]
    message: NotRequired[str]


class CreatedEntities(Written):
    entities: list[EntityData]
    skipped: list[str]
    message: NotRequired[str]


class CreatedRelations(Written):
    relations: list[RelationData]


class Added(TypedDict):
    entityName: str
    addedObservations: list[str]


class AddedObservations(Written):
    results: list[Added]


class Observations(TypedDict):
    entityName: str
    observations: list[str]


class Done(Written):
    success: bool
    message: str


class Renamed(Done):
    renamed: NotRequired[RenameData]


class Deleted(Done, Suggesting):
    deleted: int
    notFound: list[str] | list[Observations] | list[RelationData]


class PartData(TypedDict):
    entities: NotRequired[list[EntityData]]
    observations: NotRequired[list[Observations]]
    relations: NotRequired[list[RelationData]]
    pins: NotRequired[list[Observations]]
    omitted: NotRequired[int]


class ChangeData(TypedDict):
    id: int
    time: str
    tool: str
    client: str | None
    added: PartData
    removed: PartData
    undoes: NotRequired[int]
    renamed: NotRequired[RenameData]
    settled: NotRequired[bool]  # It ended a contradiction.
    joint: NotRequired[str]  # The same in both halves of a change to both files.
    runId: NotRequired[str]
    link: NotRequired[str]


class Changes(Suggesting):
    changes: list[ChangeData]
    note: NotRequired[str]


class Undone(Renamed):
    undone: int
    added: PartData
    removed: PartData


class Imported(Written):
    added: GraphTotals
    conflicts: list[str]
    wouldAdd: NotRequired[PartData]


class Purged(TypedDict):
    retired: int
    changes: int
    stillIn: list[str]  # The entities whose current facts hold the text.


class Leak(Observations):
    inHistory: NotRequired[bool]  # It is no longer in the file.


class Fixed(Written):
    fixed: NotRequired[list[str]]


class Problems(Fixed):
    dangling: list[RelationData]
    duplicates: list[str]
    nearDuplicates: list[list[str]]
    ignored: list[str]  # JSON Lines records that reads leave out.
    credentials: NotRequired[list[Leak]]  # Masked.
    contradictions: NotRequired[list[Observations]]
    nearDuplicateFacts: NotRequired[list[Observations]]
    unread: NotRequired[list[str]]  # Anything else in the file that reads leave out, described.


def entity_data(name: str, entity: Entity) -> EntityData:
    return {"name": name, "entityType": entity.type, "observations": list(entity.observations)}


def relation_data(triples: Iterable[Triple]) -> list[RelationData]:
    return [{"from": source, "to": target, "relationType": kind} for source, target, kind in triples]


def dated_fact(text: str, date: str | None) -> DatedFact:
    return {"observation": text, "date": date} if date else {"observation": text}


def noted(answer: A, note: str | None) -> A:
    return cast(A, {**answer, "note": f"{answer.get('note', '')} {note}".strip()}) if note else answer


def json_size(value: object) -> int:
    return len(msgspec.json.encode(value).decode())
