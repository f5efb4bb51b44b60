"""The model calls of a stored or exported run, made ready to be replayed."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from graphmind.errors import InputError, NotFoundError, ReplayError, StoreError
from graphmind.installation import FULL
from graphmind.intake.files import first_exports, recordings
from graphmind.intake.files.reading import documents
from graphmind.providers.messages import Data
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.proxy.model.call import API, REFUSED, WITHHELD, share_items
from graphmind.proxy.model.credentials import KEY_VARIABLES
from graphmind.proxy.model.ending import COMMAND_FAILED
from graphmind.proxy.model.outside import CONNECT, OUTSIDE_REPORTER, REFUSED_REQUEST
from graphmind.proxy.model.proxied import WORKING_FOLDER
from graphmind.proxy.replay.renaming import FOLDER
from graphmind.redaction import MASK
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.findings import how_to_record
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import (
    OWN_REPORTER,
    PROXY_REPORTER,
    TRANSCRIPT_REPORTER,
    Execution,
    Failure,
    Report,
    RunUpdate,
    batches,
)
from graphmind.runs.rows import Row, RowMeta, RunRow, is_embedding
from graphmind.runs.store import Reader, Store
from graphmind.text import jsontext, unicode

R = TypeVar("R", bound=Report)

# An attribute of the root in a test's file: the tools whose calls it was asked to keep.
RECORDED_TOOLS = "graphmind.recorded_tools"
_HEAD = 200


class RecordedCall(Struct, eq=False):
    # From 1, in the order in which the calls began.
    number: int
    execution: Execution
    # Of the request, as `digest_of` gives it.
    digest: bytes
    has_mask: bool

    @property
    def request(self) -> Any:
        return self.execution.input

    @property
    def api(self) -> str:
        """The API that it called, if it was recorded by the proxy."""
        return str(self.execution.attributes.get(API, ""))


class OriginalFailure(Struct, kw_only=True):
    node_id: str
    error: Failure
    in_model_call: bool
    # The node's other failures in that run, which a replay may well repeat.
    others: list[Failure] = []


class Recording(Struct, kw_only=True):
    run_id: str
    app: str
    started: int
    finished: int
    calls: list[RecordedCall]
    # Whether it has the requests and responses themselves, and not only their messages.
    is_verbatim: bool
    failure: OriginalFailure | None = None
    # Model calls that cannot be replayed, since they have no messages.
    left_out: int = 0
    # The requests to other machines that are no model calls, in the order in which they began.
    requests: list[Execution] = []
    # See `KEY_VARIABLES`.
    key_variables: dict[str, bool] = {}
    folder: str = FOLDER
    # The calls of the tools that are to be answered from it, and the names of all that could be.
    tool_calls: list[Execution] = []
    tool_names: set[str] = set()
    # All that its file holds, if that is an export of the proxy's calls.
    export: list[Report] = []


def digest_of(value: Any) -> bytes:
    return xxh3_128_digest(jsontext.encode_sorted(value))


def is_cut(payload: Any) -> bool:
    """Whether only the beginning of it was recorded."""
    return isinstance(payload, dict) and payload.get("truncated") is True and "preview" in payload


def is_file(name: str) -> bool:
    return os.access(name, os.F_OK) or name.endswith((".jsonl", ".json", ".gz", ".pb"))


def load_stored(
    store: Store, run_ids: list[str], say: Callable[[str], None], recorded: Collection[str] = ()
) -> Recording:
    """Returns the recording of stored runs or, for a replay that was stopped, that of its original."""
    with store.reading() as reader:
        if original := _original_of_stopped(reader, run := reader.run(run_ids[0])):
            say(f"{run.id} is a replay that was stopped, so its original is replayed: {original}")
    return load_runs(store, [original] if original else run_ids, recorded)


def _original_of_stopped(reader: Reader, run: RunRow) -> str:
    """After a replay has stopped it is the latest run, and whoever tries `latest` again means its original."""
    rows = reader.rows(run) if run.meta.replay_of else []
    has_failed = any(row.meta.error and row.meta.error.name == ReplayError.__name__ for row in rows)
    if any(row.meta.hint == REFUSED or (has_failed and row.meta.reporter == OUTSIDE_REPORTER) for row in rows):
        with suppress(NotFoundError):
            return reader.run(run.meta.replay_of).id
    return ""


def load_runs(store: Store, run_ids: list[str], recorded: Collection[str] = ()) -> Recording:
    """Returns one recording of these runs, such as the turns of a conversation."""
    with store.reading() as reader:
        runs = sorted(map(reader.run, run_ids), key=lambda run: run.started)
        rows = [reader.rows(run) for run in runs]
        trees = list(map(Tree, runs, rows))
        # The proxy's report may be hidden behind a framework's.
        is_verbatim = any(row.meta.reporter == PROXY_REPORTER for each in rows for row in each)
        # A replay's refusal is no answer of the model.
        asked = [
            [
                row
                for row in (each if is_verbatim else tree.rows)
                if _is_model_call(row, is_verbatim) and row.meta.hint != REFUSED
            ]
            for each, tree in zip(rows, trees, strict=True)
        ]
        first = _check_replayable(runs[-1].id, list(chain.from_iterable(asked)))
        executions: list[Execution] = []
        known: dict[bytes, object] = {}
        for tree, every, models in zip(trees, rows, asked, strict=True):
            wanted = [row for row in every if row.meta.reporter == OUTSIDE_REPORTER or _is_tool(row.meta, recorded)]
            own = (
                reader.executions(tree.run, models, attributes=True)
                if is_verbatim
                else _with_messages(reader, tree, models)
            )
            executions += _sharing_items(own, known)
            executions += reader.executions(tree.run, wanted, attributes=True)
        places = {
            row.key: _CallPlace(row.parent, row.meta.kind, row.meta.name, row.meta.reporter)
            for each in rows
            for row in each
        }
        recording = _assembled(runs[-1].id, runs[-1].app, executions, places, recorded)
        recording.started, recording.finished = runs[0].started, max(run.ended for run in runs)
        recording.is_verbatim, recording.failure = is_verbatim, _last_failure(reader, trees)
    models, calls = list(chain.from_iterable(asked)), recording.calls
    recording.left_out = 0 if is_verbatim or recorded else len(models) - len(calls)
    has_answers = any(call.execution.output is not None for call in calls) or all(row.meta.error for row in models)
    if not calls and _none_finished(models):
        raise InputError(
            f"Cannot replay {recording.run_id}: none of its model calls succeeded, and none has its messages."
        )
    if not (calls and (has_answers or _none_finished(models))):
        raise InputError(
            f"Cannot replay {recording.run_id}: the content of its model calls was not recorded. {how_to_record(first)}"
        )
    return recording


def load_file(path: Path, recorded: Collection[str] = ()) -> Recording:
    """Returns the recording in a test's file, an export, or any other file that can be imported."""
    try:
        with path.open("rb") as stream:
            reports = list(_reports(path, stream))
    except FileNotFoundError:
        raise NotFoundError(f"There is no recording at {path}.") from None
    except OSError as error:
        raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot replay {path}. {error}") from None
    executions = [each for each in reports if isinstance(each, Execution)]
    exported_runs = sum(isinstance(each, RunUpdate) and bool(each.started) for each in reports)
    proxied = [each for each in executions if each.reporter == PROXY_REPORTER and each.hint != REFUSED]
    if not any(each.input is not None and each.output is not None for each in proxied):
        with _scratch_store(reports) as (store, run_ids):
            # Only an export holds runs that were chosen to go together.
            if not run_ids or len(run_ids) > max(1, exported_runs):
                advice = " Import it, and name one of them." if run_ids else ""
                raise InputError(f"Cannot replay {path}: it holds {len(run_ids)} runs.{advice}")
            return load_runs(store, run_ids, recorded)
    # The proxy's own calls need no sorting out, and a database would take most of a small test's time.
    others = [each for each in executions if each.reporter == OUTSIDE_REPORTER or _is_tool(each, recorded)]
    places = {each.id: _CallPlace(each.parent_id, each.kind, each.name, each.reporter) for each in executions}
    apps = [each.app for each in reports if isinstance(each, RunUpdate) and each.app]
    recording = _assembled(proxied[-1].run_id, apps[-1] if apps else path.stem, proxied + others, places, recorded)
    recording.export = reports if exported_runs else []
    recording.started = min(each.started for each in executions)
    recording.finished = max(each.finished or each.started for each in executions)
    recording.tool_names.update(map(str, executions[0].attributes.get(RECORDED_TOOLS, ())))
    if any(each.error for each in executions):
        with _scratch_store(map(_without_payloads, reports)) as (store, run_ids), store.reading() as reader:
            recording.failure = _last_failure(
                reader, [Tree(run, reader.rows(run)) for run in reader.runs_named(run_ids)]
            )
    return recording


