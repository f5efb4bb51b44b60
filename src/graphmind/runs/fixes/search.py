"""Which of the calls after a failure fixed it. In doubt none did: a wrong fix is worse than none."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from graphmind.failures.identity import tells_of
from graphmind.failures.tracebacks import Cause
from graphmind.runs.fixes import arguments, commands
from graphmind.runs.fixes.calls import ParsedCall, is_check, is_editing
from graphmind.runs.fixes.changes import CallChange, blames_code, may_mend, names, timed_out
from graphmind.runs.fixes.unsafe import is_unsafe
from graphmind.text.patterns import deferred
from graphmind.text.shell import file_name

# How many of the calls after a failure are looked at.
WINDOW = 30
_MOST_STEPS = 2
# The calls of the same tool that may come before a corrected one. Later than that, the chat has moved on.
_MOST_TRIES = 6
_TELLING = 12
_LONG_VALUE = 200
_COMPLAINS = deferred(
    r"(?im)^\W*(?:\w+: )?(?:error|fatal|usage|unknown|invalid)\b|not found|no such file|HTTP [45]\d\d"
)


class FoundFix(NamedTuple):
    change: CallChange
    # Places among the later calls: of the one that succeeded, and of those before it that made the difference.
    worked: int
    steps: tuple[int, ...] = ()


def may_have_fix(node: str) -> bool:
    """An edit fails by the state of a file just then, and a model or an agent by chance."""
    return not (node.startswith(("llm:", "agent:")) or is_editing(node))


def targets_of(call: ParsedCall) -> set[str]:
    """Returns the targets whose fixes bear on a call."""
    return {"", *(commands if call.line else arguments).targets_of(call)}


def changed_keys(failed: ParsedCall, worked: ParsedCall) -> list[str]:
    """Returns the path and the arguments that differ, which a short form of the two must not cut off."""
    if failed.line and not timed_out(failed.message):
        return []
    old, new = (each.input if isinstance(each.input, dict) else {} for each in (failed, worked))
    changed = (key for key in old | new if old.get(key) != new.get(key) or new.get(key) == worked.path)
    return [key for key in changed if len(str(new.get(key))) < _LONG_VALUE]


def fix_among(failed: ParsedCall, later: Iterable[ParsedCall]) -> FoundFix | None:
    """Reads no more of the later calls than it needs."""
    # Where the cause was cut from a check's output, two failures that look alike need have nothing in common.
    is_vague = failed.reason.startswith("`") and any(map(is_check, failed.workers)) and not timed_out(failed.message)
    if failed.input is None or is_vague:
        return None
    since = _Since(failed)
    guessed: FoundFix | None = None
    for call in later:
        if call.node == failed.node and call.status == "ok" and call.input is not None and _has_ended(call):
            found = since.fix(call)
            if found or _is_rerun(failed, call):
                # The failure is over, whether or not there is something to tell.
                return found if found and since.may_tell(found, call) else None
            if not guessed and (guess := since.guess(call)) and since.may_tell(guess, call):
                guessed = guess
        since.add(call)
        if since.has_moved_on:
            break
    return guessed


class _Since:
    """What has happened since a failure."""

    def __init__(self, failed: ParsedCall) -> None:
        self._failed = failed
        self._calls: list[ParsedCall] = []
        self._tries = 0
        # Places among those calls.
        self._edits: list[int] = []
        self._steps: list[int] = []

    def add(self, call: ParsedCall) -> None:
        if call.status == "ok" and (call.edits or call.prepares):
            (self._edits if call.edits else self._steps).append(len(self._calls))
        self._tries += call.node == self._failed.node
        self._calls.append(call)

    @property
    def has_moved_on(self) -> bool:
        if self._edits and blames_code(self._failed.message):
            return True  # Such an edit mends only that code.
        return self._tries > _MOST_TRIES and (len(self._edits) > 1 or len(self._steps) > _MOST_STEPS)

    def fix(self, call: ParsedCall) -> FoundFix | None:
        failed, place = self._failed, len(self._calls)
        rules = commands if failed.line else arguments
        change = rules.correction(failed, call) if self._tries <= _MOST_TRIES else None
        if change and change.proof == "named":
            return FoundFix(change, place)
        if len(self._steps) > _MOST_STEPS or (change and self._edits):
            return None
        if change:
            return FoundFix(change, place, tuple(self._steps))
        places = sorted(self._edits + self._steps)
        steps = [self._calls[at] for at in places]
        if not (0 < len(steps) <= _MOST_STEPS and _is_rerun(failed, call)):
            return None
        # The edit of a setting shows what changed, if the error names its file.
        if any(each.edits and not names(failed.message, file_name(each.path)) for each in steps):
            return None
        if not any(may_mend(each.line, failed.message) for each in steps):
            return None
        remedy = " ".join(each.in_short() for each in steps)
        return FoundFix(CallChange(rules.rerun_target(failed), remedy, "likely"), place, tuple(places))

    def guess(self, call: ParsedCall) -> FoundFix | None:
        if self._edits or self._steps or self._tries > _MOST_TRIES or call.edits:
            return None
        change = commands.guess(self._failed, call)
        return change and FoundFix(change, len(self._calls))

    def may_tell(self, found: FoundFix, call: ParsedCall) -> bool:
        shown = self._failed, call, *(self._calls[place] for place in found.steps)
        return not any(map(is_unsafe, shown)) and not _still_fails(self._failed, call)


def _is_rerun(failed: ParsedCall, call: ParsedCall) -> bool:
    return commands.is_rerun(failed, call) if failed.line else failed.arguments == call.arguments


def _has_ended(call: ParsedCall) -> bool:
    """That a command has started in the background says nothing of how it ended."""
    return not (call.arguments.get(".run_in_background") or call.arguments.get(".is_background"))


def _still_fails(failed: ParsedCall, call: ParsedCall) -> bool:
    """Returns whether a call that counts as a success printed the failure's message, or an error behind a pipe."""
    printed = call.output if isinstance(call.output, str) else json.dumps(call.output, ensure_ascii=False)
    line = failed.reason.partition("\n")[0]
    if len(line) >= _TELLING and tells_of(printed, Cause("", line)):
        return True
    is_hidden = any(each.is_exit_code_hidden for each in call.workers)
    return is_hidden and _COMPLAINS.search(printed[:500]) is not None
