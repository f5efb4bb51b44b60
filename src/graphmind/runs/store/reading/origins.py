"""Where the stored runs come from, which decides who is shown them. A hook uses this, so it imports nothing slow."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache, cached_property
from typing import NamedTuple

from graphmind.project import RunScope, resolved, short_names
from graphmind.runs.store.database import Session


class Origin(NamedTuple):
    """The two columns of a run that have these names."""

    project: str
    chat: str


class Peers(NamedTuple):
    """The runs in which to look for what worked last time."""

    apps: frozenset[str]
    origins: frozenset[Origin]


class Origins:
    """What the counts of runs say of their apps and projects, at one moment."""

    def __init__(self, session: Session, scope: RunScope | None = None) -> None:
        self._scope = scope
        self._resolved = cache(resolved)
        key = "app, project, chat, source"
        self.hidden_runs = 0
        self._shown: list[tuple[str, Origin]] = []
        self._sources: list[str] = []
        for app, project, chat, source, count in session.execute(
            f"select {key}, sum(count) from run_counts group by {key}"
        ):
            if self.shows(project, chat):
                self._shown.append((app, Origin(project, chat)))
                self._sources.append(source)
            else:
                self.hidden_runs += int(count)

    def shows(self, project: str, chat: str) -> bool:
        return self._scope is None or self._scope.shows(self._resolved(project), is_chat=bool(chat))

    @property
    def are_all_chats(self) -> bool:
        """Whether there are runs, and each is a turn of a coding assistant's chat."""
        return bool(self._shown) and all(origin.chat for _, origin in self._shown)

    def apps(self, *, with_replays: bool = True) -> list[str]:
        found = zip(self._shown, self._sources, strict=True)
        return sorted(
            {self.app_name(app, *origin) for (app, origin), source in found if with_replays or source != "replay"}
        )

    def sources(self, app: str | None) -> set[str]:
        """Returns the sources of an app's runs, or of all runs."""
        found = zip(self._shown, self._sources, strict=True)
        return {source for (name, origin), source in found if app in (None, name, self.app_name(name, *origin))}

    def app_name(self, app: str, project: str, chat: str) -> str:
        """Returns what answers call a run's app."""
        return self.longer_names.get((app, Origin(project, chat)), app)

    @cached_property
    def longer_names(self) -> dict[tuple[str, Origin], str]:
        """A chat's app is its project's name. Where projects share one, each gets a longer one, such as `acme/api`."""
        by_app: defaultdict[str, list[Origin]] = defaultdict(list)
        for app, origin in self._shown:
            if origin.chat == "transcript" and origin.project:
                by_app[app].append(origin)
        names: dict[tuple[str, Origin], str] = {}
        for app, origins in by_app.items():
            folders = {origin: self._resolved(origin.project) for origin in origins} if len(origins) > 1 else {}
            if len(short := short_names(set(folders.values()))) > 1:
                names |= {(app, origin): short[folder] for origin, folder in folders.items()}
        return names

    def selected_by(self, app: str | None) -> tuple[str | None, frozenset[Origin] | None]:
        """Returns the stored app that a name stands for, and the origins to keep to. None is any."""
        if named := [key for key, name in self.longer_names.items() if name == app]:
            return named[0][0], frozenset(origin for _, origin in named)
        return app, frozenset(origin for _, origin in self._shown) if self.hidden_runs else None

    def peers(self, app: str, project: str, chat: str) -> Peers:
        """Returns a chat's project's chats, and for any other run those of its app that are in no other project."""
        own = self._resolved(project)
        if chat:
            return self.chats(own)
        of_app = (origin for name, origin in self._shown if name == app and not origin.chat)
        return Peers(frozenset([app]), frozenset(each for each in of_app if self._resolved(each.project) in (own, "")))

    def transcripts(self, project: str) -> Peers:
        """Returns the chats that a hook may quote. Anyone on this machine can send the others to `serve`."""
        return self.chats(project, ["transcript"])

    def chats(self, project: str, kinds: Collection[str] = ("transcript", "live")) -> Peers:
        found = [
            (app, origin)
            for app, origin in self._shown
            if project and origin.chat in kinds and self._resolved(origin.project) == project
        ]
        return Peers(frozenset(app for app, _ in found), frozenset(origin for _, origin in found))


def source_test(table: str, sources: Collection[str]) -> str:
    """Returns the SQL that tests a row for one of the sources, which are words of our own."""
    return f"{table}.source in ({', '.join(map(repr, sources))})"


def peers_test(peers: Peers) -> tuple[str, tuple[str, ...]]:
    """Returns the SQL that tests a row of `runs` for being among the peers, and its parameters."""
    test, origins = origin_test("runs", peers.origins)
    # SQL allows no empty list.
    apps = tuple(peers.apps) or ("",)
    return f"runs.app || '' in ({', '.join('?' * len(apps))}) and {test}", (*apps, *origins)


def origin_test(table: str, origins: Collection[tuple[str, str]]) -> tuple[str, tuple[str, ...]]:
    """Returns the SQL that tests a row for one of the origins, and its parameters. No index serves it."""
    # SQL allows no empty list, so it begins with a key that matches nothing.
    keys = ("", *(f"{chat}:{project}" for project, chat in origins))
    return f"{table}.chat || ':' || {table}.project in ({', '.join('?' * len(keys))})", keys
