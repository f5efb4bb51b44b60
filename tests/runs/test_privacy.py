"""Credentials, hidden payloads and the size limit."""

import json
from pathlib import Path

import pytest

from graphmind.intake.files import archive
from graphmind.runs.payloads import masking
from graphmind.runs.payloads.masking import mask
from tests.runs.desk import Desk, everything
from tests.spans import llm, run_id, span, tool

# Made up, and put together here so that scanners do not take them for real ones.
SECRET = "Zq8" + "xT4mW9vB2nK7" * 3
PLANTED = [
    {"api_key": SECRET},
    {"headers": {"Authorization": SECRET, "X-Api-Key": SECRET}},
    {"dbPassword": SECRET, "client_secret": [SECRET], "OPENAI_API_KEY": SECRET, "token": SECRET, "APIKey": SECRET},
    {"headers": [["authorization", SECRET], {"name": "Cookie", "value": SECRET}]},
    {"body": json.dumps({"inner": json.dumps({"password": f'with "quotes" {SECRET}'})})},
    f'cut short: {{"user": "a", "password": "two words {SECRET}',
    f'escaped: {{\\"access_token\\": \\"{SECRET}\\"}}',
    f"{{'api_key': '{SECRET}'}} Client(api_key='{SECRET}')",
    f"curl -H 'Authorization: Basic {SECRET}' https://x.example/?api_key={SECRET}&page=2",
    f"Bearer {SECRET}",
    f"password: {SECRET}",
    f"export AWS_SECRET_ACCESS_KEY={SECRET}",
    f"postgresql://app:{SECRET}@db/shop",
    f"key sk-{SECRET}, sk-ant-api03-{SECRET},\nsk-proj-{SECRET} ghp_{SECRET} hf_{SECRET} AIza{SECRET} xoxb-{SECRET}",
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.{SECRET}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----",
    {f"sk-{SECRET}": "as a key"},
    *(
        {key: SECRET}
        for key in "PGPASSWORD apiKeys secrets cookies oauth_token X-Vault-Token OPENAI_KEY SECRET_KEY_BASE".split()
    ),
    ["psql", "--password", SECRET, "shop"],
    *(
        text.replace("%s", SECRET)
        for text in [
            "Authorization=Basic %s",
            "Client(api_key=b'%s')",
            "[('x-api-key', '%s')]",
            "postgres://u:ab@%s@h/db postgres://u:ab/%s@h/db",
            "\x1b[31msk-%s\\tsk-%s k%3Dsk-%s",
            "aws_secret_access_key = %s",
            "export NPM_TOKEN=%s",
            "login --password %s",
            "login --token %s",
            "curl -u bob:%s",
            "Server=db;Pwd=%s;",
        ]
    ),
]
HARMLESS = [
    {
        "max_tokens": 256,
        "total_tokens": 9,
        "next_page_token": "abc123",
        "tokenizer": "bpe",
        "key": "ORD-1",
        "secretary": "Ana",
    },
    {
        "password_hint_shown": True,
        "has_password": False,
        "author": "Ana",
        "api_key": None,
        "authorization_url": "https://x.example",
    },
    {"properties": {"password": {"type": "string", "description": "The password"}}},
    {"token": "ETH", "tags": ["cookie", "recipe"], "prior_authorization": {"status": "denied"}},
    {"nextPageToken": "CgVpZDEyMzQ1Ng", "eos_token": "<|endoftext|>", "sort_key": "2026-01-01-a1"},
    "SyntaxError: Unexpected token: 'foo'. Missing credentials: AWS_PROFILE is not set; password = input()",
    {"required": ["password", "token"]},
    "The bearer of bad news forgot the password: please reset it. max_tokens=256",
    "a task-management-system-overview-2024 and sk-learn-compatible-estimators at https://x.example:8080/a@b",
    '{"spacing":   "kept", "key": 1}',
]


@pytest.mark.parametrize("value", PLANTED)
def test_a_credential_is_masked_and_masking_again_changes_nothing(sqlite_desk, value):
    sqlite_desk.send(tool("t", input=value))
    stored = sqlite_desk.instances("tool:search")[0]["input"]
    assert SECRET not in json.dumps(stored)
    assert "[redacted]" in json.dumps(stored)
    assert mask(stored) == stored


@pytest.mark.parametrize("value", HARMLESS)
def test_what_only_looks_like_a_credential_stays(sqlite_desk, value):
    sqlite_desk.send(tool("t", input={"value": value, "password": "x"}))
    assert sqlite_desk.instances("tool:search")[0]["input"] == {"value": value, "password": "[redacted]"}


