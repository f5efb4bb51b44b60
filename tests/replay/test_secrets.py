"""The values of a program's own secret variables, which no pattern would know."""

import os
from pathlib import Path
from urllib.parse import quote

import pytest

import graphmind
from graphmind.record.process import process
from graphmind.redaction.known import secrets_in
from tests.replay.driving import exported, functions, record, replay

SECRETS = {
    "WEATHER_API_KEY": "sunny-meadow",
    "DB_PASSWORD": 'two "quoted" wörds',
    "CRM_TOKEN": "a1b2c3d4",
    "STRIPE_KEY": "plainlowercaseletters",
    "client_secret": "p@ss/w0rd+x",
    "SMTP_PASS": "swordfish",
}
TELLS = """
    import graphmind
    def issue_refund(**_):
        said = " ".join(f"API key {os.environ[name]} is invalid" for name in NAMES)
        raise ValueError(f"{said} at /?k={urllib.parse.quote(os.environ['client_secret'], safe='')}")
    def caught(**arguments):
        try:
            graphmind.tool(issue_refund)(**arguments)
        except ValueError as error:
            return {"error": str(error)}
    work(TOOLS | {"issue_refund": caught})
    issue_refund()
""".replace("NAMES", str(list(SECRETS)))


def leaked(text):
    words = ["sunny-meadow", "quoted", "a1b2c3d4", "plainlowercase", "w0rd", "swordfish"]
    return [word for word in words if word in text]


def test_they_are_in_no_part_of_a_run_which_replays_with_other_values(history):
    record(TELLS, env=SECRETS, code=1)
    stored = exported(run := history.run())
    assert "API key [redacted] is invalid" in stored
    assert leaked(stored) == []
    said = replay(run, TELLS, env={name: f"{value}-2" for name, value in SECRETS.items()}, code=1).stderr
    assert "Replayed 3 of 3" in said
    assert "The original failure came again" in said


def test_those_of_a_dotenv_file_count_too(history):
    Path(".env").write_text("".join(f"{name}='{value}'\n" for name, value in SECRETS.items()), "utf-8")
    loads = "\n    import graphmind, dotenv; graphmind.tool(print)(); graphmind.flush(); dotenv.load_dotenv('.env')"
    record(loads + TELLS, code=1)
    assert leaked(exported(history.run())) == []


def test_they_are_not_in_a_tests_file_even_if_set_inside_the_block(monkeypatch):
    with pytest.raises(ValueError), graphmind.replay("test.jsonl", record=True):
        for name, value in SECRETS.items():
            monkeypatch.setenv(name, value)
        functions()["ask"](said := " or ".join([*map(os.environ.get, SECRETS), quote(SECRETS["client_secret"], "")]))
        raise ValueError(said)
    process.close()
    assert leaked(Path("test.jsonl").read_text("utf-8")) == []


@pytest.mark.parametrize(
    ("name", "value", "found"),
    [
        ("DATABASE_URL", "postgres://shop:t0p%40secret@db/shop", {"t0p%40secret", "t0p@secret"}),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/T1/B2/abcdefghijklmnopqrst", {"abcdefghijklmnopqrst"}),
        ("AWS_SECRET_ACCESS_KEY", "/aB3dE6gH9/jK2mN5pQ8", {"/aB3dE6gH9/jK2mN5pQ8"}),
        ("POSTGRES_PASSWORD", "postgres", set()),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/Shop/key.json", set()),
        ("PWD", "/home/Shop 2/Agent", set()),
        ("PROJECT_KEY", "marketing", set()),
        ("MAX_TOKENS", "1000000", set()),
        ("TOKEN_URL", "https://example.com/token", set()),
        ("OPENAI_API_KEY", "none", set()),
    ],
)
def test_which_variables_are_secret(name, value, found):
    assert set(secrets_in(name, value)) == found
