"""The manual has all of the product, and its examples run."""

import re
import subprocess
import sys

from graphmind import tools
from tests.release import freeze
from tests.support import ROOT, blocks, check_examples, cli_json


def rows(page):
    """Each row of a reference page's tables."""
    return [line for line in (ROOT / "docs/reference" / page).read_text("utf-8").splitlines() if line.startswith("| `")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_tool_has_a_row_with_its_arguments():
    documented = {row.split("`")[1]: row for row in rows("tools.md")}
    assert documented.keys() == tools.offered().keys()
    (the_filter,) = re.findall(r"^\[The filter\].*", (ROOT / "docs/reference/tools.md").read_text("utf-8"), re.M)
    for name, tool in tools.offered().items():
        row = documented[name].replace("the filter", the_filter)
        assert [each for each in tool.input_schema["properties"] if f"`{each}" not in row] == []


def test_every_command_option_and_setting_has_a_row():
    documented = rows("commands.md")
    shared = " ".join(row for row in documented if row.startswith("| `--"))
    for name, command in freeze.commands().items():
        (row,) = (row for row in documented if re.match(rf"\| `graphmind {name}[` ]", row))
        options = [option for each in command.params for option in each.opts if option.startswith("--")]
        assert [option for option in options if option not in row + shared] == [], name
    assert len([row for row in documented if row.startswith("| `graphmind ")]) == len(freeze.commands())
    assert [name for name in freeze.settings() if f"`{name}`" not in " ".join(documented)] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").rglob("*.md"))
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *pages]:
        for file, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not section or section in anchors(target), (page.name, file, section)
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in pages if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_the_readmes_agent_is_found_by_its_failure():
    (example,) = blocks("../README.md", "python")
    assert subprocess.run([sys.executable, "-c", example], capture_output=True).returncode == 1
    (failure,) = cli_json("runs", "errors", "--json")["errors"]
    assert failure["app"] == "support-agent"
    assert failure["nodeId"] == "tool:issue_refund"


def test_the_walk_from_a_failure_to_its_cause_prints_what_the_manual_shows():
    check_examples(*blocks("runs.md", "console")[:5], blocks("comparing.md", "console")[0])
