"""What every source of runs turns into, and all that the store accepts."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from graphmind.providers.usage import Usage
from graphmind.text import jsontext

Kind = Literal["agent", "llm", "tool", "chain", "retriever", "server", "resource", "prompt", "custom"]
Status = Literal["running", "ok", "error", "aborted"]
Source = Literal["live", "import", "demo"]
# A stored run's source. A replay is one however it came.
RunSource = Literal["live", "import", "demo", "replay"]
# Such as `{"release": "v42", "tags": ["beta", "eu"]}`. A label may have several values.
Labels = dict[str, str | list[str]]
# The most labels that a run keeps, and the most values of one.
MAX_LABELS = 50
# The most changed files that a run keeps, and the most remarks.
MAX_FILES, MAX_REMARKS = 1000, 20
KINDS: tuple[Kind, ...] = get_args(Kind)
STATUSES: tuple[Status, ...] = get_args(Status)

# Our own recorder, whose statuses can be taken at their word.
OWN_REPORTER = "graphmind"
# The model proxy: for the calls that pass through it, and for the tool calls that their conversation shows.
PROXY_REPORTER = "graphmind.proxy"
INFERRED_REPORTER = "graphmind.conversation"
# The same for a trace that has no spans for its tools.
MESSAGES_REPORTER = "graphmind.messages"
TRANSCRIPT_REPORTER = "transcript"
# The key that marks a message in the input of a chat's model call as a compaction's summary.
IS_SUMMARY = "is_summary"

# The label that the runs of one recorded command share, if it made several.
COMMAND_LABEL = "command_run"

# Times are nanoseconds since the epoch.
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
# How far ahead a recorder sets `alive_until`, once a second.
LEASE = 5 * SECOND


def label_values(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


_BATCH_REPORTS, _BATCH_BYTES = 1000, 1_000_000


class Subtotal(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What an agent reports for all that ran inside it. It counts only where no model call inside reports tokens."""

    usage: Usage
    cost_usd: float | None = None


class Failure(Struct, frozen=True):
    name: str = ""
    message: str = ""
    stack: str = ""


class Execution(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    """One call of a node. A running one may be sent again and again; the first finished one is final."""

    run_id: str
    id: str
    kind: Kind
    name: str
    started: int
    finished: int | None = None
    status: Status = "running"
    # Set only by sources that name nodes themselves; otherwise it is `<kind>:<name>`.
    node_id: str = ""
    parent_id: str = ""
    # The parent belongs to another process, which may never report here.
    remote_parent: bool = False
    # An agent whose source does not say where its parent is. It stands for the root if it encloses the whole run.
    may_be_root: bool = False
    app: str = ""
    # The folder of the project. Only a source on this machine sets it, and never from what a sender says.
    project: str = ""
    # These three describe the run. Where its executions disagree, the root decides, and then the earliest.
    conversation: str = ""
    user: str = ""
    labels: Labels = {}
    # The library that reported the call. One call seen by two libraries is one execution.
    reporter: str = ""
    input: Any = None
    output: Any = None
    # May stand beside an `ok` status, after a retry or an injected result.
    error: Failure | None = None
    model: str = ""
    provider: str = ""
    response_id: str = ""
    usage: Usage | None = None
    # The US dollars that the source itself reported. They outrank the price list.
    cost_usd: float | None = None
    subtotal: Subtotal | None = None
    # Why the model stopped, in the provider's own word, such as `length` or `tool_calls`.
    finish_reason: str = ""
    # A streamed call that is reported to end when its stream is handed over, perhaps before the request is sent.
    ends_early: bool = False
    # Nanoseconds from `started`.
    time_to_first_token: int | None = None
    # It was answered from a recording, so it cost nothing.
    replayed: bool = False
    attributes: dict[str, Any] = {}
    # Nanoseconds spent paused at breakpoints.
    held: int = 0
    injected: bool = False
    # A pause ended without anyone's decision, and the call went on.
    released_undecided: bool = False
    # Counted from 1 for a call that was retried, each attempt being an execution of its own; otherwise 0.
    attempt: int = 0
    # Whether a breakpoint can pause such a call. None where the source does not say.
    pausable: bool | None = None
    # An aborted call that never ran: the user said no, or another call beside it failed.
    declined: Literal["", "refused", "cancelled"] = ""
    # It judges the conversation, and takes no part in it.
    is_guardrail: bool = False
    # What the recording lacks here, and how to get it.
    hint: str = ""
    # Not a call, but more about the execution with this id: see `logged.py`.
    logged_for: str = ""
    # It is the last thing in a file that may yet grow, so a report that ends no earlier replaces it.
    provisional: bool = False


class RunUpdate(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    """What a recorder knows of a run beyond its executions. Whatever is left out stays as it was."""

    id: str
    app: str = ""
    # The first that a run is given stays.
    project: str = ""
    name: str = ""
    # These three outrank what the executions say. Labels are added to those that the run has.
    conversation: str = ""
    user: str = ""
    labels: Labels = {}
    # The id of the run that this one replays.
    replay_of: str = ""
    source: Source | None = None
    # Once a status is given here, the spans no longer decide it. Nothing returns to `running`.
    status: Status | None = None
    started: int | None = None
    finished: int | None = None
    # The heartbeat: past this time, a run that has not finished reads as aborted.
    alive_until: int | None = None
    # The recorder's last sign of life. A run that was killed lasted at least until then.
    last_seen: int | None = None
    # The recorder had to drop executions.
    incomplete: bool = False
    # A person aborted one of its calls at a breakpoint.
    aborted_by_user: bool = False
    # No more spans will come, so the topmost ones stand in for a missing root.
    closed: bool = False
    # Ids of nodes that are known before they run.
    planned: list[str] = []
    # For a turn of a chat: the chat's title by then, and where the work stood when the chat was compacted.
    title: str = ""
    recap: str = ""
    # What else the user said during the turn, added to what it has.
    remarks: list[str] = []
    # Files that the run changed, added to those it has. One inside the project is named from the top of its checkout.
    files: list[str] = []


class Score(Struct, omit_defaults=True, rename="camel"):
    """A judgement of a run, which may arrive before it. A later one of the same name and execution replaces it."""

    # May be empty if `response_id` is given.
    run_id: str
    name: str
    # None for a verdict that has only a label.
    value: float | None
    at: int
    # The verdict in a word, such as `relevant`.
    label: str = ""
    comment: str = ""
    # Set if it judges one execution, or one model response, of the run.
    execution_id: str = ""
    response_id: str = ""


Report = Execution | RunUpdate | Score


class Batch(Struct):
    executions: list[Execution] = []
    runs: list[RunUpdate] = []
    source: Source = "live"
    scores: list[Score] = []

    def add(self, report: Report) -> None:
        if isinstance(report, Execution):
            self.executions.append(report)
        elif isinstance(report, RunUpdate):
            self.runs.append(report)
        else:
            self.scores.append(report)


def batches(reports: Iterable[Report], source: Source, *, are_small: bool = False) -> Iterator[Batch]:
    """Yields the reports in batches that are quick to write and small to hold.

    If they are known to be small all together, their size is not measured.
    """
    batch, count, size = Batch(source=source), 0, 0
    for report in reports:
        length = 0 if are_small else len(jsontext.encode(report))
        if count == _BATCH_REPORTS or (count and size + length > _BATCH_BYTES):
            yield batch
            batch, count, size = Batch(source=source), 0, 0
        batch.add(report)
        count, size = count + 1, size + length
    if count:
        yield batch
