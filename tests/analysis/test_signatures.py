"""Which two errors are the same failure."""

import pytest

from graphmind.runs.signatures import signature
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


def test_a_failure_recurs_only_with_its_own_status(sqlite_desk):
    for trace, status in enumerate([401, 500, 500]):
        sqlite_desk.send(agent("root", trace=str(trace)), tool("t", trace=str(trace), error=f"HTTP {status}"))
    counts = {error["message"]: error["occurrences"] for error in sqlite_desk.ask("find_errors")["errors"]}
    assert counts == {"HTTP 401": 1, "HTTP 500": 2}