def test_credentials_reach_no_file_index_export_or_answer(desk):
    key = f"sk-{SECRET}"
    attributes = {
        "http.request.header.authorization": SECRET,
        "session.id": key,
        "url": f"https://x.example?token={SECRET}",
    }
    desk.send(
        tool("t", name=key, input=PLANTED, output=PLANTED * 9, error=(key, key)),
        span("s", status=key, attributes=attributes),
        llm("m", model=key, response=key),
        app=key,
    )
    seen = [str(everything(desk.ask)).encode(), *archive.lines(desk.store, run_id())]
    seen += [file.read_bytes() for file in Path().glob("runs.db*")]
    assert not any(SECRET.lower().encode() in each.lower() for each in seen)
    with desk.store.reading() as reader:
        assert len(reader.session.find_words([SECRET.lower()], 2**62, 1)) == 0
        assert len(reader.session.find_words(["redacted"], 2**62, 1)) == 1


def test_masking_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_REDACT", "0")
    with Desk(tmp_path / "runs.db") as desk:
        desk.send(tool("t", input=PLANTED))
        assert desk.instances("tool:search")[0]["input"] == PLANTED


@pytest.mark.parametrize(("setting", "kept"), [("INPUTS", (None, "answer")), ("OUTPUTS", ("question", None))])
def test_payloads_can_be_hidden(tmp_path, monkeypatch, setting, kept):
    monkeypatch.setenv(f"GRAPHMIND_HIDE_{setting}", "1")
    with Desk(tmp_path / "runs.db") as desk:
        desk.send(tool("t", input="question", output="answer", attributes={"copy": "question answer", "retries": 2}))
        (instance,) = desk.workspace.runs.instances(run_id())
        assert instance.input == kept[0]
        assert instance.output == kept[1]
        assert instance.attributes == {"retries": 2}


def test_a_payload_over_the_limit_is_cut_and_marked(desk):
    desk.send(tool("t", input="small", output='"x" ' * 2_500_000))
    (instance,) = desk.workspace.runs.instances(run_id())
    assert instance.input == "small"
    assert instance.output["truncated"] is True
    assert "8 MB" in instance.output["note"]
    assert 4_000_000 < len(json.dumps(instance.output, separators=(",", ":"))) <= 8 * 1024 * 1024


def conversation_with(part):
    filler = [{"role": "user", "content": f"Order {number} has not arrived. " * 20} for number in range(12)]
    return [*filler, part, *filler]


PARTS_WITH_A_SECRET = [
    {"role": "tool", "content": "DB_PASSWORD=hunter2-Xk9"},
    {"name": "password", "value": "hunter2-Xk9" + " and more" * 600},
    {"api_key": {"note": "filler " * 700, "current": "hunter2-Xk9"}},
    {"kind": "Secret", "data": {"url": "hunter2-Xk9", "note": "filler " * 700}},
    {"command": ["mysql", "filler " * 700, "--password", "hunter2-Xk9"]},
    {"note": "filler " * 700, "password": "hunter2-Xk9"},
    {"postgres://app:hunter2-Xk9@db/shop": "filler " * 700},
    ["password", "hunter2-Xk9"],
]
WRAPPINGS = [
    lambda messages: messages,
    lambda messages: {"model": "m", "messages": messages},
    lambda messages: {"input.value": json.dumps({"messages": messages})},
    lambda messages: [[[[[[[[messages]]]]]]]],
    lambda messages: json.dumps(messages)[:-1],
    lambda messages: json.dumps([*messages, {"broken": "\ud83d"}]),
]


@pytest.mark.parametrize("part", PARTS_WITH_A_SECRET[:1] + PARTS_WITH_A_SECRET[5:7])
@pytest.mark.parametrize("wrap", WRAPPINGS[4:])
def test_a_long_text_that_only_looks_like_json_is_masked_as_text(part, wrap):
    assert "hunter2" not in mask(wrap(conversation_with(part)))


@pytest.mark.parametrize("part", PARTS_WITH_A_SECRET)
@pytest.mark.parametrize("wrap", WRAPPINGS[:4])
def test_a_message_is_masked_the_same_way_each_time_that_it_is_sent(part, wrap):
    wanted = json.dumps(wrap(conversation_with(masking._masked_value(part)))).replace(" ", "")
    assert "hunter2" not in wanted
    for _ in range(2):
        assert json.dumps(mask(wrap(conversation_with(part)))).replace(" ", "") == wanted


def test_a_conversation_without_a_secret_stays_the_same_object():
    request = {"input.value": json.dumps(conversation_with({"content": "def sign(key=None): ..."}), indent=1)}
    assert mask(request) is request


@pytest.mark.parametrize("secret", [f'"note": "ghp_{SECRET}", "note": "x"', f'"password": "{SECRET}", "password": ""'])
@pytest.mark.parametrize("shape", ["{%s}", '{%s, "text": "LONG"}', '[{"text": "LONG"}, {"inner": {%s}}]'])
def test_a_credential_under_a_repeated_key_is_not_kept(secret, shape):
    text = (shape % secret).replace("LONG", "filler " * 700)
    assert SECRET not in mask({"content": text})["content"]
    harmless = {"content": text.replace(secret, '"token": null, "token": 1')}
    assert mask(harmless) is harmless
