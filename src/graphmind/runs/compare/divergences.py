"""What differs between two aligned runs, and which of it to name first."""

from collections.abc import Hashable, Iterator
from itertools import islice

from msgspec import UNSET, Struct

from graphmind.runs.answers import DivergenceField
from graphmind.runs.compare.alignment import CallPair, align, either
from graphmind.runs.compare.calls import STEP_KINDS, ComparedCall, Side
from graphmind.runs.compare.differences import Difference, differences
from graphmind.runs.compare.noise import Noise
from graphmind.text import jsontext

_MOST_LISTED = 10
# From one payload, while other payloads have differences to list.
_FEW = 3
# Once the list is full, this many more model calls are read for a changed system prompt, model or setting.
_MOST_SEARCHED = 200


class Found(Struct):
    pair: CallPair
    field: DivergenceField
    difference: Difference


class Divergences:
    def __init__(self, a: Side, b: Side, noise: Noise) -> None:
        self._a, self._b, self._noise = a, b, noise
        outputs_a, outputs_b = a.outputs(), b.outputs()
        self.pairs = align(a.in_order(outputs_b), b.in_order(outputs_a))

    def first(self) -> tuple[Found | None, Found | None]:
        """Returns the first different request and a different outcome before it, or else the first such outcome."""
        places = [
            place for place, pair in enumerate(self.pairs) if not _are_equal(pair) and self._request_differs(pair)
        ]
        if not places:
            return self._first_outcome(self.pairs) or self._run_status(), None
        first = self.pairs[places[0]]
        earlier = self._first_outcome(_finished_before(first, self.pairs[: places[0]]))
        if either(first).kind in STEP_KINDS and (None in first or (earlier and either(earlier.pair).kind == "llm")):
            # A framework's step that only carries the model's new decision: the call that it leads to says more.
            later = (self.pairs[place] for place in places)
            first = next((pair for pair in later if either(pair).kind not in STEP_KINDS), first)
        return next(self._of_request(first)), earlier

    def listed(self, first: Found) -> tuple[list[Found], bool]:
        """Returns `first` and the next differences, each once, and whether there are more.

        If not all fit, how a model was set up comes before what was said, and that before a framework's own state.
        """
        seen = {_identity(first)}
        ranked: list[tuple[int, int, Found]] = []
        of_calls = searched = 0
        for pair, is_end in _starts_and_ends(self.pairs):
            if _are_equal(pair):
                continue
            kind = either(pair).kind
            if kind in STEP_KINDS and len(ranked) > _MOST_LISTED:
                continue
            if of_calls > _MOST_LISTED:
                if is_end or kind != "llm" or searched > _MOST_SEARCHED or not self._request_differs(pair):
                    continue
                searched += 1
            found = self._of_outcome(pair) if is_end else self._of_request(pair)
            for number, each in enumerate(islice(_unseen(found, seen), 100 * _MOST_LISTED)):
                rank = _rank(each, number)
                ranked.append((rank, len(ranked), each))
                of_calls += rank <= 1
        if (status := self._run_status()) and _identity(status) not in seen and not _differs_in_error(self.pairs[0]):
            ranked.append((0, len(ranked), status))
        kept = sorted(ranked, key=lambda entry: entry[:2])[: _MOST_LISTED - 1]
        return [first, *(each for _, _, each in sorted(kept, key=lambda entry: entry[1]))], len(ranked) > len(kept)

    def uncompared(self) -> list[ComparedCall]:
        """Returns the paired calls whose content one run or both did not record."""
        found = []
        for a, b in self.pairs:
            if a and b:
                sides = (self._a, a), (self._b, b)
                found += [call for side, call in sides if side.lacks_input(call) or side.lacks_output(call)][:1]
        return [call for call in found if call.row.is_call] or found

    def _request_differs(self, pair: CallPair) -> bool:
        a, b = pair
        if not (a and b):
            return True
        return (
            bool(self._models(a, b) or self._providers(a, b))
            or self._inputs_differ(a, b)
            or self._settings_differ(a, b)
        )

    def _inputs_differ(self, a: ComparedCall, b: ComparedCall) -> bool:
        return a.input != b.input and not (self._a.lacks_input(a) or self._b.lacks_input(b))

    def _settings_differ(self, a: ComparedCall, b: ComparedCall) -> bool:
        # Libraries record different settings, and some record them only along with the content.
        comparable = a.row.meta.reporter == b.row.meta.reporter and bool(a.input) == bool(b.input)
        return comparable and a.settings != b.settings and not self._noise.ignores("settings")

    def _models(self, a: ComparedCall, b: ComparedCall) -> tuple[str, str] | None:
        """Returns the two models if they differ."""
        if a.kind != "llm" or self._noise.ignores("model"):
            return None
        left, right = a.row.meta.model, b.row.meta.model
        # A call that got no answer names the model that was asked for, and not its release.
        unanswered = a.row.status != "ok" or b.row.status != "ok"
        if not (left.startswith(right) or right.startswith(left)) or (
            left and right and left != right and not unanswered
        ):
            return left, right
        return (a.row.meta.name, b.row.meta.name) if a.node != b.node else None

    def _providers(self, a: ComparedCall, b: ComparedCall) -> tuple[str, str] | None:
        """Returns the two providers if they differ. Each library has its own names for them."""
        if a.row.meta.reporter != b.row.meta.reporter or any(
            map(self._noise.ignores, ("provider", "model", "settings"))
        ):
            return None
        left, right = a.row.meta.reported.provider, b.row.meta.reported.provider
        return (left, right) if left and right and left.lower() != right.lower() else None

    def _of_request(self, pair: CallPair) -> Iterator[Found]:
        a, b = pair
        if not (a and b):
            inputs = (side.content(call).input if call else UNSET for side, call in ((self._a, a), (self._b, b)))
            yield Found(pair, "execution", Difference("$", next(inputs), next(inputs)))
            return
        if models := self._models(a, b):
            yield Found(pair, "model", Difference("$", *models))
        if providers := self._providers(a, b):
            yield Found(pair, "settings", Difference("$.provider", *providers))
        if self._inputs_differ(a, b) or self._settings_differ(a, b):
            left, right = self._a.content(a), self._b.content(b)
            if self._inputs_differ(a, b):
                yield from (Found(pair, "input", each) for each in differences(left.input, right.input))
            if self._settings_differ(a, b):
                yield from (Found(pair, "settings", each) for each in differences(left.settings, right.settings))

    def _of_outcome(self, pair: CallPair) -> Iterator[Found]:
        a, b = pair
        if not (a and b):
            return
        errors = self._a.error(a), self._b.error(b)
        statuses = _status(self._a, a), _status(self._b, b)
        if errors[0] != errors[1]:
            yield Found(pair, "error", Difference("$", *errors))
            return
        if statuses[0] != statuses[1]:
            yield Found(pair, "status", Difference("$", *statuses))
        have_outputs = a.row.status == b.row.status and not (self._a.lacks_output(a) or self._b.lacks_output(b))
        if have_outputs and a.output != b.output:
            outputs = self._a.content(a).output, self._b.content(b).output
            yield from (Found(pair, "output", each) for each in differences(*outputs))

    def _first_outcome(self, pairs: list[CallPair]) -> Found | None:
        # By finish, so that a result is named before the ancestors that return it.
        pairs = [pair for pair in pairs if not _are_equal(pair)]
        ended = sorted(((a, b) for a, b in pairs if a and b), key=lambda pair: (pair[1].row.finished, -pair[1].depth))
        return next((found for pair in ended for found in self._of_outcome(pair)), None)

    def _run_status(self) -> Found | None:
        """A run can be aborted, or fall silent, though each of its executions ended well."""
        a, b = (side.run.as_of_now(side.run.status) for side in (self._a, self._b))
        return Found(self.pairs[0], "status", Difference("$", a, b)) if a != b and self.pairs else None


