"""Whether a tool's call that succeeded is a failed one with its arguments corrected."""

from graphmind.runs.fixes.calls import ParsedCall
from graphmind.runs.fixes.changes import CallChange, is_respelled, names
from graphmind.text.names import words_of
from graphmind.text.patterns import deferred
from graphmind.text.shell import file_name

_DISTINCTIVE_LENGTH = 12
_INVALID = deferred(r"(?i)validation|invalid|malformed|non-uuid|must be|bad request")
_IDENTITIES = {"id", "ids", "path", "file", "filename", "url", "uri", "name", "key", "email", "sku", "number", "table"}
_QUANTITIES = frozenset(
    "amount cents count depth length limit max min ms offset price quantity qty retries seconds size temperature "
    "timeout tokens total".split()
)


def rerun_target(call: ParsedCall) -> str:
    """Returns what a call is aimed at: the arguments that say which thing it means."""
    arguments = call.arguments
    return " ".join([call.node, *sorted(str(arguments[path]) for path in arguments if _is_identity(path) or not path)])


def targets_of(call: ParsedCall) -> set[str]:
    return {rerun_target(call), *(f"{path}={value}" for path, value in call.arguments.items())}


def correction(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    old, new, message = failed.arguments, later.arguments, failed.message
    changed = [path for path in old if path in new and new[path] != old[path]]
    if failed.path:
        return _path_corrected(failed, later)
    if not (differing := sorted({*changed, *(old.keys() ^ new.keys())})) or not _is_corrected(failed, later, changed):
        return None
    blamed = [path for path in differing if _is_named(path, message) or names(message, str(old.get(path, "")))]
    # A corrected quantity, such as a smaller refund, holds only for the thing that this call was about.
    is_general = bool(blamed) and not all(map(_is_quantity, differing))
    remedy = " ".join(f"{path}={new.get(path, '')}" for path in blamed or changed or differing)
    if is_general:
        return CallChange("", remedy, "named")
    # Without an error that names it, a wrong value is known again only by itself.
    wrong = [f"{path}={old[path]}" for path in changed if not (_is_quantity(path) or isinstance(old[path], bool))]
    return CallChange(wrong[0] if wrong else rerun_target(failed), remedy, "named" if blamed else "likely")


def _path_corrected(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    if later.path == failed.path:
        is_read_in_part = names(failed.message, "limit") and later.arguments.keys() - failed.arguments.keys() >= {
            ".limit"
        }
        return CallChange(rerun_target(failed), "in parts", "named", is_obvious=True) if is_read_in_part else None
    if not (later.path and names(failed.message, failed.path)):
        return None
    if is_respelled(failed.path, later.path, failed.message):
        name = file_name(later.path)
        is_suggested = name != file_name(failed.path) and names(str(failed.output), name)
        return CallChange("", later.path, "named", is_obvious=is_suggested)
    pattern = failed.arguments.get(".pattern")
    if pattern and pattern == later.arguments.get(".pattern") and failed.path.startswith(later.path):
        return CallChange("", "a folder above", "named", is_obvious=True)
    return None


def _is_corrected(failed: ParsedCall, later: ParsedCall, changed: list[str]) -> bool:
    old, new, message = failed.arguments, later.arguments, failed.message
    kept = [path for path, value in old.items() if path in new and new[path] == value]
    dropped, added = old.keys() - new.keys(), new.keys() - old.keys()
    renamed = {path for path in dropped if any(new[other] == old[path] for other in added)}
    is_anchored = any(_is_identity(path) or len(str(old[path])) >= _DISTINCTIVE_LENGTH for path in kept)
    # The error says that an argument is wrong, but not which.
    is_vague = is_anchored and _INVALID.search(message) is not None
    for path in dropped - renamed:
        if _is_identity(path) or not (is_vague or _is_named(path, message) or _is_quantity(path)):
            return False
    if not (kept or changed or renamed):
        return not old and any(_is_named(path, message) for path in added)
    for path in changed:
        before = old[path]
        if is_respelled(str(before), str(new[path]), message):
            continue
        if _is_identity(path) and not (is_vague and _is_named(path, message)):
            return False
        is_in_error = _is_named(path, message) or (len(str(before)) > 2 and str(before) in message)
        if isinstance(before, bool) or before in (None, 0, "") or _is_quantity(path):
            if not (kept or is_in_error):
                return False
        elif not (is_vague or (is_anchored and is_in_error)):
            return False
    return True


def _last_key(path: str) -> str:
    return path.rstrip(".0123456789").rpartition(".")[2]


def _words(path: str) -> list[str]:
    return [word.lower() for word in words_of(_last_key(path)) if word.isalpha()]


def _is_identity(path: str) -> bool:
    return not _IDENTITIES.isdisjoint(_words(path)[-1:])


def _is_quantity(path: str) -> bool:
    return not _QUANTITIES.isdisjoint(_words(path))


def _is_named(path: str, message: str) -> bool:
    return len(key := _last_key(path)) > 1 and key.lower() in message.lower()
