"""How near each fact is to a text in meaning. Vectors are made on a thread of their own, so no write waits."""

import os
import re
import sqlite3
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
import xxhash
from numpy.typing import NDArray

from graphmind.memory.chunks import ChunkCache
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.recall import encoder
from graphmind.memory.recall.encoder import Encoder, ModelError, ModelFiles
from graphmind.memory.recall.index import Places, Scores
from graphmind.memory.storage.files import digest_of, reporting

_RETRY_SECONDS = 60
_SAVED_TOGETHER = 256
# A prompt waits for so many missing vectors, which take about a tenth of a second.
_MADE_AT_ONCE = 50
# So many vectors as floats fit in the processor's cache.
_MULTIPLIED_TOGETHER = 256
# The share of a fact's similarity that comes from its entity's facts together. A prompt tends to touch an entity's
# subject without saying what the fact says, so there it is larger.
_OF_ENTITY_IN_QUESTION, _OF_ENTITY_IN_PROMPT = 0.2, 0.4
# One or two rare words do not show which language they are in.
_KEYWORDS = re.compile(r"\s*[A-Za-z]+(?:\s+[A-Za-z]+)?[\s?]*")

# Things said to a coding assistant in any project. A fact must be nearer to a prompt than these are.
_ORDINARY_PROMPTS = """\
Yes, please do that
No, that is not what I meant
Thank you, it works now
Keep going
Hello, how are you?
It still does not work, have another try
Explain what this code does
What did you change, and why?
Rewrite this text more briefly
Refactor this function and give the variables better names
Remove the dead code and the unused imports
Format the file and fix the lint warnings
Add comments and documentation to this class
Correct the spelling mistake on this line
Write unit tests for this, and run them
The tests fail, find out why
Commit the changes and push the branch
Resolve the git merge conflict
Revert your last edit
I get an exception with this stack trace: TypeError, null value
The compiler reports a syntax error
Write a loop that sorts an array of strings
How efficient is this algorithm?
What is the difference between these two programming concepts?
How do I do this in Python or JavaScript?
Which shell command lists the files in a folder?
Move this code into a separate module
Write a poem, or translate this sentence
Change the colour and the layout with CSS
Review my code for bugs""".splitlines()
# Questions that no memory is kept for.
_GENERAL_QUESTIONS = """\
Who was the first emperor of China?
How do I cook rice?
What is the largest planet?
Which team won the World Cup?
How do I grow tomatoes in the garden?
Where should I go on holiday in Europe?
Who composed this symphony?
What do whales eat?""".splitlines()


class Nearness(NamedTuple):
    """Similarities to one text: about 0 for what is unrelated, and 1 for the same."""

    facts: Scores  # In the file's order, with one for each entity that has no facts.
    waiting: Places  # The facts that have no vector yet, and so score 0.
    ordinary: float  # Of the nearest ordinary prompt.
    general: float  # The mean of the general questions.
    to_other: Callable[[str, slice], Scores]  # Gives the cosines of some of the facts to another text.


class _Layout(NamedTuple):
    """Where the vectors of a graph's facts were, when so many had been made."""

    entities: Mapping[str, Entity]
    made: int
    rows: Places
    waiting: Places
    counts: Places  # Of each entity's facts.


