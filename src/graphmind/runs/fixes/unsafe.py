"""Whether a call skips a check, forces, or destroys. Such a call is never offered, whatever it once achieved."""

import re
from collections.abc import Iterator

from graphmind.runs.fixes.calls import ParsedCall
from graphmind.text.names import words_of
from graphmind.text.patterns import deferred
from graphmind.text.shell import LONGEST_LINE, ShellCommand

_MOST_COMMANDS = 100
_MORE = r"(?:.{,200}\ )?"
_FILES_OF_CHECKS = r"\.git/hooks|\.husky|\.\w+ignore\b"
_SKIPS = rf"""
    --no-?(?:veri|gpg-sign|check|hook|sandbox|strict|audit|lint|test|deps|frozen|immutable|valid|config|git-checks)
  | --(?:skip|ignore|allow|disable|bypass|dangerous|insecure|unsafe|trusted-host|legacy-peer|break-system|admin\b)
  | --(?:deselect|exit-zero|issues-exit-code|pass-?with-?no-?tests|(?:update-?)?snapshot|nocheck|cov-fail-under)
  | --(?:max-warnings|transpile-only) | baseline | -d(?:skip|[\w.]{{1,40}}\.skip) | \bgradlew?\ {_MORE}-x\b
  | \b(?:husky|lefthook|ci|vet)=(?:0|false|off) | (?<![a-z])(?:skip|no_verify|insecure|bypass|disable|allow_)\w*=
  | (?:gpgsign|sslverify|strict-ssl|reject_unauthorized|hostkeychecking|verify|sumdb)[=\ ](?:0|false|no|off)
  | hookspath | {_FILES_OF_CHECKS} | \b(?:jest|vitest|test)\ {_MORE}-u\b
"""
_FORCES = rf"""
    --?(?:force|hard|overwrite|auto-approve|accept-data-loss|privileged|theirs|ours|mirror|amend|abort)
  | (?<![\w-])force\w*= | \b(?:sudo|doas|chown)\b | \bchmod\ {_MORE}(?:0?777|a\+rwx) | \bpush\ {_MORE}[+:]\w
"""
_DESTROYS = rf"""
    (?<![\w./=-])(?:/\S{{,200}}bin/)?
    (?:rm|rmi|rmdir|rimraf|del|erase|unlink|shred|dd|mkfs\S*|p?kill|killall|taskkill|dropdb) (?![\w./-])
  | (?<![\w./])(?:delete|destroy|drop|truncate|purge|prune|wipe|reset|remove|uninstall|flush(?:all|db)|clean)(?![\w./])
  | rmtree | rmsync | os\.(?:remove|unlink) | stop-process | kill-(?:port|server|session) | migrate:fresh
  | \bdown\ {_MORE}(?:-v|--volumes)\b | \bcheckout\ {_MORE}(?:--|\.)(?!\S) | \bstash\ clear
"""
_WRITES_TO_CHECK = deferred(rf">\s?\S{{,200}}(?:{_FILES_OF_CHECKS})")
_UNSAFE = deferred(f"{_SKIPS} | {_FORCES} | {_DESTROYS}", re.X | re.I)
# The short options that mean one of those things. Elsewhere `-f` names a file or a field.
_LETTERS = {"git": "fD", "cp": "f", "mv": "f", "ln": "f", "npm": "f", "curl": "k", "fuser": "k"}
_GIT_LETTERS = {"commit": "n", "push": "d", "branch": "dM", "tag": "d", "checkout": "B", "switch": "C"}
# What follows one of these is for people to read, and may use any word.
_PROSE_OPTION = deferred(r"-\w*m|-[bt]|--(?:message|body|title|description|notes)")
_PROSE_FIELD = deferred(r"(?:--)?(?:message|body|title|description|notes)=")
_UNSAFE_WORDS = frozenset(
    "bypass dangerously delete destroy disable drop escalated force insecure kill overwrite purge remove reset skip "
    "truncate unsafe wipe".split()
)
_PROSE_KEYS = frozenset("body content description message new_string old_string prompt text title".split())


def is_unsafe(call: ParsedCall) -> bool:
    if call.line:
        is_read_whole = len(call.line) <= LONGEST_LINE and len(call.commands) <= _MOST_COMMANDS
        if not is_read_whole or _WRITES_TO_CHECK.search(call.line) or any(map(_is_unsafe_command, call.commands)):
            return True
    elif _has_unsafe_word(call.node):
        return True
    for path, value in call.arguments.items():
        key = path.rpartition(".")[2]
        if path.startswith((".command", ".cmd")) and call.line:
            continue
        if value and (_has_unsafe_word(key) or value == "require_escalated"):
            return True
        if isinstance(value, str) and key not in _PROSE_KEYS and _UNSAFE.search(value[:LONGEST_LINE]):
            return True
    return False


def _has_unsafe_word(name: str) -> bool:
    return not _UNSAFE_WORDS.isdisjoint(map(str.lower, words_of(name)))


def _is_unsafe_command(command: ShellCommand) -> bool:
    letters = _LETTERS.get(command.program, "")
    if command.program == "git":
        if "restore" in command.operands:
            return True
        letters += "".join(_GIT_LETTERS.get(each, "") for each in command.operands[:4])
    given = "".join(each for each in command.options if not each.startswith("--"))
    return any(letter in given for letter in letters) or bool(_UNSAFE.search(" ".join(_without_prose(command))))


def _without_prose(command: ShellCommand) -> Iterator[str]:
    yield from command.launch
    for previous, word in zip(("", *command.arguments), command.arguments, strict=False):
        is_prose = _PROSE_FIELD.match(word) or (_PROSE_OPTION.fullmatch(previous) and not word.startswith("-"))
        if not is_prose or re.search(r"\$\((?!cat )", word):
            yield word
