"""What the user has kept out of a chat's record, and must not come back when its transcript is read again."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphmind.runs.model import Batch, Report, RunUpdate, label_values
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.tables import RUNS
from graphmind.runs.store.writing.prepared import PreparedBatch

# Its values say which of a turn's payloads are not stored.
_HIDDEN_LABEL = "hidden"


class Withheld(NamedTuple):
    """The ids of the turns that must never be stored, and of those whose inputs or outputs must not."""

    turns: Collection[str] = ()
    inputs: Collection[str] = ()
    outputs: Collection[str] = ()


NOTHING_WITHHELD = Withheld()


class Omissions:
    def __init__(self, store: Store) -> None:
        self._store = store
        # The transcripts that the user has asked for one by one. Only their removed turns are stored again.
        self.named: Collection[str] = ()
        self.withheld = NOTHING_WITHHELD

    def are_among(self, run_ids: Collection[str], *, restores: bool) -> bool:
        """Returns whether one of these turns is withheld, removed, or stored without its inputs or outputs."""
        if not run_ids:
            return bool(self._store.privacy.hidden)
        if any(id in self.withheld.turns for id in run_ids) or any(self._hidden(run_ids).values()):
            return True
        with self._store.database.reading() as session:
            return not restores and bool(bookmarks.removed_by_user(session, run_ids))

    def prepared(self, batch: Batch) -> Iterator[PreparedBatch]:
        """Yields a batch in parts, so that each turn hides what it must."""
        reports: list[tuple[str, Report]] = [(each.run_id, each) for each in batch.executions]
        reports += ((each.id, each) for each in batch.runs)
        hidden_of = self._hidden({id for id, _ in reports})
        parts: defaultdict[frozenset[str], Batch] = defaultdict(lambda: Batch(source=batch.source))
        for id, report in reports:
            parts[hidden_of[id]].add(report)
        for hidden, part in parts.items():
            if hidden:
                ids = dict.fromkeys(each.run_id for each in part.executions)
                part.runs += (RunUpdate(id=id, labels={_HIDDEN_LABEL: sorted(hidden)}) for id in ids)
            yield self._store.prepare(part, hidden)

    def _hidden(self, run_ids: Collection[str]) -> dict[str, frozenset[str]]:
        """Returns for each turn what this process hides, what was hidden when it was made, and when it was stored."""
        with self._store.database.reading() as session:
            runs = RUNS.select_in(session, "id in ({})", run_ids)
        stored = {run.id: label_values(run.meta.labels.get(_HIDDEN_LABEL, [])) for run in runs}
        sides, now = {"inputs": self.withheld.inputs, "outputs": self.withheld.outputs}, self._store.privacy.hidden
        return {id: now.union(stored.get(id, ()), (side for side in sides if id in sides[side])) for id in run_ids}
