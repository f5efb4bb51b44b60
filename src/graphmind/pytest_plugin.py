"""The `replay` marker of pytest, which puts a test inside a `graphmind.replay` block with a file named after it.

pytest loads this for every suite, so it imports nothing more until a test has the marker.
"""

import re
import zlib
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from graphmind.proxy.replay.block import Replay

_BLOCK = "_graphmind_block"
_LONGEST_NAME = 120


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("graphmind").addoption(
        "--replay-record",
        choices=["all", "changed", "accept"],
        help="Update the files of tests marked `replay`: record all again, call the model only where a test has "
        "changed, or accept the new requests and keep the answers.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "replay(path=None, ignore=(), allow=(), recorded=()): answer the test's requests from its recording"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> None:
    # A test's own fixtures may make its client, or call the model. Wider ones belong to no one test.
    if fixturedef.scope == "function":
        _open(request.node)


# The older kind of wrapper, which every pytest knows.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    __tracebackhide__ = True
    try:
        block = _open(item)
    except Exception as error:
        # The test must not run, since it would call the real model.
        item.runtest = partial(_raise, error)  # type: ignore[method-assign]
        block = None
    outcome = yield
    if block:
        try:
            block.conclude(outcome.excinfo and outcome.excinfo[1])
        except Exception as error:
            outcome.force_exception(error)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, Any, None]:
    yield
    # Last, since a fixture may put back a variable as it found it inside the block.
    if block := vars(item).pop(_BLOCK, None):
        block.close()


def _raise(error: Exception) -> None:
    __tracebackhide__ = True
    raise error.with_traceback(None)


def _open(item: pytest.Item) -> "Replay | None":
    __tracebackhide__ = True
    if _BLOCK not in vars(item) and (marker := item.get_closest_marker("replay")):
        from graphmind.proxy.replay.block import replay

        options: dict[str, Any] = {"record": item.config.getoption("replay_record") or False} | dict(marker.kwargs)
        given = marker.args[0] if marker.args else options.pop("path", None)
        path = item.path.parent / (given or Path("recordings", item.path.stem, _file_name(item)))
        vars(item)[_BLOCK] = replay(path, **options).__enter__()
    return vars(item).get(_BLOCK)


def _file_name(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    safe = re.sub(r"[^\w.\[\]-]", "-", name, flags=re.ASCII)[:_LONGEST_NAME]
    # Two parameters must not share a file, also where the disk does not tell capitals apart.
    is_distinct = safe == name and not re.search(r"\[.*[A-Z]", name)
    return f"{safe}.jsonl" if is_distinct else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}.jsonl"
