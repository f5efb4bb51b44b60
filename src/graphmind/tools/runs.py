"""The tools over recorded runs. None of them writes."""

from typing import Annotated

from msgspec import Meta, Struct, to_builtins

from graphmind.runs.model import Status
from graphmind.tools.tool import Answer, Tool
from graphmind.workspace import Workspace

Limit = Annotated[int, Meta(ge=1, description="At most 100")]
Offset = Annotated[int, Meta(ge=0)]


def list_runs(
    workspace: Workspace, limit: Limit = 20, app: str | None = None, status: Status | None = None, offset: Offset = 0
) -> Answer:
    """List recorded agent runs, latest first, with status, tokens and a link to each."""
    return _plain(workspace.runs.list_runs(limit, app, status, offset))


def get_run(workspace: Workspace, run_id: str, offset: Offset = 0) -> Answer:
    """One run's nodes (agents, model calls, tools) with status, time, tokens and cost, and findings: which node eats
    the tokens, money or time, and tools called in a loop."""
    return _plain(workspace.runs.get_run(run_id, offset))


def get_node(
    workspace: Workspace,
    run_id: str,
    node_id: Annotated[str, Meta(description="<kind>:<name>, such as tool:issueRefund")],
    offset: Annotated[Offset, Meta(description="Skip this many of the latest executions")] = 0,
    instance_id: Annotated[str | None, Meta(description="Read only this execution, in full")] = None,
    payload_offset: Annotated[Offset, Meta(description="With instanceId: where to read on")] = 0,
) -> Answer:
    """What a node was called with and what it returned: its 25 latest executions with input, output, error and stack,
    and the notes left about it. After fixing it, add a note as an observation of the entity `<app>/<nodeId>`."""
    return _plain(workspace.runs.get_node(run_id, node_id, offset, instance_id, payload_offset))


def find_errors(workspace: Workspace, limit: Limit = 20, app: str | None = None) -> Answer:
    """Why did a run fail? Recent failures, newest runs first, each once at the node where it arose, with how often it
    has occurred and the notes left last time. After a fix, leave a note: an observation of the memory entity named
    `<app>/<nodeId>`, or `<nodeId>` for any app."""
    return _plain(workspace.runs.find_errors(limit, app))


def compare_runs(
    workspace: Workspace, run_a: str | None = None, run_b: str | None = None, app: str | None = None
) -> Answer:
    """Which node first got different input? Give runA (before) and runB (after), or an app for its last two runs.
    Also lists calls added or gone, and changes in status, tokens and time. Ids and timestamps are ignored."""
    return _plain(workspace.runs.compare_runs(run_a, run_b, app))


def search_runs(workspace: Workspace, query: str, app: str | None = None, limit: Limit = 20) -> Answer:
    """Which runs mention something? Finds executions with all the words or "quoted phrases" in their name, input,
    output or error."""
    return _plain(workspace.runs.search_runs(query, app, limit))


def _plain(answer: Struct) -> Answer:
    plain: Answer = to_builtins(answer)
    return plain


TOOLS = [Tool(function) for function in (list_runs, get_run, get_node, find_errors, compare_runs, search_runs)]
