"""Whether a command line that succeeded does what a failed one was for, and by which change."""

import re

from graphmind.runs.fixes.calls import (
    ParsedCall,
    is_check,
    only_reads,
    only_tells,
    places_of,
    prepares,
    sets_up_shell,
    subcommands,
)
from graphmind.runs.fixes.changes import CallChange, blames_code, blames_input, is_respelled, may_mend, names, timed_out
from graphmind.text.patterns import deferred
from graphmind.text.shell import ShellCommand, file_name

_NO_PROGRAM = deferred(
    r"command not found: (\S+)|(\S+): (?:command )?not found(?!:)|"
    r"'(\S+)' is not recognized|env: \W?([\w.-]+)\W?: No such"
)
_WRONG_FOLDER = deferred(
    r"no such file|enoent|not a git repo|(?:could not|cannot|can't) find|no \S* ?(?:file )?found|not contain main|"
    r"no tasks defined|did not match any file|missing script|no rule to make|not found",
    re.I,
)
_FOLDER_KEYS = (".workdir", ".dir_path", ".directory", ".cwd")
_TASK = deferred(r"[a-z][a-z:_-]*")
_NUMBER = deferred(r"\b(?:[0-9a-f]{7,40}|\d+)\b")
# These change what is printed, and not how it ends.
_WORDY = frozenset("-v -vv -q -s --verbose --quiet --silent --debug --color --no-color --no-pager -count".split())
# These leave some of the tests out.
_NARROWS = frozenset(
    "-k -t -m -run -short -g --grep --filter --exclude --testNamePattern --lf --last-failed -n".split()
)
# A longer line is a script, in which no one change stands out.
_MOST_COMMANDS = 20
# To give a program's path and to put its folder on the PATH are one remedy.
_BY_PATH = "its path"
_TELLING_VALUE = 8
_ID = deferred(r"(?<=/)\d{6,}\b")


def targets_of(call: ParsedCall) -> set[str]:
    return {target for each in call.commands for target in (_target(each), _head(each))}


def is_rerun(failed: ParsedCall, later: ParsedCall) -> bool:
    """Returns whether `later` runs again all that `failed` did, and would have shown it failing."""
    return _repeats(failed, later) and not _moved(failed, later)


def _repeats(failed: ParsedCall, later: ParsedCall) -> bool:
    is_run = (any(_is_unchanged(old, new) for new in later.workers) for old in failed.workers)
    return bool(failed.workers) and all(is_run)


def rerun_target(failed: ParsedCall) -> str:
    return _target(failed.workers[-1])


