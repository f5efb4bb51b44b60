"""A run's conversation, user and labels, from a span's attributes, the caller's metadata and the resource."""

import re
from typing import Any

from msgspec import Struct

from graphmind.intake.conventions.fields import unquoted
from graphmind.intake.span import Attributes
from graphmind.runs.model import Labels
from graphmind.text.jsontext import parsed

# The attributes that conventions define, the preferred one first.
_DEFINED = {
    "conversation": "gen_ai.conversation.id session.id langfuse.session.id gcp.vertex.agent.session_id",
    "user": "user.id enduser.id langfuse.user.id gen_ai.user.id llm.user litellm.end_user.id enduser.pseudo.id",
    "release": "langfuse.release service.version",
    "environment": "langfuse.environment deployment.environment.name deployment.environment",
    "tenant": "tenant.id",
    "tags": "tag.tags langfuse.trace.tags langsmith.span.tags mastra.tags",
}
# The names that people choose in a library's free-form metadata.
_CUSTOMARY = {
    "conversation": "session_id sessionId conversation_id conversationId thread_id threadId chat_id chatId",
    "user": "user_id userId",
    "release": "release revision_id",
    "environment": "environment env",
    "tenant": "tenant tenant_id tenantId",
    "tags": "tags",
}
_METADATA_PREFIXES = (
    "traceloop.association.properties.",
    "ai.telemetry.metadata.",
    "ai.settings.context.",
    "langsmith.metadata.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "mlflow.traceTag.",
    "mastra.metadata.",
    "metadata.",
)
# What is given for a whole trace is a label under any name, except for MLflow's own tags.
_LABEL = re.compile(r"langfuse\.trace\.metadata\.|mlflow\.traceTag\.(?!mlflow\.)")
# LangChain tags each step with its place in the graph.
_INTERNAL_TAG = re.compile(r"(?:seq|graph):step:|map:key:|branch:|condition:|langsmith:")
_MEANINGS = (
    {key: meaning for meaning, keys in _DEFINED.items() for key in keys.split()}
    | {
        prefix + key: meaning
        for prefix in _METADATA_PREFIXES
        for meaning, keys in _CUSTOMARY.items()
        for key in keys.split()
    }
    | {"mastra.metadata.resourceId": "user", "tenant": "tenant", "tenant_id": "tenant"}
)
_KEYS = frozenset(_MEANINGS)
_PREFERENCE = {key: place for place, key in enumerate(_MEANINGS)}


class RunFields(Struct, frozen=True, gc=False):
    conversation: str = ""
    user: str = ""
    labels: Labels = {}


_NOTHING = RunFields()
_last_resource: tuple[Attributes, RunFields] = {}, _NOTHING


def run_fields(attributes: Attributes, resource: Attributes) -> RunFields:
    """Returns what a span or a log record says of its run. Its own attributes outrank the resource's."""
    if "metadata" in attributes and isinstance(metadata := parsed(attributes["metadata"]), dict):
        attributes = {f"metadata.{key}": value for key, value in metadata.items()} | attributes
    labels = _named_labels(attributes) if "langfuse." in (keys := " ".join(attributes)) or "mlflow." in keys else {}
    if not labels and _KEYS.isdisjoint(attributes):
        return _of_resource(resource)
    return _fields(labels, attributes, resource)


def _of_resource(resource: Attributes) -> RunFields:
    """Returns what a resource alone says. Most spans have no more, and those of a request share their resource."""
    global _last_resource
    known, fields = _last_resource
    if resource is not known:
        fields = _NOTHING if _KEYS.isdisjoint(resource) else _fields({}, {}, resource)
        _last_resource = resource, fields
    return fields


def _fields(labels: Labels, attributes: Attributes, resource: Attributes) -> RunFields:
    found: dict[str, str] = {}
    tags: set[str] = set()
    for source in (attributes, resource):
        for key in sorted(_KEYS.intersection(source), key=_PREFERENCE.__getitem__):
            if _MEANINGS[key] == "tags":
                tags.update(_tags(source[key]))
            elif text := _text(source[key]):
                found.setdefault(_MEANINGS[key], text)
    conversation, user = found.pop("conversation", ""), found.pop("user", "")
    labels.update(found)
    if tags:
        labels["tags"] = sorted(tags)
    return RunFields(conversation=conversation, user=user, labels=labels)


def _named_labels(attributes: Attributes) -> Labels:
    return {
        key[named.end() :]: text
        for key, value in attributes.items()
        if (named := _LABEL.match(key)) and key not in _KEYS and (text := _text(value))
    }


def _text(value: Any) -> str:
    """Returns an id as text. Some libraries write every attribute as JSON, and so put it in quotes."""
    if isinstance(value, str) and value.startswith('"'):
        value = unquoted(value)
    return str(value) if type(value) in (str, int) and value not in ("null", "None") else ""


def _tags(value: Any) -> list[str]:
    listed = parsed(value)
    tags = map(_text, listed) if isinstance(listed, list) else map(str.strip, _text(listed).split(","))
    return [tag for tag in tags if tag and not _INTERNAL_TAG.match(tag)]