def _status(side: Side, call: ComparedCall) -> str:
    return "cut off" if call.row.meta.cut_off else side.run.as_of_now(call.row.status)


def _are_equal(pair: CallPair) -> bool:
    """Whether two calls are alike in all that is compared, as most are."""
    a, b = pair
    if not (a and b and a.input == b.input and a.output == b.output and a.settings == b.settings):
        return False
    left, right = a.row.meta, b.row.meta
    return (
        a.row.status == b.row.status == "ok"
        and a.node == b.node
        and (left.model, left.provider) == (right.model, right.provider)
        and (left.error, left.cut_off) == (right.error, right.cut_off)
    )


def _rank(found: Found, number: int) -> int:
    """Returns 0 for the differences that most deserve a place, up to 3. `number` counts within one execution."""
    kind = either(found.pair).kind
    if kind in STEP_KINDS:
        return 3
    if kind == "llm" and found.difference.in_system_prompt:
        return 0
    if number >= _FEW:
        return 2
    return 0 if found.field in ("model", "settings") else 1


def _differs_in_error(pair: CallPair) -> bool:
    return len({bool(call.row.meta.error) for call in pair if call}) > 1


def _finished_before(first: CallPair, earlier: list[CallPair]) -> list[CallPair]:
    """Returns the pairs that ended before this one did. That leaves out its ancestors, whose output is an effect."""
    side, call = next((side, call) for side, call in enumerate(first) if call)
    return [
        pair
        for pair in earlier
        if (other := pair[side]) and other.row.finished < max(call.row.finished, call.row.started + 1)
    ]


def _starts_and_ends(pairs: list[CallPair]) -> Iterator[tuple[CallPair, bool]]:
    """Yields each pair twice: as it starts, with False, and after all that it contains, with True."""
    open_pairs: list[CallPair] = []
    for pair in pairs:
        while open_pairs and either(open_pairs[-1]).depth >= either(pair).depth:
            yield open_pairs.pop(), True
        yield pair, False
        open_pairs.append(pair)
    yield from ((pair, True) for pair in reversed(open_pairs))


def _unseen(found: Iterator[Found], seen: set[Hashable]) -> Iterator[Found]:
    for each in found:
        if (identity := _identity(each)) not in seen:
            seen.add(identity)
            yield each


def _identity(found: Found) -> Hashable:
    """Returns what is the same wherever one difference is passed on: to the next prompt, or to a caller."""
    difference = found.difference
    values = tuple(None if value is UNSET else jsontext.encode_sorted(value) for value in (difference.a, difference.b))
    if found.field == "execution":
        return either(found.pair).node, values
    # Short values coincide by chance, so their key tells them apart.
    is_short = sum(len(value or b"") for value in values) < 12
    return values, difference.path.rpartition(".")[2] if is_short else ""
