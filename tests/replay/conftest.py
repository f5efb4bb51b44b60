import os

import pytest

from tests.live.conftest import agents, debugger, history  # noqa: F401
from tests.replay.scripted_model import ScriptedModel
from tests.replay.world import World


@pytest.fixture(autouse=True)
def model(scratch_home, tmp_path, monkeypatch):
    """The only model that a test can reach: every provider's address is its own, and there are no real keys."""
    for name in list(os.environ):
        if name.upper().startswith(("OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "AZURE", "LANGSMITH", "LANGCHAIN")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    with ScriptedModel() as scripted:
        for name, value in scripted.variables.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)
