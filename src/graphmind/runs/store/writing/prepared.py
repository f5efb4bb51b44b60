"""A batch made ready to store: masked, bounded and compressed, all before the database is locked."""

import hashlib
import pickle
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice
from math import isfinite

from msgspec import Struct
from msgspec.structs import astuple, replace

from graphmind.errors import StoreError
from graphmind.failures.identity import in_brief
from graphmind.providers import summary
from graphmind.providers.usage import MOST_DOLLARS
from graphmind.runs.analysis.arrival import Arrival
from graphmind.runs.analysis.duplicates.same_call import answer_mark
from graphmind.runs.analysis.tools_in_messages import may_show_tools
from graphmind.runs.model import (
    MAX_FILES,
    MAX_LABELS,
    MAX_REMARKS,
    Batch,
    Execution,
    Failure,
    Labels,
    RunUpdate,
    Score,
    Source,
)
from graphmind.runs.payloads.privacy import MAX_LABEL, Privacy, label
from graphmind.runs.rows import Row, RowMeta
from graphmind.runs.scores import MAX_COMMENT, is_storable
from graphmind.runs.store import payloads
from graphmind.text import jsontext
from graphmind.text.times import clamped
from graphmind.text.wording import excerpt

_MOST_PLANNED = 1000
# Of a recap or a remark, which the executions have whole.
_LONGEST_RETOLD = 600
# Enough of a label's value to know a credential by.
_LONGEST_MASKED = 10_000
_IN_MEMORY = 8


class Prepared(Struct, gc=False):
    arrival: Arrival
    # What is searched, as a JSON array: name, input, output and, after a failure, its name, message and stack.
    content: payloads.Packed
    attributes: payloads.Packed | None


class PreparedBatch(Struct):
    source: Source
    # By the run's id.
    executions: dict[str, list[Prepared]]
    updates: dict[str, list[RunUpdate]]
    scores: list[Score]


def prepare(batch: Batch, privacy: Privacy) -> PreparedBatch:
    preparer = _Preparer(privacy)
    scores = [preparer.score(score) for score in batch.scores if is_storable(score)]
    prepared = PreparedBatch(batch.source, executions={}, updates={}, scores=scores)
    for execution in batch.executions:
        masked = _masked(execution, privacy)
        ready = _packed(preparer.arrival(execution, masked), masked)
        prepared.executions.setdefault(label(execution.run_id), []).append(ready)
    for update in batch.runs:
        prepared.updates.setdefault(label(update.id), []).append(preparer.update(update))
    return prepared


class _Masked(Struct, gc=False):
    input: bytes
    output: bytes
    attributes: bytes
    error: Failure | None


def _masked(execution: Execution, privacy: Privacy) -> _Masked:
    return _Masked(
        input=privacy.input(execution.input),
        output=privacy.output(execution.output),
        attributes=privacy.attributes(execution.attributes) if execution.attributes else b"",
        error=execution.error and Failure(*map(privacy.text, astuple(execution.error))),
    )


def _packed(arrival: Arrival, masked: _Masked) -> Prepared:
    parts = [jsontext.encode(arrival.row.meta.name), masked.input, masked.output]
    if masked.error:
        parts += map(jsontext.encode, astuple(masked.error))
    return Prepared(
        arrival=arrival,
        content=payloads.pack(b"[%b]" % b",".join(parts), indexed=True),
        attributes=payloads.pack(masked.attributes, indexed=False) if masked.attributes else None,
    )


