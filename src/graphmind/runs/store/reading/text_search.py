"""Finding phrases in stored payloads. A piece of text is read once, however many calls of a conversation have it."""

import re
from collections.abc import Callable, Collection, Iterator

from graphmind.runs.payloads import words
from graphmind.runs.payloads.placeholders import has_long_base64, text_with_placeholders
from graphmind.runs.rows import Row
from graphmind.runs.store import blobs, payloads
from graphmind.runs.store.database import Session
from graphmind.runs.store.tables import EXECUTIONS

_AT_ONCE = 100
_ABOVE_ALL_IDS = 2**62
_FEW, _RARE = 20, 2000
_MOST_READ = 100_000
_SHORTEST_BEGINNING = 3


class Phrase:
    """Words that must stand together, such as those of `ORD-1042`. The last may begin a name."""

    def __init__(self, text: str) -> None:
        self.words = words.of_text(text)
        last = self.words[-1] if self.words else ""
        self.may_begin_a_name = len(last) >= _SHORTEST_BEGINNING and last.isascii() and last.isalpha()
        self._spaced = f" {' '.join(self.words)}"

    def is_in(self, text: str, its_words: str) -> bool:
        """Takes the text's words with one space around each. `RateLimit` is in `RateLimitError`."""
        if f"{self._spaced} " in its_words:
            return True
        if not (self.may_begin_a_name and self._spaced in its_words):
            return False
        phrase = r"[\W_]+".join(map(re.escape, self.words))
        return re.search(rf"(?<![A-Za-z0-9])(?i:{phrase})(?:(?<=[a-z])[A-Z]|[A-Z][a-z])", text) is not None

    def index_words(self, as_beginning: bool) -> list[str]:
        return [*self.words[:-1], f"{self.words[-1]}*"] if as_beginning and self.may_begin_a_name else self.words


