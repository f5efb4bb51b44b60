"""The ids that release 1.1 gave to failures. Each was computed by 1.1 itself, so never change one.

`former.py` shares helpers with today's rules. If a change to one fails here, give `former.py` a copy of the old helper.
"""

import json

import pytest

from graphmind.failures.former import former_errors, former_id
from graphmind.failures.results import of_result
from graphmind.failures.tracebacks import Cause, exception_in, read_error

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>'
NUMBERS = "row 7 of v1.2,3 for 6F8D2449-aaaa-4bbb-8ccc-ddddeeeeffff: 500 ms, error 404 rows, with 503.5, code 500-1"
CODES = (
    "401 HTTP/1.1 402, status 403, code 404, error 405, returned 406, responded 407, with 408, got 409, response 410, "
    "http411 (412) exit code 1, return_status 2, errcode 3, result code -4, exited 5, exited with status 6, "
    "with code 7, errno 8, WinError 9, SQLSTATE 23P01, signal 11, {'code': 'E12'}, error TS2304, error CS0103, "
    "error E0308, error C2065, error LNK2019, error MSB3073, ORA-00942"
)
IDS_IN_A_NAME = (
    "GET /7/8 6f8d2449_aaaa_4bbb_8ccc_ddddeeeeffff 2026-01-02T03:04:05Z 0x7f00aa11 ABCDEFABCDEFABCD 1767225600 "
    "6f8d2449 01ARZ3NDEKTSV4RRFFQ69G5FAV #123 job-12345 gpt-20250929 v2"
)
FROM_MCP = json.dumps([{"functionResponse": {"response": {"content": [{"text": "No such order"}]}}}])

# What a command printed before it exited with 1.
PRINTED = {
    "two errors": ("a.go:1:1: cannot use f\n[lint] ERROR task failed\nfatal: no\nundefined: x", "260dda8c60537327"),
    "no error's word": ("starting\na.go:1:1: f is unused", "dfce225cc717fea3"),
    "only totals": ("1 failed, 3 passed in 0.1s", "3a12a2887918d4a4"),
    "nothing": ("", "71d33583af7404ac"),
    "Go's tests": ("--- FAIL: TestB (0.1s)\n--- FAIL: TestA (0.2s)\nError: no", "43c2c7310e951c97"),
    "pytest": (
        "E   assert a == b\nFAILED a.py::x\nFAILED a.py::x\nERROR b.py\nFAILED c.py\nFAILED d.py",
        "6060370404702b22",
    ),
    "other runners": ("FAIL: test_a (m.T)\ntest cart ... FAILED\n● cart is empty", "e5f1c5150016ea0b"),
    "Python's last exception": (
        f"{TRACEBACK}\nKeyError: 'a'\n{TRACEBACK}\nshop.DoesNotExist: cart",
        "c52940a0016caa88",
    ),
    "another's first exception": ("Uncaught TypeError [ERR_X]: bad\nRangeError: far", "a833a351fb10d12f"),
    "a bare exception": (f"{TRACEBACK}\n    assert total\nAssertionError", "4bdcd84a566bf6f5"),
    "a timeout": ("Command timed out after 2m\nerror: slow", "4c6e44b1dd140fb8"),
    "colours": ("\x1b[1;31merror\x1b[0m: red\r\n", "855add4a86af2a2e"),
    "a long line": ("error: " + "word " * 100, "76ac7b71a2ab475d"),
    "a key": ("last words\n" + "Ab+/" * 10, "0a5168346f4b19e1"),
    "the middle of much": ("ok\n" * 10_001 + "error: unseen\n" + "ok\n" * 10_001 + "the end", "b68157a26206e984"),
}
# A tool, its input, and what it told the assistant.
TOLD = {
    "spaces in a command": ("Bash", {"command": "make\n  all"}, "Exit code 2", "2b495f50864b4d6e"),
    "a script": ("shell", {"command": ["bash", "-lc", "make all"]}, "Exit code: 2\nOutput:\n", "28639df1cdbf2ce8"),
    "a list of words": (
        "shell",
        {"command": ["ls", "a b"]},
        '{"output": "", "metadata": {"exit_code": 2}}',
        "78656da6f0cf95cf",
    ),
    "Codex": (
        "exec_command",
        {"cmd": "make"},
        "Wall time: 1 s\nProcess exited with code 2\nOutput:\n",
        "be279dd3d8f70139",
    ),
    "Gemini CLI": ("run_shell_command", {"command": "make"}, "Output: no rule\nExit Code: 2", "ead09d940ca994d1"),
    "its timeout": (
        "run_shell_command",
        {"command": "make"},
        "Command was automatically cancelled at 5 m",
        "343417810a46b854",
    ),
    "tags": (
        "Read",
        {"file_path": "/a.go"},
        "<tool_use_error>File does not exist.</tool_use_error>\n",
        "e95609aa82f7915a",
    ),
    "Codex's header": ("lookup", {}, "Wall time: 1 s\nOutput:\nNo such order", "f315c9f68a74458f"),
    "MCP": (
        "lookup",
        {},
        f"MCP tool 'a' reported tool error for function call: b with response: {FROM_MCP}",
        "f315c9f68a74458f",
    ),
    "numbers": ("lookup", {}, NUMBERS, "058b4a35dcc8fea1"),
    "codes": ("lookup", {}, f"ValueError: {CODES}", "ac545ace2bb75bf6"),
    "a status first": ("lookup", {}, "[404] gone", "dbf2457488388410"),
    "a long message": ("lookup", {}, "ValueError: " + "x" * 2000, "34a48cc0b6e74761"),
    "ids in a name": (IDS_IN_A_NAME, {}, "gone", "1f4282aa47c21f6c"),
}
# A result in a request to a model.
SENT = {
    "Haystack": ("Failed to invoke Tool `lookup` with parameters {'a':\n1}. Error: gone", "12f9f0ab06aa0847"),
    "LangGraph": ("Error invoking tool 'lookup' with kwargs {'a': 1} with error:\n gone for good", "e59cbe9c9e6ab77f"),
    "a text as JSON": ('"KeyError: \\"a\\""', "9561e9e7b4362964"),
    "an object": ({"error": "épuisé"}, "20daecfa32f91840"),
}
# A span's status.
STATUSES = {
    "named": ("KeyError: 'a'", "1c9f214f764caaa8"),
    "a stack of Node.js": ("gone\n\nError: gone\n    at lookup (a.js:1:1)", "3ae26a619a543d98"),
}


