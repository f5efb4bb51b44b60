"""What the package says that it requires is complete, true at the lower bounds, and has wheels everywhere."""

import sys
import tomllib
from importlib import metadata

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.release import installing
from tests.release.installing import resolved, run
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PLATFORMS = ["x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"]
PINNED = ["--constraint", "constraints.txt"]
# Between them these use every requirement.
QUICK_TESTS = [
    "tests/live/test_websocket.py",
    "tests/mcp",
    "tests/memory/test_meaning.py",
    "tests/memory/test_recall.py",
    "tests/memory/test_rules.py",
    "tests/memory/test_file.py",
    "tests/memory/test_commands.py",
    "tests/release/test_promises.py",
    "tests/runs/test_captures.py",
    "tests/runs/test_commands.py",
    "tests/web/test_grpc.py",
    "tests/web/test_guard.py",
    "tests/web/test_mcp_over_http.py",
]


def test_every_package_that_the_source_imports_is_declared():
    extras = [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
    declared = {canonicalize_name(Requirement(each).name) for each in PROJECT["dependencies"] + extras}
    graph = grimp.build_graph("graphmind", include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.modules} - sys.stdlib_module_names - {"graphmind"}
    providers = metadata.packages_distributions()
    # `mcp` pins its own types to its very version, and `compression` is in the standard library from Python 3.14.
    # Only pytest itself loads the plugin.
    for module in imported - {"mcp_types", "compression", "pytest"}:
        assert declared & set(map(canonicalize_name, providers[module])), module


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "python", "included"),
    [
        ("linux", "x86_64", "#1 SMP", "3.14", True),
        ("linux", "aarch64", "#1 SMP", "3.11", True),
        ("linux", "s390x", "#1 SMP", "3.11", False),
        ("win32", "AMD64", "10.0.26100", "3.14", True),
        ("darwin", "arm64", "Darwin Kernel Version 24.1.0", "3.14", True),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0", "3.13", True),
        ("darwin", "arm64", "Darwin Kernel Version 22.6.0", "3.14", False),
        ("darwin", "x86_64", "Darwin Kernel Version 24.1.0", "3.13", True),
        ("darwin", "x86_64", "Darwin Kernel Version 24.1.0", "3.14", False),
    ],
)
def test_the_full_package_includes_onnxruntime_where_it_has_wheels(system, machine, kernel, python, included):
    (runtime,) = (each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "onnxruntime")
    there = {"sys_platform": system, "platform_machine": machine, "platform_version": kernel, "python_version": python}
    assert runtime.marker.evaluate(there) == included


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_part_of_the_tests_passes_on_the_lowest_versions(tmp_path, by_meaning):
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:", "--all-extras", "-r", ROOT / "pyproject.toml"]
    python = installing.environment(tmp_path, *lowest) / "python"
    install = [installing.UV, "pip", "install", "--python", python]
    run(*install, "--no-deps", ROOT)
    run(*install, "pytest", "pytest-timeout", "hypothesis", "psutil", "grpcio", "h2")
    # The stock exporters would pull OpenTelemetry up to their own version.
    options = ["-m", "not slow or postgres", "-k", "not exporter", "--tb=short", f"--basetemp={tmp_path / 'tests'}"]
    run(python, "-m", "pytest", *options, *QUICK_TESTS, cwd=ROOT)


@pytest.mark.slow
@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize(
    ("arguments", "pythons"),
    [
        pytest.param(["pyproject.toml", "--extra=postgres"], ["3.11", "3.14"], id="pipx install"),
        pytest.param(["slim/pyproject.toml"], ["3.11", "3.14"], id="slim"),
        pytest.param(["pyproject.toml", *PINNED], ["3.11", "3.14"], id="scripts/run.py"),
        # onnxruntime's last wheels for Intel Macs, and for macOS 13, are for Python 3.13.
        pytest.param(
            ["pyproject.toml", *PINNED, "--all-extras", "--group=dev"], ["3.11", "3.13"], id="scripts/check.py"
        ),
    ],
)
def test_the_readmes_commands_need_no_compiler(platform, arguments, pythons, monkeypatch):
    for python in pythons:
        # uv gives no `platform_version`, by which onnxruntime is left out on macOS 13 with Python 3.14.
        newer = (platform, python) == ("aarch64-apple-darwin", "3.14")
        monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0" if newer else "13.0")
        target = [*arguments, "--python-platform", platform, "--python-version", python]
        # An installer takes the newest version, also where it would have to build it.
        assert resolved(*target) == resolved(*target, "--only-binary=:all:"), python
