"""Runs and executions as they are stored. Each field is a column of that name, and `meta` holds the rest.

The names inside `meta` are part of the stored format. A field with a default can be added with no migration.
"""

import time
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from graphmind.providers.usage import NO_USAGE, Usage
from graphmind.runs.model import OWN_REPORTER, Failure, Kind, Labels, RunSource, Source, Status, Subtotal

# The status of a run that is not shown: only log records of it have come, or it duplicates a call of another run.
PENDING: Literal["pending"] = "pending"
# As a row's `reporter`, it lets an agent that counts its own sum of tokens be found by its time, as model calls are.
COUNTS_SUBTOTAL = 2


class RunMeta(Struct, omit_defaults=True):
    source: Source
    finished: int = 0
    last_start: int = 0
    # The time for which its root was paused at breakpoints.
    held: int = 0
    events: int = 0
    usage: Usage = NO_USAGE
    labels: Labels = {}
    # The earliest execution that names an app, conversation, user or label decides it. These are their start times.
    app_since: int | None = None
    conversation_since: int | None = None
    user_since: int | None = None
    labels_since: dict[str, int] = {}
    # 2 for a span with no parent, 1 for one whose parent is remote.
    root_rank: int = 0
    root_status: Status = "running"
    # A root that was retried is judged by its latest attempt.
    root_attempt: int = 0
    declared: Status | None = None
    has_errors: bool = False
    # Something other than a model or tool call has an error.
    has_failed_steps: bool = False
    has_logged_errors: bool = False
    has_inferred_tools: bool = False
    # A model call's messages may show tool calls; its source reports tool calls itself.
    messages_show_tools: bool = False
    reports_tools: bool = False
    # The tool calls that never ran. They are no failures.
    refused: int = 0
    cancelled: int = 0
    # The widest agent that may stand for a missing root.
    root_guess: str = ""
    # The start of the execution with a remote parent that named the run, until a true root does.
    name_since: int | None = None
    # The number of the run in which its root, a model call, is shown.
    root_reported_in: int = 0
    # For a trace that has become part of the run `duplicate_of`: the key of that run's root.
    joined_under: str = ""
    # The keys of agents with a subtotal and, so far, no tokens inside them.
    open_subtotals: list[str] = []
    closed: bool = False
    incomplete: bool = False
    aborted_by_user: bool = False
    replay_of: str = ""
    planned: list[str] = []
    title: str = ""
    recap: str = ""
    remarks: list[str] = []
    files: list[str] = []
    # A chat's turn that 1.1 read and masked by its own rules. An import replaces its executions whole.
    is_outdated: bool = False


class Summary(Struct, omit_defaults=True):
    """What a list shows of a run that takes all of its executions to work out. It is kept until the run changes."""

    question: str = ""
    answer: str = ""
    cost_usd: float | None = None
    unpriced_calls: int = 0
    findings: list[str] = []
    # The node's id, the message and the execution's key: of the failure that ended the run, or else of its first.
    first_error: tuple[str, ...] | None = None
    # The key of the execution where the failure arose that ended the run.
    ended_by: str = ""
    scores: dict[str, float | str] = {}
    thumb: float | None = None


class RunRow(Struct):
    number: int
    id: str
    app: str
    meta: RunMeta
    name: str = ""
    conversation: str = ""
    user_id: str = ""
    status: Status | Literal["pending"] = PENDING
    started: int = 0
    alive_until: int = 0
    last_seen: int = 0
    errors: int = 0
    revision: int = 0
    # The number of the run that holds all that this one reports; otherwise 0.
    duplicate_of: int = 0
    # Names the prices and rules that the summary was made with. 0 once the run has changed.
    summary_version: int = 0
    summary: Summary = field(default_factory=Summary)
    # Saved with the summary, to sort by.
    cost: float = 0
    tokens: float = 0
    duration: int = 0
    # The folder of the project that it was made in, if that is known.
    project: str = ""
    # For a coding assistant's chat: whether a hook or an import read it from a transcript, or it came some other way.
    chat: Literal["", "transcript", "live"] = ""
    source: RunSource = "live"

    def as_of_now(self, status: Status | Literal["pending"]) -> Status:
        """Returns the run's status or an execution's. Nothing still runs once the recorder has fallen silent."""
        if status in ("running", PENDING):
            return "running" if time.time_ns() <= self.alive_until else "aborted"
        return status

    @property
    def ended(self) -> int:
        """When it finished. For a run that never did, its last sign of life."""
        return max(self.started, self.meta.finished, self.last_seen if self.status == "running" else 0)

    @property
    def time_taken(self) -> int:
        return max(0, self.ended - self.started - self.meta.held)

    @property
    def fell_silent(self) -> bool:
        """Whether its recorder stopped reporting before it finished, so that it lasted at least `time_taken`."""
        return self.status == "running" and self.as_of_now(self.status) == "aborted"

    def never_finished(self, row: "Row") -> bool:
        return row.status == "running" and self.as_of_now(row.status) == "aborted"

    def end_of(self, row: "Row") -> int:
        """Returns when an execution finished or, if it never did, the recorder's last sign of life."""
        return max(row.started, self.last_seen, self.meta.finished) if self.never_finished(row) else row.finished

    def duration_of(self, row: "Row") -> int:
        ended = self.end_of(row) if row.status == "running" else row.finished
        duration = ended - row.started - row.meta.held
        return duration if duration > 0 else 0


