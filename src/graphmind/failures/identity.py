"""Whether two failures are the same, and the names under which notes on a failure are kept."""

import hashlib
import json
import re

from graphmind.failures.tracebacks import ErrorLike, named_causes, read_error, short_name
from graphmind.text.names import UUID, without_ids
from graphmind.text.patterns import deferred

# So much of a message is kept with its row, and tells one failure from another.
MAX_MESSAGE = 2000
# A shorter message, such as a KeyError's, turns up in other text by chance.
_TELLING = 7
_MOST_LINES = 20
_NUMBER_OR_ID = deferred(rf"\b{UUID}\b|(?<![\w.,-])[\w.,-]*\d[\w.,-]*", re.I)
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
# So does the name of a test, a source file, a module or a program, even with a digit in it.
_NAME_IN_CODE = deferred(
    r"""(?<![\w.-]) (?: Test[A-Z_]\w* | test_\w+
                   | [\w.-]+\.(?:py|go|rs|[cm]?[jt]sx?|java|kt|rb|php|cs|c|cpp|h|sh|md) ) \b
      | (?: (?<=module\ named\ ') | (?<=find\ module\ ') | (?<=attribute\ ') | (?<=undefined:\ )
        | (?<=command\ not\ found:\ ) ) [\w.@/-]+""",
    re.VERBOSE,
)
# These differ from one person or run to the next.
_OWN_FOLDER = deferred(
    r"(?:/home|/Users|[A-Za-z]:[\\/]+Users)[\\/]+[^\\/\s]+|(?:/private)?(?:/var/folders/\S+?/T|/tmp(?=/tmp))/[^/\s]+"
)
# Each shell says this in words of its own.
_NO_COMMAND = deferred(r"^\S+: ?(?:(?:line )?\d+: )?(?:command not found: (\S+)|(\S+): (?:command )?not found)$")
# Git names the branches of a push or a fetch that it refuses, and the next time they are others.
_BRANCHES = deferred(r"(\[(?:remote )?rejected\])\s+\S+\s+-> \S+")
# A model's error, as a client library raises it.
_FROM_CLIENT = deferred(r"""(?:Error code: )?(\d{3}) (?:- |[A-Z_]+\. )?\{.*?['"]message['"]: ?(['"])(.*?)(?<!\\)\2""")
_SPEAKS_OF_FAILURE = deferred("error|exception|fail", re.I)
_EMPTY_WORDS = frozenset(
    "a agent an are call chain child details during ended error errored exception execution fail failed failure "
    "finished graph has in internal node occurred redacted run running span state status step task team the tool "
    "unknown unsuccessful was while with workflow".split()
)


def signature(node_id: str, name: str, message: str) -> str:
    """Returns the same text for every occurrence of a failure, whatever amounts and ids its message holds.

    An HTTP status, an exit code or an error code is part of the failure: a 401 is not a 500.
    """
    return digest(without_ids(node_id), _shape(name, message))


def is_same(a: ErrorLike, b: ErrorLike) -> bool:
    """Returns whether two errors are one failure, though one may have been recorded with fewer of its lines."""
    lines = min(error.message.strip().count("\n") for error in (a, b)) + 1
    one, other = (_shape(error.name, "\n".join(error.message.strip().split("\n")[:lines])) for error in (a, b))
    return one == other


def _shape(name: str, message: str) -> str:
    """Returns what all occurrences share, by whatever route they were recorded.

    Many routes lose the exception's class, so it counts only where the message has no words.
    """
    told = read_error(message[:MAX_MESSAGE])
    # One library keeps the quotes around the key of a KeyError, and another drops them.
    name, message = told.name or name, told.message.strip("'")
    if found := _FROM_CLIENT.match(message):
        name, message = f"HTTP {found[1]}", found[3]
    elif name.startswith("HTTP "):
        message = re.sub(r"^\w+: ", "", message)  # The kind of error, which a client puts after the message.
    message = _OWN_FOLDER.sub("~", _NO_COMMAND.sub(r"command not found: \1\2", message))
    message = _BRANCHES.sub(r"\1", message)
    words = without_numbers(message)
    names = [without_ids(each) for each in _NAME_IN_CODE.findall(message) if any(map(str.isdigit, each))]
    has_words = any(map(str.isalpha, words))
    return " ".join([words, *codes_in(name), *codes_in(message), *names, "" if has_words else short_name(name)])


