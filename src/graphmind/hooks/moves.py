"""Following a repository that was moved or renamed, so that it keeps its chats and its private memory.

A project is known by its folder. A move keeps the inode and the change time of a file that git never rewrites, which no
copy or clone has. So these tell a moved repository from another one, and nothing is written into it.
"""

import os
from contextlib import suppress
from pathlib import Path

from graphmind import settings
from graphmind.graph_location import private_graph_at
from graphmind.hooks import state
from graphmind.memory.storage.files import side_folder
from graphmind.project import note_owner


def follow(main: Path) -> None:
    """Notes where a main checkout is, and takes over what belonged to the folder that it has left."""
    with suppress(OSError):
        status = (main / ".git/description").stat()
        identity = f"{status.st_ino}-{status.st_ctime_ns}"
        former = Path(state.read(_note_on(identity)) or main)
        # Once another repository has been in that folder, what is kept for it may be that one's.
        is_own = former != main and state.read(_note_on(str(former))) == identity
        if is_own and (not former.exists() or former.samefile(main)):
            _move_graph(private_graph_at(former), private_graph_at(main))
            note_owner(former, main)
        for key, value in (identity, str(main)), (str(main), identity):
            if state.read(_note_on(key)) != value:
                state.write(_note_on(key), value)


def _note_on(key: str) -> Path:
    """Returns the note with a repository's last folder, or with a folder's last repository."""
    return settings.data_folder() / "repositories" / state.digest(key)


def _move_graph(old: Path, new: Path) -> None:
    if os.path.lexists(old) and not os.path.lexists(new):
        new.parent.mkdir(parents=True, exist_ok=True)
        old.rename(new)
        with suppress(FileNotFoundError):
            side_folder(old).rename(side_folder(new))
