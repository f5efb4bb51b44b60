"""The model calls of a stored or exported run, made ready to be replayed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from graphmind import settings
from graphmind.errors import InputError, NotFoundError, ReplayError, StoreError
from graphmind.installation import FULL
from graphmind.intake.files import archive, recordings
from graphmind.intake.files.reading import documents
from graphmind.providers.messages import Data
from graphmind.providers.reader import read_answer, read_prompt
from graphmind.proxy.model.call import API, REFUSED, WITHHELD
from graphmind.proxy.model.command import COMMAND_FAILED, Say
from graphmind.proxy.model.credentials import KEY_VARIABLES
from graphmind.proxy.model.outside import CONNECT, OUTSIDE_REPORTER, REFUSED_REQUEST
from graphmind.redaction import MASK
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.findings import how_to_record
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import PROXY_REPORTER, TRANSCRIPT_REPORTER, Execution, Failure, Report, batches
from graphmind.runs.payloads.privacy import label
from graphmind.runs.rows import Row, RunRow, is_embedding
from graphmind.runs.store import Reader, Store
from graphmind.text import jsontext, unicode

_HEAD = 200


class RecordedCall(Struct, eq=False):
    # From 1, in the order in which the calls began.
    number: int
    # From a database, its input is kept as JSON, which takes far less memory than objects. From a file it is kept as
    # objects, since the calls of a conversation share those.
    execution: Execution
    # Of the request, as `digest_of` gives it.
    digest: bytes
    has_mask: bool

    @property
    def request(self) -> Any:
        input = self.execution.input
        return jsontext.decode(input) if isinstance(input, bytes) else input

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


def digest_of(value: Any) -> bytes:
    return xxh3_128_digest(jsontext.encode_sorted(value))


def load(run_or_file: str, db: str | None, say: Say) -> Recording:
    """Returns the recording in a file or, if the name is no file's, of a stored run."""
    if os.access(run_or_file, os.F_OK) or run_or_file.endswith((".jsonl", ".json", ".gz", ".pb")):
        return load_file(Path(run_or_file))
    with closing(Store(settings.database(db))) as store:
        with store.reading() as reader:
            run = reader.run(run_or_file)
            if original := _original_of_stopped(reader, run):
                say(f"{run.id} is a replay that was stopped, so its original is replayed: {original}")
        return load_run(store, original or run.id)


def _original_of_stopped(reader: Reader, run: RunRow) -> str:
    """After a replay has stopped it is the latest run, and whoever tries `latest` again means its original."""
    rows = reader.rows(run) if run.meta.replay_of else []
    has_failed = any(row.meta.error and row.meta.error.name == ReplayError.__name__ for row in rows)
    if any(row.meta.hint == REFUSED or (has_failed and row.meta.reporter == OUTSIDE_REPORTER) for row in rows):
        with suppress(NotFoundError):
            return reader.run(run.meta.replay_of).id
    return ""


def load_run(store: Store, run_id: str, set_aside: Mapping[str, Execution] | None = None) -> Recording:
    """`set_aside` has the proxy's calls by their ids, if the store has them without their payloads."""
    with store.reading() as reader:
        run = reader.run(run_id)
        all_rows = reader.rows(run)
        tree = Tree(run, all_rows)
        # The proxy's report may be hidden behind a framework's.
        proxied = [row for row in all_rows if row.meta.reporter == PROXY_REPORTER]
        rows = proxied or [row for row in tree.rows if row.meta.kind == "llm"]
        # A replay's refusal is no answer of the model.
        proxied = [row for row in proxied if row.meta.hint != REFUSED]
        rows = [row for row in rows if row.meta.hint != REFUSED]
        if not rows:
            raise InputError(f"Cannot replay {run.id}: it has no model calls.")
        if rows[0].meta.reporter == TRANSCRIPT_REPORTER:
            raise InputError(
                f"Cannot replay {run.id}: it comes from an assistant's transcript, which lacks the full prompts. "
                "Run the assistant under `graphmind record` to get a run that can be replayed."
            )
        if set_aside:
            calls = _numbered((set_aside[row.key] for row in proxied), as_json=False)
        elif proxied:
            calls = _numbered(reader.executions(run, proxied, attributes=True))
        else:
            calls = _numbered(_with_messages(reader, tree, rows))
        has_answers = any(call.execution.output is not None for call in calls) or all(row.meta.error for row in rows)
        if not calls and _none_finished(rows):
            raise InputError(f"Cannot replay {run.id}: none of its model calls succeeded, and none has its messages.")
        if not (calls and (has_answers or _none_finished(rows))):
            raise InputError(
                f"Cannot replay {run.id}: the content of its model calls was not recorded. {how_to_record(rows[0])}"
            )
        outside = [row for row in all_rows if row.meta.reporter == OUTSIDE_REPORTER]
        requests = (
            [set_aside[row.key] for row in outside] if set_aside else reader.executions(run, outside, attributes=True)
        )
        return Recording(
            run_id=run.id,
            app=run.app,
            started=run.started,
            finished=run.ended,
            calls=calls,
            is_verbatim=bool(proxied),
            failure=_failure(reader, tree),
            left_out=0 if proxied else len(rows) - len(calls),
            requests=list(filter(_is_usable, requests)),
            key_variables=_key_variables(reader, tree),
        )


