"""A server's command line, as it is named and shown."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PureWindowsPath

from graphmind.runs import masking

_LAUNCHER = re.compile(r"npx|node|bunx?|deno|tsx|pnpm|yarn|npm|dlx|exec|run|uvx?|pipx|py|python[\d.]*|docker|env|java")
_TAKE_A_VALUE = frozenset("-c -e -v -p --env --volume --name --from --with --directory --project --python".split())
_SAY_NOTHING = frozenset("index main __main__ cli dist build src lib bin .. .".split())


def server_name(command: Sequence[str]) -> str:
    """The script or package that is run, such as `server-everything` for `npx -y @scope/server-everything@1`."""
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


def without_secrets(command: Sequence[str]) -> list[str]:
    """The store cannot know that in a list of words, a value follows its option."""

    def masked(option: str, value: str) -> str:
        return str(masking.mask({"name": option.lstrip("-"), "value": value})["value"])

    shown = []
    for before, argument in pairwise(["", *command]):
        option, equals, value = argument.partition("=")
        if before.startswith("-") and "=" not in before and not argument.startswith("-"):
            shown.append(masked(before, argument))
        else:
            shown.append(f"{option}={masked(option, value)}" if equals else argument)
    return shown
