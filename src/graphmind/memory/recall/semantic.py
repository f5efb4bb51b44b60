"""How near each fact is to a question in meaning. Vectors are made on a thread of their own, so no write waits."""

import os
import threading
import time
from array import array
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
import xxhash

from graphmind import installation
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import ChunkCache, Graph
from graphmind.memory.recall.encoder import Encoder, Vectors
from graphmind.memory.recall.index import Entities, Scores
from graphmind.memory.recall.ranking import around
from graphmind.memory.storage.vector_cache import VectorCache

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

# How long after work on vectors began a question still waits for it. Clients give up on a call after about a minute.
_WAIT_SECONDS = 30
_RETRY_SECONDS = 60
_BATCH, _SAVED_TOGETHER = 16, 256
# Models differ in how similar they find unrelated sentences, so these set the zero of the scale.
_UNRELATED = [
    "The kettle is on the second shelf.",
    "Glaciers move a few metres a year.",
    "Invoice 4417 was filed twice.",
    "A violin has four strings.",
    "The committee adjourned at noon.",
]
# From here up a fact is found by its meaning alone.
_RELATED = 0.25
_OF_MEANING, _OF_NEIGHBOURS_MEANING, _OF_PATH = 1.0, 0.3, 0.9


def fused(entities: Entities, by_words: Scores, similar: Scores, path_ends: list[int]) -> Scores:
    """Returns one score from both. A fact reached over relations is unlike the question, and loses nothing for it."""
    meaning = similar + _OF_NEIGHBOURS_MEANING * around(entities, similar)
    meaning[path_ends] = np.maximum(meaning[path_ends], _OF_PATH * meaning.max())
    scores = (by_words / (by_words.max() or 1) + _OF_MEANING * meaning).astype(np.float32)
    scores[(by_words == 0) & (similar < _RELATED)] = 0
    return scores


class Embeddings:
    """The vectors of a graph's facts."""

    def __init__(self, graph_paths: list[Path]) -> None:
        self._cache = VectorCache(graph_paths)
        self._keys = ChunkCache(_keys)
        self._model: tuple[Encoder, Vectors] | None = None
        self._rows: dict[int, int] = {}
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._began = 0.0
        self._fault: str | None = None

    def similarities(self, graph: Graph, query: str) -> tuple[Scores | None, list[str]]:
        """Returns a score from 0 to 1 for each fact, in the index's order, and what the caller should be told."""
        keys = array("q", b"".join(self._keys.pieces(graph.entities)))
        if not all(map(self._rows.__contains__, keys)):
            self._catch_up(graph)
        if self._model is None or not self._rows:
            return None, [f"Searched by words only: {self._fault or 'the embedding model is still loading.'}"]
        encoder, unrelated = self._model
        (question,) = encoder.encode([query])
        rows = np.fromiter(map(self._rows.get, keys, repeat(-1)), np.intp)
        zero = (unrelated @ question).mean()
        cosines = (self._vectors[: rows.max() + 1 or 1] @ question)[rows]
        similar = np.where(rows < 0, 0, np.maximum(cosines - zero, 0) / (1 - zero)).astype(np.float32)
        waiting = np.count_nonzero(rows < 0)
        cause = self._fault or "their vectors are still being made."
        return similar, [f"{waiting} of {len(rows)} facts were searched by words only: {cause}"] if waiting else []

    def _catch_up(self, graph: Graph) -> None:
        with self._lock:
            resting = self._fault and time.monotonic() < self._began + _RETRY_SECONDS
            if self._worker is None or not (self._worker.is_alive() or resting):
                self._began = time.monotonic()
                self._worker = threading.Thread(target=self._work, args=[graph], name="graphmind-vectors", daemon=False)
                self._worker.start()
        # A model that failed once is tried again without keeping anyone waiting.
        if not self._fault:
            self._worker.join(max(self._began + _WAIT_SECONDS - time.monotonic(), 0))

    def _work(self, graph: Graph) -> None:
        name = os.getenv("GRAPHMIND_SEMANTIC_MODEL") or DEFAULT_MODEL
        try:
            if self._model is None:
                encoder = Encoder(name)
                self._model = encoder, encoder.encode(_UNRELATED)
            self._fault = None
            self._embed(graph, self._model[0])
        except ImportError as error:
            self._fault = (
                f"GRAPHMIND_SEMANTIC needs Graphmind's extra `semantic`, which is not installed ({error}). "
                f"Run: {installation.install_command('semantic')}"
            )
        except Exception as error:  # The three libraries share no narrower type.
            self._fault = f"the embedding model {name} cannot be used ({' '.join(str(error).split())[:300]})."

    def _embed(self, graph: Graph, encoder: Encoder) -> None:
        sentences = (text for name, entity in graph.entities.items() for text in _sentences(name, entity))
        missing = {key: text for text in sentences if (key := _key(text)) not in self._rows}
        self._keep(self._cache.read(encoder.identity, missing))
        # Sentences of like length need the least padding.
        keys = sorted(missing.keys() - self._rows.keys(), key=lambda key: (len(missing[key]), key))
        made: dict[int, bytes] = {}
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            vectors = encoder.encode([missing[key] for key in batch]).astype(np.float16)
            made.update(zip(batch, map(bytes, vectors), strict=True))
            exiting = not threading.main_thread().is_alive()
            if len(made) >= _SAVED_TOGETHER or start + _BATCH >= len(keys) or exiting:
                self._cache.write(encoder.identity, made)
                self._keep(made)
                made = {}
            if exiting:
                return

    def _keep(self, vectors: dict[int, bytes]) -> None:
        if not vectors:
            return
        new = np.frombuffer(b"".join(vectors.values()), np.float16).reshape(len(vectors), -1)
        start, end = len(self._rows), len(self._rows) + len(new)
        if end > len(self._vectors):
            grown = np.zeros((end + end // 2, new.shape[1]), np.float32)
            grown[:start] = self._vectors[:start].reshape(start, new.shape[1])
            self._vectors = grown
        self._vectors[start:end] = new
        # Last, so that a question on another thread never sees a row that is not filled yet.
        self._rows.update(zip(vectors, range(start, end), strict=True))


def _sentences(name: str, entity: Entity) -> Iterator[str]:
    return (f"{name}: {text}" for text in entity.searched_texts() or [entity.type])


def _keys(name: str, entity: Entity) -> bytes:
    return array("q", map(_key, _sentences(name, entity))).tobytes()


def _key(sentence: str) -> int:
    return xxhash.xxh3_64_intdigest(sentence.encode()) >> 1
