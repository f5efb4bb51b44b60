"""The tools over the knowledge graph."""

from graphmind.memory.answers import Changes
from graphmind.memory.inputs import Addition, Count, Deletion, Depth, NewEntity, Relation
from graphmind.tools.tool import Answer, Tool
from graphmind.workspace import Workspace


def create_entities(workspace: Workspace, entities: list[NewEntity]) -> Answer:
    """Store new entities (people, projects, services...), each with observations: short facts that stand alone.
    A name that exists is skipped; use add_observations for it."""
    return workspace.memory.create_entities(entities)


def create_relations(workspace: Workspace, relations: list[Relation]) -> Answer:
    """Link existing entities. Write relationType in the active voice, such as works_at."""
    return workspace.memory.create_relations(relations)


def add_observations(workspace: Workspace, observations: list[Addition]) -> Answer:
    """Add facts to existing entities. Facts that they already have are skipped."""
    return workspace.memory.add_observations(observations)


def delete_entities(workspace: Workspace, entity_names: list[str]) -> Answer:
    """Delete entities and every relation that touches them."""
    return workspace.memory.delete_entities(entity_names)


def delete_observations(workspace: Workspace, deletions: list[Deletion]) -> Answer:
    """Delete facts, given by their exact text."""
    return workspace.memory.delete_observations(deletions)


def delete_relations(workspace: Workspace, relations: list[Relation]) -> Answer:
    """Delete exact relations."""
    return workspace.memory.delete_relations(relations)


def read_graph(
    workspace: Workspace, limit: Count | None = None, cursor: str | None = None, names_only: bool = False
) -> Answer:
    """Read the whole graph, which can be large: prefer recall. limit gives a page of that many entities; pass its
    nextCursor as cursor for the next. namesOnly leaves out observations."""
    return workspace.memory.read_graph(limit, cursor, names_only)


def search_nodes(workspace: Workspace, query: str) -> Answer:
    """Entities whose name, type or one observation contains query as an exact substring, ignoring case, and the
    relations between them. For a question or several keywords use recall."""
    return workspace.memory.search_nodes(query)


def open_nodes(workspace: Workspace, names: list[str], depth: Depth = 0) -> Answer:
    """Entities by exact name, and the relations between them. depth adds neighbours up to that many hops away: use 1
    to see what an entity is linked to."""
    return workspace.memory.open_nodes(names, depth)


def recall(
    workspace: Workspace, query: str, limit: Count = 10, entity_type: str | None = None, max_chars: Count = 8000
) -> Answer:
    """Start here. The facts that best answer a question or loose keywords, best first, with their entities'
    relations. Forgives word forms, accents and typos. entityType keeps to one type; maxChars bounds the answer."""
    return workspace.memory.recall(query, limit, entity_type, max_chars)


def update_observation(workspace: Workspace, entity_name: str, old: str, new: str) -> Answer:
    """Correct a fact in place. old is its exact text."""
    return workspace.memory.update_observation(entity_name, old, new)


def rename_entity(workspace: Workspace, name: str, new_name: str, merge: bool = False) -> Answer:
    """Rename an entity; its relations follow. If newName exists, merge unites the two."""
    return workspace.memory.rename_entity(name, new_name, merge)


def memory_history(workspace: Workspace, entity_name: str | None = None, limit: Count = 20) -> Changes:
    """Changes to the graph or to one entity, newest first: who added and removed what, and when."""
    answer = workspace.memory.memory_history(entity_name, limit)
    for change in answer["changes"]:
        if "runId" in change:
            change["link"] = workspace.links.run(change["runId"])
    return answer


def undo_change(workspace: Workspace, change_id: int | None = None) -> Answer:
    """Reverse one change from memory_history, by default the last. An undo is itself a change, so give changeId to
    go further back."""
    return workspace.memory.undo_change(change_id)


TOOLS = [
    Tool(create_entities, writes=True),
    Tool(create_relations, writes=True),
    Tool(add_observations, writes=True),
    Tool(delete_entities, writes=True, destructive=True),
    Tool(delete_observations, writes=True, destructive=True),
    Tool(delete_relations, writes=True, destructive=True),
    Tool(read_graph),
    Tool(search_nodes),
    Tool(open_nodes),
    Tool(recall),
    Tool(update_observation, writes=True, destructive=True),
    Tool(rename_entity, writes=True, destructive=True),
    Tool(memory_history),
    Tool(undo_change, writes=True, destructive=True, idempotent=False),
]
