import gc
import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from graphmind.memory.recall import encoder
from tests.postgres import Postgres, programs

_OWN_ENVIRONMENT = dict(os.environ)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """No test sees the developer's settings or touches their stores."""
    for name in list(os.environ):
        if name.startswith(("GRAPHMIND_", "OTEL_", "MEMORY_FILE_PATH", "CLAUDE_", "CODEX_", "GEMINI_CLI_")):
            monkeypatch.delenv(name)
    for name in "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "WIN_PD_OVERRIDE_APPDATA":
        monkeypatch.setenv(name, str(tmp_path / "data"))
    monkeypatch.setenv("GRAPHMIND_DB", str(tmp_path / "runs.db"))
    monkeypatch.chdir(tmp_path)
    # Only a test that asks for `by_meaning` sees an embedding model, and no test downloads one by the way.
    monkeypatch.setenv("GRAPHMIND_SEMANTIC", "0")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def model_files():
    """The default model, downloaded once into the developer's own cache."""
    with mock.patch.dict(os.environ, {**_OWN_ENVIRONMENT, "GRAPHMIND_SEMANTIC_MODEL": ""}, clear=True):
        try:
            files = encoder.find_model()
            return files if files and "quantized" in files.weights.name else encoder.download_model()
        except encoder.ModelError as error:
            pytest.skip(f"needs the embedding model: {error}")


@pytest.fixture
def no_model(scratch_home, tmp_path, monkeypatch):
    """Default settings, on a machine that has no model and cannot download one."""
    monkeypatch.delenv("GRAPHMIND_SEMANTIC")
    for name in "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA":
        monkeypatch.setenv(name, str(tmp_path / "cache"))


@pytest.fixture
def by_meaning(model_files, no_model, monkeypatch):
    """Default settings, once the model has been downloaded."""
    monkeypatch.setenv("HF_HUB_CACHE", str(model_files.tokenizer.parents[3]))


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("needs PostgreSQL's server programs: on Debian, apt-get install postgresql")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def db(request, scratch_home, tmp_path, monkeypatch):
    """The location of an empty runs database, on each engine in turn. Commands use it unless told otherwise."""
    on_postgres = request.param == "postgres"
    location = request.getfixturevalue("postgres").new_database() if on_postgres else str(tmp_path / "runs.db")
    monkeypatch.setenv("GRAPHMIND_DB", location)
    return location


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected lives to the end, so the garbage collector need never walk through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """A test that may take half an hour starts first, so that the other workers do not wait for it at the end."""
    items.sort(key=lambda item: not any(mark.args[0] >= 1800 for mark in item.iter_markers("timeout")))


def pytest_itemcollected(item):
    if "postgres" in item.fixturenames:
        item.add_marker(pytest.mark.postgres)
    if item.get_closest_marker("postgres"):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # The tests must pass on a machine that cannot download the model.
    if report.skipped and os.getenv("CI") and "needs the embedding model" not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report
