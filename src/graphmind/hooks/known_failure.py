"""What is known of a failure that a hook reports. It runs while the assistant waits, so it imports little."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from graphmind import settings
from graphmind.intake.assistants.shell import SHELL_TOOLS
from graphmind.intake.assistants.tool_errors import ToolError
from graphmind.project import Project
from graphmind.runs.fixes import Fix
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.links import Links
from graphmind.runs.signatures import MAX_MESSAGE, failure_id, signature
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.origins import Origins

_LOCK_SECONDS = 0.5


class KnownFailure(NamedTuple):
    # The ids of the failure, for each name that assistants give its tool, and the ids of those tools.
    failures: list[str]
    nodes: list[str]
    fix: Fix | None


def known_failure(database: Path | str, *, project: Project, tool: str, error: ToolError, links: Links) -> KnownFailure:
    """Returns where a failure's notes are, and what worked last time in this project, with any of the assistants."""
    nodes = [f"tool:{name}" for name in dict.fromkeys([tool, *(SHELL_TOOLS if tool in SHELL_TOOLS else ())])]

    def signatures(message: str) -> dict[str, str]:
        return {signature(node, error.name, message[:MAX_MESSAGE]): node for node in nodes}

    with closing(open_database(database, _LOCK_SECONDS)) as opened, opened.reading() as session:
        failures = signatures(error.message)
        # Stored messages are masked. Masking is slow to load, and changes nothing in a message that is found as it is.
        if not (seen := attempts.has_occurred(session, failures)) and settings.switch("GRAPHMIND_REDACT", default=True):
            from graphmind.redaction import mask_text

            failures = signatures(mask_text(error.message, seldom=True))
            seen = attempts.has_occurred(session, failures)
        # Anyone on this machine can send runs to `serve`, but only the user's hooks and imports read transcripts.
        peers, finder = Origins(session).chats(project.folder, ["transcript"]), FixFinder(session, links)
        fixes = [fix for each in seen if (fix := finder.find(peers, each))]
    ids = [failure_id(node, each) for each, node in failures.items()]
    return KnownFailure(ids, nodes, max(fixes, key=lambda fix: fix["at"], default=None))
