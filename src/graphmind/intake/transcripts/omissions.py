"""What the user has kept out of a chat's record, and must not come back when its transcript is read again."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from graphmind.runs.model import Batch, Report, RunUpdate, label_values
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.tables import RUNS
from graphmind.runs.store.writing.prepared import PreparedBatch

# Its values say which of a turn's payloads are not stored.
_HIDDEN_LABEL = "hidden"


class Omissions:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The transcripts that the user has asked for one by one. Only their removed turns are stored again.
        self.named: Collection[str] = ()
        # The ids of turns that must never be stored.
        self.withheld: Collection[str] = ()

    def are_among(self, run_ids: Collection[str], *, restores: bool) -> bool:
        """Returns whether one of these turns is withheld, removed, or stored without its inputs or outputs."""
        if any(id in self.withheld for id in run_ids) or self._hidden(run_ids):
            return True
        with self._store.database.reading() as session:
            return not restores and bool(bookmarks.removed_by_user(session, run_ids))

    def prepared(self, batch: Batch) -> Iterator[PreparedBatch]:
        """Yields a batch in parts, so that each turn hides what this process does, and what it has hidden before."""
        reports: list[tuple[str, Report]] = [(each.run_id, each) for each in batch.executions]
        reports += ((each.id, each) for each in batch.runs)
        before, now = self._hidden({id for id, _ in reports}), self._store.privacy.hidden
        parts: defaultdict[frozenset[str], Batch] = defaultdict(lambda: Batch(source=batch.source))
        for id, report in reports:
            parts[now.union(before.get(id, ()))].add(report)
        for hidden, part in parts.items():
            if hidden:
                ids = dict.fromkeys(each.run_id for each in part.executions)
                part.runs += (RunUpdate(id=id, labels={_HIDDEN_LABEL: sorted(hidden)}) for id in ids)
            yield self._store.prepare(part, hidden)

    def _hidden(self, run_ids: Collection[str]) -> dict[str, list[str]]:
        with self._store.database.reading() as session:
            runs = RUNS.select_in(session, "id in ({})", run_ids)
        return {run.id: label_values(hidden) for run in runs if (hidden := run.meta.labels.get(_HIDDEN_LABEL))}
