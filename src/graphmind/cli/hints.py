"""Hints that name commands and options, where an assistant is told of tools and arguments."""

from graphmind.text.hints import Hints
from graphmind.text.shell import quoted

_COMMANDS = {
    "list_runs": "runs list",
    "get_run": "runs show RUN",
    "get_node": "runs show RUN NODE --instance ID",
    "get_transcript": "runs transcript",
    "run_stats": "runs stats",
    "open_nodes": "read",
}
_OPTIONS = {"timeZone": "time-zone", "instanceId": "instance"}


class CommandHints(Hints):
    def tool(self, name: str) -> str:
        return f"`graphmind {_COMMANDS[name]}`"

    def argument(self, name: str) -> str:
        return f"--{_OPTIONS.get(name, name)}"

    def given(self, **arguments: object) -> str:
        # `--instance` prints the whole payload at once.
        arguments.pop("payloadOffset", None)
        return " ".join(f"{self.argument(name)} {quoted(str(value))}" for name, value in arguments.items())

    def read_on(self, **arguments: object) -> str:
        # A full stop would be copied with the last value.
        return f"To read on, add: {self.given(**arguments)}"
