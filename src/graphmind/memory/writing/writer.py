"""Saving a change to one of the memory's files or to several, unless it would give something away."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar, cast

from graphmind.errors import InputError, NotFoundError, StoreError
from graphmind.memory import answers
from graphmind.memory.answers import noted
from graphmind.memory.facts import credentials
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Scope
from graphmind.memory.scopes import refuse_personal
from graphmind.memory.storage import files
from graphmind.memory.storage.delta import Delta, difference
from graphmind.memory.storage.history import Purpose
from graphmind.memory.storage.store import GraphFile, Guard
from graphmind.memory.writing import changes

A = TypeVar("A", bound=Mapping[str, Any])
Edit = Callable[[Graph], tuple[Graph, A]]

_UNDO = "undo_change"


class Writer:
    def __init__(self, stores: Mapping[Scope, GraphFile]) -> None:
        self.stores = stores

    def change(self, tool: str, edits: Mapping[Scope, Edit[A]], *, share: bool) -> A:
        """Makes all the edits or none, and returns the first one's answer.

        Only with `share` may a personal name or fact be written to the project's file.
        """
        own = {} if share else self.own_graphs()
        guards = {scope: partial(_guard, tool, own if scope == "project" else {}) for scope in edits}

        def trial(scope: Scope) -> Delta:
            graph = self.stores[scope].graph()
            guards[scope](graph, delta := difference(graph, edits[scope](graph)[0]))
            return delta

        # Several edits are tried first, so that a refusal comes before any file is written.
        joint = os.urandom(8).hex() if len(edits) > 1 and all([*map(trial, edits)]) else None
        found = []
        with ExitStack() as on_failure:
            for scope, edit in edits.items():
                answer, delta = _save(self.stores[scope], tool, edit, guards[scope], joint)
                on_failure.callback(_take_back, self.stores[scope], delta)
                found.append(answer)
            on_failure.pop_all()
        return found[0]

    def undo(self, scope: Scope, number: int | None) -> answers.Undone:
        """Reverses a change, by default the last, and its other half if it was made to both files."""
        own = self.stores[scope]
        change = own.last_change() if number is None else changes.find(own.changes(), number)[0]
        if change is None:
            raise NotFoundError("There is no change to undo: the history is empty.")
        halves = {scope: change.id}
        for other, store in self.stores.items() if change.joint else ():
            for half, is_undone in changes.with_undone(store.changes()) if other != scope else ():
                if half.joint == change.joint and half.delta and not is_undone:
                    halves[other] = half.id
        edits = {each: partial(self._reverse, each, id, each != scope) for each, id in halves.items()}
        answer = self.change(_UNDO, edits, share=True)
        if len(halves) > 1:
            answer["message"] += " It was made to both files, and is undone in both."
        elif change.joint:
            answer["message"] += " It was made to both files, and is undone only in this one."
        return answer

    def own_graphs(self) -> dict[Scope, Graph]:
        """Returns those besides the project's. A broken one does not stop writes to the project's."""
        graphs: dict[Scope, Graph] = {}
        for scope, store in self.stores.items():
            with suppress(StoreError):
                if scope != "project":
                    graphs[scope] = store.graph()
        return graphs

    def _reverse(self, scope: Scope, number: int, is_other: bool, graph: Graph) -> tuple[Graph, answers.Undone]:
        try:
            return changes.undo(graph, self.stores[scope].changes(), number)
        except InputError as error:
            if not is_other:
                raise
            raise InputError(f"This change was also made to the {scope} file. {error}") from None


def _guard(tool: str, own: Mapping[Scope, Graph], graph: Graph, delta: Delta) -> None:
    written = list(delta.new_texts())
    credentials.refuse((text for _, text in written), is_undo=tool == _UNDO)
    refuse_personal(written, graph, own)


def _save(store: GraphFile, tool: str, edit: Edit[A], guard: Guard, joint: str | None) -> tuple[A, Delta]:
    missing = not os.path.exists(store.path)  # noqa: PTH110 (`Path.exists` raises where a folder is closed)
    answer, delta = store.change(tool, edit, lambda answer: changes.purpose_of(answer, joint), guard)
    if found := credentials.shown(delta.added.retired_texts()):
        warning = f"A retired fact stays in the memory's file, and this holds a credential: {found}."
        answer = cast(A, {**answer, "warning": f"{warning} To erase it, {credentials.HOW_TO_PURGE}."})
    return noted(answer, files.misplaced_note(store.path, started=bool(delta)) if missing else None), delta


def _take_back(store: GraphFile, delta: Delta) -> None:
    last = store.own_change()
    purpose = Purpose(undoes=last.id if last else None)
    store.change(_UNDO, lambda graph: (changes.without(graph, delta), None), lambda _: purpose)
