"""Which later call counts as the fix of a failure, and for which failing calls."""

import random

import pytest

from graphmind.runs.fixes.calls import ParsedCall
from graphmind.runs.fixes.search import changed_keys, fix_among, targets_of
from graphmind.runs.fixes.unsafe import is_unsafe

MISSING, PLAIN = "No such file or directory", "KeyError: 'LIMIT'"
RETIRED = "GraphQL: Boards are being retired (repository.pullRequest.boards)"
TEST_FAILED = "FAILED tests/test_a.py::test_sum - assert 3 == 4"
BODY = '"$(cat <<\'EOF\'\n## Summary\nIt\'s "done": remove the old cart; rm is gone\nEOF\n)"'
EDIT = ParsedCall("tool:Edit", {"file_path": "/shop/cart.py", "old_string": "a", "new_string": "b"})


def bash(command, output="", **more):
    return ParsedCall("tool:Bash", {"command": command, **more}, output)


def fix(failed, message, *later):
    failure = ParsedCall("tool:Bash", {"command": failed}, message=f"CommandError: {message}", status="error")
    return fix_among(failure, [bash(each) if isinstance(each, str) else each for each in later])


@pytest.mark.parametrize(
    ("failed", "later", "message"),
    [
        ("python3 refund.py", "LIMIT=500 python3 refund.py", PLAIN),
        ("python3 refund.py", "export LIMIT=500; cd /shop && .venv/bin/python refund.py 2>&1", PLAIN),
        ("python3 refund.py", "python3 refund.py --limit 500", PLAIN),
        ("python3 refund.py --limit 5", "python3 refund.py --limit 500", PLAIN),
        ("./deploy.sh", "bash deploy.sh", "Permission denied"),
        ("pytest tests/test_a.py", "uv run python -m pytest -q tests/test_a.py", "No module named 'yaml'"),
        ("npm test", "npm install && npm test", PLAIN),
        ("git push", "git push -u origin main", PLAIN),
        ("git push", "git pull --rebase && git push", "! [rejected] main -> main (fetch first)"),
        ("cat confg.yml", "cat config.yml", f"cat: confg.yml: {MISSING}"),
        ("python3 refund.py", "python3 scripts/refund.py", f"can't open file 'refund.py': {MISSING}"),
        ("make | tee log", "CC=gcc make | tee log", PLAIN),
        ("just lint", "/opt/tools/bin/just build", "zsh: command not found: just"),
        ("just lint 2>&1 | tail", 'export PATH="$HOME/bin:$PATH" && just lint 2>&1 | tail', "sh: just: not found"),
        ("gh pr list", '"/c/Program Files/GitHub CLI/gh.exe" pr list', "bash: line 1: gh: command not found"),
        ("python report.py", "python3 report.py", "bash: python: command not found"),
        ("pip install tea", "uv pip install tea", "bash: pip: command not found"),
        ("lint src", "mise exec -- lint src", "zsh: command not found: lint"),
        ("pytest -x", "docker compose exec web pytest -x", "OperationalError: no route to db"),
        ("timeout 60 make", "make", "zsh: command not found: timeout"),
        ("rg cart src", "grep -r cart src", "zsh: command not found: rg"),
        ("tsc --noEmit", "npx tsc --noEmit | head", "zsh: command not found: tsc"),
        ("gh pr diff 7 --summary", "gh pr diff 7 --name-only", "unknown flag: --summary"),
        ("sed -n 1p a.txt | cat -A", "sed -n 1p a.txt | cat -v", "cat: illegal option -- A"),
        ("gh pr view 7 --json title,mood", "gh pr view 7 --json title", 'Unknown JSON field: "mood"'),
        ("gh issue view 7", "gh issue view 7 --json title,body", RETIRED),
        ("npm run test", "npm run test:unit", 'npm error Missing script: "test"'),
        ("curl host/a?b=1", "curl 'host/a?b=1'", "zsh: no matches found: host/a?b=1"),
        ("npm test", "cd web && npm test", "npm error enoent Could not read package.json"),
        ("cd web && npm test", "npm test", "cd: no such file or directory: web"),
        ('gh pr edit 12 --title "Add a cart"', 'gh api repos/o/r/pulls/12 -X PATCH -f title="Add a cart"', RETIRED),
        (f"git push && gh pr edit --body {BODY}", f"gh api repos/o/r/pulls/3 -X PATCH -f body={BODY}", RETIRED),
        ("gh pr edit 12 --body-file pr.md", "gh api -X PATCH repos/o/r/pulls/12 -F body=@pr.md", RETIRED),
        ('gh pr edit 5 -t "A cart" -b "It holds"', "gh api repos/o/r/pulls/5 -X PATCH -f title=Cart", RETIRED),
        ("gh api o/notes/1234567/replies -f a=b", "gh api o/9/notes/1234567/replies -f a=b", "Not Found (HTTP 404)"),
    ],
)
def test_a_corrected_command_is_a_fix_for_the_command_that_failed(failed, later, message):
    found = fix(failed, message, "ls", later)
    assert (found.worked, found.steps) == (1, ())
    assert found.change.proof != "guess"
    assert found.change.target in targets_of(bash(failed))


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("python3 refund.py", "python3 refund.py"),
        ("python3 refund.py", "python3 refund.py -v"),
        ("python3 refund.py", "cat refund.py"),
        ("python3 refund.py", "echo python3 refund.py"),
        ("python3 refund.py", "python3 report.py"),
        ("python3 refund.py", "python3 refund.py --help"),
        ("python3 refund.py", "python3 -m py_compile refund.py"),
        ("python3 refund.py", "A=1 python3 refund.py || true"),
        ("python3 refund.py", "A=1 python3 refund.py 2>&1 | tail -5"),
        ("python3 refund.py", "A=1 python3 refund.py; echo done"),
        ("python3 refund.py", "A=1 python3 refund.py &"),
        ("python3 refund.py", "# python3 refund.py"),
        ("python3 -c 'import yaml'", "python3 -c 'import json'"),
        ("python3 - <<E\nimport yaml\nE", "python3 - <<E\nprint(1)\nE"),
        ("bash deploy.sh", "bash -n deploy.sh"),
        ("pytest", "pytest tests/test_b.py"),
        ("pytest", "pip install pytest"),
        ("pytest tests/test_a.py", "pytest tests/test_b.py"),
        ("pytest tests", "pytest tests -k other"),
        ("pytest tests", "pytest tests --lf"),
        ("npm test", "npm install"),
        ("npm run build", "npm run lint"),
        ("cd api && npm test", "cd web && npm test"),
        ("make && ./shop", "make -j4"),
        ("npm run lint && git commit -m Cart", "git commit -s -m Cart"),
        ("git push origin main", "git pull origin main"),
        ("git -C web gc", "git -C web count-objects -v"),
        ("git add a.py", "git add a.py b.py"),
        ("pip install requests", "pip install pytest"),
        ("curl localhost/api/orders", "curl localhost/api/users"),
        ('gh pr edit 12 --title "Add a cart"', "gh pr view 12"),
        ('gh pr edit 12 --title "Add a cart"', "gh api repos/o/r/pulls/12"),
    ],
)
@pytest.mark.parametrize("message", [PLAIN, TEST_FAILED, "No module named 'yaml'"])
def test_another_command_or_no_change_is_at_most_a_guess(failed, later, message):
    found = fix(failed, message, later)
    assert found is None or found.change.proof == "guess"


