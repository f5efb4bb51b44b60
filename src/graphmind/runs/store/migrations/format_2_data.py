"""Filling format 2's new columns from what format 1 stored."""

from collections import Counter
from typing import Any

import msgspec

from graphmind.runs.model import MAX_LABELS, Failure, Labels
from graphmind.runs.payloads import jsontext
from graphmind.runs.payloads.privacy import label
from graphmind.runs.signatures import signature
from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session
from graphmind.runs.store.progress import Progress

_AT_ONCE = 200
# Release 1.0 had no use for these attributes, and so kept them as they came. It kept none of a resource's.
_METADATA = ("metadata", "traceloop.association.properties", "ai.telemetry.metadata", "langsmith.metadata")
_ATTRIBUTES = {
    name: [*defined.split(), *(f"{prefix}.{key}" for prefix in _METADATA for key in customary.split())]
    for name, defined, customary in [
        ("user", "user.id enduser.id langfuse.user.id gen_ai.user.id llm.user", "user_id userId"),
        ("release", "langfuse.release service.version", "release revision_id"),
        ("environment", "langfuse.environment deployment.environment.name deployment.environment", "environment env"),
        ("tenant", "tenant.id", "tenant tenant_id tenantId"),
        ("tags", "tag.tags langfuse.trace.tags langsmith.span.tags", "tags"),
    ]
}


def fill_runs(session: Session, progress: Progress) -> None:
    """Gives each run its name, conversation, user and labels. Summaries and totals are made when first needed."""
    sql = "select number, meta from runs where number > ? order by number limit ?"
    after = 0
    while page := session.execute(sql, after, _AT_ONCE):
        attributes = _attributes(session, after, last := page[-1][0])
        updates = []
        for number, stored in page:
            meta = jsontext.decode(stored)
            name, conversation = meta.pop("name", ""), meta.pop("conversation", "")
            labels = _labels(attributes.get(number, {}))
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


def renew_signatures(session: Session) -> None:
    """Makes failures at nodes whose names differ only in a generated id count as one, as new ones do."""
    sql = "select id, node, signature, meta from executions where id > ? and signature || '' <> '' order by id limit ?"
    after = 0
    while page := session.execute(sql, after, _AT_ONCE):
        changes: Counter[str] = Counter()
        for id, node, old, meta in page:
            error = msgspec.convert(jsontext.decode(meta)["error"], Failure)
            if (new := signature(node, error.name, error.message)) != old:
                session.execute("update executions set signature = ? where id = ?", new, id)
                changes.update({old: -1, new: 1})
        session.execute_many(
            "insert into failure_counts (signature, count) values (?, ?) "
            "on conflict (signature) do update set count = failure_counts.count + excluded.count",
            list(changes.items()),
        )
        after = page[-1][0]
    session.execute("delete from failure_counts where count = 0")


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
    labels: Labels = {}
    for name, keys in _ATTRIBUTES.items():
        value = next((attributes[key] for key in keys if key in attributes), None)
        if name == "tags" and value:
            listed = jsontext.parsed(value)
            tags = listed if isinstance(listed, list) else str(value).split(",")
            labels[name] = sorted({label(str(tag).strip()) for tag in tags} - {""})[:MAX_LABELS]
        elif type(value) in (str, int):
            labels[name] = label(str(value))
    return {name: value for name, value in labels.items() if value}
