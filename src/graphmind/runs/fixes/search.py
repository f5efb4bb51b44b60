"""Which of the calls after a failure fixed it. In doubt none did: a wrong fix is worse than none."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from graphmind.failures.identity import tells_of
from graphmind.failures.tracebacks import Cause
from graphmind.runs.fixes import arguments, commands
from graphmind.runs.fixes.calls import Call, is_check, is_editing
from graphmind.runs.fixes.changes import Change, blames_code, may_mend, names, timed_out
from graphmind.runs.fixes.unsafe import is_unsafe
from graphmind.text.patterns import deferred
from graphmind.text.shell import file_name

# How many of the calls after a failure are looked at.
WINDOW = 30
MOST_STEPS = 2
# The calls of the same tool that may come before a corrected one. Later than that, the chat has moved on.
_MOST_TRIES = 6
_TELLING = 12
_LONG_VALUE = 200
_COMPLAINS = deferred(
    r"(?im)^\W*(?:\w+: )?(?:error|fatal|usage|unknown|invalid)\b|not found|no such file|HTTP [45]\d\d"
)


class Found(NamedTuple):
    change: Change
    # Places among the later calls: of the one that succeeded, and of those before it that made the difference.
    worked: int
    steps: tuple[int, ...] = ()


def may_have_fix(node: str) -> bool:
    """An edit fails by the state of a file just then, and a model or an agent by chance."""
    return not (node.startswith(("llm:", "agent:")) or is_editing(node))


def targets_of(call: Call) -> set[str]:
    """Returns the targets whose fixes bear on a call."""
    return {"", *(commands if call.line else arguments).targets_of(call)}


def changed_keys(failed: Call, worked: Call) -> list[str]:
    """Returns the arguments that differ, which a short form of the two must not cut off."""
    if failed.line and not timed_out(failed.message):
        return []
    old, new = (each.input if isinstance(each.input, dict) else {} for each in (failed, worked))
    return [key for key in old | new if old.get(key) != new.get(key) and len(str(new.get(key))) < _LONG_VALUE]


def fix_among(failed: Call, later: Iterable[Call]) -> Found | None:
    # Where the cause was cut from a check's output, two failures that look alike need have nothing in common.
    is_vague = failed.reason.startswith("`") and any(map(is_check, failed.workers)) and not timed_out(failed.message)
    if failed.input is None or is_vague or is_unsafe(failed):
        return None
    between: list[Call] = []
    guessed: Found | None = None
    for call in later:
        if call.node == failed.node and call.status == "ok" and call.input is not None and _has_ended(call):
            found = _fixed_by(failed, between, call)
            if found or _is_rerun(failed, call):
                # The failure is over, whether or not there is something to tell.
                is_good = found and not any(map(is_unsafe, [call, *(between[place] for place in found.steps)]))
                return found if is_good and not _still_fails(failed, call) else None
            guessed = guessed or _guessed(failed, between, call)
        between.append(call)
    return guessed


def _fixed_by(failed: Call, between: list[Call], call: Call) -> Found | None:
    place, done = len(between), [each for each in between if each.status == "ok"]
    is_soon = sum(each.node == failed.node for each in between) <= _MOST_TRIES
    change = (commands if failed.line else arguments).correction(failed, call) if is_soon else None
    if change and change.proof == "named":
        return Found(change, place)
    edits = [at for at, each in enumerate(between) if each in done and each.edits]
    steps = [at for at, each in enumerate(between) if each in done and each.prepares and not each.edits]
    if any(is_unsafe(between[at]) for at in steps):
        return None
    if change:
        return None if edits or len(steps) > MOST_STEPS else Found(change, place, tuple(steps))
    if not _is_rerun(failed, call):
        return None
    target = commands.rerun_target(failed) if failed.line else arguments.target_of(failed)
    if edits:
        # The edit of a setting in the file that the error names shows what changed. That of code mends only that code.
        of_file = [at for at in edits if names(failed.message, file_name(between[at].path))]
        if blames_code(failed.message) or len(of_file) != 1 or of_file != edits:
            return None
        return Found(Change(target, between[of_file[0]].in_short(), "likely"), place, (of_file[0],))
    if not 0 < len(steps) <= MOST_STEPS:
        return None
    if not any(may_mend(between[at].line, failed.message) for at in steps):
        return None
    return Found(Change(target, " ".join(between[at].in_short() for at in steps), "likely"), place, tuple(steps))


def _guessed(failed: Call, between: list[Call], call: Call) -> Found | None:
    is_next = not any(each.status == "ok" and (each.edits or each.prepares) for each in between)
    if is_next and len(between) <= _MOST_TRIES and not (call.edits or is_unsafe(call) or _still_fails(failed, call)):
        change = commands.guess(failed, call)
        return change and Found(change, len(between))
    return None


def _is_rerun(failed: Call, call: Call) -> bool:
    return commands.is_rerun(failed, call) if failed.line else failed.arguments == call.arguments


def _has_ended(call: Call) -> bool:
    """That a command has started in the background says nothing of how it ended."""
    return not (call.arguments.get(".run_in_background") or call.arguments.get(".is_background"))


def _still_fails(failed: Call, call: Call) -> bool:
    """Returns whether a call that counts as a success printed the failure's message, or an error behind a pipe."""
    printed = call.output if isinstance(call.output, str) else json.dumps(call.output, ensure_ascii=False)
    line = failed.reason.partition("\n")[0]
    if len(line) >= _TELLING and tells_of(printed, Cause("", line)):
        return True
    is_hidden = any(set(each.followed_by) - {"&&"} for each in call.workers)
    return is_hidden and _COMPLAINS.search(printed[:500]) is not None