@pytest.mark.parametrize(
    "command",
    [
        "git commit --no-verify -m a",
        "git commit -anm a",
        "HUSKY=0 git commit -m a",
        "export SKIP=gitleaks; git commit -m a",
        "git -c core.hooksPath=/dev/null commit -m a",
        "git -c commit.gpgsign=false commit -m a",
        "chmod -x .husky/pre-commit",
        "echo a.env >> .gitleaksignore",
        "CI=false npm run build",
        "git push -f",
        "git push --force-with-lease",
        "git push origin +main",
        "git push origin :old",
        "git reset --hard && git pull",
        "git checkout -- . && git pull",
        "git restore a.py",
        "git clean -fd",
        "git branch -D old",
        "git stash drop",
        "rm -rf node_modules && npm install",
        "cd web; /bin/rm .git/index.lock",
        "bash -c 'rm -r build && make'",
        "find . -name '*.pyc' -delete",
        "lsof -ti:3000 | xargs kill -9",
        "sudo make install",
        "chmod -R 777 data",
        "npm install --legacy-peer-deps",
        "npm i -f",
        "pip install --break-system-packages tea",
        "curl -sk https://shop.test",
        "NODE_TLS_REJECT_UNAUTHORIZED=0 node a.js",
        "gh pr merge 7 --admin",
        "gh api -X DELETE repos/o/r",
        "mvn package -DskipTests",
        "npx jest -u",
        "pytest --deselect tests/a.py",
        'psql -c "DROP TABLE carts"',
        "npm run db:reset",
        "docker compose down -v",
        "terraform apply -auto-approve",
        "Remove-Item -Recurse build",
        'git commit -m "$(rm a.py)"',
        "make " + "a " * 11_000,
    ],
    ids=lambda command: command[:40],
)
def test_what_skips_forces_or_destroys_is_unsafe(command):
    assert is_unsafe(bash(command))