def ids(tool, error, input=None, output=None):
    return [former_id(f"tool:{tool}", *former) for former in former_errors(error, input, output)]


def ids_of_result(tool, input, result):
    outcome = of_result(tool, input, result, is_error=True)
    # Without today's message, which is often the same and would hide a fault.
    return ids(tool, Cause(outcome.cause.name, ""), input, outcome.output)


@pytest.mark.parametrize("case", PRINTED)
def test_a_commands_failure(case):
    printed, id = PRINTED[case]
    assert f"tool:Bash#{id}" in ids_of_result("Bash", {"command": "check"}, f"Exit code 1\n{printed}")


@pytest.mark.parametrize("case", TOLD)
def test_a_failure_in_a_chat(case):
    tool, input, told, id = TOLD[case]
    name = tool.replace(IDS_IN_A_NAME, "GET /{id}/8 {id} {id} {id} {id} {id} {id} {id} #{id} job-{id} gpt-20250929 v2")
    assert f"tool:{name}#{id}" in ids_of_result(tool, input, told)


@pytest.mark.parametrize("case", SENT)
def test_a_failure_that_the_proxy_saw(case):
    result, id = SENT[case]
    assert f"tool:lookup#{id}" in ids("lookup", Cause("ToolError", ""), {}, result)


@pytest.mark.parametrize("case", STATUSES)
def test_a_spans_failure(case):
    status, id = STATUSES[case]
    assert f"tool:lookup#{id}" in ids("lookup", read_error(status))


def test_a_crash_with_a_message_of_several_lines():
    assert "tool:lookup#c23bd971deb97a5d" in ids("lookup", exception_in(f"{TRACEBACK}\nValueError: one\ntwo"))
