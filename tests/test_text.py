"""The small things that many parts share, and that once disagreed."""

import json
import random
import string
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from graphmind.errors import InputError
from graphmind.failures.results import of_result
from graphmind.memory.facts import dates
from graphmind.runs.filters import parse_filter
from graphmind.runs.fixes.calls import ParsedCall
from graphmind.text import jsontext, names, shell, times, unicode, wording
from graphmind.text.json_stream import JsonStream, Malformed, TooLong

UUID = "6f8d2449-1c2b-4e0f-9a3d-7b5c1e9f0a42"


@pytest.mark.parametrize(
    "id",
    [UUID, UUID.upper(), UUID.replace("-", "_"), "call_qYvBnRtWxKpLmZsDfGhJcAe7", "toolu_01A09q90qw90lq917835lq9"],
)
def test_an_id_that_is_generated_is_so_in_a_name_too(id):
    assert names.looks_generated(id)
    assert names.without_ids(f"step {id}").endswith("{id}")


@pytest.mark.parametrize("id", [UUID, UUID.upper(), UUID.replace("-", "_")])
def test_a_uuid_is_one_however_it_is_spelled(id):
    assert names.is_uuid(id) and names.holds_uuid(f"run-{id}-0") and not names.is_uuid(f"run-{id}")


def test_nearly_every_call_id_of_a_provider_is_found_in_a_name():
    chance = random.Random(1)
    ids = ["".join(chance.choices(string.ascii_letters + string.digits, k=24)) for _ in range(2000)]
    assert sum(names.without_ids(f"call_{id}") != "call_{id}" for id in ids) <= 20


@pytest.mark.parametrize(
    "name", ["getUserByIDFromDatabaseV2", "OAuth2TokenIntrospectionV1", "S3ToGCSToBigQueryOperator", "a" * 30 + "z"]
)
def test_a_long_name_in_camel_case_is_no_id(name):
    assert names.without_ids(name) == name
    assert names.without_ids(f"call_{name}") == f"call_{name}"


def test_a_name_full_of_acronyms_is_no_id():
    assert names.without_ids("tool:ProcessPDFToCSVV2XLSXJob") == "tool:ProcessPDFToCSVV2XLSXJob"


def test_a_name_is_split_into_its_words():
    assert names.words_of("getHTTPUrl_2 x-api-key") == ["get", "HTTP", "Url", "2", "x", "api", "key"]


@pytest.mark.parametrize(
    ("since", "hours"),
    [("1.5h", 1.5), ("last week", 168), ("past 3 days", 72), ("90 min ago", 1.5), ("30s", 1 / 120), ("1 month", 744)],
)
def test_since_means_the_same_to_the_memory_and_to_runs(since, hours):
    expected = datetime.now(UTC) - timedelta(hours=hours)
    for found in datetime.fromisoformat(dates.start_of(since)), times.moment(parse_filter(since=since).since):
        assert timedelta(seconds=-1) <= found - expected < timedelta(seconds=20)


@pytest.mark.parametrize("since", ["soon", "7", "last", "999999y", "1790010112345"])
def test_both_refuse_the_same(since):
    for parse in dates.start_of, lambda text: parse_filter(since=text):
        with pytest.raises(InputError, match="`since` takes"):
            parse(since)


@pytest.mark.parametrize(
    ("line", "program"),
    [
        ("LC_ALL=C grep -r x .", "grep"),
        ("cd a && sudo timeout 5 /usr/bin/rg x", "rg"),
        ("CI=1 uv run .venv/bin/python3 -m pytest", "pytest"),
        ("echo 'a | grep b'", "echo"),
    ],
)
def test_the_program_is_found_behind_variables_and_launchers(line, program):
    assert shell.commands_in(line)[-1].program == program


@pytest.mark.parametrize("piece", ['\\"', "<<a ", "a", "\n"])
def test_a_long_line_whose_quotes_or_here_documents_never_close_is_read_in_one_pass(piece):
    call = ParsedCall("tool:Bash", {"command": f"cat <<EOF{piece * 500_000} > notes.txt"})
    assert call.commands[0].program == "cat"
    assert call.edits
    assert call.in_short().startswith("cat")


