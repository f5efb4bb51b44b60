"""server.json, the project's entry for the MCP registry, agrees with the package."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

import graphmind
from tests.support import ROOT, call

ENTRY = json.loads((ROOT / "server.json").read_text("utf-8"))
(PACKAGE,) = ENTRY["packages"]


def test_it_names_this_package_and_version():
    assert PACKAGE["identifier"] == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["name"]
    assert PACKAGE["version"] == graphmind.__version__
    assert ENTRY["version"] == graphmind.__version__


def test_the_readme_has_the_line_by_which_the_registry_checks_who_owns_the_package():
    assert f"mcp-name: {ENTRY['name']} " in (ROOT / "README.md").read_text("utf-8")


def test_the_description_is_as_short_as_the_registry_asks():
    assert len(ENTRY["description"]) <= 100


@pytest.mark.parametrize("icon", ENTRY["icons"], ids=lambda icon: icon["mimeType"])
def test_each_icon_is_a_file_of_the_repository(icon):
    assert (ROOT / icon["src"].partition("/main/")[2]).is_file()


@pytest.mark.anyio
async def test_a_client_can_start_the_server_as_the_entry_says(tmp_path):
    required = [each["name"] for each in PACKAGE["environmentVariables"] if each.get("isRequired")]
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name(PACKAGE["identifier"])),
        args=[each["value"] for each in PACKAGE["packageArguments"]],
        env=os.environ | dict.fromkeys(required, str(tmp_path / "memory.json")),
    )
    async with Client(server) as client:
        await call(client, "remember", entityName="Shop", facts=["Ships on weekdays"])
    assert "Ships on weekdays" in (tmp_path / "memory.json").read_text("utf-8")
