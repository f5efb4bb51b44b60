"""Where do two runs differ?"""

from collections.abc import Sequence
from contextlib import ExitStack

from graphmind.errors import InputError, NotFoundError
from graphmind.runs import answers
from graphmind.runs.filters import ALL_RUNS, parse_filter
from graphmind.runs.queries.context import QueryContext, why_nothing_was_found
from graphmind.runs.queries.refresh import fill_summaries, keep_if_free
from graphmind.runs.rows import RunRow, is_embedding
from graphmind.runs.store import Reader, Store
from graphmind.text.names import without_ids
from graphmind.text.wording import listed

# How far back the default pair is looked for.
_LATEST_RUNS = 200
_EMBEDDING = "an embedding call"


def compare_runs(
    context: QueryContext,
    run_a: str | None = None,
    run_b: str | None = None,
    app: str | None = None,
    ignore: Sequence[str] = (),
    store_a: Store | None = None,
    store_b: Store | None = None,
) -> answers.Comparison:
    """Compares two runs, or else an app's last two of the same root node. A run may be in a store of its own."""
    from graphmind.runs.compare.report import compare

    with ExitStack() as stack:
        stores = store_a or context.store, store_b or context.store
        readers = {store: stack.enter_context(store.reading()) for store in dict.fromkeys(stores)}
        reader_a, reader_b = (readers[store] for store in stores)
        if run_a is not None and run_b is not None:
            a, b = reader_a.run(run_a), reader_b.run(run_b)
        elif run_a is None and run_b is None:
            a, b = _default_pair(reader_a, app)
        else:
            raise InputError("It takes two runs to compare. Give both, or neither for an app's last two.")
        made = fill_summaries(reader_a, [a]), fill_summaries(reader_b, [b])
        comparison = compare((reader_a, a), (reader_b, b), context.links, ignore)
    for store, summaries in zip(stores, made, strict=True):
        if store is context.store:
            keep_if_free(store, summaries)
    return comparison


def _default_pair(reader: Reader, app: str | None) -> tuple[RunRow, RunRow]:
    """Returns the latest run that has an earlier one with the same root node, after that one.

    Batches of embeddings often run beside an agent, and are taken only if nothing else makes a pair.
    """
    if app is None:
        app = next((reader.app_of(run) for run in reader.select(ALL_RUNS).page(1)), None)
    of_app = parse_filter(app=app)
    runs = reader.select(of_app).page(_LATEST_RUNS)
    if len(runs) < 2:
        raise NotFoundError(
            why_nothing_was_found(reader, of_app) or f"The app {app!r} has only one run, and it takes two to compare."
        )
    by_root: dict[str, list[RunRow]] = {}
    for run in runs:
        alike = by_root.setdefault(root := _root_node(reader, run), [])
        alike.append(run)
        if len(alike) == 2 and alike[0] is runs[0] and root != _EMBEDDING:
            break
    for root in sorted(by_root, key=lambda root: root == _EMBEDDING):
        if len(by_root[root]) >= 2:
            return by_root[root][1], by_root[root][0]
    raise NotFoundError(
        f"No two of the latest runs of {app!r} have the same root node; they have {listed(list(by_root))}. "
        "Name the two runs to compare."
    )


def _root_node(reader: Reader, run: RunRow) -> str:
    """Returns what a run is a run of. Bare model calls are alike whatever the model, and so are runs with no root."""
    root = reader.first_row(run)
    if root is None or (root.parent and not root.meta.remote_parent and root.meta.kind != "agent"):
        return "none"
    if root.meta.kind == "llm":
        return _EMBEDDING if is_embedding(root) else "a model call"
    return without_ids(root.node)