@pytest.mark.parametrize(
    ("line", "status"),
    [("LC_ALL=C grep x a", "ok"), ("cat a | sudo rg x", "ok"), ("git -C a grep x", "ok"), ("grep x a; make", "error")],
)
def test_a_search_that_finds_nothing_has_not_failed_however_it_is_started(line, status):
    assert of_result("Bash", {"command": line}, "Exit code 1", is_error=True).status == status


@pytest.mark.parametrize(
    ("word", "written"),
    [("$(date)", "'$(date)'"), ("a’$(date)'", "'a’’$(date)'''"), ("C:\\a b\\", '"C:\\a b\\\\"'), ("", '""')],
)
def test_a_word_is_quoted_in_one_way_on_windows(monkeypatch, word, written):
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    assert shell.quoted(word) == shell.shell_line([word]) == written


def test_half_an_emoji_becomes_the_same_character_by_every_route():
    written = rb'["a\ud83db\ud83d\ude00"]'
    found = [
        unicode.repair("a\ud83db😀"),
        *jsontext.loads(written),
        *JsonStream([written]).value(),
        *json.loads(jsontext.encode(["a\ud83db😀"])),
        unicode.decode(b"a\xf0\x9fb" + "😀".encode()),
    ]
    assert found == ["a\ufffdb😀"] * 5


def values_of(data, size, longest=1000):
    stream = JsonStream([data[:4], *(data[at : at + size] for at in range(4, len(data), size))], longest=longest)
    while stream.has_more():
        yield stream.line, stream.value()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_the_same_wherever_a_piece_ends(encoding):
    text = '{"a": [1.5e3, true, "é\\ud83d\\ude00"]}{"b": null}\n\n123456789012345678901234567890.5 "x"\n[\n-Infinity]'
    expected = [(1, {"a": [1500, True, "é😀"]}), (1, {"b": None}), (3, 1.2345678901234568e29), (3, "x")]
    for size in range(1, 40):
        assert list(values_of(text.encode(encoding), size)) == [*expected, (4, [float("-inf")])]


def test_an_error_has_the_same_place_wherever_a_piece_ends():
    for size in range(1, 40):
        with pytest.raises(Malformed, match="line 2, column 69 is not valid JSON"):
            list(values_of(b"{}\n" + b'{"a": 1}' * 8 + b"[1, oops]" + b" " * 50, size))


def test_the_limit_is_for_one_value_and_not_for_a_line():
    assert len(list(values_of(b'{"a": 1}' * 500, 50, longest=200))) == 500
    with pytest.raises(TooLong):
        list(values_of(b"[" + b"1, " * 500 + b"1]", 50, longest=200))


def test_what_hooks_use_imports_nothing_slow():
    modules = ", ".join(f"graphmind.text.{name}" for name in ("json_stream", "names", "shell", "times", "unicode"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"msgspec", "numpy", "subprocess", "graphmind.runs", "graphmind.memory"} & set(loaded)


def test_a_duration_is_told_in_the_units_that_people_use():
    seconds = 0, 0.0004, 0.2183, 0.9996, 1.254, 59.9, 59.96, 133.736, 3599.6, 7500
    told = "0 ms, 0.4 ms, 218 ms, 1 s, 1.25 s, 59.9 s, 1 min 0 s, 2 min 14 s, 1 h 0 min, 2 h 5 min"
    assert ", ".join(wording.duration(each * 1000) for each in seconds) == told


def test_money_is_told_in_cents_unless_that_would_hide_it():
    amounts = 0, 0.00000002, 0.0007, 0.000324, 0.00999, 0.018829, 0.05, 0.0996, 0.456, 1204.5
    told = "$0.00 $0.00000002 $0.0007 $0.00032 $0.01 $0.019 $0.05 $0.10 $0.46 $1,204.50"
    assert " ".join(map(wording.dollars, amounts)) == told


def test_an_excerpt_shows_that_there_is_more_after_much_blank_space():
    assert wording.excerpt("first" + " " * 1000 + "second", 20) == "first…"