def correction(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    if max(len(failed.commands), len(later.commands)) > _MOST_COMMANDS:
        return None
    blamed = [each for each in failed.commands if failed.reason.startswith(f"{each.program}: ")]
    for rule in _WITHOUT_PROGRAM if _missing_program(failed) else _OTHERWISE:
        for old in blamed or failed.commands:
            for new in later.commands:
                change = None if only_tells(new) and not only_tells(old) else rule(failed, later, old, new)
                if change and _does_the_rest(failed, later, old) and _shows_failure(old, new, change):
                    return change
    return _folder_changed(failed, later) or _given_time(failed, later)


def guess(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    """Returns the change to a command that has nothing in common with a wrong one, but that it came next."""
    if len(failed.workers) != 1 or len(later.workers) != 1 or not blames_input(failed.message):
        return None
    (old,), (new,) = failed.workers, later.workers
    change = CallChange(_target(old), _head(new).rpartition(" ")[2], "guess")
    is_other = _head(old) != _head(new) and not (only_reads(old) or only_reads(new))
    return change if is_other and _shows_failure(old, new, change) else None


def _program_found(failed: ParsedCall, later: ParsedCall, old: ShellCommand, new: ShellCommand) -> CallChange | None:
    """The shell knew no such program. It is given a path or a launcher, is installed, or another takes its place."""
    if (missing := _missing_program(failed)) not in old.launch:
        return None
    if old.program != new.program:
        is_same_work = old.operands and old.operands == new.operands and only_reads(old) == only_reads(new)
        return CallChange("", new.program, "likely") if is_same_work and new in later.workers else None
    if missing in new.launch and new.launch == old.launch:
        steps = _steps_added(failed, later, new)
        return CallChange("", _BY_PATH if "PATH=" in steps else steps, "named") if steps else None
    # A program's path holds for any of its work. Another launcher or package manager says something only of the same.
    is_same_work = _head(old) == _head(new) or file_name(new.launch[-1]).startswith(missing)
    added = _launch_added(old, new) or f"without {missing}"
    is_located = "PATH=" in added or file_name(added) != added
    return CallChange("", _BY_PATH if is_located else added, "named") if is_same_work else None


def _wrapped(failed: ParsedCall, later: ParsedCall, old: ShellCommand, new: ShellCommand) -> CallChange | None:
    """The same command is run through another, such as `mise exec --` or `docker compose exec web`."""
    words = (old.launch[-1], *old.arguments)
    if old not in failed.workers or new not in later.workers or only_reads(new) or old.program == new.program:
        return None
    if not (old.arguments and words[0] in new.arguments):
        return None
    place = new.arguments.index(words[0])
    wrapper, inner = " ".join((new.program, *new.arguments[:place])), new.arguments[place:]
    if _missing_program(failed) == words[0] and inner[:2] == words[:2]:
        return CallChange("", wrapper, "named")
    return CallChange(_target(old), wrapper, "likely") if inner == words else None


def _word_replaced(failed: ParsedCall, later: ParsedCall, old: ShellCommand, new: ShellCommand) -> CallChange | None:
    """The error names an option or an operand, which is left out or written otherwise."""
    message = failed.message
    if old.program != new.program or old.program == "cd" or not blames_input(message):
        return None
    gone = [each for each in old.options - new.options if _names_option(message, each)]
    if gone and _head(old) == _head(new) and _shares_operands(old, new):
        return CallChange(_head(old), f"without {min(gone)}", "named")
    if len(old.operands) != len(new.operands):
        return None
    pairs = [pair for pair in zip(old.operands, new.operands, strict=True) if pair[0] != pair[1]]
    if len(pairs) == 1 and names(message, pairs[0][0]) and _is_other_name(*pairs[0], message):
        return CallChange(_head(old), pairs[0][1], "named")
    fields = set(pairs[0][0].split(",")) - set(pairs[0][1].split(",")) if pairs and "," in pairs[0][0] else set()
    if len(pairs) == 1 and (wrong := [each for each in fields if names(message, each)]):
        return CallChange(_head(old), f"without {min(wrong)}", "named")
    # The shell took it for a pattern of file names.
    bare = next((each for each in old.operands if f"no matches found: {each}" in message), None)
    if bare and not pairs and (f'"{bare}"' in later.line or f"'{bare}'" in later.line):
        return CallChange(_head(old), "quotes", "named")
    return None


def _added_to(failed: ParsedCall, later: ParsedCall, old: ShellCommand, new: ShellCommand) -> CallChange | None:
    """The same command is given a variable, a launcher, an option, or a step before it."""
    if old not in failed.workers or old.program != new.program or _moved(failed, later):
        return None
    has_reason = new.options - old.options or _head(old) == "git push"
    is_extended = has_reason and new.operands[: len(old.operands)] == old.operands
    # `pytest tests/one.py` is less than `pytest`, but `git push origin main` is no less than `git push`.
    if new.operands != old.operands and (is_check(old) or not is_extended):
        return None
    if is_check(old) and (new.options - old.options) & _NARROWS:
        return None
    arguments = [each for each in new.arguments if each not in old.arguments and each.split("=")[0] not in _WORDY]
    # With the code at fault, a test that passes under another option has only been lucky.
    options = [each for each in arguments if each.startswith("-") or "=" in each] or arguments
    parts = [
        _launch_added(old, new),
        _steps_added(failed, later, new),
        *([] if blames_code(failed.message) else options),
    ]
    if not (remedy := " ".join(filter(None, parts))):
        return None
    variables = re.findall(r"\b(\w{3,})=", f"{remedy} {later.line}")
    is_named = any(name.lower() in failed.message.lower() and name not in failed.line for name in variables)
    return CallChange(_target(old), remedy, "named" if is_named else "likely")


def _other_command(failed: ParsedCall, later: ParsedCall, old: ShellCommand, new: ShellCommand) -> CallChange | None:
    """Another command is given the same values, as `gh api …/12 -f title=T` after `gh pr edit 12 --title T`."""
    if old not in failed.workers or new not in later.workers or blames_code(failed.message):
        return None
    if _target(old) == _target(new) or only_reads(old) != only_reads(new) or is_check(old) != is_check(new):
        return None
    if any(_target(new) == _target(each) for each in failed.commands):
        return None
    fields = [each.partition("=")[2] for each in old.arguments if "=" in each and each not in old.operands]
    values = [each for each in (*old.operands, *fields) if each not in subcommands(old)]
    given = " ".join(new.arguments)
    carried = [each for each in values if names(given, each[:40]) or (len(each) > 40 and each[:40] in given)]
    texts = [each for each in carried if " " in each and len(each) >= _TELLING_VALUE]
    # One file or number in common is no more than the same subject.
    is_same_work = (texts and not only_reads(old)) or (len(carried) == len(values) > 1 and _head(old) != _head(new))
    # A request for the same thing at another address.
    ids = _ID.findall(" ".join(values)) if _head(old) == _head(new) and blames_input(failed.message) else []
    if _is_its_api(old, new) and (carried or any(each.isdigit() and f"/{each} " in f"{given} " for each in values)):
        return CallChange(_head(old), _head(new), "named")
    if is_same_work or any(each in given for each in ids):
        return CallChange(_target(old), _target(new) if _head(old) == _head(new) else _head(new), "likely")
    return None


_WITHOUT_PROGRAM = _program_found, _wrapped, _added_to
_OTHERWISE = _word_replaced, _wrapped, _added_to, _other_command


def _folder_changed(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    """The same commands are run in another folder, after an error that a wrong folder explains."""
    if not (_WRONG_FOLDER.search(failed.message) and _folder(failed) != _folder(later) and _repeats(failed, later)):
        return None
    remedy = f"cd {_folder(later)}"
    if _folder(failed) and names(failed.message, _folder(failed)):
        return CallChange("", remedy, "named")
    return CallChange(rerun_target(failed), remedy, "likely")


def _given_time(failed: ParsedCall, later: ParsedCall) -> CallChange | None:
    limits = [each.arguments.get(".timeout") or each.arguments.get(".timeout_ms") or 0 for each in (failed, later)]
    is_longer = all(isinstance(each, int) for each in limits) and limits[1] > limits[0]
    if is_longer and timed_out(failed.message) and is_rerun(failed, later):
        return CallChange(rerun_target(failed), "timeout", "likely")
    return None


def _missing_program(failed: ParsedCall) -> str:
    found = _NO_PROGRAM.search(failed.message)
    return "".join(found.groups("")) if found else ""


def _is_its_api(old: ShellCommand, new: ShellCommand) -> bool:
    return old.program == new.program and new.operands[:1] == ("api",) and old.operands[:1] != ("api",)


def _does_the_rest(failed: ParsedCall, later: ParsedCall, changed: ShellCommand) -> bool:
    """What came before the changed command may be left out, as done. A check may not: it may be what failed."""
    place = failed.commands.index(changed)
    needed = (each for each in failed.workers if each != changed and not only_reads(each))
    needed = (each for each in needed if failed.commands.index(each) > place or is_check(each))
    return bool(_missing_program(failed)) or all(
        any(_head(old) == _head(new) for new in later.workers) for old in needed
    )


def _shows_failure(old: ShellCommand, new: ShellCommand, change: CallChange) -> bool:
    """After `| tail` or `|| true`, the exit code is another program's. A pipe still shows a refusal to start."""
    hiding = set(new.followed_by) - {"&&", *old.followed_by}
    return not hiding or (change.proof == "named" and hiding == {"|"})


def _is_unchanged(old: ShellCommand, new: ShellCommand) -> bool:
    is_same = (old.program, old.operands, old.options - _WORDY) == (new.program, new.operands, new.options - _WORDY)
    return is_same and not set(new.followed_by) - {"&&", *old.followed_by}


def _is_other_name(old: str, new: str, message: str) -> bool:
    """A script or a task may also go by a longer or a shorter name, as `test` and `test:unit` do."""
    is_task = _TASK.fullmatch(old) and _TASK.fullmatch(new) and (old in new or new in old)
    return bool(is_task) or is_respelled(old, new, message)


def _names_option(message: str, option: str) -> bool:
    return names(message, option) or bool(re.search(rf"(?:option|flag)\W+{re.escape(option.lstrip('-'))}\b", message))


def _shares_operands(old: ShellCommand, new: ShellCommand) -> bool:
    """The value of an option goes with the option."""
    return len(set(old.operands) - set(new.operands)) <= 1


def _launch_added(old: ShellCommand, new: ShellCommand) -> str:
    return " ".join(each.partition("=")[0] + each.partition("=")[1] for each in new.launch if each not in old.launch)


def _steps_added(failed: ParsedCall, later: ParsedCall, new: ShellCommand) -> str:
    known = set(map(_head, failed.commands))
    before = [each for each in later.commands[: later.commands.index(new)] if _head(each) not in known]
    work = [each for each in later.workers if prepares(each) and may_mend(_head(each), failed.message)]
    steps = [each for each in before if sets_up_shell(each) or each in work]
    return " ".join(f"{_head(each)} {' '.join(re.findall(r'^[A-Z_]+=', ' '.join(each.arguments)))}" for each in steps)


def _folder(call: ParsedCall) -> str:
    given = [call.arguments[key] for key in _FOLDER_KEYS if call.arguments.get(key)]
    moves = [each.operands[0] for each in call.commands if each.program == "cd" and each.operands]
    return str(["", *given, *moves][-1])


def _moved(failed: ParsedCall, later: ParsedCall) -> bool:
    return bool(_folder(failed) and _folder(later)) and _folder(failed) != _folder(later)


def _head(command: ShellCommand) -> str:
    """Returns the program and its subcommands, such as `gh pr edit`."""
    return " ".join([command.program, *subcommands(command)])


def _target(command: ShellCommand) -> str:
    """Returns the program and what it works on. Numbers, texts and the values of options differ from use to use."""
    pairs = zip(("", *command.arguments), command.arguments, strict=False)
    values = {word for previous, word in pairs if previous.startswith("--") and "=" not in previous and "/" not in word}
    values -= places_of(command)
    is_script = not {"-c", "-e", "-"}.isdisjoint(command.options)
    operands = (each for each in command.operands if is_script or not (each in values or " " in each))
    words = (_NUMBER.sub("#", each) for each in operands)
    # To read at an address and to write to it are different things.
    return " ".join(
        ["read" if only_reads(command) else "run", command.program, *(each for each in words if each != "#")]
    )
