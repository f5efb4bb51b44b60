"""The shapes of the answers about runs, which every front end shows."""

from typing import Any, Literal

from msgspec import Struct

from graphmind.providers.usage import Usage
from graphmind.runs.fixes import Fix
from graphmind.runs.model import Failure, Kind, Labels, RunSource, Status


class QueryResult(Struct, omit_defaults=True, rename="camel"):
    """A field with a default is left out until it has something to say."""


class FirstError(QueryResult):
    """The failure that ended a run, or else its first."""

    node_id: str
    message: str
    instance_id: str = ""


class RunMatch(QueryResult):
    """Where a run in a list mentions what was searched for."""

    node_id: str
    instance_id: str
    snippet: str


class RunSummary(QueryResult):
    id: str
    app: str
    status: Status
    source: RunSource
    started_at: str
    finished_at: str | None
    event_count: int
    error_count: int
    link: str
    name: str = ""
    duration_ms: float | None = None
    tokens: Usage | None = None
    conversation_id: str = ""
    incomplete: bool = False
    first_error: FirstError | None = None
    cost_usd: float | None = None
    # Model calls that `cost_usd` leaves out, for want of a price.
    unpriced_calls: int = 0
    user_id: str = ""
    labels: Labels = {}
    # Their beginnings.
    question: str = ""
    answer: str = ""
    # The types of the findings that a healthy run does not have.
    findings: list[str] = []
    # For each name the mean of its values, or the label of a score that has no value.
    scores: dict[str, float | str] = {}
    # The one given in the viewer, which is part of the score `helpful`.
    thumb: float | None = None
    replay_of: str = ""
    # Its recorder fell silent, and `duration_ms` goes to the last sign of life.
    duration_at_least: bool = False
    # Left out for a run that was cancelled or interrupted.
    abort_reason: Literal["user", "silent"] | None = None
    # The folder of the project that it was made in.
    project: str = ""
    # Tool calls that never ran, which are no failures: the user said no, or another call beside them failed.
    refused_calls: int = 0
    cancelled_calls: int = 0
    match: RunMatch | None = None


class NextPage(QueryResult):
    """The arguments that ask for the next page. `until` keeps out the runs that begin meanwhile."""

    offset: int
    until: str


class RunList(QueryResult):
    total: int
    runs: list[RunSummary]
    note: str = ""
    # Counting stopped at `total`.
    total_at_least: bool = False
    next_page: NextPage | None = None
    # How many runs are other projects', which an assistant is not shown. It does not depend on the filter.
    hidden_runs: int = 0


class NodeSummary(QueryResult):
    node_id: str
    kind: Kind
    name: str
    parent_id: str | None
    status: Status
    executions: int
    duration_ms: float
    link: str
    error_message: str | None = None
    # Those that arose here. A node that only passed one on has an error status and none.
    error_count: int = 0
    tokens: Usage | None = None
    cost_usd: float | None = None
    duration_at_least: bool = False
    # How many of its executions are further attempts at a call, and how many left a pause with nobody's decision.
    retries: int = 0
    released_undecided: int = 0


class NodeFinding(QueryResult):
    type: str
    node_id: str
    message: str
    link: str


class GivenScore(QueryResult):
    name: str
    at: str
    value: float | None = None
    label: str = ""
    comment: str = ""
    instance_id: str = ""
    # `viewer` for a thumb.
    by: str = ""


class RunDetail(QueryResult):
    run: RunSummary
    nodes: list[NodeSummary]
    findings: list[NodeFinding]
    nodes_omitted: int = 0
    note: str = ""
    scores: list[GivenScore] = []


class Instance(QueryResult):
    instance_id: str
    started_at: str
    status: Status
    duration_ms: float | None
    input: Any
    output: Any
    model: str = ""
    usage: Usage | None = None
    finish_reason: str = ""
    time_to_first_token_ms: float | None = None
    error: Failure | None = None
    held_ms: float = 0
    injected: bool = False
    duration_at_least: bool = False
    attempt: int = 0
    released_undecided: bool = False
    declined: Literal["", "refused", "cancelled"] = ""
    attributes: Any = None


class KnownFailure(QueryResult):
    """What is known of one failure of a node, from all of its occurrences."""

    # Its latest occurrence among the executions that are shown.
    instance_id: str
    # The entity whose observations are the notes on this failure alone.
    note_entity: str
    notes: list[str] = []
    worked_last_time: Fix | None = None


class NodeDetail(NodeSummary, kw_only=True):
    run_id: str
    instances: list[Instance]
    notes: list[str]
    failures: list[KnownFailure] = []
    instances_omitted: int = 0
    note: str = ""


class FoundError(QueryResult):
    run_id: str
    app: str
    run_status: Status
    node_id: str
    node_kind: Kind
    node_name: str
    instance_id: str
    error_name: str
    message: str
    at: str
    link: str
    occurrences: int
    first_seen: str
    notes: list[str]
    hint: str = ""
    # This failure was not handled, and made the run fail.
    ended_run: bool = False
    # The entity for a note on this failure alone. `notes` has the node's, and then these.
    note_entity: str = ""
    worked_last_time: Fix | None = None
    # `demo` or `replay`, if its run is no real one.
    source: str = ""


