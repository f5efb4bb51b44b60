"""Saving a change to the project's file, the personal one or both, unless it would give something away."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar, cast

from graphmind.errors import InputError, StoreError
from graphmind.memory import answers
from graphmind.memory.answers import noted
from graphmind.memory.facts import credentials
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Scope
from graphmind.memory.scopes import refuse_personal
from graphmind.memory.storage import files
from graphmind.memory.storage.delta import Delta, difference
from graphmind.memory.storage.history import Purpose
from graphmind.memory.storage.store import GraphFile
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
        personal = Graph() if share else self.personal_graph()
        guarded = {
            scope: partial(_guarded, edit, tool, personal if scope == "project" else Graph())
            for scope, edit in edits.items()
        }
        joint = None
        if len(guarded) > 1:
            # A trial, so that a refusal comes before either file is written.
            graphs = {scope: self.stores[scope].graph() for scope in guarded}
            deltas = [difference(graph, guarded[scope](graph)[0]) for scope, graph in graphs.items()]
            joint = os.urandom(8).hex() if all(deltas) else None
        found = []
        with ExitStack() as on_failure:
            for scope, edit in guarded.items():
                answer, delta = _save(self.stores[scope], tool, edit, joint)
                on_failure.callback(_take_back, self.stores[scope], delta)
                found.append(answer)
            on_failure.pop_all()
        return found[0]

    def undo(self, scope: Scope, number: int | None) -> answers.Undone:
        """Reverses a change, by default the last, and its other half if it was made to both files."""
        change, _ = changes.find(self.stores[scope].changes(), number)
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

    def personal_graph(self) -> Graph:
        """A broken personal file does not stop writes to the project's."""
        with suppress(StoreError):
            if "personal" in self.stores:
                return self.stores["personal"].graph()
        return Graph()

    def _reverse(self, scope: Scope, number: int, is_other: bool, graph: Graph) -> tuple[Graph, answers.Undone]:
        try:
            return changes.undo(graph, self.stores[scope].changes(), number)
        except InputError as error:
            if not is_other:
                raise
            raise InputError(f"This change was also made to the {scope} file. {error}") from None


def _guarded(edit: Edit[A], tool: str, personal: Graph, graph: Graph) -> tuple[Graph, A]:
    edited, answer = edit(graph)
    written = list(difference(graph, edited).new_texts())
    credentials.refuse((text for _, text in written), is_undo=tool == _UNDO)
    refuse_personal(written, graph, personal)
    return edited, answer


def _save(store: GraphFile, tool: str, edit: Edit[A], joint: str | None) -> tuple[A, Delta]:
    missing = not os.path.exists(store.path)  # noqa: PTH110 (`Path.exists` raises where a folder is closed)
    answer, delta = store.change(tool, edit, lambda answer: changes.purpose_of(answer, joint))
    if found := credentials.shown(delta.added.retired_texts()):
        warning = f"A retired fact stays in the memory's file, and this holds a credential: {found}."
        answer = cast(A, {**answer, "warning": f"{warning} To erase it, {credentials.HOW_TO_PURGE}."})
    return noted(answer, files.misplaced_note(store.path, started=bool(delta)) if missing else None), delta


def _take_back(store: GraphFile, delta: Delta) -> None:
    last = store.own_change()
    purpose = Purpose(undoes=last.id if last else None)
    store.change(_UNDO, lambda graph: (changes.without(graph, delta), None), lambda _: purpose)
