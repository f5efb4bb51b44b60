"""Which two errors are the same failure."""

import pytest

from graphmind.failures.identity import signature
from tests.spans import agent, tool


def are_same(message, one, other):
    return signature("tool:x", "Error", message.format(one)) == signature("tool:x", "Error", message.format(other))


@pytest.mark.parametrize(
    "message",
    [
        "{}",
        "HTTP {}",
        "HTTP/1.1 {} from the billing service",
        "HTTP Error {}: see the log",
        "Error code: {} - no details",
        "{} status code (no body)",
        "Request failed with status code {}.",
        "status_code={}, body=None",
        '{{"statusCode":{}}}',
        "The server returned {}",
        "upstream responded with {}, giving up",
        "Request failed ({})",
        "<Response [{}]>",
    ],
)
def test_an_http_status_tells_failures_apart(message):
    assert not are_same(message, 401, 500)


@pytest.mark.parametrize(
    ("message", "one", "other"),
    [
        ("Command 'make' returned non-zero exit status {}.", 1, 137),
        ("Exit code {}", 1, 2),
        ("The process exited with {}", 1, 127),
        ("returncode={}", 9, -9),
        ("killed by signal {}", 9, 11),
        ("[Errno {}] failed", 2, 13),
        ("[WinError {}]", 5, 32),
        ("SQLSTATE[{}]", "23505", "42P01"),
        ("{{'code': {}}}", -32601, -32602),
        ("error {}: see above", "TS2345", "TS2322"),
        ("error[{}]", "E0308", "E0502"),
        ("{}", "ORA-00942", "ORA-01017"),
    ],
)
def test_an_exit_code_or_an_error_code_tells_failures_apart(message, one, other):
    assert not are_same(message, one, other)


@pytest.mark.parametrize(
    "message",
    [
        "refund limit exceeded: {} > 300",
        "{} > 300",
        "No order ORD-{}",
        "Unknown zip code 94{}",
        "Timed out after {} ms",
        "Expected 3 rows, got {} rows",
        "{} tokens are too many",
        "The server returned {}.25 dollars",
        "Syntax error at line {}",
        "HTTP 429: try again in {} ms",
        "HTTP 404 for /orders/{}",
    ],
)
def test_an_amount_or_an_id_does_not(message):
    assert are_same(message, 401, 500)


@pytest.mark.parametrize("refusal", ["! [rejected]{}", "! [remote rejected]{}"])
def test_a_refused_push_is_told_apart_by_its_reason_and_not_its_branch(refusal):
    assert are_same(refusal, "  main -> main (fetch first)", "      fix/vat-2 -> fix/vat-2 (fetch first)")
    assert not are_same(refusal, " main -> main (fetch first)", " main -> main (stale info)")


def test_a_failure_recurs_only_with_its_own_status(sqlite_desk):
    for trace, status in enumerate([401, 500, 500]):
        sqlite_desk.send(agent("root", trace=str(trace)), tool("t", trace=str(trace), error=f"HTTP {status}"))
    counts = {error["message"]: error["occurrences"] for error in sqlite_desk.ask("find_errors")["errors"]}
    assert counts == {"HTTP 401": 1, "HTTP 500": 2}


def of(name, message):
    return signature("tool:x", name, message)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "too much: 900"),
        ("ToolError", "too much: 700"),
        ("shop.Refused", "too much: 900"),
        ("ToolError", "ValueError: too much: 900"),
        ("ToolError", "Error: ValueError - too much: 900"),
        ("ToolError", "Error: ValueError('too much: 900')\n Please fix your mistakes."),
        ("ToolError", "Error executing tool x: too much: 900"),
        ("", "too much: 900\n\nError: too much: 900\n    at x (file:///a.mjs:5:69)"),
    ],
)
def test_the_route_does_not_matter(name, message):
    assert of(name, message) == of("ValueError", "too much: 900")


def test_a_models_error_is_the_same_from_the_proxy_as_from_a_client():
    raised = "Error code: 429 - {'error': {'message': 'Slow down', 'type': 'rate_limit_error'}}"
    assert of("RateLimitError", raised) == of("HTTP 429", "rate_limit_error: Slow down") != of("HTTP 500", "Slow down")


def test_without_words_the_class_tells_failures_apart():
    assert len({of("KeyError", "7"), of("IndexError", "7"), of("TimeoutError", ""), of("EOFError", "")}) == 4


@pytest.mark.parametrize(
    ("message", "one", "other"),
    [
        ("--- FAIL: TestE2E_{} (0.1s)", "Refund", "Login"),
        ("FAILED t.py::test_oauth2_{}", "refund", "login"),
        ("No module named '{}'", "boto3", "urllib3"),
        ("File does not exist: /srv/{}.py", "step1", "step2"),
        ("bash: {}: command not found", "python3", "sqlite3"),
    ],
)
def test_a_name_with_a_digit_is_no_id(message, one, other):
    assert not are_same(message, one, other)


@pytest.mark.parametrize(
    ("message", "one", "other"),
    [
        ("Cannot create '{}/shop/.git/index.lock'", "/home/ann", "/Users/bob"),
        ("No such file: /tmp/{}/out", "tmpabcdefg", "tmphijklmn"),
        ("{}", "bash: line 1: docker: command not found", "(eval):1: command not found: docker"),
    ],
)
def test_the_machine_does_not_matter(message, one, other):
    assert are_same(message, one, other)