def without_numbers(message: str) -> str:
    return _NUMBER_OR_ID.sub("#", message)


def codes_in(message: str) -> list[str]:
    return ["".join(groups) for groups in _CODE.findall(message.lower())]


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=8).hexdigest()


def first_line(error: ErrorLike) -> str:
    return error.message.strip().partition("\n")[0][:200]


def telltales(error: ErrorLike) -> list[str]:
    """Returns the texts by which an error can be known wherever all of them are printed. There may be none."""
    line = first_line(error)
    # A key in quotes is not enough: a tool that works prints it in its result.
    is_enough = len(line) >= _TELLING and not re.fullmatch(r"(['\"])[^'\"]*\1", line)
    first = line if is_enough else f"{error.name}: {line}".strip(": ")
    further = (each.strip()[:200] for each in error.message.strip().split("\n")[1:_MOST_LINES])
    return [first, *filter(None, further)] if first else []


def tells_of(text: str, error: ErrorLike, *, is_error: bool = False) -> bool:
    """Returns whether a result holds this error, as text or as JSON."""

    def holds(part: str) -> bool:
        return part in text or json.dumps(part, ensure_ascii=False)[1:-1] in text

    if not (known := telltales(error)):
        return False
    line, is_failure = first_line(error), is_error or _SPEAKS_OF_FAILURE.search(text) is not None
    return (holds(known[0]) or (is_failure and len(line) >= _TELLING and holds(line))) and all(map(holds, known[1:]))


def passes_on(outer: ErrorLike, inner: ErrorLike, inner_name: str, *, at_once: bool) -> bool:
    """Returns whether an ancestor's error is only that of its descendant with this name, passed on or wrapped."""
    if _EMPTY_WORDS.issuperset(re.findall(r"\w+", outer.message.lower())) and outer.name in ("", "Error", inner.name):
        return True
    if not (inner.name or inner.message):
        return at_once
    told = f"{outer.name}: {outer.message}\n{outer.stack}"
    if not inner.message:
        return inner.name in told
    line = first_line(inner)
    quoted = re.escape(line) if len(line) >= _TELLING else rf"(?:: |[\"'(]){re.escape(line)}(?:[\"')]|$)"
    named = rf"(?:[Tt]ool|[Nn]ode|[Ss]tep|[Aa]gent) \W?{re.escape(inner_name)}\b"
    within = len(outer.message) >= _TELLING and outer.message in f"{inner.name}: {inner.message}"
    return within or any((re.search(quoted, told, re.M), re.search(named, outer.message)))


def may_explain(logged: ErrorLike, own: ErrorLike) -> bool:
    """Returns whether an error in a log record can be the one of which an execution gives only a part."""
    same_words = own.message in logged.message or logged.message in own.message
    # A status code is no name of an exception.
    return same_words or own.name == logged.name or not own.name.isidentifier()


def in_brief(error: ErrorLike) -> tuple[str, str, str]:
    """Returns the part of an error that lists show and that the rules here need."""
    return error.name[:200], error.message[:MAX_MESSAGE], named_causes(error.stack)[:MAX_MESSAGE]


def failure_id(node_id: str, signature: str) -> str:
    """Returns what stands for a failure where a node's id stands for all of the node, as in the name of its notes."""
    return f"{without_ids(node_id)}#{signature}"


def notes_entity(app: str, subject: str) -> str:
    """Returns the name of the entity that holds the notes on a node or a failure, given its id."""
    return f"{app}/{subject}"


def notes_entities(apps: list[str], subject: str) -> list[str]:
    """Returns the names of the entities whose notes hold in an app with these names, the most specific first."""
    return [*(notes_entity(app, subject) for app in dict.fromkeys(apps)), subject]