@pytest.mark.parametrize(
    "command",
    [
        'git commit -m "Remove the --force option, and delete its test"',
        f"gh api repos/o/r/pulls/3 -X PATCH -f body={BODY}",
        "docker compose -f dev.yml up -d",
        "docker run --rm shop",
        "git log -n 3",
        "npm run format",
        "cat src/reset/delete.py",
    ],
)
def test_what_only_looks_so_is_not(command):
    assert not is_unsafe(bash(command))


def test_nothing_unsafe_is_a_fix_or_a_part_of_one():
    assert fix("make", PLAIN, "./configure", "make").steps == (0,)
    assert fix("make", PLAIN, "rm -rf build", "./configure", "make") is None
    assert fix("make", PLAIN, "rm -rf /tmp/other; LIMIT=5 make") is None
    assert fix("make", PLAIN, bash("LIMIT=5 make", dangerouslyDisableSandbox=True)) is None
    assert fix("git commit -m a", "secret found", "git commit -m a --no-verify") is None
    # The error says what was wrong, so what came between is neither needed nor shown.
    assert fix("make", PLAIN, "rm -rf /tmp/other", "LIMIT=5 make").steps == ()


def test_the_same_command_needs_a_step_that_explains_its_success():
    assert fix("npm test", "Cannot find module 'tea'", "ls", "npm ci", "git status", "npm test").steps == (1,)
    assert fix("npm test", "Cannot find module 'tea'", "ls", "npm run lint", "npm test") is None
    assert fix("make", PLAIN, "./a", "./b", "./c", "make") is None
    assert fix("make lint", "a.go:3:1: File is not formatted", "make fmt", "make lint").steps == (0,)
    assert fix("git commit -m a", "error: the signer gave no answer", "git add .", "git commit -m a") is None
    assert fix("git commit -m a", "no changes added to commit", "git add .", "git commit -m a").steps == (0,)
    assert fix("pytest", TEST_FAILED, "git push", "pytest") is None
    assert fix("pytest", TEST_FAILED, "git stash && pytest") is None


