"""Looking through the stored runs for what worked after a failure."""

import json
import time
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from graphmind.runs.fixes.model import Between, Fix
from graphmind.runs.fixes.similar import in_short, is_retry, only_reads
from graphmind.runs.links import Links
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.attempts import Attempt, Content

_MOST_RUNS = 20
_OCCURRENCES_A_RUN = 10
# The successes after one occurrence that are compared with it, and after all of a failure's together.
_MOST_SUCCESSES, _MOST_COMPARED = 60, 240
_READ_AT_ONCE = 10
_MOST_BETWEEN, _BETWEEN_READ = 8, 40
_TELLING = 12


class FixFinder:
    """Serves one answer, and keeps what it has read for that."""

    def __init__(self, session: Session, links: Links, is_allowed: Callable[[int], bool] = lambda _: True) -> None:
        """`is_allowed` is asked of each run, by its number, before a failure in it is used."""
        self._session = session
        self._links = links
        self._is_allowed = is_allowed
        self._contents: dict[int, Content] = {}
        self._in_app: dict[tuple[str, str], Fix | None] = {}
        self._in_run: dict[tuple[int, str], Fix | None] = {}
        self._dead_ends: set[int] = set()
        self._compared = 0

    def rule_out(self, runs: Collection[int]) -> None:
        """Learns in one query which of these runs can hold no fix, so that `find` need not look through each."""
        self._dead_ends |= attempts.dead_ends(self._session, set(runs) - self._dead_ends)

    def find(self, app: str, signature: str, run: int | None = None) -> Fix | None:
        """Returns what worked after this failure in the run with that number, or else in the app's latest."""
        self._compared = 0
        if run is not None and (own := self._after_run(run, signature)):
            return own
        if (app, signature) not in self._in_app:
            went_on = attempts.runs_that_went_on(self._session, app, signature)
            runs = list(islice(filter(self._is_allowed, went_on), _MOST_RUNS))
            self.rule_out(runs)
            fixes = (self._after_run(each, signature) for each in runs)
            self._in_app[app, signature] = next(filter(None, fixes), None)
        return self._in_app[app, signature]

    def _after_run(self, run: int, signature: str) -> Fix | None:
        if run in self._dead_ends:
            return None
        if (run, signature) not in self._in_run and self._compared < _MOST_COMPARED:
            self._in_run[run, signature] = next(self._fixes(run, signature), None)
        return self._in_run.get((run, signature))

    def _fixes(self, run: int, signature: str) -> Iterator[Fix]:
        runs = attempts.with_sequels(self._session, run)
        compared: set[tuple[str, int]] = set()
        for failed in attempts.occurrences(self._session, run, signature, _OCCURRENCES_A_RUN):
            successes = attempts.successes_after(self._session, failed, runs, _MOST_SUCCESSES)
            if not successes:
                continue
            (failure,) = self._read([failed])
            # A loop repeats one input, which need not be compared with the same successes again.
            input = repr(failure.input)
            successes = [each for each in successes if (input, each.id) not in compared]
            compared.update((input, each.id) for each in successes)
            for start in range(0, len(successes), _READ_AT_ONCE):
                if self._compared >= _MOST_COMPARED:
                    return
                some = successes[start : start + _READ_AT_ONCE]
                self._compared += len(some)
                for worked, success in zip(some, self._read(some), strict=True):
                    if is_retry(failed.node, failure.input, success.input, failure.message) and not _still_fails(
                        failure, success
                    ):
                        yield self._fix(failed, worked, runs)

    def _fix(self, failed: Attempt, worked: Attempt, runs: list[int]) -> Fix:
        between = attempts.between(self._session, failed, worked, runs)
        latest = between[-_BETWEEN_READ:]
        steps = list(zip(latest, self._read(latest), strict=True))
        # Where there is no room for all, those that changed something are the ones that explain the success.
        ranked = sorted(steps, key=lambda step: (only_reads(step[0].node, step[1].input), -step[0].started))
        shown = {each.id for each, _ in ranked[:_MOST_BETWEEN]}
        fix = Fix(
            runId=worked.run_id,
            nodeId=worked.node,
            instanceId=worked.key,
            input=in_short(self._contents[worked.id].input),
            at=_iso(worked.finished),
            link=self._links.execution(worked.run_id, worked.node, worked.key),
            failedInput=in_short(self._contents[failed.id].input),
            failedAt=_iso(failed.finished),
            between=[_between(each, content) for each, content in steps if each.id in shown],
        )
        if len(between) > len(shown):
            fix["betweenOmitted"] = len(between) - len(shown)
        return fix

    def _read(self, some: list[Attempt]) -> list[Content]:
        self._contents |= attempts.contents(self._session, [each.id for each in some if each.id not in self._contents])
        return [self._contents[each.id] for each in some]


def _still_fails(failure: Content, success: Content) -> bool:
    """Returns whether a call that counts as a success printed the failure's message all the same."""
    line = failure.message.partition(": ")[2].partition("\n")[0]
    quoted = json.dumps(line, ensure_ascii=False)[1:-1]
    return len(line) >= _TELLING and quoted in json.dumps(success.output, ensure_ascii=False)


def _between(attempt: Attempt, content: Content) -> Between:
    return Between(
        runId=attempt.run_id,
        nodeId=attempt.node,
        instanceId=attempt.key,
        input="" if content.input is None else in_short(content.input),
        status=attempt.status,
    )


def _iso(nanoseconds: int) -> str:
    """Returns what `times.iso` does, whose module is too slow to import here."""
    seconds, milliseconds = divmod(nanoseconds // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"