class FactVectors:
    """The vectors of a graph's facts, a byte for each dimension."""

    def __init__(self, graph_paths: list[Path]) -> None:
        self._cache = VectorCache(graph_paths)
        self._keys = ChunkCache(_keys)
        self._model: tuple[Encoder, str] | None = None
        self._rows: dict[int, int] = {}
        self._vectors: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self._lengths: Scores = np.zeros(0, np.float32)
        self._zero: float | None = None
        self._layout: _Layout | None = None
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._began = 0.0
        self._fault: str | None = None

    def nearness(self, graph: Graph, text: str, wait_seconds: float) -> tuple[Nearness | None, list[str]]:
        """Returns the similarities, if there is a model, and what the caller should be told.

        Missing vectors are waited for until `wait_seconds` after the work on them began.
        """
        if self._lacks_vectors(graph):
            self._catch_up(graph, wait_seconds)
        if self._model and not (_KEYWORDS.fullmatch(text) or self._model[0].understands(text)):
            return None, []
        if (near := self._near(graph, text, _OF_ENTITY_IN_QUESTION)) is None:
            return None, [f"Searched by words only: {self._fault or 'the embedding model is still loading.'}"]
        cause = self._fault or "their vectors are still being made."
        note = f"{len(near.waiting)} of {len(near.facts)} facts were searched by words only: {cause}"
        return near, [note] if len(near.waiting) else []

    def nearness_at_once(self, graph: Graph, text: str, files: ModelFiles) -> tuple[Nearness | None, bool]:
        """Returns the similarities from the vectors that there are, and whether others are still to be made."""
        with self._lock:
            if self._lacks_vectors(graph) and not (self._fault or self._is_working()):
                self._attempt(lambda: self._make_vectors(graph, files, most=_MADE_AT_ONCE))
        understood = self._model and self._model[0].understands(text)
        near = self._near(graph, text, _OF_ENTITY_IN_PROMPT) if understood else None
        if behind := self._lacks_vectors(graph):
            self._catch_up(graph, wait_seconds=0)
        return near, behind and not self._fault

    def complete(self, graph: Graph, files: ModelFiles, tell: Callable[[int, int], None] | None) -> None:
        """Makes every missing vector before it returns, after any other process that is doing the same."""
        with self._cache.locked(), self._lock:
            if self._worker:
                self._worker.join()
            self._attempt(lambda: self._make_vectors(graph, files, tell=tell))
        if self._fault:
            raise ModelError(self._fault)

    def _lacks_vectors(self, graph: Graph) -> bool:
        return self._model is None or self._zero is None or len(self._laid_out(graph).waiting) > 0

    def _is_working(self) -> bool:
        return self._worker is not None and self._worker.is_alive()

    def _make_vectors(
        self, graph: Graph, files: ModelFiles, most: int | None = None, tell: Callable[[int, int], None] | None = None
    ) -> None:
        """Reads the cached vectors, and makes the others unless they are over `most`. `tell` gets done and total."""
        identity = self._model[1] if self._model else f"{files.identity} int8"
        facts = (text for name, entity in graph.entities.items() for text in _sentences(name, entity))
        texts = (*_ORDINARY_PROMPTS, *_GENERAL_QUESTIONS, *facts)
        missing = {key: text for text in texts if (key := _key(text)) not in self._rows}
        self._keep(self._cache.read(identity, missing))
        keys = [key for key in missing if key not in self._rows]
        if most is not None and len(keys) > most:
            keys = []
        if not (keys or self._rows):
            return
        self._model = model, _ = self._model or (Encoder(files), identity)
        for start in range(0, len(keys), _SAVED_TOGETHER):
            # The thread ends with the program, and what it has made is kept for the next.
            batch = (key for key in keys[start : start + _SAVED_TOGETHER] if threading.main_thread().is_alive())
            if not (made := {key: _packed(model.encode(missing[key])) for key in batch}):
                return
            self._cache.write(identity, made)
            self._keep(made)
            if tell:
                tell(start + len(made), len(keys))

    def _near(self, graph: Graph, text: str, of_entity: float) -> Nearness | None:
        if self._model is None or (zero := self._zero) is None:
            return None
        layout, encode = self._laid_out(graph), cache(self._model[0].encode)
        asked = encode(text)
        vectors = self._vectors[: layout.made]
        parts = (vectors[at : at + _MULTIPLIED_TOGETHER] for at in range(0, layout.made, _MULTIPLIED_TOGETHER))
        cosines = np.concatenate([part.astype(np.float32) @ asked for part in parts]) / self._lengths[: layout.made]
        cosines = (cosines - zero) / (1 - zero)
        own = cosines[layout.rows]
        own[layout.waiting] = 0
        # One is added to each count, so that an entity with a single fact has no advantage.
        means = np.add.reduceat(own, np.cumsum(layout.counts) - layout.counts) / (layout.counts + 1)
        facts = ((1 - of_entity) * own + np.repeat(of_entity * means, layout.counts)).astype(np.float32)
        facts[layout.waiting] = 0
        ordinary, general = (cosines[self._rows_of(texts)] for texts in (_ORDINARY_PROMPTS, _GENERAL_QUESTIONS))

        def to_other(other: str, some: slice) -> Scores:
            rows = layout.rows[some]
            return np.where(rows < 0, 0, vectors[rows] @ encode(other) / self._lengths[rows])

        return Nearness(facts, layout.waiting, float(ordinary.max()), float(general.mean()), to_other)

    def _laid_out(self, graph: Graph) -> _Layout:
        layout, made = self._layout, len(self._rows)
        if layout is None or layout.entities is not graph.entities or layout.made != made:
            keys = array("q", b"".join(self._keys.pieces(graph.entities)))
            rows = np.fromiter(map(self._rows.get, keys, repeat(-1)), np.intp, len(keys))
            rows[rows >= made] = -1
            counts = np.array([len(entity.observations) or 1 for entity in graph.entities.values()], np.intp)
            layout = self._layout = _Layout(graph.entities, made, rows, np.flatnonzero(rows < 0), counts)
        return layout

    def _catch_up(self, graph: Graph, wait_seconds: float) -> None:
        with self._lock:
            if not self._is_working():
                try:
                    files = encoder.find_model()
                except ModelError as error:
                    self._fault = str(error)
                    return
                if files is None and not encoder.may_download():
                    self._fault = f"to search by meaning too, download the model with `{encoder.download_command()}`."
                    return
                if self._fault and self._worker and time.monotonic() < self._began + _RETRY_SECONDS:
                    return
                if self._worker is None:
                    self._fault = None
                self._began = time.monotonic()
                self._worker = threading.Thread(
                    target=self._attempt,
                    args=[lambda: self._make_vectors(graph, files or encoder.download_model())],
                    name="graphmind-vectors",
                    daemon=False,
                )
                self._worker.start()
        # A model that failed once is tried again without keeping anyone waiting.
        if self._worker and not self._fault:
            self._worker.join(max(self._began + wait_seconds - time.monotonic(), 0))

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
            self._fault = None
        except ModelError as error:
            self._fault = str(error)
        except Exception as error:  # The libraries share no narrower type.
            self._fault = encoder.unusable(error)

    def _keep(self, vectors: dict[int, bytes]) -> None:
        if not vectors:
            return
        new = np.frombuffer(b"".join(vectors.values()), np.int8).reshape(len(vectors), -1)
        start, end = len(self._rows), len(self._rows) + len(new)
        if end > len(self._vectors):
            grown = np.zeros((end + end // 4, new.shape[1]), np.int8)
            grown[:start] = self._vectors[:start].reshape(start, new.shape[1])
            self._vectors, self._lengths = grown, np.resize(self._lengths, len(grown))
        self._vectors[start:end] = new
        self._lengths[start:end] = np.sqrt(np.einsum("ij,ij->i", new, new, dtype=np.float32))
        # Last, so that a question on another thread never sees a row that is not filled yet.
        self._rows.update(zip(vectors, range(start, end), strict=True))
        if self._zero is None and all(_key(text) in self._rows for text in (*_ORDINARY_PROMPTS, *_GENERAL_QUESTIONS)):
            prompts, questions = (
                self._vectors[rows] / self._lengths[rows, None]
                for rows in map(self._rows_of, (_ORDINARY_PROMPTS, _GENERAL_QUESTIONS))
            )
            # Models differ in how similar they find unrelated sentences.
            self._zero = float((prompts @ questions.T).mean())

    def _rows_of(self, sentences: list[str]) -> list[int]:
        return [self._rows[_key(text)] for text in sentences]


def _packed(vector: Scores) -> bytes:
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).data)


