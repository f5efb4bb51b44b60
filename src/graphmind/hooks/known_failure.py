"""What is known of a failure that a hook reports. It runs while the assistant waits, so it imports little."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from graphmind import settings
from graphmind.failures.former import former_errors, former_id
from graphmind.failures.identity import MAX_MESSAGE, failure_id, signature
from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.failures.tracebacks import Cause
from graphmind.project import Project
from graphmind.runs.fixes import Fix
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.links import Links
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.origins import Origins

_LOCK_SECONDS = 0.5


class FailureHistory(NamedTuple):
    # The ids of the failure, for each name that assistants give its tool, and the ids of those tools.
    failures: list[str]
    nodes: list[str]
    fix: Fix | None


def known_failure(
    database: Path | str, *, project: Project, tool: str, input: Any, output: str, error: Cause, links: Links
) -> FailureHistory:
    """Returns where a failure's notes are, and what worked last time in this project, with any of the assistants."""
    nodes = [f"tool:{name}" for name in dict.fromkeys([tool, *(SHELL_TOOLS if tool in SHELL_TOOLS else ())])]

    former = set(former_errors(error, input, output))

    def signatures(message: str) -> dict[str, str]:
        return {signature(node, error.name, message[:MAX_MESSAGE]): node for node in nodes}

    with closing(open_database(database, _LOCK_SECONDS)) as opened, opened.reading() as session:
        failures = signatures(error.message)
        # Stored messages are masked. Masking is slow to load, and changes nothing in a message that is found as it is.
        if not (seen := attempts.has_occurred(session, failures)) and settings.switch("GRAPHMIND_REDACT", default=True):
            from graphmind.redaction import mask_text

            failures = signatures(mask_text(error.message, seldom=True))
            seen = attempts.has_occurred(session, failures)
            former = {(name, mask_text(message, seldom=True)) for name, message in former}
        # Anyone on this machine can send runs to `serve`, but only the user's hooks and imports read transcripts.
        peers, finder = Origins(session).chats(project.folder, ["transcript"]), FixFinder(session, links)
        fixes = [fix for each in seen if (fix := finder.find(peers, each))]
    ids = [failure_id(node, each) for each, node in failures.items()]
    ids += [former_id(node, name, message) for name, message in sorted(former) for node in nodes]
    return FailureHistory(ids, nodes, max(fixes, key=lambda fix: fix["at"], default=None))
