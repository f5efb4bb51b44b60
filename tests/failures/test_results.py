"""Whether a tool's result is a failure, and which line names its cause."""

import pytest

from graphmind.failures.identity import signature
from graphmind.failures.results import of_result

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 7'
REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def ran(command, output):
    return of_result("Bash", {"command": command}, output)


def cause(output):
    return of_result("Bash", {"command": "check"}, f"Exit code 1\n{output}", is_error=True).cause


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (
            "[lint] $ lint\n[lint] a.go:1:1: f is unused\n[lint] \tf(err error)\n[lint] \t^\n[lint] ERROR task failed",
            "a.go:1:1: f is unused",
        ),
        ("a.md:1 line too long\nhusky - pre-commit script failed (code 1)", "a.md:1 line too long"),
        ("private key detected\nhusky - pre-commit script failed (code 1)", "private key detected"),
        ("a.c:1:2: warning: unused\na.c:3:1: error: no main\nmake: *** [all] Error 1", "a.c:3:1: error: no main"),
        (
            "web:build: a.ts(5,3): error TS2564: no value\n ELIFECYCLE  Command failed.",
            "a.ts(5,3): error TS2564: no value",
        ),
        (
            "/src/a.js\n  3:1  error  'x' is unused  no-unused-vars\n✖ 1 problem (1 error)",
            "3:1  error  'x' is unused  no-unused-vars",
        ),
        ("F401 [*] `os` imported but unused\n --> a.py:1:8\nFound 1 error.", "F401 [*] `os` imported but unused"),
        (
            "CONFLICT (content): Merge conflict in a.go\nAutomatic merge failed; fix it.",
            "CONFLICT (content): Merge conflict in a.go",
        ),
        (" ! [rejected] a -> a (fetch first)\nerror: failed to push some refs", "! [rejected] a -> a (fetch first)"),
        ("error: these would be overwritten:\n\ta.go\nAborting", "error: these would be overwritten:\na.go"),
        ("bad switch -x\nusage: tool [-a]\n  -a  all", "bad switch -x"),
        ("a_test.go:3: logged by a test that passed\nFAIL\tshop\t0.1s", "`check` failed: FAIL\tshop\t0.1s"),
    ],
)
def test_the_message_is_the_line_that_names_the_cause(output, message):
    assert cause(output).message == message


@pytest.mark.parametrize(
    "outputs",
    [
        [
            "--- FAIL: TestB (0.1s)\n    b_test.go:1: no\n--- FAIL: TestA (0.2s)\n    a_test.go:9: got 3\nFAIL",
            "=== RUN   TestA\n    a_test.go:12: got 4\n--- FAIL: TestA (0.5s)\nFAIL\n[test] ERROR task failed",
        ],
        [
            "      0 [main] bash (412) C:\\Git\\bash.exe: *** fatal error - add_item failed, errno 1\nStack trace:",
            "Starting\n     17 [main] ls 9 C:\\Git\\ls.exe: *** fatal error - add_item failed, errno 1\ncannot fork",
        ],
        ["a.go:1:1: f is unused\n1 issues:", "[lint:go] a.go:7:1: f is unused\n[lint:go] b.go:1:1: g is unused"],
    ],
    ids=["Go", "Cygwin", "lint"],
)
def test_one_cause_is_one_failure_whatever_is_printed_around_it(outputs):
    assert len({signature("tool:Bash", *cause(output)[:2]) for output in outputs}) == 1


def test_a_missing_file_is_named():
    def missing(path, advice=""):
        text = f"<tool_use_error>File does not exist.{advice}</tool_use_error>"
        return of_result("Read", {"file_path": path}, text, is_error=True).cause.message

    assert missing("/a.go") == missing("/a.go", " Did you mean a.mod?") == "File does not exist: /a.go"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("go test ./... 2>&1 | tail -20", "--- FAIL: TestRefund (0.01s)\nFAIL\nFAIL\tshop\t0.1s"),
        ("pytest | tail -1", "===== 2 failed, 9 passed in 0.31s ====="),
        ("pytest -q | tail -1", "1 error in 0.31s"),
        ("python -m unittest 2>&1 | tail -1", "FAILED (failures=1)"),
        ("npx jest | grep Tests", "Tests:       1 failed, 3 passed, 4 total"),
        ("npx vitest run | tail", "\x1b[2m      Tests \x1b[22m \x1b[31m1 failed\x1b[39m | 3 passed (4)"),
        ("cargo test | tail -1", "test result: FAILED. 3 passed; 1 failed"),
        ("cargo build 2>&1 | head", "error[E0425]: cannot find value `x`"),
        ("npx tsc | head", "a.ts(5,3): error TS2564: no value"),
        ("mypy . | tail -1", "Found 2 errors in 1 file (checked 9 source files)"),
        ("go vet ./... 2>&1 | head", "./a.go:3:2: undefined: x"),
        ("mvn test | tail", "[INFO] BUILD FAILURE"),
        ("make > log 2>&1; tail log", "make: *** [all] Error 2"),
        ("python a.py 2>&1 | tail", TRACEBACK),
        ("git push || true", "fatal: no upstream"),
        ("./swallows_the_code.sh", "--- FAIL: TestRefund (0.01s)"),
    ],
)
def test_output_that_plainly_reports_a_failure_is_one(command, output):
    assert ran(command, output).status == "error"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("tail -5 old.log", "--- FAIL: TestRefund (0.01s)"),
        ("cd x && gh run view 7 --log-failed | grep FAIL", "FAIL\tshop\t0.1s"),
        ("git -C x show HEAD:golden.txt | head", "error[E0425]: cannot find value `x`"),
        ("docker compose logs api | tail", TRACEBACK),
        ("go test -v | tail", "Error: expected, and logged\n--- PASS: TestBad (0.00s)\nok  \tshop\t0.1s"),
        ("pytest | tail -1", "9 passed, 2 xfailed in 0.31s"),
        ("cargo test | tail -1", "test result: ok. 3 passed; 0 failed"),
        ("npx eslint . | tail", "✖ 2 problems (0 errors, 2 warnings)"),
        ("make 2>&1 | tail", "a.c:1:2: warning: unused\nmake: [clean] Error 1 (ignored)"),
        ("python a.py | tail", f"{TRACEBACK}\nTrying again\nDone"),
        ("python a.py", TRACEBACK),
    ],
)
def test_a_failure_that_is_only_shown_or_was_got_over_is_none(command, output):
    assert ran(command, output).status == "ok"


@pytest.mark.parametrize("tool", ["Bash", "Edit"])
@pytest.mark.parametrize(
    ("text", "declined", "reason"),
    [
        (f"{REFUSAL} To tell you how to proceed, the user said:\nUse make.\nAlways.", "refused", "Use make.\nAlways."),
        (f"{REFUSAL} STOP what you are doing.", "refused", ""),
        ("Permission to use Bash with command rm x has been denied.", "refused", ""),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", "cancelled", ""),
        ("<tool_use_error>Cancelled: parallel tool call Bash(make) errored</tool_use_error>", "cancelled", ""),
    ],
)
def test_a_call_that_never_ran_is_no_failure(tool, text, declined, reason):
    outcome = of_result(tool, {"command": "x"}, text, is_error=True)
    assert (outcome.status, outcome.cause, outcome.declined, outcome.reason) == ("aborted", None, declined, reason)


def test_a_command_that_prints_the_words_of_a_refusal_has_failed():
    assert cause("Permission to use the printer was denied")
