import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphmind import Memory, StoreError
from tests.memory.graphs import add, entity, names_in, save

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, limits and modes")

PRELUDE = """
import os, sys
from graphmind import Memory, StoreError
memory = Memory()
def add(text):
    memory.add_observations([{"entityName": "Bob", "contents": [text]}])
"""


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-uc", PRELUDE + code, *arguments], stdout=subprocess.PIPE, text=True)


def recorded(memory):
    """The observations that history says were added, oldest first."""
    changes = reversed(memory.memory_history(limit=10**6)["changes"])
    return [text for c in changes for group in c["added"].get("observations", ()) for text in group["observations"]]


def test_threads_with_shared_and_separate_memories_lose_nothing(people):
    memories = [people, people, Memory(), Memory()]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: add(memories[n % 4], "Lisbon", f"fact {n}"), range(100)))
    assert sorted(people.observations_of(["Lisbon"])) == sorted(f"fact {n}" for n in range(100))
    assert recorded(people) == people.observations_of(["Lisbon"])


def test_a_hand_edit_of_the_same_size_and_time_shows_at_once_and_is_kept(people):
    for number in range(30):
        add(people, "Lisbon", f"ours {number}")
        status = people.path.stat()
        people.path.write_bytes(people.path.read_bytes().replace(b"ours", b"hand"))
        os.utime(people.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert people.observations_of(["Lisbon"]) == [f"hand {number}" for number in range(30)]


def test_an_edit_saved_during_a_write_is_not_overwritten(people, monkeypatch):
    edits = [people.path.read_bytes().replace(b"oboe", b"flute")]
    monkeypatch.setattr(os, "fsync", lambda _: edits and people.path.write_bytes(edits.pop()))
    add(people, "Alice", "Has a cat")
    assert Memory().observations_of(["Alice"]) == ["Lives in Lisbon", "Plays flute", "Drinks tea", "Has a cat"]
    assert recorded(people) == ["Has a cat"]


@pytest.mark.parametrize("restarted", [False, True])
def test_a_file_that_an_editor_has_just_emptied_is_not_taken_for_empty(people, restarted):
    content = people.path.read_bytes()
    with people.path.open("wb", buffering=0) as editor:
        saving = threading.Timer(0.1, editor.write, [content])
        saving.start()
        (Memory() if restarted else people).create_entities([entity("Cy")])
        saving.join()
    assert names_in(Memory().read_graph()) == ["Alice", "Bob", "Lisbon", "Cy"]


def test_a_file_that_stays_empty_is_believed(people):
    people.path.write_bytes(b"")
    assert people.read_graph()["entities"] == []


@posix
def test_kill_9_during_writes_loses_nothing_acknowledged(memory):
    save(memory.path, [entity("Bob"), *(entity(f"e{n}", "x" * 200) for n in range(500))])
    for round_ in range(8):
        with python("for n in range(10**6): add(text := f'{sys.argv[1]} {n}'); print(text)", str(round_)) as writer:
            acknowledged = [writer.stdout.readline()]
            time.sleep(round_ * 0.0037)  # Moves the kill through the stages of a write.
            writer.kill()
            acknowledged += writer.stdout.readlines()
        stored = json.loads(memory.path.read_bytes())["entities"][0]["observations"]
        assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(stored)
        assert recorded(memory) == stored


@pytest.mark.parametrize("happened", [False, True])
def test_after_a_crash_at_the_replace_history_tells_the_truth(people, tmp_path, happened):
    crash = f"real = os.replace\nos.replace = lambda *paths: ({happened} and real(*paths), os._exit(9))\nadd('crash')"
    with python(crash) as writer:
        assert writer.wait() == 9
    expected = ["crash"] * happened
    assert recorded(people) == people.observations_of(["Bob"])[1:] == expected
    add(people, "Bob", "later")
    assert recorded(people) == [*expected, "later"]
    assert not list(tmp_path.rglob("*.tmp"))


@posix
@pytest.mark.parametrize("full", ["graph", "history"])
def test_a_write_that_does_not_fit_changes_neither_the_file_nor_later_answers(people, full):
    people.create_entities([entity("Big", "x" * 5000)])
    if full == "history":
        people.delete_entities(["Big"])
    content, history = people.path.read_bytes(), people.memory_history()
    code = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
try:
    add("lost")
except StoreError as error:
    print(error, memory.observations_of(["Bob"]))
"""
    with python(code) as writer:
        assert "File too large. Nothing was changed. ['Works on billing']" in writer.stdout.read()
    assert people.path.read_bytes() == content
    assert people.memory_history() == history


@posix
@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444)])
def test_without_permission_reading_works_and_writing_names_the_cause(monkeypatch, folder_mode, file_mode):
    code = """
import filelock, graphmind.memory.recall.finder
if os.geteuid() == 0:
    os.setuid(65534)
print(memory.recall("billing")["facts"][0]["entityName"])
try:
    add("lost")
except StoreError as error:
    print(error)
"""
    # Not under tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        path = save(Path(folder, "graph.json"), [entity("Bob", "Works on billing")])
        path.chmod(file_mode)
        path.parent.chmod(folder_mode)
        monkeypatch.setenv("GRAPHMIND_FILE", str(path))
        with python(code) as process:
            found, error = process.stdout.read().splitlines()
        assert found == "Bob"
        assert "Permission denied" in error
        assert "lost" not in path.read_text()


def test_on_windows_a_file_that_is_briefly_open_elsewhere_is_still_replaced(people, monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "Access is denied")] * 2

    def busy(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr("graphmind.memory.storage.files.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "replace", busy)
    add(people, "Bob", "x")
    assert refusals == []
    assert recorded(Memory()) == ["x"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_file_too_big_for_the_memory_there_is_gives_an_error_that_says_so(memory):
    memory.path.write_text('{"entities": [' + "[]," * 5_000_000 + "[]]}")
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (150 * 2**20,) * 2)
try:
    memory.read_graph()
except StoreError as error:
    print(error)
"""
    with python(code) as reader:
        assert "not enough memory" in reader.stdout.read()


def test_a_broken_file_works_again_once_mended(people):
    content = people.path.read_bytes()
    people.path.write_bytes(content[:-9])
    with pytest.raises(StoreError, match="line"):
        add(people, "Bob", "x")
    people.path.write_bytes(content)
    assert people.read_graph()["entities"][0]["name"] == "Alice"


def test_a_file_that_goes_to_the_disk_in_several_parts_is_whole(memory):
    facts = [f"{number} {'x' * 50_000}" for number in range(100)]
    memory.create_entities([entity(str(number), fact) for number, fact in enumerate(facts)])
    assert [each["observations"] for each in json.loads(memory.path.read_bytes())["entities"]] == [[f] for f in facts]
