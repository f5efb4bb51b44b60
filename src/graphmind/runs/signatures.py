"""What makes the occurrences of one failure the same."""

import hashlib
import re

from graphmind.patterns import deferred
from graphmind.runs.names import without_ids

# So much of a message is kept with its row, and tells one failure from another.
MAX_MESSAGE = 2000
_NUMBER_OR_ID = deferred(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<![\w.,-])[\w.,-]*\d[\w.,-]*", re.I)
# A code says which failure it is, as other numbers do not. Each alternative captures the code, in lower case.
_CODE = deferred(
    r"""
    (?: \b(?:http(?:/[\d.]{1,3})?|status|code|error|returned|responded|with|got|response)\W{1,4} | (?:http|status)\W?
      | ^\W? | \( ) ([45]\d\d) (?=$|[^\w.,%/-]|[.,](?!\d)) (?!\ (?:ms|s|seconds|bytes|tokens|rows|items|[<>])(?!\w))
    | (?: (?:exit|return|status|error|err|result)[\ _]?(?:code|status) | exited(?:\ with)?(?:\ code|\ status)?
        | with\ code | errno | winerror | sqlstate | signal | code["'](?=:) ) \W{0,4}? (-?[a-z]{0,5}\d\w{0,7}) \b(?!-)
    | \b(?:error\W{1,2}((?:ts|cs|e|c|lnk|msb)\d{4}) | (ora-\d{5})) \b
    """,
    re.VERBOSE,
)


def signature(node_id: str, name: str, message: str) -> str:
    """Returns the same text for every occurrence of a failure, whatever amounts and ids its message holds.

    An HTTP status, an exit code or an error code is part of the failure: a 401 is not a 500.
    """
    codes = ["".join(groups) for groups in _CODE.findall(message.lower())]
    shape = "\n".join([without_ids(node_id), name, _NUMBER_OR_ID.sub("#", message), *codes])
    return hashlib.blake2b(shape.encode(), digest_size=8).hexdigest()


def failure_id(node_id: str, signature: str) -> str:
    """Returns what stands for a failure where a node's id stands for all of the node, as in the name of its notes."""
    return f"{without_ids(node_id)}#{signature}"


def notes_entity(app: str, subject: str) -> str:
    """Returns the name of the entity that holds the notes on a node or a failure, given its id."""
    return f"{app}/{subject}"


def notes_entities(apps: list[str], subject: str) -> list[str]:
    """Returns the names of the entities whose notes hold in an app with these names, the most specific first."""
    return [*(notes_entity(app, subject) for app in dict.fromkeys(apps)), subject]
