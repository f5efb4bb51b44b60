"""What the operations return, in the JSON shapes of the official memory server."""

from collections.abc import Iterable
from typing import NotRequired, TypedDict

from graphmind.memory.graph import Entity, Triple

RelationData = TypedDict("RelationData", {"from": str, "to": str, "relationType": str})


class EntityData(TypedDict):
    name: str
    entityType: str
    observations: NotRequired[list[str]]  # Left out only by `names_only`.


class GraphData(TypedDict):
    entities: list[EntityData]
    relations: list[RelationData]


class Suggesting(TypedDict):
    didYouMean: NotRequired[dict[str, list[str]]]


class Fact(TypedDict):
    entityName: str
    entityType: str
    observation: str | None  # None for an entity that has no observations.
    score: float


class Totals(TypedDict):
    entities: int
    observations: int
    relations: int


class Page(GraphData):
    nextCursor: NotRequired[str]
    totals: NotRequired[Totals]


class Overview(GraphData):
    totals: Totals
    types: dict[str, int]


class Matches(GraphData):
    closest: NotRequired[list[Fact]]


class Opened(GraphData, Suggesting):
    notFound: list[str]


class Recalled(TypedDict):
    facts: list[Fact]
    relations: list[RelationData]
    truncated: NotRequired[bool]
    note: NotRequired[str]


class CreatedEntities(TypedDict):
    entities: list[EntityData]
    skipped: list[str]
    message: NotRequired[str]


class CreatedRelations(TypedDict):
    relations: list[RelationData]


class Added(TypedDict):
    entityName: str
    addedObservations: list[str]


class AddedObservations(TypedDict):
    results: list[Added]


class Observations(TypedDict):
    entityName: str
    observations: list[str]


class Done(TypedDict):
    success: bool
    message: str


class Deleted(Done, Suggesting):
    deleted: int
    notFound: list[str] | list[Observations] | list[RelationData]


class PartData(TypedDict):
    entities: NotRequired[list[EntityData]]
    observations: NotRequired[list[Observations]]
    relations: NotRequired[list[RelationData]]
    omitted: NotRequired[int]


class ChangeData(TypedDict):
    id: int
    time: str
    tool: str
    client: str | None
    added: PartData
    removed: PartData
    undoes: NotRequired[int]
    runId: NotRequired[str]
    link: NotRequired[str]


class Changes(Suggesting):
    changes: list[ChangeData]
    note: NotRequired[str]


class Undone(Done):
    undone: int
    added: PartData
    removed: PartData


class Imported(TypedDict):
    added: Totals
    conflicts: list[str]


class Problems(TypedDict):
    dangling: list[RelationData]
    duplicates: list[str]
    nearDuplicates: list[list[str]]
    ignored: list[str]  # JSON Lines records that look like ours but have another `type`.
    fixed: NotRequired[list[str]]


def entity_data(name: str, entity: Entity) -> EntityData:
    return {"name": name, "entityType": entity.type, "observations": list(entity.observations)}


def relation_data(triples: Iterable[Triple]) -> list[RelationData]:
    return [{"from": source, "to": target, "relationType": kind} for source, target, kind in triples]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else noun.replace('entity', 'entitie') + 's'}"
