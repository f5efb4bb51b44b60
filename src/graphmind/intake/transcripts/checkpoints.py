"""A reader as it stood at the end of a transcript, so that the next turn can be read without the earlier ones.

The reader holds the open turn's text, which is not masked. So a checkpoint is encrypted, with a key that is made from
the transcript itself. It is of no use to anyone who lacks that file, and it fails to open once the file is rewritten.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from graphmind import __version__
from graphmind.assistants.transcript import TranscriptReader
from graphmind.intake.transcripts import chat, parents
from graphmind.intake.transcripts.records import Position, RecordFile
from graphmind.runs import model

# The file has the byte up to which the transcript was read, then the nonce, and then the encrypted pickle.
_BYTE, _NONCE = slice(0, 8), slice(8, 20)


class Checkpoint(NamedTuple):
    position: Position
    pickled_reader: bytes
    # The fingerprints of the reports of what was still open.
    open_reports: set[int]

    def reader(self, new: TranscriptReader) -> TranscriptReader:
        """Returns the reader that takes the place of a new one, and moves their file to where it had stopped."""
        reader: TranscriptReader = pickle.loads(self.pickled_reader)
        reader.transcript.file, reader.transcript.parents_in = new.transcript.file, new.transcript.parents_in
        reader.transcript.file.skip_to(self.position)
        reader.resume()
        return reader


def load(path: Path, reader: TranscriptReader) -> Checkpoint | None:
    """Returns the checkpoint, if it was made from the start of this reader's file, and by this very program."""
    try:
        data = path.read_bytes()
        cipher = _cipher(reader, reader.transcript.file, int.from_bytes(data[_BYTE]))
        checkpoint: Checkpoint = pickle.loads(cipher.decrypt(data[_NONCE], data[_NONCE.stop :], None))
    except (OSError, ValueError, InvalidTag):
        return None
    return checkpoint


def save(path: Path, reader: TranscriptReader, checkpoint: Checkpoint) -> None:
    """Errors are ignored: without a whole checkpoint, the transcript is only read again from its start."""
    byte, nonce = checkpoint.position.byte, os.urandom(_NONCE.stop - _NONCE.start)
    with suppress(OSError):
        sealed = _cipher(reader, reader.transcript.file, byte).encrypt(nonce, pickle.dumps(checkpoint), None)
        path.write_bytes(byte.to_bytes(_BYTE.stop) + nonce + sealed)


def _cipher(reader: TranscriptReader, file: RecordFile, byte: int) -> AESGCM:
    # An install from git changes the pickled classes, and keeps the version.
    modules = sys.modules[type(reader).__module__], chat, parents, model
    program = __version__, sys.version, [Path(module.__file__ or "").stat().st_mtime_ns for module in modules]
    return AESGCM(hashlib.sha256(f"{program} {reader.path!r} {byte} ".encode() + file.identity(byte)).digest())