@pytest.mark.parametrize(
    "edit", [EDIT, "sed -i s/a/b/ cart.py", "echo a > cart.py", ParsedCall("tool:Task", {"a": "b"})]
)
def test_after_an_edit_nothing_else_gets_the_credit(edit):
    assert fix("pytest", TEST_FAILED, edit, "pytest") is None
    assert fix("pytest", "cart.py:3: AssertionError", edit, "pip install tea", "pytest") is None
    assert fix("make", "It broke", edit, "make -j4") is None


def test_the_edit_of_a_setting_that_the_error_names_is_a_fix():
    write = ParsedCall("tool:Write", {"file_path": "/shop/.env", "content": "LIMIT=5"})
    assert fix("make", f"open .env: {MISSING}", write, "make").steps == (0,)


def test_a_check_whose_cause_was_cut_off_has_no_fix():
    assert (
        fix("make test | tail -1", "`make test | tail -1` failed: 1 failed", "make db", "make test | tail -1") is None
    )


def test_a_success_that_is_none_is_no_fix():
    assert fix("make", "The limit is not set", bash("LIMIT=5 make", "The limit is not set")) is None
    assert fix("make", PLAIN, bash("LIMIT=5 make", run_in_background=True)) is None
    assert fix("lint --all", "unknown flag: --all", bash("lint --any | head", "Error: unknown flag: --any")) is None


def test_more_time_is_a_fix_and_is_shown():
    message = "CommandError: `make test` failed: Command timed out after 2m 0s"
    failed, worked = (
        ParsedCall("tool:Bash", {"command": "make test"}, message=message),
        bash("make test", timeout=600_000),
    )
    assert fix_among(failed, [worked])
    assert worked.in_short(changed_keys(failed, worked)) == "make test # timeout: 600000"


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ('cd web && gh pr edit 98 --body "Other words"', True),
        ("gh pr edit --add-label bug", True),
        ("gh issue view 12", False),
    ],
)
def test_a_fix_holds_for_other_numbers_and_texts_but_no_other_command(failing, expected):
    found = fix('gh pr edit 12 --title "Add a cart"', RETIRED, 'gh api o/pulls/12 -X PATCH -f title="Add a cart"')
    assert (found.change.target in targets_of(bash(failing))) is expected


def test_a_fix_for_reading_at_an_address_is_not_for_writing_to_it():
    found = fix("gh api o/9/notes/1234567", "Not Found (HTTP 404)", "gh api o/notes/1234567")
    assert found.change.target in targets_of(bash("gh api o/8/notes/7654321"))
    assert found.change.target not in targets_of(bash("gh api o/8/notes/7654321 -X POST -f a=b"))


def test_a_programs_path_is_one_remedy_however_it_is_given():
    fixes = "/opt/bin/just a", "PATH=/opt/bin:$PATH just a", "export PATH=/opt/bin:$PATH && just a"
    assert len({fix("just a", "zsh: command not found: just", each).change.remedy for each in fixes}) == 1


def test_only_the_command_that_the_error_comes_from_can_be_mended():
    assert fix("gh run list -L 5 | jq '.a b'", "jq: error: syntax error", "gh run list --all | jq .a") is None


def test_a_fix_for_one_package_is_not_for_another():
    found = fix("pnpm --filter web build", PLAIN, "LIMIT=5 pnpm --filter web build")
    assert found.change.target not in targets_of(bash("pnpm --filter api build"))


def test_a_fix_for_one_script_is_not_for_another():
    assert fix("python3 a.py", PLAIN, "LIMIT=5 python3 a.py").change.target not in targets_of(bash("python3 b.py"))


def test_long_texts_do_not_hide_what_changed():
    command = f'gh api o/pulls/3 -f title="{"A long title " * 40}" -f body={BODY} -X PATCH'
    assert bash(command).in_short().endswith("-X PATCH")
    failed, worked = (ParsedCall("tool:file", {"text": "A text " * 99, "team": team}) for team in ("a", "b"))
    assert worked.in_short(changed_keys(failed, worked)).startswith('{"team": "b"')


