"""Format 2: columns to filter and sort runs by, scores, and the totals across runs."""

from graphmind.runs.store.database import Session
from graphmind.runs.store.progress import ProgressLine

_COLUMNS = """
alter table executions rename column twin_of to duplicate_of;
alter table executions rename column facts to meta;
alter table executions add column reporter bigint not null default 0;
alter table runs rename column facts to meta;
alter table run_totals rename to run_counts;
alter table failure_totals rename to failure_counts;
alter table runs add column name text not null default '';
alter table runs add column conversation text not null default '';
alter table runs add column user_id text not null default '';
alter table runs add column last_seen bigint not null default 0;
alter table runs add column duplicate_of bigint not null default 0;
alter table runs add column summary_version bigint not null default 0;
alter table runs add column cost double precision not null default 0;
alter table runs add column tokens double precision not null default 0;
alter table runs add column duration bigint not null default 0;
alter table runs add column summary {bytes} not null default '';
drop index runs_by_start;
drop index runs_by_app;
drop index runs_failing;
drop index runs_failing_by_app;
drop index executions_by_response
"""

# Floating point, because a sum of these cannot overflow. Whole numbers stay exact in it.
SUMS = ", ".join(
    f"{name} double precision not null"
    for name in (
        "runs failed_runs calls errors input_tokens output_tokens cache_read_tokens cache_write_tokens "
        "reasoning_tokens audio_input_tokens audio_output_tokens cost priced_runs unpriced_calls "
        "replayed_calls milliseconds"
    ).split()
)

_TABLES = f"""
create table scores (
    run_id text, name text, execution_id text, response_id text, value double precision, at bigint not null,
    label text not null, comment text not null, primary key (run_id, response_id, name, execution_id)
);
create table bookmarks (file text primary key, bookmark {{bytes}} not null);
create table facets (
    run bigint, facet text, value text, started bigint not null, score double precision,
    primary key (run, facet, value)
) {{clustered}};
create table fixed_failures (
    run bigint, signature text, app text not null, finished bigint not null, primary key (run, signature)
) {{clustered}};
create table run_totals (
    run bigint, dimension text, key text, started bigint not null, app text not null, status text not null,
    {SUMS}, durations text not null, scores text not null, primary key (run, dimension, key)
) {{clustered}};
create table period_totals (
    dimension text, length bigint, started bigint, app text, status text, key text,
    {SUMS}, durations text not null, scores text not null,
    primary key (dimension, length, started, app, status, key)
) {{clustered}}
"""

# Their rows end with the processes that wrote them. Locks now tell whether those are there, where heartbeats did.
_DEBUGGER = """
drop table servers;
drop table breakpoints;
drop table pauses;
create table servers (id text primary key, since bigint not null);
create table breakpoints (
    id text primary key, server text not null, since bigint not null, step integer not null,
    from_option integer not null, matcher {bytes} not null
);
create table pauses (id text primary key, owner text not null, decision {bytes}, content {bytes} not null)
"""

_INDEXES = """
create index runs_by_start on runs (started, number, status);
create index runs_by_app on runs (app, started, number, status);
create index runs_failing on runs (started, number, status, errors) where errors > 0;
create index runs_failing_by_app on runs (app, started, number, status, errors) where errors > 0;
create index runs_by_conversation on runs (conversation, started, number, status) where conversation <> '';
create index runs_by_user on runs (user_id, started, number, status) where user_id <> '';
create index runs_by_cost on runs (cost, started, number, status);
create index runs_by_tokens on runs (tokens, started, number, status);
create index runs_by_duration on runs (duration, started, number, status);
create index runs_by_summary_version on runs (summary_version);
create index runs_hidden on runs (duplicate_of) where duplicate_of <> 0;
create index executions_by_response on executions (response, run, id) where response <> '';
create index calls_by_reporter on executions (reporter, finished) where reporter <> 0;
create index fixed_by_signature on fixed_failures (signature, app, finished);
create index facets_by_value on facets (facet, value, started, run, score);
create index facets_by_score on facets (facet, score, started) where score is not null
"""

# Unlike an array's index, this one also finds words by how they begin. SQLite's could already.
_POSTGRES_WORDS = """
drop index words_by_word;
create index words_by_word on words using gin (array_to_tsvector(text)) with (gin_pending_list_limit = 1024)
"""


def upgrade(session: Session) -> None:
    # Late, since everyone who opens the database imports this module.
    from graphmind.runs.store.migrations.format_2_data import fill_runs

    ((runs,),) = session.execute("select count(*) from runs")
    with ProgressLine("Upgrading the runs database", runs) as progress:
        session.execute_script(_COLUMNS)
        fill_runs(session, progress)
        progress.say("indexing")
        session.execute_script(_TABLES)
        session.execute_script(_DEBUGGER)
        session.execute_script(_INDEXES)
        if session.engine == "postgres":
            session.execute_script(_POSTGRES_WORDS)