def load_file(path: Path) -> Recording:
    """Returns the one run of a recording, an export, or any other file that can be imported."""
    set_aside: dict[str, Execution] = {}

    def lightened(report: Report) -> Report:
        """The store is needed only to judge the run, and storing a conversation would take most of the time."""
        if not (isinstance(report, Execution) and report.reporter in (PROXY_REPORTER, OUTSIDE_REPORTER)):
            return report
        set_aside[label(report.id)] = report
        return replace(report, input=None, output=None, attributes={})

    with TemporaryDirectory(prefix="graphmind-") as folder, closing(Store(Path(folder, "runs.db"))) as store:
        # The file decides what can be replayed, whatever this process may store.
        store.privacy.masks = store.privacy.hides_inputs = store.privacy.hides_outputs = False
        try:
            with path.open("rb") as stream:
                store.write_all(batches(map(lightened, _reports(path, stream)), "import"))
        except FileNotFoundError:
            raise NotFoundError(f"There is no recording at {path}.") from None
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"Cannot replay {path}. {error}") from None
        with store.reading() as reader:
            run_ids = reader.run_ids()
        if len(run_ids) != 1:
            advice = " Import it, and name one of them." if run_ids else ""
            raise InputError(f"Cannot replay {path}: it holds {len(run_ids)} runs.{advice}")
        return load_run(store, run_ids[0], set_aside)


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
    export, recording = archive.Export(), recordings.RecordingReader()
    for line, document in documents(stream):
        try:
            if not isinstance(document, dict):
                raise InputError("It is no JSON object.")
            yield from (recording if recording.recognizes(document) else export).read(document)
        except InputError as error:
            raise InputError(f"Line {line}: {error}") from None
    export.check_ended()
    recording.check_ended()


def _numbered(executions: Iterable[Execution], as_json: bool = True) -> list[RecordedCall]:
    usable = (each for each in executions if each.input is not None and not each.attributes.get(WITHHELD))
    calls = []
    for number, execution in enumerate(usable, 1):
        data = jsontext.encode_sorted(execution.input)
        kept = replace(execution, input=data) if as_json else execution
        calls.append(RecordedCall(number, kept, digest=xxh3_128_digest(data), has_mask=MASK.encode() in data))
    return calls


def _is_usable(request: Execution) -> bool:
    match request.input:
        case {"method": str(method), "url": str()} if method == CONNECT:
            return isinstance(request.output, dict)
        case {"method": str(), "url": str()}:
            # A replay's refusal is no answer of the server.
            return not request.hint.startswith(REFUSED_REQUEST)
    return False


def _key_variables(reader: Reader, tree: Tree) -> dict[str, bool]:
    for root in reader.executions(tree.run, tree.children[""][:1], attributes=True):
        if isinstance(found := root.attributes.get(KEY_VARIABLES), dict):
            return {name: bool(is_model) for name, is_model in found.items()}
    return {}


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
        last_call = max(each.started for each in tree.rows + tree.hidden if each.meta.kind == "llm")
        row = next((each for each in reversed(failed) if each is not row and each.finished >= last_call), row)
    if not (row and row.meta.error) or row.meta.error.name == ReplayError.__name__:
        return None
    others = [each.meta.error for each in failed if each.node == row.node and each.meta.error]
    # A row has only the start of an error.
    error = next(iter(reader.executions(tree.run, [row]))).error or row.meta.error
    return OriginalFailure(node_id=row.node, error=error, in_model_call=row.meta.kind == "llm", others=others)