class Counted(Struct, frozen=True, omit_defaults=True):
    """The fields of a row that another report of its call, or its subtotal, may fill in."""

    usage: Usage | None = None
    cost_usd: float | None = None
    model: str = ""
    provider: str = ""
    finish_reason: str = ""
    cut_off: bool = False
    time_to_first_token: int | None = None

    def without_tokens(self) -> "Counted":
        return replace(self, usage=NO_USAGE, cost_usd=0.0)


class RowMeta(Struct, omit_defaults=True, gc=False):
    kind: Kind
    name: str
    reporter: str = ""
    model: str = ""
    provider: str = ""
    usage: Usage | None = None
    # In brief; the whole error is with the payloads.
    error: Failure | None = None
    input_digest: str = ""
    has_output: bool = False
    held: int = 0
    injected: bool = False
    remote_parent: bool = False
    logged: bool = False
    # The error is a descendant's: for certain, or by its time and text where spans between them are missing.
    repeats: bool = False
    seems_to_repeat: bool = False
    # Its error has no message, and the call around it failed too. That call is then where the failure arose.
    told_by_caller: bool = False
    # It stands for a failed duplicate that may be its descendant, so its error is no mere repeat.
    hides_failure: bool = False
    ends_early: bool = False
    # What it reported itself, where other reports have changed that.
    own: Counted | None = None
    own_error: Failure | None = None
    # The run's number and the key of a duplicate that has the messages which this call lacks.
    content_in: tuple[int, str] | None = None
    # As the source reported it. A cost from the price list is never stored here, since prices change.
    cost_usd: float | None = None
    subtotal: Subtotal | None = None
    # The model calls that its subtotal sums up are recorded outside it, and count there.
    counted_outside: bool = False
    may_be_root: bool = False
    hint: str = ""
    replayed: bool = False
    released_undecided: bool = False
    attempt: int = 0
    # A model's answer ended at its length limit.
    cut_off: bool = False
    provisional: bool = False
    declined: Literal["", "refused", "cancelled"] = ""
    is_guardrail: bool = False
    # Most rows have these, so they are stored under short names.
    finish_reason: str = field(default="", name="fr")
    time_to_first_token: int | None = field(default=None, name="ft")
    pausable: bool | None = field(default=None, name="p")
    # Tells apart the answers of two model calls that are alike in all else. 0 if it is not known.
    answer_mark: int = field(default=0, name="am")

    @property
    def counted(self) -> Counted:
        return Counted(*(getattr(self, name) for name in Counted.__struct_fields__))

    @property
    def reported(self) -> Counted:
        return self.own or self.counted

    def count(self, counted: Counted) -> None:
        """Sets what the row counts, and keeps what it reported."""
        reported = self.reported
        for name in Counted.__struct_fields__:
            setattr(self, name, getattr(counted, name))
        self.own = None if counted == reported else reported

    @property
    def is_only_observed(self) -> bool:
        """Whether it is known that no breakpoint can pause such a call. Release 1.0 did not record that."""
        return self.pausable is False or (self.pausable is None and self.reporter not in ("", OWN_REPORTER))


class Row(Struct, gc=False):
    id: int
    run: int
    key: str
    parent: str
    node: str
    started: int
    # The same as `started` while it is running.
    finished: int
    status: Status
    response: str
    # The key of the execution that stands for this one, which is then not shown or counted. For one in another run,
    # that run's number and a slash come first.
    duplicate_of: str
    # For an error: the ancestor, missing or still running, that may yet turn out to repeat it.
    waits_for: str
    # Set where a failure arose.
    signature: str
    meta: RowMeta
    # For a finished model call, an odd hash of the library that reported it. Otherwise 0 or `COUNTS_SUBTOTAL`.
    reporter: int = 0

    @property
    def running(self) -> bool:
        return self.status == "running"

    @property
    def is_call(self) -> bool:
        return self.meta.kind in ("llm", "tool")

    @property
    def duration(self) -> int:
        return max(0, self.finished - self.started - self.meta.held)


def is_embedding(row: Row) -> bool:
    """Whether the execution asks a model for vectors, and so has neither messages nor an answer to show."""
    return row.meta.kind == "llm" and "embed" in f"{row.meta.name} {row.meta.model}".lower()
