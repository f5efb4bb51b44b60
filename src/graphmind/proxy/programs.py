"""What both proxies need in order to run a program: its name, its signals and the meaning of its exit code."""

import os
import re
import shutil
import signal
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import NoReturn

_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGBREAK")
# Those that a proxy passes on to its program.
SIGNALS = [getattr(signal, name) for name in _SIGNAL_NAMES if hasattr(signal, name)]
# A shell's exit codes for a command that it cannot run.
NOT_FOUND, _NOT_EXECUTABLE = 127, 126
# On Windows, the exit code of a program that Ctrl-C or Ctrl-Break ended.
_CONTROL_C_EXIT = 0xC000013A

_LAUNCHER = re.compile(r"npx|node|bunx?|deno|tsx|pnpm|yarn|npm|dlx|exec|run|uvx?|pipx|py|python[\d.]*|docker|env|java")
_TAKE_A_VALUE = frozenset("-c -e -v -p --env --volume --name --from --with --directory --project --python".split())
_SAY_NOTHING = frozenset("index main __main__ cli dist build src lib bin .. .".split())


def program_name(command: Sequence[str]) -> str:
    """Returns the script or package that is run, such as `search` for `npx -y @scope/search@1`."""
    for before, argument in pairwise(["", *command]):
        if argument.startswith("-") or "=" in argument or before in _TAKE_A_VALUE:
            continue
        # This class splits at both kinds of slash.
        for part in reversed(PureWindowsPath(argument).parts):
            name = re.sub(r"(?<=.)@.*|\.(?:py|[mc]?[jt]s|exe|cmd|sh|jar)$", "", part)
            if _LAUNCHER.fullmatch(name):
                break
            if name not in _SAY_NOTHING:
                return name
    return PureWindowsPath(command[0]).stem or "server"


def runnable(command: Sequence[str]) -> list[str] | str:
    """Returns the command as `subprocess` needs it. On Windows only `which` finds `npx.cmd`."""
    words = [(sys.platform == "win32" and shutil.which(command[0])) or command[0], *command[1:]]
    is_batch_file = sys.platform == "win32" and words[0].lower().endswith((".cmd", ".bat"))
    return " ".join(map(_quoted_for_cmd, words)) if is_batch_file else words


def _quoted_for_cmd(word: str) -> str:
    """Returns an argument of a batch file. Those go through cmd, which would run what follows a bare `&`."""
    if word and not re.search(r'[\s&|<>^()"]', word):
        return word
    # The program behind the batch file halves the backslashes before a quote.
    escaped = re.sub(r'\\+(?="|\Z)', r"\g<0>\g<0>", word).replace('"', '""')
    return f'"{escaped}"'


def start_failure(command: Sequence[str], error: OSError) -> tuple[int, str]:
    """Returns the exit code and the message for a command that could not be started."""
    code = NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
    return code, f"Cannot run {command[0]!r}: {error.strerror}."


def was_stopped(code: int, signals: Collection[int]) -> bool:
    """Whether the exit code says that one of these signals ended the program."""
    return -code in signals or code - 128 in signals or (code == _CONTROL_C_EXIT and bool(signals))


def how_it_ended(code: int) -> str:
    return f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"


def exit_as(code: int) -> NoReturn:
    """Ends this process as a child ended. A negative code is a signal's number."""
    if code < 0:
        # Our parent sees the same signal as it would have without us.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    # Windows has exit codes such as 0xC0000005, which Python can pass on only as signed numbers.
    sys.exit(code - 2**32 if code >= 2**31 else code)
