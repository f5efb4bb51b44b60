"""Searching a run and its sequels for the call that tried a failed call again, and succeeded."""

import json
from collections import Counter
from collections.abc import Collection

from graphmind.failures.identity import tells_of
from graphmind.failures.tracebacks import Cause
from graphmind.runs.fixes.similar import is_retry
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.attempts import Attempt, Content, RunFailure

_OCCURRENCES_A_RUN = 10
_FAILURES_A_RUN = 10
# The successes after one occurrence that are compared with it, and after all of a failure's together.
_MOST_SUCCESSES, _MOST_COMPARED = 60, 240
_READ_AT_ONCE = 10
_TELLING = 12


def fixed_failures(session: Session, runs: Collection[int]) -> list[RunFailure]:
    """Returns the failures that have a fix in these runs, to be stored with the runs' summaries.

    Only a run's latest ten failures are searched. The others are all returned, and searched when they are asked about.
    """
    fixed, summarized = [], set(runs)
    searched: Counter[int] = Counter()
    for failure in sorted(attempts.fixable_by(session, runs), reverse=True):
        searched[failure.run] += 1
        if searched[failure.run] <= _FAILURES_A_RUN:
            later = attempts.with_sequels(session, failure.run)
            # An earlier run's other sequels are searched when they are summarized themselves.
            among = later if failure.run in summarized else [run for run in later if run in summarized]
            if not (among and RetrySearch(session).first(failure.run, failure.signature, among)):
                continue
        fixed.append(failure)
    return fixed


class RetrySearch:
    """The search for one failure's retry. It gives up after so many comparisons, in however many runs."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._contents: dict[int, Content] = {}
        self._compared = 0

    @property
    def has_given_up(self) -> bool:
        return self._compared >= _MOST_COMPARED

    def first(self, run: int, signature: str, among: list[int]) -> tuple[Attempt, Attempt] | None:
        """Returns the failure's latest occurrence in the run that has a retry `among` those runs, and that retry."""
        compared: set[tuple[str, int]] = set()
        for failed in attempts.occurrences(self._session, run, signature, _OCCURRENCES_A_RUN):
            successes = attempts.successes_after(self._session, failed, among, _MOST_SUCCESSES)
            if not successes:
                continue
            (failure,) = self.read([failed])
            # A loop repeats one input, which need not be compared with the same successes again.
            input = repr(failure.input)
            successes = [each for each in successes if (input, each.id) not in compared]
            compared.update((input, each.id) for each in successes)
            for start in range(0, len(successes), _READ_AT_ONCE):
                if self.has_given_up:
                    return None
                some = successes[start : start + _READ_AT_ONCE]
                self._compared += len(some)
                for worked, success in zip(some, self.read(some), strict=True):
                    is_same_call = is_retry(failed.node, failure.input, success.input, failure.message)
                    if is_same_call and not _still_fails(failure, success):
                        return failed, worked
        return None

    def read(self, calls: list[Attempt]) -> list[Content]:
        self._contents |= attempts.contents(self._session, [each.id for each in calls if each.id not in self._contents])
        return [self._contents[each.id] for each in calls]


def _still_fails(failure: Content, success: Content) -> bool:
    """Returns whether a call that counts as a success printed the failure's message all the same."""
    line = failure.message.partition(": ")[2].partition("\n")[0]
    return len(line) >= _TELLING and tells_of(json.dumps(success.output, ensure_ascii=False), Cause("", line))
