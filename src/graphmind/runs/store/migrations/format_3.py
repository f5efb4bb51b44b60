"""Format 3: each run's project, its source, and whether it is a chat. Counts and totals are kept apart by these.

It also notes which turns of chats were removed, so that no hook stores them again, and keeps what was said in
the others. No row is left that every write must change.
"""

from typing import Any

from graphmind.runs.store.database import Session
from graphmind.runs.store.migrations.format_2 import SUMS
from graphmind.runs.store.progress import ProgressLine

_AT_ONCE = 500
_SUMS = f"{SUMS}, refused_calls double precision not null, cancelled_calls double precision not null"

_COLUMNS = """
alter table runs add column project text not null default '';
alter table runs add column chat text not null default '';
alter table runs add column source text not null default 'live';
update runs set chat = 'live' where app in ('claude', 'claude-code', 'codex', 'gemini', 'gemini-cli')
"""

# The totals are made again when they are first needed.
_TABLES = f"""
drop table run_totals;
drop table period_totals;
create table run_totals (
    run bigint, dimension text, key text, started bigint not null, app text not null, project text not null,
    chat text not null, source text not null, status text not null, {_SUMS}, durations text not null,
    scores text not null, primary key (run, dimension, key)
) {{clustered}};
create table period_totals (
    dimension text, length bigint, started bigint, app text, project text, chat text, source text, status text,
    key text, {_SUMS}, durations text not null, scores text not null,
    primary key (dimension, length, started, app, project, chat, source, status, key)
) {{clustered}};
create table turns (
    run bigint primary key, revision bigint not null, project text not null, chat text not null,
    conversation text not null, started bigint not null, branch text not null, run_id text not null,
    status text not null, title text not null, files text not null, recap text not null, prompt text not null,
    answer text not null
);
create index turns_by_chat on turns (project, chat, conversation, branch, started, run, revision);
drop table fixed_failures;
create table fixes (
    run bigint, failed bigint, worked bigint not null, steps text not null, signature text not null,
    target text not null, remedy text not null, is_guess integer not null, finished bigint not null,
    problem text not null, lesson text not null, worked_run bigint not null, primary key (run, failed)
) {{clustered}};
create index fixes_by_signature on fixes (signature, finished);
create index fixes_by_problem on fixes (problem, finished) where problem <> '';
create index fixes_in_sequels on fixes (worked_run) where worked_run <> 0;
update runs set summary_version = 0 where summary_version <> 0
"""

_COUNTS = """
drop table run_counts;
drop table failure_counts;
create table run_count_parts (
    app text not null, project text not null, chat text not null, source text not null, status text not null,
    count bigint not null, folded integer not null
);
insert into run_count_parts select app, project, chat, source, status, count(*), 1 from runs where status <> 'pending'
group by app, project, chat, source, status;
create view run_counts as select app, project, chat, source, status, cast(sum(count) as bigint) as count
from run_count_parts group by app, project, chat, source, status having sum(count) <> 0;
create table failure_count_parts (
    signature text not null, source text not null, count bigint not null, folded integer not null
);
insert into failure_count_parts select signature, source, count(*), 1 from executions join runs on number = run
where signature <> '' group by signature, source;
create index run_count_parts_by_key on run_count_parts (app, project, chat, source, status, count);
create index failure_count_parts_by_key on failure_count_parts (signature, source, count);
create index failure_count_parts_unfolded on failure_count_parts (signature, source) where folded = 0;
create view failure_counts as select signature, source, cast(sum(count) as bigint) as count
from failure_count_parts group by signature, source having sum(count) <> 0;
create table change_count_parts (count bigint not null);
insert into change_count_parts select value from counters where name = 'revision';
delete from counters where name = 'revision';
create table loose_pieces (piece bigint not null)
"""

# A counter's row, and a unique index, would make one writer wait for another's commit.
_CONCURRENT_WRITERS = """
create sequence numbers;
select setval('numbers', value + 1) from counters where name = 'id';
delete from counters where name = 'id';
alter table pieces drop constraint pieces_digest_key;
create index pieces_by_digest on pieces (digest);
create table unchecked (number bigint primary key, noted bytea not null)
"""


def upgrade(session: Session) -> None:
    ((runs,),) = session.execute("select count(*) from runs")
    with ProgressLine("Upgrading the runs database", runs) as progress:
        session.execute_script(_COLUMNS)
        after = 0
        while page := session.execute(
            "select number, meta from runs where number > ? order by number limit ?", after, _AT_ONCE
        ):
            metas = {number: _decoded(meta) for number, meta in page}
            _mark_transcripts(session, metas)
            sources = [
                ("replay" if meta.get("replay_of") else meta["source"], number) for number, meta in metas.items()
            ]
            not_live = [each for each in sources if each[0] != "live"]
            session.execute_many("update runs set source = ? where number = ?", not_live)
            after = page[-1][0]
            progress.advance(len(page))
        session.execute_script(_TABLES)
        session.execute_script(_COUNTS)
        # A value that was injected into a program that then died was left here, unmasked.
        session.execute("delete from pauses")
        if session.engine == "postgres":
            session.execute_script(_CONCURRENT_WRITERS)
        _note_removed_turns(session)


def _note_removed_turns(session: Session) -> None:
    """A bookmark names the runs that were stored from its transcript."""
    import hashlib

    session.execute("create table removed_runs (run text primary key)")
    ids = {id for (mark,) in session.execute("select bookmark from bookmarks") for id in _decoded(mark)["run_ids"]}
    ids -= {id for (id,) in session.execute_in("select id from runs where id in ({})", ids)}
    rows = [(hashlib.blake2b(id.encode(), digest_size=16).hexdigest(),) for id in ids]
    session.insert_rows("removed_runs", ["run"], rows)


def _mark_transcripts(session: Session, runs: dict[int, dict[str, Any]]) -> None:
    """A sender can give its spans any reporter and labels, but cannot make its run an imported one."""
    imported = [number for number, meta in runs.items() if meta["source"] == "import"]
    firsts = (
        "select run, meta from executions where id in (select min(id) from executions where run in ({}) group by run)"
    )
    folders = [
        (runs[number].get("labels", {}).get("folder"), number)
        for number, meta in session.execute_in(firsts, imported)
        if _decoded(meta).get("reporter") == "transcript"
    ]
    session.execute_many(
        "update runs set chat = 'transcript', project = ? where number = ?",
        [(folder if isinstance(folder, str) else "", number) for folder, number in folders],
    )


def _decoded(meta: bytes) -> dict[str, Any]:
    # Late, since everyone who opens the database imports this module.
    import msgspec

    decode = msgspec.json.decode if meta[:1] == b"{" else msgspec.msgpack.decode
    return dict(decode(meta))
