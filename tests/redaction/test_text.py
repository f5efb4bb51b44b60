"""Credentials in source code, settings and prose."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmind.redaction import holds_credential, mask_text
from graphmind.redaction.known import secrets_in
from graphmind.runs.payloads.privacy import Privacy
from graphmind.text.unicode import decomposed
from tests.redaction.corpus import HARMLESS, SECRETS, SHAPES, filled, leaks

each_shape = pytest.mark.parametrize("shape", [shape for shapes in SHAPES.values() for shape in shapes])
KEY = SECRETS["KEY"]


def stored(value):
    return json.loads(Privacy().payload(value))


@each_shape
def test_a_credential_is_masked_in_a_payload(shape):
    masked = stored({"file": filled(shape)})["file"]
    assert leaks(shape, masked) == []
    assert mask_text(masked) == masked
    assert holds_credential(filled(shape))


@pytest.mark.parametrize("text", HARMLESS)
def test_what_resembles_a_credential_stays(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("A=1\nDB_PASSWORD=p@ss;w0rd&x)\nB=2", "A=1\nDB_PASSWORD=[redacted]\nB=2"),
        ("Server=db;Password=p@ss,1;Encrypt=true", "Server=db;Password=[redacted];Encrypt=true"),
        ("GET /a?password=hunter2&page=2 HTTP/1.1", "GET /a?password=[redacted]&page=2 HTTP/1.1"),
        ("PGPASSWORD=hunter2 psql shop", "PGPASSWORD=[redacted] psql shop"),
        ("password: |\n  hunter2\nhost: db", "password: |\n  [redacted]\nhost: db"),
        ("db:\n  password: hunter2  # old\n  host: db", "db:\n  password: [redacted]  # old\n  host: db"),
        ("curl -H 'Cookie: a=1; b=2' https://x.example", "curl -H 'Cookie: [redacted]' https://x.example"),
        ('api_key: str = "abc"  # mine', 'api_key: str = "[redacted]"  # mine'),
    ],
)
def test_the_text_around_a_credential_stays(text, masked):
    assert mask_text(text) == masked


@pytest.mark.parametrize("text", [f"x sk-{KEY} x", f'x api_key = "{KEY}"', f"x https://shop:{KEY}@db"])
def test_a_credential_is_found_wherever_it_lies_in_a_long_text(text):
    for start in range(31_940, 32_010):
        assert stored("." * start + text) == "." * start + mask_text(text)


def test_a_very_long_credential_is_masked_to_its_end():
    assert mask_text(f"password={KEY * 3000} next") == "password=[redacted] next"
    assert mask_text(f'password="{KEY * 3000}" next') == 'password="[redacted]" next'


@pytest.mark.parametrize(
    "value",
    [
        {"kind": "Secret", "data": {"url": KEY}},
        {"Name": "DB_PASSWORD", "Value": KEY},
        {"auths": {"x.example": {"auth": KEY}}},
        [["cookie", f"a={KEY}"]],
        {"DB_PASS": KEY},
    ],
)
def test_a_credential_is_known_by_the_structure_around_it(value):
    assert KEY not in json.dumps(stored(value))


PIECES = [*"password api_key token Cookie sk- :// @ = : \" ' \\ \n | - < > ( [ { , ; a 1 İ".split(" "), " ", KEY]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_masking_only_ever_takes_text_out(text):
    position = 0
    for kept in mask_text(text).split("[redacted]"):
        position = text.index(kept, position) + len(kept)
    assert holds_credential(text) or mask_text(text) == text


@given(st.text("aé\u0301\u0316\u0345\u0f73\uff9e한ﬁ", max_size=20), st.integers(1, 40))
def test_text_is_decomposed_as_unicode_says(text, times):
    assert decomposed(text * times) == unicodedata.normalize("NFKD", text * times)


@pytest.mark.parametrize(
    "value",
    [
        {"cookie": "chocolate chip"},
        {"cookies": ["oatmeal", "sugar"]},
        {"cookies": 12},
        {"authorization": "approved by the manager"},
    ],
)
def test_a_headers_name_in_its_everyday_meaning_stays(value):
    assert stored(value) == value


@pytest.mark.parametrize(
    "value",
    [{"cookie": "sid=abc"}, {"cookie": KEY}, {"cookies": [KEY]}, {"authorization": "Bearer opensesame"}],
)
def test_the_header_itself_does_not(value):
    assert set(stored(value).values()) == {"[redacted]"}


@pytest.mark.parametrize(
    "text", ["password: Summer2024Rain", "password: Sha256x9Qz", "PASS: k3J9x2Lq8Z", "DB_PASS=base64"]
)
def test_a_password_with_words_and_numbers_is_no_type(text):
    assert mask_text(text).endswith("[redacted]")


@pytest.mark.parametrize(
    "name", ["AWS_BEARER_TOKEN_BEDROCK", "API_KEY_SEARCH", "SECRET_KEY_JWT", "PASSWORD_DB", "DEVOPS_PAT", "OPENAI_KEY"]
)
def test_a_setting_may_name_its_credential_before_what_it_is_for(name):
    texts = [f"{name}={KEY}", f'{name} = "{KEY}"', f"- name: {name}\n  value: {KEY}", f"ENV {name} {KEY}"]
    for value in *texts, {name: KEY}, {"name": name, "value": KEY}:
        assert stored(value) == json.loads(json.dumps(value).replace(KEY, "[redacted]"))
    assert secrets_in(name, KEY) == [KEY]


@pytest.mark.parametrize(
    ("name", "value"),
    [("TOKEN_TTL", "3600000"), ("TOKEN_ENCODING", "cl100k_base"), ("API_KEY_ID", KEY), ("TOKEN_ADDRESS", KEY)],
)
def test_a_setting_that_is_only_about_a_credential_stays(name, value):
    for each in f"{name}={value}", {name: value}:
        assert stored(each) == each
    assert secrets_in(name, value) == []


@pytest.mark.parametrize(
    "value",
    [
        {"X-Vault-Token": [KEY]},
        {"auth": f"Basic {KEY}"},
        {"auth": ["shop", KEY]},
        {"rawHeaders": ["Host", "shop", "Authorization", f"Basic {KEY}", "X-Api-Key", KEY]},
        {"name": "Search", "key": "API_KEY", "value": KEY},
        {"openaiKey": KEY},
        f"use ABSKQmVkcm9ja0FQSUtleS1{KEY}+/{KEY}=",
        f"use bedrock-api-key-{KEY}+/{KEY}=",
        f"use jina_{KEY}",
    ],
)
def test_a_key_is_masked_in_a_list_after_a_scheme_and_by_its_prefix(value):
    assert KEY not in json.dumps(stored(value))


def test_a_list_of_columns_stays():
    columns = ["password", "address1", "token", "created at"]
    assert stored(columns) == columns


@pytest.mark.parametrize(
    "line", ["mysql -u root -p{} shop", "/usr/bin/curl -u me:{} https://shop.example", "sshpass -p {} ssh shop"]
)
def test_a_command_that_is_a_list_of_words_loses_its_password(line):
    given, masked = ({"command": line.format(each).split()} for each in ("swordfish", "[redacted]"))
    assert stored(given) == stored(masked) == masked
    assert json.loads(stored({"arguments": json.dumps(given)})["arguments"]) == masked