class ErrorList(QueryResult):
    errors: list[FoundError]
    note: str = ""
    hidden_runs: int = 0


class Match(QueryResult):
    run_id: str
    app: str
    node_id: str
    instance_id: str
    snippet: str
    link: str
    # `demo` or `replay`, if its run is no real one.
    source: str = ""


class MatchList(QueryResult):
    matches: list[Match]
    note: str = ""
    hidden_runs: int = 0


# `execution`: only one of the runs made this call, and `a` or `b` is its input.
DivergenceField = Literal["input", "execution", "output", "error", "model", "settings", "status"]


class Change(QueryResult):
    """A row's figures less those of the period before. One that either period lacks is left out."""

    calls: int
    errors: int
    tokens: int
    cost_usd: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    scores: dict[str, float] = {}


class Figures(QueryResult, kw_only=True):
    # Executions for a model, a tool or a failure; otherwise runs. The durations are of these.
    calls: int
    # Failures, each counted where it arose.
    errors: int
    tokens: Usage
    # None if no call has a price.
    cost_usd: float | None
    unpriced_calls: int
    p50_ms: float | None
    p95_ms: float | None
    runs: int
    failed_runs: int
    # Model calls that a recording answered. Their tokens count, but they cost nothing and have no duration.
    replayed_calls: int = 0
    # Tool calls that never ran. They count in `calls`, but not in `errors`.
    refused_calls: int = 0
    cancelled_calls: int = 0
    # For each name, the mean over the runs that have it.
    scores: dict[str, float] = {}
    change: Change | None = None


class StatsRow(Figures):
    # None for the runs that have no user, conversation or such label.
    key: str | None


class ChatName(QueryResult):
    conversation_id: str
    title: str
    started_at: str
    branch: str = ""


class ConversationRow(StatsRow, kw_only=True):
    title: str
    started_at: str
    branch: str = ""


class FileRow(StatsRow, kw_only=True):
    # The latest of the chats that changed the file.
    chats: list[ChatName]
    chats_omitted: int = 0


class ConversationSummary(QueryResult):
    conversation_id: str
    # The assistant's or the user's name for it, or else the start of its first question.
    title: str
    app: str
    # Of its last turn.
    status: Status
    started_at: str
    last_active_at: str
    turns: int
    error_count: int
    tokens: int
    cost_usd: float | None
    link: str
    unpriced_calls: int = 0
    project: str = ""
    assistant: str = ""
    # The last that it was on.
    branch: str = ""
    # Those that it changed, the latest turn's first.
    files: list[str] = []
    files_omitted: int = 0
    # Where the latest turn that has the query's words has them.
    match: RunMatch | None = None
    match_run_id: str = ""


class ChatList(QueryResult):
    total: int
    chats: list[ConversationSummary]
    note: str = ""
    # A search stopped early, and more chats may match.
    total_at_least: bool = False


class Example(QueryResult):
    run_id: str
    app: str
    instance_id: str
    link: str


class FailureRow(StatsRow, kw_only=True):
    node_id: str
    error_name: str
    message: str
    count: int
    # Its first time in any stored run, and its last in those asked about.
    first_seen: str
    last_seen: str
    example: Example
    notes: list[str]
    # Its first time is in the runs asked about.
    new: bool = False


class Stats(QueryResult, kw_only=True):
    by: str
    rows: list[StatsRow]
    # Of all the runs asked about, whichever rows are listed.
    total: Figures
    time_zone: str
    since: str = ""
    until: str = ""
    # The `source` that lists the runs which were counted, where others were left out.
    source: str = ""
    rows_omitted: int = 0
    note: str = ""
    hidden_runs: int = 0


class Divergence(QueryResult):
    node_id: str
    field: DivergenceField
    path: str
    a: Any
    b: Any
    link: str
    instance_a: str | None
    instance_b: str | None
    # The run that has no such key, item or call. Its value above is null.
    missing: Literal["a", "b"] | None = None
    # Two texts line by line: "- " is only in A, and "+ " only in B.
    diff: str = ""


class NodeCount(QueryResult):
    node_id: str
    executions: int
    link: str


class Pair(QueryResult):
    a: Any
    b: Any


class NodeChange(QueryResult):
    node_id: str
    link: str
    status: Pair | None = None
    tokens: Pair | None = None
    duration_ms: Pair | None = None


class Comparison(QueryResult):
    run_a: RunSummary
    run_b: RunSummary
    first_divergence: Divergence | None
    added: list[NodeCount]
    gone: list[NodeCount]
    changes: list[NodeChange]
    # The first divergence and those that follow, up to ten.
    differences: list[Divergence]
    differences_omitted: bool = False
    # Calls whose content one run or both did not record.
    uncompared: int = 0
    # One of the runs recorded none at all.
    no_content: bool = False
    # Before the inputs parted, the first call that answered the same input differently: often the cause.
    earlier_output: Divergence | None = None
    note: str = ""