class TextSearch:
    def __init__(self, session: Session, terms: list[str], is_wanted: Callable[[int], bool]) -> None:
        """`is_wanted` takes a run's number. Once it has said no of a run, it must keep saying so."""
        self._session = session
        self._is_wanted = is_wanted
        # Where a payload may have been cut, the words of a term may be in two pieces.
        self.phrases = [each for term in terms for text in payloads.uncut(term) if (each := Phrase(text)).words]
        # For each payload or piece that has been read, the phrases that it holds.
        self._found: dict[int, frozenset[Phrase]] = {}
        # The payloads and pieces that the index has named.
        self._hits: set[int] = set()
        # Those that have been followed up to their executions, and the executions that hold every phrase.
        self._followed: set[int] = set()
        self._whole: set[int] = set()

    @property
    def has_read_enough(self) -> bool:
        return max(len(self._found), len(self._hits)) >= _MOST_READ

    def has_all(self, row: Row) -> bool:
        return row.id in self._whole or bool(self._holding([row.id], self.phrases))

    def with_a_rare_word(self, as_beginnings: bool) -> Iterator[Row] | None:
        """Returns the rows that may hold the phrases, if a word is rare. Looking that up is quicker than all words."""
        owners = {word: phrase for phrase in self.phrases for word in phrase.index_words(as_beginnings)}
        # Numbers are the most likely to be rare.
        for word in sorted(owners, key=lambda word: (word.rstrip("*").isalpha(), -len(word)))[:3]:
            if len(ids := self._session.find_words([word], _ABOVE_ALL_IDS, _FEW)) < _FEW:
                return self._rows_holding(ids, [owners[word]])
        return None

    def candidates(self, as_beginnings: bool) -> Iterator[Row]:
        """Yields the rows that may hold the phrases, roughly the latest first."""

        def count(phrase: Phrase) -> int:
            return len(self._session.find_words(phrase.index_words(as_beginnings), _ABOVE_ALL_IDS, _RARE))

        yield from self._in_one_piece(self.phrases, as_beginnings)
        if len(self.phrases) > 1:
            yield from self._in_one_piece([min(self.phrases, key=count)], as_beginnings)

    def _in_one_piece(self, phrases: list[Phrase], as_beginnings: bool) -> Iterator[Row]:
        wanted = {word for phrase in phrases for word in phrase.index_words(as_beginnings)}
        before, most = _ABOVE_ALL_IDS, _AT_ONCE
        while not self.has_read_enough and (ids := self._session.find_words(wanted, before, most)):
            for start in range(0, len(ids), _AT_ONCE):
                if self.has_read_enough:
                    return
                yield from self._rows_holding(ids[start : start + _AT_ONCE], phrases)
            if len(ids) < most:
                return
            # For each page, PostgreSQL goes through all the hits, and so does SQLite for the beginning of a word.
            before, most = ids[-1], min(10 * most, _MOST_READ)

    def _rows_holding(self, ids: list[int], phrases: list[Phrase]) -> Iterator[Row]:
        """Reads a hit only once it has led to a wanted run. Most hits of a common word are in runs already found."""
        self._hits.update(ids)
        ids = [id for id in ids if id not in self._followed]
        if any(len(phrase.words) > 1 for phrase in phrases):
            # The index does not know the order of words, so most of these hits are false and not worth following.
            ids = self._holding(ids, phrases)
        executions = [id for id in ids if not payloads.is_piece(id)]
        rows = {row.id: row for row in EXECUTIONS.select_in(self._session, "id in ({})", executions)}
        # Short payloads first: they say more than a long one that passes their text on.
        for id in sorted(ids, key=payloads.is_piece):
            for row in self._wanted_rows(id, rows.get(id)):
                if not self._holding([id], phrases):
                    break
                if len(phrases) == len(self.phrases):
                    self._whole.add(row.id)
                yield row

    def _holding(self, ids: list[int], phrases: list[Phrase]) -> list[int]:
        self._read(ids)
        return [id for id in ids if self._found[id].issuperset(phrases)]

    def _read(self, ids: Collection[int]) -> None:
        stored = payloads.blobs_of(self._session, [id for id in ids if id not in self._found])
        parts = {id: blobs.parts_of(blob) for id, blob in stored.items()}
        if below := {part for each in parts.values() for part in each}:
            self._read(below)
        for id, blob in stored.items():
            if parts[id]:
                self._found[id] = frozenset().union(*(self._found[part] for part in parts[id]))
            else:
                self._found[id] = self._phrases_in(blobs.text_of(blob))

    def _phrases_in(self, data: bytes) -> frozenset[Phrase]:
        text = words.unescaped(data)
        if has_long_base64(data):
            text = text_with_placeholders(text)
        its_words = f" {' '.join(words.of_text(text))} "
        return frozenset(phrase for phrase in self.phrases if phrase.is_in(text, its_words))

    def _wanted_rows(self, id: int, row: Row | None) -> Iterator[Row]:
        """Yields the rows of wanted runs that use a piece. For an execution's id, it takes the row."""
        if id in self._followed:
            return
        if payloads.is_piece(id):
            for owner, its_row in self._owners(id):
                yield from self._wanted_rows(owner, its_row)
        elif row and self._is_wanted(row.run):
            yield row
        # Not sooner: the caller stops at a false hit, and a true one may lead here again.
        self._followed.add(id)

    def _owners(self, piece: int) -> Iterator[tuple[int, Row | None]]:
        """Yields the id of each list and execution that has the piece, the latest first, with an execution's row."""
        uses = "select owner from piece_uses where piece = ? and owner < ? order by owner desc limit ?"
        sql = f"select owner, {EXECUTIONS.columns} from ({uses}) uses left join executions on id = owner"
        before = _ABOVE_ALL_IDS
        while True:
            found = sorted(self._session.execute(sql, piece, before, _AT_ONCE), reverse=True)
            for before, *columns in found:
                yield before, None if columns[0] is None else EXECUTIONS.read(self._session, [tuple(columns)])[0]
            if len(found) < _AT_ONCE:
                return