@pytest.mark.parametrize(
    ("failed", "later", "message", "expected"),
    [
        ({"orderId": 7, "amount": 900}, {"orderId": 7, "amount": 500}, "Too much", True),
        ({"orderId": 7, "amount": 900}, {"orderId": 8, "amount": 900}, "Order 7 not found", False),
        ({"order": "A-1001", "amount": 5}, {"order": "A-1002", "amount": 5}, "A-1001 not found", False),
        ({"orderId": 7}, {"orderId": 7, "currency": "EUR"}, "Bad request", True),
        ({"orderId": 7}, {"order_id": 7}, "Unknown argument", True),
        ({"orderId": 7, "currency": "euros"}, {"orderId": 7, "currency": "EUR"}, "Bad currency", True),
        ({"userId": 7, "action": "delete"}, {"userId": 7, "action": "view"}, "Forbidden", False),
        ({"city": "Pariss"}, {"city": "Paris"}, "Unknown city", True),
        ({"city": "Atlantis", "units": "metric"}, {"city": "Paris", "units": "metric"}, "Unknown city", False),
        ({"day": "12/25/2026"}, {"day": "2026-12-25"}, "Invalid date", True),
        ({"query": "refund policy", "limit": 5}, {"query": "opening hours", "limit": 5}, "Timeout", False),
        ({"path": "/a/long/folder/one.py"}, {"path": "/a/long/folder/two.py"}, MISSING, False),
        ({"sql": "select nme from users"}, {"sql": "select name from users"}, "no such column: nme", True),
        ({"sql": "select nme from users"}, {"sql": "select name from orders"}, "no such column: nme", False),
        ('{"amount": 900}', '{"amount": 500}', "The amount is over the limit", True),
        ({"query": "a", "limit": 5}, {"limit": 5}, "Timeout", False),
        ("weather", "weather", "Timeout", False),
        ({"orderId": 7}, {"orderId": 7, "force": True}, "Locked", False),
        ({"file_path": "/a/lint.yml"}, {"file_path": "/a/lint.yaml"}, "File does not exist: /a/lint.yml", True),
        ({"skill": "tools:review"}, {"skill": "review"}, "Unknown skill: tools:review", True),
        ({"title": "The cart is empty", "team": "A"}, {"title": "The cart is empty", "team": "B"}, "Invalid", True),
        (None, None, "Timeout", False),
    ],
)
def test_the_arguments_of_any_tool(failed, later, message, expected):
    failure = ParsedCall("tool:shop", failed, message=f"ToolError: {message}")
    found = fix_among(failure, [ParsedCall("tool:shop", later)])
    assert bool(found and found.change.target in targets_of(failure)) is expected


def test_no_input_breaks_the_rules():
    """They run whenever runs are added up, so an exception would stop all totals."""
    chance = random.Random(1)
    words = 'gh api pr cd export PATH=x: git -C -f -- "" && || | ; ( ) <<E E \n 12 a/b = - --x=y -m $( ` > \\ #'.split(
        " "
    )
    odd = [None, 5, "x", [1, {"a": 2}], {}, {"path": 3}, {"path": "a/b"}, {"command": ["a", 1]}, {"": ""}, '{"a":']
    messages = ["command not found: gh", "unknown flag: --x", "no such file: a/b", "", "Command timed out"]

    def call(message=""):
        line = {"command": " ".join(chance.choices(words, k=chance.randint(0, 7))), "timeout": chance.choice(odd)}
        return ParsedCall(
            "tool:Bash", line if chance.random() < 0.7 else chance.choice(odd), chance.choice(odd), message
        )

    for _ in range(1000):
        failed, later = call(f"Error: {chance.choice(messages)}"), [call(), call()]
        if found := fix_among(failed, later):
            assert found.change.target in targets_of(failed)
            assert not is_unsafe(later[found.worked])
            assert len(later[found.worked].in_short(changed_keys(failed, later[found.worked]))) < 400
