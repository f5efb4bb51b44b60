import pytest

from tests.runs.desk import Desk


@pytest.fixture
def desk(db):
    with Desk(db) as opened:
        yield opened


@pytest.fixture
def sqlite_desk(tmp_path):
    """For what does not depend on the engine."""
    with Desk(tmp_path / "runs.db") as opened:
        yield opened
