"""The demo's two runs, and its graph."""

from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from graphmind.demo.agent import APP, handle_ticket, ticket_run
from graphmind.demo.shop import RefundLimitError, Shop
from graphmind.errors import Aborted, InputError, StoreError
from graphmind.record.process import process


def record(db: str | None, failing: bool) -> str:
    """Runs the agent once, and returns the run's id when all of it is stored."""
    process.configure(APP, db, source="demo")
    if (recorder := process.recorder) is None:
        raise InputError("The demo records two runs, which GRAPHMIND_DISABLED forbids. Unset it.")
    with suppress(RefundLimitError, Aborted), ticket_run() as run:
        run.set_output(handle_ticket(Shop(orders_version=2 if failing else 1)))
    if not recorder.flush():
        raise StoreError(recorder.trouble)
    process.close()
    return str(run.run_id)


def sample_graph(folder: Path) -> Path:
    path = folder / "graphmind.json"
    path.write_bytes(files(__package__).joinpath("graph.json").read_bytes())
    return path