def _sentences(name: str, entity: Entity) -> Iterator[str]:
    return (f"{name}: {text}" for text in entity.searched_texts() or [entity.type])


def _keys(name: str, entity: Entity) -> bytes:
    return array("q", map(_key, _sentences(name, entity))).tobytes()


def _key(sentence: str) -> int:
    return xxhash.xxh3_64_intdigest(sentence.encode()) >> 1


class VectorCache:
    """The vectors of graphs that are searched together. A cache that cannot be read or written is passed over.

    It is in the user's cache folder, since reading a graph creates nothing beside it.
    """

    def __init__(self, graphs: list[Path]) -> None:
        name = "-".join(digest_of([os.fsencode(os.path.realpath(graph))]) for graph in graphs)
        self._path = platformdirs.user_cache_path("graphmind", appauthor=False) / "vectors" / f"{name}.db"

    def read(self, model: str, keys: Iterable[int]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        with suppress(OSError, sqlite3.Error), self._open() as database:
            wanted = "SELECT value, vector FROM json_each(?) AS wanted JOIN vectors ON vectors.key = wanted.value"
            found.update(database.execute(f"{wanted} WHERE model = ?", (str(list(keys)), model)))
        return found

    def write(self, model: str, vectors: dict[int, bytes]) -> None:
        with suppress(OSError, sqlite3.Error), self._open() as database:
            rows = ((key, model, vector) for key, vector in vectors.items())
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def erase(self) -> list[Path]:
        """Erases this cache, and each that this graph shares with another."""
        erased = list(self._path.parent.glob(f"*{self._path.stem}*.db*"))
        for path in erased:
            path.unlink()
        return erased

    @contextmanager
    def locked(self) -> Iterator[None]:
        import filelock

        with reporting("write", self._path):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with filelock.FileLock(self._path.with_suffix(".lock")):
                yield

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # A vector gives away much of its text.
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, model TEXT, vector BLOB)")
            yield database
