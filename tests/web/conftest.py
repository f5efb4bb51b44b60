from tests.runs.conftest import desk  # noqa: F401
