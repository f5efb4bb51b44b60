from tests.runs.conftest import desk, sqlite_desk  # noqa: F401
