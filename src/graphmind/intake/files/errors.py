"""Why a file gives no runs."""

from pathlib import Path

from graphmind.errors import InputError, StoreError


class UnknownFormatError(InputError):
    """The file is not a trace file. The import of a folder skips it."""


class NoRunsError(InputError):
    """The file is empty, or holds only metrics or ordinary log records. An import of several files skips it."""


class FileError(StoreError):
    def __init__(self, path: Path | str, cause: InputError | OSError) -> None:
        reason = f"{cause.strerror}." if isinstance(cause, OSError) else cause
        super().__init__(f"Cannot import {path}. {reason}")
        self.cause = cause
