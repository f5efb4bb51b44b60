"""How an agent behind the proxy ended."""

from msgspec import Struct

from graphmind.runs.model import Failure, Status

COMMAND_FAILED = "CommandFailed"
NO_CALLS = (
    "No model call came through. Graphmind sees none from a program that runs in a container, or whose client ignores "
    "HTTPS_PROXY, as Java's do. For such a client, set its base URL variable, such as OPENAI_BASE_URL."
)


class Ending(Struct, kw_only=True):
    status: Status
    error: Failure | None = None
    # Whether it printed the text that was looked for.
    printed_wanted: bool = False


def why_no_calls(ending: Ending) -> str:
    """An exception that ended the agent is a likelier cause than a client that went around the proxy."""
    has_crashed = ending.error is not None and ending.error.name != COMMAND_FAILED
    return "The program failed before any model call came through." if has_crashed else NO_CALLS
