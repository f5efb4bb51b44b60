"""Holding prepared batches until all of their source has been read."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice

from graphmind.errors import StoreError
from graphmind.runs.store.writing.prepared import PreparedBatch

_IN_MEMORY = 8


@contextmanager
def spooled(batches: Iterable[PreparedBatch]) -> Iterator[tuple[int, Iterator[PreparedBatch]]]:
    """Reads all of the batches, and gives their number and the batches again. Most wait in a nameless file."""
    source = iter(batches)
    first = list(islice(source, _IN_MEMORY))
    if len(first) < _IN_MEMORY:
        yield len(first), iter(first)
        return
    import tempfile  # Slow to load, and a program that only records never gets here.

    with ExitStack() as cleanup:
        on_disk = 0
        try:
            file = cleanup.enter_context(tempfile.TemporaryFile())
            for batch in source:
                pickle.dump(batch, file)
                on_disk += 1
            file.seek(0)
        except OSError as error:
            with suppress(OSError):
                cleanup.close()  # It tries once more to write.
            raise StoreError(f"Cannot write a temporary file: {error.strerror}. TMPDIR names its folder.") from None
        yield len(first) + on_disk, chain(first, (pickle.load(file) for _ in range(on_disk)))
