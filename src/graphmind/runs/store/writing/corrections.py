"""Correcting what earlier releases judged wrongly: signatures, chats and, for 1.0, cut-off answers and duplicates.

The spans themselves are gone, so each execution keeps the kind, name and tokens that 1.0 read from its span.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from graphmind.assistants.edits import changed_files
from graphmind.checkout import file_name_in, is_absolute
from graphmind.failures.identity import signature
from graphmind.providers import summary
from graphmind.providers.reader import read_answer
from graphmind.runs.model import MAX_FILES, SECOND, Failure
from graphmind.runs.payloads.privacy import label
from graphmind.runs.rows import Row
from graphmind.runs.store import blobs
from graphmind.runs.store.database import Database, Session
from graphmind.runs.store.migrations import UNCORRECTED
from graphmind.runs.store.progress import ProgressLine
from graphmind.runs.store.tables import EXECUTIONS, RUNS
from graphmind.runs.store.writing.writer import judge_duplicates
from graphmind.text import jsontext

_AT_ONCE = 200
# Two reports of one call end in the same period of this length, or in the next.
_PERIOD = 30 * SECOND
# Release 1.0 had no use for these attributes, and so kept them as they came.
_FINISH_REASONS = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "gen_ai.response.stop_reason",
    "llm.finish_reason",
    "ai.response.finishReason",
)
_RAW_RESPONSE = "output.value"
# A payload without this need not be decoded.
_MAY_BE_CUT_OFF = re.compile(rb"eason.{1,24}?(?i:length|max_|model_)")


def correct_if_due(database: Database) -> None:
    """Judges the runs again if an upgrade has asked for it. That is done whole, or left for the next time."""
    with database.reading() as session:
        is_due = session.execute("select 1 from counters where name = ?", UNCORRECTED)
    if is_due:
        with database.writing_alone() as session:
            # Another process may have done it meanwhile.
            for (version,) in session.execute("delete from counters where name = ? returning value", UNCORRECTED):
                _renew_signatures(session)
                _complete_chats(session)
                if version == 1:
                    _correct_first_release(session)


def _correct_first_release(session: Session) -> None:
    ((runs,),) = session.execute("select count(*) from runs")
    with ProgressLine("Upgrading the runs database", runs) as progress:
        progress.say("checking model calls")
        reporters: defaultdict[int, set[str]] = defaultdict(set)
        for calls in _model_calls(session):
            _mark_cut_off(session, calls)
            for call in calls:
                reporters[call.finished // _PERIOD].add(call.meta.reporter)
        # Only where two libraries reported calls at about the same time can one call have been counted twice.
        shared = {period for period in reporters if len(_around(reporters, period)) > 1}
        for calls in _model_calls(session) if shared else ():
            judge_duplicates(session, [call for call in calls if call.finished // _PERIOD in shared])


def _renew_signatures(session: Session) -> None:
    """Makes the failures that 1.0 or 1.1 stored the same as their repeats from now on."""
    for failures in _pages(session, "signature || '' <> ''"):
        renewed = []
        for row in failures:
            error = row.meta.error or Failure()
            renewed.append(replace(row, signature=signature(row.node, error.name, error.message)))
        EXECUTIONS.update(session, zip(failures, renewed, strict=True))
    session.execute("delete from failure_count_parts")
    session.execute(
        "insert into failure_count_parts select signature, source, count(*), 1 from executions "
        "join runs on number = run where signature <> '' group by signature, source"
    )


def _complete_chats(session: Session) -> None:
    """Notes the files that each turn changed, since its transcript may be gone."""
    after = 0
    while page := RUNS.select(session, f"number > ? and chat = 'transcript' order by number limit {_AT_ONCE}", after):
        for run in page:
            # The folder in which a call was made is not stored.
            paths = filter(is_absolute, _changed_paths(session, run.number))
            files = dict.fromkeys(file_name_in(run.project, path, cwd=run.project) for path in paths)
            meta = replace(run.meta, files=list(files)[:MAX_FILES], is_outdated=True)
            RUNS.update(session, [(run, replace(run, meta=meta))])
        after = page[-1].number


def _changed_paths(session: Session, run: int) -> Iterator[str]:
    rows = EXECUTIONS.select(session, "run = ? order by id", run)
    calls = [row for row in rows if row.meta.kind == "tool" and row.status == "ok"]
    contents = blobs.load(session, "content", [call.id for call in calls])
    for call in calls:
        _, input, *_ = jsontext.decode(contents[call.id])
        yield from changed_files(call.node.removeprefix("tool:"), input)


def _mark_cut_off(session: Session, calls: list[Row]) -> None:
    ids = [call.id for call in calls]
    contents, attributes = blobs.load(session, "content", ids), blobs.load(session, "attributes", ids)
    changes = []
    for call in calls:
        content, kept = contents[call.id], attributes.get(call.id, b"{}")
        if _MAY_BE_CUT_OFF.search(content) or _MAY_BE_CUT_OFF.search(kept):
            _, _, output, *_ = jsontext.decode(content)
            if reason := _length_limit(output, jsontext.decode(kept)):
                changes.append((call, replace(call, meta=replace(call.meta, finish_reason=reason, cut_off=True))))
    EXECUTIONS.update(session, changes)


def _length_limit(output: Any, attributes: dict[str, Any]) -> str:
    """Returns the finish reason of an answer that ended at its length limit, and "" for any other."""
    answers = output, jsontext.parsed(attributes.get(_RAW_RESPONSE))
    reasons = [message.finish_reason for answer in answers for message in read_answer(answer)]
    for key in _FINISH_REASONS:
        given = jsontext.parsed(attributes.get(key))
        reasons += map(str, given if isinstance(given, list) else [given])
    return label(next(filter(summary.is_length_limit, reasons), ""))


def _around(reporters: dict[int, set[str]], period: int) -> set[str]:
    return {reporter for near in (period - 1, period, period + 1) for reporter in reporters.get(near, ())}


def _model_calls(session: Session) -> Iterator[list[Row]]:
    for rows in _pages(session, "substr(node, 1, 4) = 'llm:'"):
        yield [row for row in rows if row.meta.kind == "llm" and not row.meta.logged]


def _pages(session: Session, condition: str) -> Iterator[list[Row]]:
    after = 0
    while page := EXECUTIONS.select(session, f"id > ? and {condition} order by id limit {_AT_ONCE}", after):
        yield page
        after = page[-1].id
