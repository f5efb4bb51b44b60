"""Finding, reading and replacing a file that editors, git and other processes also use."""

import errno
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import xxhash

from graphmind import committed, deadline
from graphmind.errors import StoreError
from graphmind.memory.limits import FILE_LIMIT, MAX_FILE_BYTES
from graphmind.project import checkout_around

T = TypeVar("T")

LOCK_SECONDS = 60
_WRITE_BYTES = 2**21


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int


@contextmanager
def reporting(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename and Path(error.filename) != path else ""
        raise StoreError(f"Cannot {action} {path}: {error.strerror or error}{where}. Nothing was changed.") from None


def check_links(path: Path) -> None:
    if problem := committed.link_problem(path):
        raise StoreError(f"Cannot use {path}: {problem}")


def digest_of(pieces: Iterable[bytes]) -> str:
    digest = xxhash.xxh3_128()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def stamp_of(path: Path) -> Stamp | None:
    """Returns what tells this state of the file from any later one; None while only its content can."""
    now = time.time_ns()
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    # Two writes within one tick of the file system's clock get the same time. Some clocks tick in whole seconds.
    tick = 30_000_000 if status.st_mtime_ns % 10**9 else 2_100_000_000
    if abs(now - status.st_mtime_ns) < tick or abs(now - status.st_ctime_ns) < tick:
        return None
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def pieces_of(path: Path) -> Iterator[bytes]:
    """Yields the content piece by piece. A missing file has none."""
    check_links(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a plain file")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is over {FILE_LIMIT}")
        file = retry_on_windows(lambda: path.open("rb", buffering=0))
    except FileNotFoundError:
        return
    with file:
        while piece := file.read(2**18):
            yield piece


def retry_on_windows(action: Callable[[], T]) -> T:
    """Returns the result of `action`, which Windows may refuse for a moment while another program has the file open."""
    for pause in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def side_folder(graph: Path) -> Path:
    """Returns the folder of the lock, the history and files being written. It tells git to ignore it."""
    return graph.with_name(f".{graph.name}.local")


def can_lock(graph: Path) -> bool:
    """Whether `locked` would work without creating anything."""
    return os.access(side_folder(graph) / "lock", os.W_OK)


@contextmanager
def locked(graph: Path) -> Iterator[None]:
    """Keeps other writers out. The path must be the real one, or a symlink would let a second writer in."""
    import filelock

    folder = side_folder(graph)
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if not graph.parent.stat().st_mode & stat.S_ISVTX:  # In a folder such as /tmp, users do not share.
            copy_permissions(graph.parent, folder)
    # A cloned repository could bring links that lead our writes to any of the user's files.
    if link := next((path for path in (folder, *folder.iterdir()) if path.is_symlink()), None):
        raise OSError(errno.ELOOP, "a side file is a symbolic link; remove it", str(link))
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_bytes(b"*\n")
    seconds = deadline.timeout(LOCK_SECONDS)
    try:
        # The folder decides who may write; the lock must not be the private file of whoever came first.
        with filelock.FileLock(folder / "lock", mode=0o666).acquire(seconds, poll_interval=0.003):
            for leftover in folder.glob("*.tmp"):
                leftover.unlink(missing_ok=True)
            yield
    except filelock.Timeout:
        raise OSError(errno.EBUSY, f"another process has held its lock for {seconds:.0f} seconds") from None


def copy_permissions(model: Path, path: Path) -> None:
    """Gives `path` the owner and mode of `model`, as far as this user and this file system can."""
    with suppress(OSError):
        status = model.stat()
        if sys.platform != "win32":
            with suppress(OSError):
                os.chown(path, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        path.chmod(stat.S_IMODE(status.st_mode))


def create_with_permissions(model: Path, path: Path) -> None:
    """Creates an empty file that is at no moment more readable than `model`."""
    path.touch(0o600 if model.exists() else 0o666, exist_ok=False)
    copy_permissions(model, path)


@contextmanager
def staged(target: Path, pieces: Iterable[bytes], folder: Path) -> Iterator[tuple[Path, str]]:
    """Gives a file in `folder` that durably holds the next content of `target`, and its digest."""
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "Permission denied: the file is read-only")
    path = folder / f"{os.urandom(8).hex()}.tmp"
    try:
        create_with_permissions(target, path)
        with path.open("wb", buffering=_WRITE_BYTES) as file:
            digest = digest_of(_written(pieces, file))
            file.flush()
            os.fsync(file.fileno())
        yield path, digest
    finally:
        path.unlink(missing_ok=True)


def _written(pieces: Iterable[bytes], file: BinaryIO) -> Iterator[bytes]:
    size = sent = 0
    for piece in pieces:
        if size + len(piece) > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it would be over {FILE_LIMIT}")
        if sys.platform == "linux" and size + len(piece) - sent > _WRITE_BYTES:
            # This makes Linux start writing to the disk now, so the final `fsync` has less to wait for.
            file.flush()
            with suppress(OSError):
                os.posix_fadvise(file.fileno(), sent, size - sent, os.POSIX_FADV_DONTNEED)
            sent = size
        size += len(piece)
        file.write(piece)
        yield piece


def replace(target: Path, source: Path) -> None:
    with _freed_later(target):
        retry_on_windows(lambda: source.replace(target))
        # Windows and some network file systems cannot sync a folder.
        with suppress(OSError):
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


@contextmanager
def _freed_later(path: Path) -> Iterator[None]:
    """Holds a large file open, and then closes it on another thread. Whoever lets go last waits while it is freed."""
    if sys.platform == "win32" or not path.exists() or path.stat().st_size < _WRITE_BYTES:
        yield
        return
    with ExitStack() as holding:
        holding.enter_context(path.open("rb", buffering=0))
        yield
        with suppress(RuntimeError):  # No thread starts while the interpreter exits.
            threading.Thread(target=holding.pop_all().close).start()


def further_up(path: Path) -> Path | None:
    """Returns the nearest file of the same name in a folder above, within the same git repository."""
    if top := checkout_around(path.parent):
        above = (folder / path.name for folder in path.parent.parents if folder.is_relative_to(top))
        return next(filter(os.path.isfile, above), None)
    return None


def misplaced_note(path: Path, started: bool = False) -> str | None:
    """Returns what to tell a caller whose file is missing, or was until this write, if the repository has another."""
    if (other := further_up(path)) is None:
        return None
    state = "was missing, and this write started it" if started else "is missing"
    return f"{path} {state}. The repository has a memory further up: {other}. To use it, give --file or GRAPHMIND_FILE."
