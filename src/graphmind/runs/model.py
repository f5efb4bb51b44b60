"""What every source of runs turns into, and all that the store accepts."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

Kind = Literal["agent", "llm", "tool", "chain", "retriever", "server", "resource", "prompt", "custom"]
Status = Literal["running", "ok", "error", "aborted"]
Source = Literal["live", "import", "demo"]
KINDS: tuple[Kind, ...] = get_args(Kind)
STATUSES: tuple[Status, ...] = get_args(Status)

# Our own recorder, whose statuses can be taken at their word.
OWN_REPORTER = "graphmind"

# Times are nanoseconds since the epoch.
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
# How far ahead a recorder sets `alive_until`, once a second.
LEASE = 5 * SECOND


class Usage(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Cached tokens are part of the input count, and reasoning tokens of the output count."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Usage | None", sign: int = 1) -> "Usage":
        if other is None:
            return self
        return Usage(
            self.input_tokens + sign * other.input_tokens,
            self.output_tokens + sign * other.output_tokens,
            (self.cache_read_tokens or 0) + sign * (other.cache_read_tokens or 0) or None,
            (self.cache_write_tokens or 0) + sign * (other.cache_write_tokens or 0) or None,
            (self.reasoning_tokens or 0) + sign * (other.reasoning_tokens or 0) or None,
        )


NO_USAGE = Usage(0, 0)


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
    app: str = ""
    conversation: str = ""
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
    attributes: dict[str, Any] = {}
    held: int = 0
    injected: bool = False
    # Not a call, but messages logged for the execution with this id: see `logged.py`.
    logged_for: str = ""


class RunUpdate(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    """What a recorder knows of a run beyond its executions. Whatever is left out stays as it was."""

    id: str
    app: str = ""
    name: str = ""
    source: Source | None = None
    # Once a status is given here, the spans no longer decide it. Nothing returns to `running`.
    status: Status | None = None
    started: int | None = None
    finished: int | None = None
    # The heartbeat: past this time, a run that has not finished reads as aborted.
    alive_until: int | None = None
    # The recorder had to drop executions.
    incomplete: bool = False
    # No more spans will come, so the topmost ones stand in for a missing root.
    closed: bool = False
    # Ids of nodes that are known before they run.
    planned: list[str] = []


class Batch(Struct):
    executions: list[Execution] = []
    runs: list[RunUpdate] = []
    source: Source = "live"


def batches(reports: Iterable[Execution | RunUpdate], source: Source) -> Iterator[Batch]:
    """Batches of a size that is quick to write and small to hold."""
    batch = Batch(source=source)
    for report in reports:
        if isinstance(report, RunUpdate):
            batch.runs.append(report)
        else:
            batch.executions.append(report)
        if len(batch.executions) + len(batch.runs) == 2000:
            yield batch
            batch = Batch(source=source)
    if batch.executions or batch.runs:
        yield batch