class _Preparer:
    def __init__(self, privacy: Privacy) -> None:
        self._privacy = privacy
        # Names and labels repeat within a batch.
        self._safe = cache(privacy.label)
        self._safe_value = cache(partial(_label_value, privacy))
        self._last_labels: tuple[Labels, Labels] = {}, {}

    def arrival(self, execution: Execution, masked: _Masked) -> Arrival:
        privacy, safe = self._privacy, self._safe
        name = safe(execution.name)
        input, output, error = masked.input, masked.output, masked.error
        started = clamped(execution.started)
        cost = execution.cost_usd
        is_finished_call = execution.kind == "llm" and execution.status != "running"
        meta = RowMeta(
            kind=execution.kind,
            name=name,
            reporter=safe(execution.reporter),
            model=safe(execution.model),
            provider=safe(execution.provider),
            usage=execution.usage,
            error=error and Failure(*in_brief(error)),
            input_digest=_digest(input),
            has_output=execution.output is not None,
            held=execution.held,
            injected=execution.injected,
            remote_parent=execution.remote_parent,
            logged=bool(execution.logged_for),
            cost_usd=cost if cost is not None and isfinite(cost) and 0 <= cost <= MOST_DOLLARS else None,
            subtotal=execution.subtotal,
            may_be_root=execution.may_be_root,
            ends_early=execution.ends_early,
            hint=execution.hint and privacy.text(execution.hint),
            replayed=execution.replayed,
            released_undecided=execution.released_undecided,
            attempt=execution.attempt,
            cut_off=_is_cut_off(execution, output),
            answer_mark=answer_mark(execution.output) if execution.kind == "llm" and output != b"null" else 0,
            finish_reason=safe(execution.finish_reason),
            time_to_first_token=execution.time_to_first_token,
            pausable=execution.pausable,
            provisional=execution.provisional,
            declined=execution.declined,
            is_guardrail=execution.is_guardrail,
        )
        row = Row(
            id=0,
            run=0,
            key=label(execution.id),
            parent=label(execution.parent_id),
            node=safe(execution.node_id) or label(f"{execution.kind}:{name}"),
            started=started,
            finished=started if execution.status == "running" else max(started, clamped(execution.finished or 0)),
            status=execution.status,
            response=safe(execution.response_id) if execution.kind == "llm" else "",
            duplicate_of=label(execution.logged_for),
            waits_for="",
            signature="",
            meta=meta,
            reporter=reporter_code(execution.reporter) if is_finished_call else 0,
        )
        return Arrival(
            row=row,
            app=safe(execution.app),
            project=label(execution.project),
            conversation=safe(execution.conversation),
            user=safe(execution.user),
            labels=execution.labels and self._labels(execution.labels),
            may_show_tools=may_show_tools(row, input, output),
        )

    def update(self, update: RunUpdate) -> RunUpdate:
        safe, privacy = self._safe, self._privacy
        if privacy.hides_inputs or privacy.hides_outputs:
            # These retell both sides of a chat.
            update = replace(update, title="", recap="")
        if privacy.hides_inputs:
            update = replace(update, remarks=[], files=[])
        return replace(
            update,
            title=update.title and excerpt(safe(update.title), MAX_LABEL),
            recap=update.recap and self._in_short(update.recap),
            remarks=[self._in_short(remark) for remark in update.remarks[:MAX_REMARKS]],
            files=[safe(file) for file in update.files[:MAX_FILES]],
            app=safe(update.app),
            project=label(update.project),
            name=safe(update.name),
            conversation=safe(update.conversation),
            user=safe(update.user),
            labels=update.labels and self._labels(update.labels),
            replay_of=label(update.replay_of),
            planned=[safe(node) for node in update.planned[:_MOST_PLANNED]],
            started=update.started and clamped(update.started),
            finished=update.finished and clamped(update.finished),
            alive_until=update.alive_until and clamped(update.alive_until),
            last_seen=update.last_seen and clamped(update.last_seen),
        )

    def _in_short(self, text: str) -> str:
        return excerpt(self._privacy.text(text), _LONGEST_RETOLD).replace("\0", "\ufffd")

    def score(self, score: Score) -> Score:
        return Score(
            run_id=label(score.run_id),
            name=self._safe(score.name.strip()),
            value=None if score.value is None else float(score.value),
            at=clamped(score.at),
            label=self._safe(score.label),
            comment=self._privacy.text(score.comment)[:MAX_COMMENT].replace("\0", "\ufffd"),
            execution_id=label(score.execution_id),
            response_id=self._safe(score.response_id),
        )

    def _labels(self, labels: Labels) -> Labels:
        """Returns the labels masked and bounded. Neighbours with equal labels get the same object."""
        if labels != self._last_labels[0]:
            kept: Labels = {}
            for name in sorted(labels)[:MAX_LABELS]:
                given = labels[name]
                texts = sorted(set(given))[:MAX_LABELS] if isinstance(given, list) else [given]
                values = [value for text in texts if (value := self._safe_value(name, text))]
                if name.strip() and values:
                    kept[self._safe(name.strip())] = values if isinstance(given, list) else values[0]
            self._last_labels = labels, kept
        return self._last_labels[1]


def _label_value(privacy: Privacy, name: str, text: str) -> str:
    """Returns a label's value, masked with its name beside it, which may be what shows it to be a credential."""
    (masked,) = jsontext.decode(privacy.payload({label(name): text[:_LONGEST_MASKED]})).values()
    return label(masked.strip())


def reporter_code(reporter: str) -> int:
    """Returns the number that stands for a library in the column `reporter`, or 0 if the library is not known."""
    return zlib.crc32(reporter.encode(errors="replace")) >> 1 | 1 if reporter else 0


def _digest(payload: bytes) -> str:
    return "" if payload == b"null" else hashlib.sha256(payload).hexdigest()[:12]


def _is_cut_off(execution: Execution, output: bytes) -> bool:
    if execution.finish_reason:
        return summary.is_length_limit(execution.finish_reason)
    if execution.kind != "llm" and not execution.logged_for:
        return False
    # Every finish reason for a cut-off answer has one of these words, so most outputs need not be read as messages.
    text = output.lower()
    return (b"length" in text or b"_tokens" in text or b"_exceeded" in text) and summary.is_cut_off(execution.output)


@contextmanager
def spooled(batches: Iterable[PreparedBatch]) -> Iterator[tuple[int, Iterator[PreparedBatch]]]:
    """Reads all of the batches, and gives their number and the batches again. Most wait in a nameless file."""
    source = iter(batches)
    first = list(islice(source, _IN_MEMORY))
    if len(first) < _IN_MEMORY:
        yield len(first), iter(first)
        return
    import tempfile  # Slow to load, and a program that only records never gets here.

    with ExitStack() as cleanup:
        on_disk = 0
        try:
            file = cleanup.enter_context(tempfile.TemporaryFile())
            for batch in source:
                pickle.dump(batch, file)
                on_disk += 1
            file.seek(0)
        except OSError as error:
            with suppress(OSError):
                cleanup.close()  # It tries once more to write.
            raise StoreError(f"Cannot write a temporary file: {error.strerror}. TMPDIR names its folder.") from None
        yield len(first) + on_disk, chain(first, (pickle.load(file) for _ in range(on_disk)))
