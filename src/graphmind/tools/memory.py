"""The tools over the knowledge graph."""

from graphmind.memory.answers import Changes
from graphmind.memory.inputs import Addition, Count, Deletion, Depth, Link, NewEntity, Relation, Scope
from graphmind.tools.tool import Answer, Tool
from graphmind.workspace import Workspace


def remember(
    workspace: Workspace,
    entity_name: str,
    facts: list[str],
    entity_type: str | None = None,
    relations: list[Link] | None = None,
    replaces: list[str] | None = None,
    pin: bool | None = None,
    scope: Scope | None = None,
) -> Answer:
    """Use this to store anything. Adds short, dated facts to an entity, creating it if need be. replaces: its facts
    that are no longer true, which are retired. relations: leave out from or to for this entity. pin keeps the facts
    in brief. scope personal is the user's own file. The answer's similar lists facts that may now be out of date."""
    return workspace.memory.remember(
        entity_name, facts, entity_type=entity_type, relations=relations, replaces=replaces, pin=pin, scope=scope
    )


def brief(workspace: Workspace, max_chars: Count = 4000) -> Answer:
    """What a new conversation should know: pinned facts, recent ones and an index of entities, or all if it fits."""
    return workspace.memory.brief(max_chars)


def create_entities(workspace: Workspace, entities: list[NewEntity], scope: Scope | None = None) -> Answer:
    """Store new entities (people, projects, services...), each with observations: short facts that stand alone.
    A name that exists is skipped."""
    return workspace.memory.scoped(scope).create_entities(entities)


def create_relations(workspace: Workspace, relations: list[Relation], scope: Scope | None = None) -> Answer:
    """Link existing entities. Write relationType in the active voice, such as works_at."""
    return workspace.memory.scoped(scope).create_relations(relations)


def add_observations(workspace: Workspace, observations: list[Addition], scope: Scope | None = None) -> Answer:
    """Add facts to existing entities. Facts that they already have are skipped."""
    return workspace.memory.scoped(scope).add_observations(observations)


def delete_entities(workspace: Workspace, entity_names: list[str], scope: Scope | None = None) -> Answer:
    """Delete entities and every relation that touches them."""
    return workspace.memory.scoped(scope).delete_entities(entity_names)


def delete_observations(workspace: Workspace, deletions: list[Deletion], scope: Scope | None = None) -> Answer:
    """Delete facts, given by their exact text."""
    return workspace.memory.scoped(scope).delete_observations(deletions)


def delete_relations(workspace: Workspace, relations: list[Relation], scope: Scope | None = None) -> Answer:
    """Delete exact relations."""
    return workspace.memory.scoped(scope).delete_relations(relations)


def read_graph(
    workspace: Workspace,
    limit: Count | None = None,
    cursor: str | None = None,
    names_only: bool = False,
    scope: Scope | None = None,
) -> Answer:
    """Read the whole graph, which can be large: prefer recall. limit pages it; pass nextCursor as cursor.
    namesOnly leaves out observations."""
    return workspace.memory.scoped(scope).read_graph(limit, cursor, names_only)


def search_nodes(workspace: Workspace, query: str, limit: Count | None = None, scope: Scope | None = None) -> Answer:
    """Entities whose name, type or one observation contains query as an exact substring, ignoring case, and their
    relations. For a question or keywords use recall."""
    return workspace.memory.scoped(scope).search_nodes(query, limit)


def open_nodes(workspace: Workspace, names: list[str], depth: Depth = 0, scope: Scope | None = None) -> Answer:
    """Entities by exact name, the relations between them, and their otherRelations. depth adds that many hops of
    neighbours."""
    return workspace.memory.scoped(scope).open_nodes(names, depth)


def recall(
    workspace: Workspace,
    query: str = "",
    limit: Count = 10,
    entity_type: str | None = None,
    max_chars: Count = 8000,
    since: str | None = None,
) -> Answer:
    """The facts that best answer a question or loose keywords, best first, with dates and relations. Forgives word
    forms, abbreviations and typos. since (a date, or an age such as 7d) keeps to newer facts, and needs no query.
    entityType keeps to one type; maxChars bounds the answer."""
    return workspace.memory.recall(query, limit, entity_type, max_chars, since)


def update_observation(
    workspace: Workspace, entity_name: str, old: str, new: str, scope: Scope | None = None
) -> Answer:
    """Correct a fact in place. old is its exact text."""
    return workspace.memory.scoped(scope).update_observation(entity_name, old, new)


def rename_entity(
    workspace: Workspace, name: str, new_name: str, merge: bool = False, scope: Scope | None = None
) -> Answer:
    """Rename an entity; its relations follow. If newName exists, merge unites the two."""
    return workspace.memory.scoped(scope).rename_entity(name, new_name, merge)


def memory_history(
    workspace: Workspace, entity_name: str | None = None, limit: Count = 20, scope: Scope | None = None
) -> Changes:
    """Changes to the graph or to one entity, newest first: who added and removed what, and when."""
    answer = workspace.memory.scoped(scope).memory_history(entity_name, limit)
    for change in answer["changes"]:
        if "runId" in change:
            change["link"] = workspace.links.run(change["runId"])
    return answer


def undo_change(workspace: Workspace, change_id: int | None = None, scope: Scope | None = None) -> Answer:
    """Reverse one change from memory_history, by default your last. Give changeId to go further back."""
    if change_id is None:
        return workspace.memory.undo_own_change(scope)
    return workspace.memory.scoped(scope).undo_change(change_id)


TOOLS = [
    Tool(remember, writes=True),
    Tool(brief),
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
