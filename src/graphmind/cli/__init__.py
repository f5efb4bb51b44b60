"""The `graphmind` command."""

import errno
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from graphmind import __version__
from graphmind.cli.hints import CommandHints
from graphmind.cli.options import users_own
from graphmind.cli.output import print_error
from graphmind.errors import GraphmindError, InputError
from graphmind.text.hints import worded_by

# A command's module loads only when it runs, so `graphmind read` pays for none of the others.
COMMANDS = {
    "brief": "graph:brief",
    "config": "init:config",
    "debug": "debug:debug",
    "demo": "serve:demo",
    "hook": "init:hook",
    "import": "imports:import_files",
    "init": "init:init",
    "lessons": "lessons:lessons",
    "mcp": "mcp:mcp",
    "mcp-proxy": "mcp:mcp_proxy",
    "memory": "memory:memory",
    "read": "graph:read",
    "recall": "graph:recall",
    "record": "replay:record",
    "remember": "graph:remember",
    "replay": "replay:replay",
    "runs": "runs:runs",
    "search": "graph:search",
    "serve": "serve:serve",
}
# Their answers go to other programs.
_SERVERS = ("demo", "hook", "mcp", "serve")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"graphmind.cli.{module}"), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS:
            # click suggests a close name from among the loaded commands.
            self.commands = {name: click.Command(name) for name in COMMANDS}
        return super().resolve_command(ctx, args)

    def main(self, *arguments: Any, **options: Any) -> Any:
        """Runs a command, or `--help`. The stores explain their own errors, so a full disk here is the output's."""
        # Windows would write to a pipe in a legacy code page, but assistants and Git Bash read UTF-8.
        if isinstance(sys.stderr, io.TextIOWrapper):
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            # On Windows, click would expand `*`, `~` and variables in every argument: in facts and commands too.
            return super().main(*arguments, windows_expand_args=False, **options)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            # What is still buffered would fail again as Python exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(f"Error: Cannot write the output, so it is incomplete: {error.strerror}.")

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except GraphmindError as error:
            print_error(error)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="graphmind %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """A local memory for AI agents: what they know, and what they did."""
    if context.invoked_subcommand not in _SERVERS:
        context.with_resource(worded_by(CommandHints()))
    # An assistant passes the variables in its settings on to every command that it runs.
    users_own({})