class _CallPlace(NamedTuple):
    parent: str
    kind: str
    name: str
    reporter: str


def _assembled(
    run_id: str, app: str, executions: list[Execution], places: Mapping[str, _CallPlace], recorded: Collection[str]
) -> Recording:
    """Sorts the executions out. What happened inside a tool that is answered from the recording is left out."""
    recording = Recording(run_id=run_id, app=app, started=0, finished=0, calls=[], is_verbatim=True)
    recording.tool_names = {
        place.name for place in places.values() if (place.kind, place.reporter) == ("tool", OWN_REPORTER)
    }
    for each in sorted(executions, key=lambda each: each.started):
        if isinstance(keys := each.attributes.get(KEY_VARIABLES), dict):
            recording.key_variables |= {name: bool(is_model) for name, is_model in keys.items()}
        recording.folder = str(each.attributes.get(WORKING_FOLDER, recording.folder))
        if recorded and any(place.kind == "tool" and place.name in recorded for place in _ancestors(each.id, places)):
            continue
        if each.reporter == OUTSIDE_REPORTER:
            recording.requests += [each] if _is_usable(each) else []
        elif each.kind == "tool":
            recording.tool_calls.append(each)
        elif each.input is not None and not each.attributes.get(WITHHELD):
            data = jsontext.encode_sorted(each.input)
            recording.calls.append(
                RecordedCall(len(recording.calls) + 1, each, xxh3_128_digest(data), MASK.encode() in data)
            )
    return recording


