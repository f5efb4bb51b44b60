"""Under `record`, a tool's error that a real framework caught is a failure."""

import os
import shutil
from pathlib import Path

import pytest

from tests.frameworks.setups import Setup, install
from tests.live.conftest import history  # noqa: F401
from tests.replay.conftest import model  # noqa: F401
from tests.support import cli

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.mark.parametrize(
    ("script", "packages", "errors"),
    [
        ("with_strands.py", "strands-agents[openai]==1.72.0", ["RuntimeError"]),
        ("with_vercel.mjs", "ai@6.0.347 @ai-sdk/openai@3.0.141 zod@4.6.7", ["RangeError"] * 2),
        ("with_vercel.mjs", "ai@7.1.21 @ai-sdk/openai@4.0.145 zod@4.6.7", ["RangeError"] * 2),
    ],
    ids=["Strands", "Vercel 6", "Vercel 7"],
)
def test_a_caught_error_is_the_tools_failure(script, packages, errors, tmp_path, history):  # noqa: F811
    program = install(Setup("", script, packages), tmp_path)
    agent = shutil.copy(Path(__file__).with_name(script), tmp_path)
    cli("record", "--", program, agent, env=os.environ | {"OPENAI_API_KEY": "a-key-for-the-scripted-model"})
    assert history.run()["status"] == "ok"
    assert history.errors() == [("tool:issue_refund", name, "refund limit exceeded: 900 > 500") for name in errors]
