"""Filling format 2's new columns from what format 1 stored."""

from typing import Any

from graphmind.runs.model import MAX_LABELS, Labels
from graphmind.runs.payloads.privacy import label
from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session
from graphmind.runs.store.progress import ProgressLine
from graphmind.text import jsontext

_AT_ONCE = 200
# Release 1.0 had no use for these attributes, and so kept them as they came. It kept none of a resource's.
_METADATA = ("metadata", "traceloop.association.properties", "ai.telemetry.metadata", "langsmith.metadata")
_CUSTOMARY_CONVERSATION = "session_id sessionId conversation_id conversationId thread_id threadId chat_id chatId"
# LangChain tags each step with its place in the graph.
_INTERNAL_TAGS = ("seq:step:", "graph:step:", "map:key:", "branch:", "condition:", "langsmith:")
_ATTRIBUTES = {
    name: [*defined.split(), *(f"{prefix}.{key}" for prefix in _METADATA for key in customary.split())]
    for name, defined, customary in [
        ("conversation", "langfuse.session.id gcp.vertex.agent.session_id", _CUSTOMARY_CONVERSATION),
        ("user", "user.id enduser.id langfuse.user.id gen_ai.user.id llm.user", "user_id userId"),
        ("release", "langfuse.release service.version", "release revision_id"),
        ("environment", "langfuse.environment deployment.environment.name deployment.environment", "environment env"),
        ("tenant", "tenant.id", "tenant tenant_id tenantId"),
        ("tags", "tag.tags langfuse.trace.tags langsmith.span.tags", "tags"),
    ]
}


def fill_runs(session: Session, progress: ProgressLine) -> None:
    """Gives each run its name, conversation, user and labels. Summaries and totals are made when first needed."""
    sql = "select number, meta from runs where number > ? order by number limit ?"
    after = 0
    while page := session.execute(sql, after, _AT_ONCE):
        attributes = _attributes(session, after, last := page[-1][0])
        updates = []
        for number, stored in page:
            meta = jsontext.decode(stored)
            name, labels = meta.pop("name", ""), _labels(attributes.get(number, {}))
            in_attributes = labels.pop("conversation", "")
            if conversation := _text(meta.pop("conversation", "")) or in_attributes:
                meta.setdefault("conversation_since", 0)
            if user := labels.pop("user", ""):
                meta["user_since"] = 0
            if labels:
                meta["labels"] = labels
            updates.append((name, conversation, user, jsontext.encode(meta), b"{}", number))
        session.execute_many(
            "update runs set name = ?, conversation = ?, user_id = ?, meta = ?, summary = ? where number = ?", updates
        )
        after = last
        progress.advance(len(page))


def _attributes(session: Session, after: int, last: int) -> dict[int, dict[str, Any]]:
    """Returns for each of these runs the attributes of its root, over those of its first model call."""
    firsts = session.execute(
        "select run, id from (select run, id, node like ? as is_model, row_number() over "
        "(partition by run, node like ? order by parent <> '', started) as place "
        "from executions where run > ? and run <= ?) ranked where place = 1 order by is_model desc",
        *["llm:%"] * 2,
        after,
        last,
    )
    found: dict[int, dict[str, Any]] = {}
    # A few at a time, since one may have megabytes.
    for start in range(0, len(firsts), 20):
        some = firsts[start : start + 20]
        stored = blobs.load(session, "attributes", [id for _, id in some])
        for run, id in some:
            found.setdefault(run, {}).update(_wanted(jsontext.decode(stored.get(id, b"{}"))))
    return found


def _wanted(attributes: dict[str, Any]) -> dict[str, Any]:
    if isinstance(metadata := jsontext.parsed(attributes.get("metadata")), dict):
        attributes = {f"metadata.{key}": value for key, value in metadata.items()} | attributes
    return {key: attributes[key] for keys in _ATTRIBUTES.values() for key in keys if key in attributes}


def _labels(attributes: dict[str, Any]) -> Labels:
    if not attributes:
        return {}
    labels: Labels = {}
    for name, keys in _ATTRIBUTES.items():
        values = [attributes[key] for key in keys if key in attributes]
        if name == "tags":
            labels[name] = sorted({tag for value in values for tag in _tags(value)})[:MAX_LABELS]
        else:
            labels[name] = next(filter(None, map(_text, values)), "")
    return {name: value for name, value in labels.items() if value}


def _tags(value: Any) -> list[str]:
    listed = jsontext.parsed(value)
    tags = map(_text, listed if isinstance(listed, list) else _text(value).split(","))
    return [tag for tag in tags if tag and not tag.startswith(_INTERNAL_TAGS)]


def _text(value: Any) -> str:
    """Returns an id as text. Some libraries write every attribute as JSON, and so put it in quotes."""
    text = str(value).strip() if type(value) in (str, int) else ""
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1]
    return "" if text in ("null", "None") else label(text)