def _ancestors(id: str, places: Mapping[str, _CallPlace]) -> Iterator[_CallPlace]:
    place = places.get(id)
    # A damaged file may have a circle.
    for _ in places:
        if not (place := place and places.get(place.parent)):
            return
        yield place


def _is_model_call(row: Row, is_verbatim: bool) -> bool:
    return row.meta.reporter == PROXY_REPORTER if is_verbatim else row.meta.kind == "llm"


def _is_tool(call: Execution | RowMeta, names: Collection[str]) -> bool:
    return (call.kind, call.reporter) == ("tool", OWN_REPORTER) and call.name in names


def _check_replayable(run_id: str, model_calls: list[Row]) -> Row:
    """Returns the first of them."""
    if not model_calls:
        raise InputError(f"Cannot replay {run_id}: it has no model calls.")
    if model_calls[0].meta.reporter == TRANSCRIPT_REPORTER:
        raise InputError(
            f"Cannot replay {run_id}: it comes from an assistant's transcript, which lacks the full prompts. "
            "Run the assistant under `graphmind record` to get a run that can be replayed."
        )
    return model_calls[0]


def _sharing_items(reports: Iterable[R], known: dict[bytes, object]) -> Iterator[R]:
    for report in reports:
        if isinstance(report, Execution):
            share_items(report.input, known)
        yield report


def _without_payloads(report: Report) -> Report:
    is_proxied = isinstance(report, Execution) and report.reporter in (PROXY_REPORTER, OUTSIDE_REPORTER)
    return replace(report, input=None, output=None, attributes={}) if is_proxied else report


