"""Runs that belong to one WebSocket client, each with the last of its frames that is stored."""

from collections.abc import Mapping

from msgspec import Struct

from graphmind.runs.model import Batch, Execution
from graphmind.runs.store import Reader, Store
from graphmind.runs.store.database import Session
from graphmind.runs.store.writing.writer import write


class StoredFrames(Struct):
    seq: int = -1
    finished: bool = False
    has_error: bool = False
    # Each execution's node and id.
    ids: list[tuple[str, str]] = []
    running: list[Execution] = []


class Claims:
    def __init__(self, store: Store, holder: str) -> None:
        self._store = store
        self._holder = holder

    def progress(self, run_id: str) -> StoredFrames | None:
        """Returns what is stored of the run, or None if it is another client's."""
        with self._store.reading() as reader:
            if not (found := reader.runs_named([run_id])):
                return StoredFrames()
            run = found[0]
            claim = reader.session.execute(
                "select seq from claims where run = ? and holder = ?", run.number, self._holder
            )
            if not claim:
                return None
            rows = reader.rows(run)
            running = list(reader.executions(run, [row for row in rows if row.running], attributes=True))
        finished = run.meta.declared not in (None, "running")
        return StoredFrames(claim[0][0], finished, run.meta.has_errors, [(row.node, row.key) for row in rows], running)

    def write(self, batch: Batch, seqs: Mapping[str, int]) -> None:
        """Stores a batch together with its last frame numbers, so that a resent frame is known to be old or new."""
        prepared = self._store.prepare(batch)

        def work(session: Session) -> None:
            # Two clients may have begun the same run at once.
            written = write(session, prepared, refused=self._foreign)
            for run in Reader(session).runs_named([id for id in written if id in seqs]):
                session.execute(
                    "insert into claims (run, holder, seq) values (?, ?, ?) "
                    "on conflict (run) do update set seq = excluded.seq where excluded.seq > claims.seq",
                    run.number,
                    self._holder,
                    seqs[run.id],
                )

        self._store.database.transact(work)

    def _foreign(self, session: Session, run_ids: list[str]) -> list[str]:
        sql = "select id from runs left join claims on run = number where coalesce(holder, '') <> ? and id in ({})"
        return [id for (id,) in session.execute_in(sql, run_ids, self._holder)]