@contextmanager
def _scratch_store(reports: Iterable[Report]) -> Iterator[tuple[Store, list[str]]]:
    """Only the store knows which reports are duplicates, and where a failure arose. Yields it with its runs' ids."""
    with TemporaryDirectory(prefix="graphmind-") as folder, closing(Store(Path(folder, "runs.db"))) as store:
        # The file decides what can be replayed, whatever this process may store.
        store.privacy.masks = store.privacy.hides_inputs = store.privacy.hides_outputs = False
        store.write_all(batches(reports, "import"))
        with store.reading() as reader:
            run_ids = reader.run_ids()
        yield store, run_ids


def _last_failure(reader: Reader, trees: list[Tree]) -> OriginalFailure | None:
    return next(filter(None, (_failure(reader, tree) for tree in reversed(trees))), None)


def _reports(path: Path, stream: IO[bytes]) -> Iterator[Report]:
    head = stream.read(_HEAD)
    stream.seek(0)
    if "".join(unicode.decode(head).split()).startswith('{"graphmind'):
        return _own_reports(stream)
    try:
        from graphmind.intake.files.formats import TraceFile
    except ImportError:
        raise InputError(f"It is no Graphmind recording or export, and only {FULL} reads other formats.") from None
    return TraceFile(path).reports(stream)


def _own_reports(stream: IO[bytes]) -> Iterator[Report]:
    export, recording = first_exports.FirstFormatReader(), recordings.RecordingReader()
    known: dict[bytes, object] = {}
    for line, document in documents(stream):
        try:
            if not isinstance(document, dict):
                raise InputError("It is no JSON object.")
            if recording.recognizes(document):
                yield from recording.read(document)
            else:
                yield from _sharing_items(export.read(document), known)
        except InputError as error:
            raise InputError(f"Line {line}: {error}") from None
    export.check_ended()
    recording.check_ended()


def _is_usable(request: Execution) -> bool:
    match request.input:
        case {"method": str(method), "url": str()} if method == CONNECT:
            return isinstance(request.output, dict)
        case {"method": str(), "url": str()}:
            # A replay's refusal is no answer of the server.
            return not request.hint.startswith(REFUSED_REQUEST)
    return False


def _with_messages(reader: Reader, tree: Tree, rows: list[Row]) -> Iterator[Execution]:
    for execution in reader.executions(tree.run, [row for row in rows if not is_embedding(row)]):
        if _says_something(read_prompt(execution.input)):
            answer = read_answer(execution.output)
            is_readable = _says_something(answer) or (answer and not any(message.parts for message in answer))
            yield replace(execution, attributes={}, output=execution.output if is_readable else None)


def _says_something(messages: list[Any]) -> bool:
    return any(not isinstance(part, Data) for part in chain.from_iterable(message.parts for message in messages))


def _none_finished(rows: list[Row]) -> bool:
    return all(row.status != "ok" for row in rows)


def _failure(reader: Reader, tree: Tree) -> OriginalFailure | None:
    """Returns the failure that ended the run or, in one that ended well, the last that was no model's."""
    failed = sorted((row for row in tree.rows if row.signature), key=lambda row: row.finished)
    row = ending_failure(tree) or next((row for row in reversed(failed) if row.meta.kind != "llm"), None)
    if row and row.meta.error and row.meta.error.name == COMMAND_FAILED:
        # An exit code says little. A failure that no model call followed is its likely cause.
        last_call = max((each.started for each in tree.rows + tree.hidden if each.meta.kind == "llm"), default=0)
        row = next((each for each in reversed(failed) if each is not row and each.finished >= last_call), row)
    if not (row and row.meta.error) or row.meta.error.name == ReplayError.__name__:
        return None
    others = [each.meta.error for each in failed if each.node == row.node and each.meta.error]
    # A row has only the start of an error.
    error = next(iter(reader.executions(tree.run, [row]))).error or row.meta.error
    return OriginalFailure(node_id=row.node, error=error, in_model_call=row.meta.kind == "llm", others=others)
