"""A graph and a history with everything that their formats can hold, as a release freezes them."""

import json
import shutil
import tempfile
from pathlib import Path

from graphmind import Memory
from graphmind.memory.merge import merge_files
from tests.memory.graphs import add, entity, relation, save


def history_of(memory):
    return memory.path.with_name(f".{memory.path.name}.local") / "history.jsonl"


def dated_facts(memory):
    """What `recall` tells of each dated fact. Its ranking and its guesses may improve, so they are left out."""
    facts = memory.recall(since="2000-01-01", limit=100, max_chars=100_000)["facts"]
    return {
        f"{fact['entityName']}: {fact['observation']}": {key: fact[key] for key in fact.keys() - {"score", "later"}}
        for fact in facts
    }


def _after_a_merge(scratch):
    """Only a merge records a contradiction, and a merge is in no history."""
    zoe = entity("Zoë", "Undated", "Born in 東京", kind="person") | {"date: Born in 東京": "2026-01-05", "by": "hand"}
    graph = [zoe, entity("Db", "Port is 5432")], [relation("Zoë", "Db", "runs") | {"confidence": 0.75}]
    base, ours, theirs = (save(scratch / f"{name}.json", *graph, owner="blue") for name in ("base", "ours", "theirs"))
    for side, port in ((ours, 6432), (theirs, 7000)):
        Memory(side).remember("Db", [f"Port is {port}"], replaces=["Port is 5432"])
    merge_files(base, ours, theirs)
    return Memory(shutil.copyfile(ours, scratch / "graph.json"))


def _write(memory, scratch):
    memory.remember("Shop", ["Uses Poetry", 'Sells "anvils"\nand: rockets'], entity_type="project")
    memory.remember("Shop", ["Never push to main"], pin=True, relations=[{"to": "Db", "relationType": "uses"}])
    for new, old in (("Uses uv", "Uses Poetry"), ("Uses Poetry", "Uses uv"), ("Uses pip", "Uses Poetry")):
        memory.remember("Shop", [new], replaces=[old])
    add(memory, "Shop", "Opens at nine", "Closes at five")
    memory.remember("Shop", [], replaces=["Closes at five"])
    memory.update_observation("Shop", "Opens at nine", "Opens at ten")
    memory.remember("Store", ["Ships abroad"], pin=True)
    memory.rename_entity("Store", "Shop", merge=True)
    memory.rename_entity("Zoë", "Zoe")
    memory.import_graph(save(scratch / "fork.json", [entity("Ana", {"text": "Sings", "timestamp": 1767605400})]))
    memory.delete_observations([{"entityName": "Shop", "observations": ["Never push to main"]}])
    memory.undo_change()
    # As release 1.0 deletes a fact: its date stays behind, and the next write moves that to the history.
    graph = json.loads(memory.path.read_bytes())
    graph["entities"][1]["date: Was deleted"] = "2026-01-06"
    memory.path.write_text(json.dumps(graph))
    memory.delete_entities(["Ana"])


def freeze(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        memory = _after_a_merge(Path(scratch))
        beginning = json.loads(memory.path.read_bytes())
        with memory.attributed("editor", "run_1"):
            _write(memory, Path(scratch))
        expected = {
            "beginning": beginning,
            "graph": memory.read_graph(),
            "history": memory.memory_history(),
            "datedFacts": dated_facts(memory),
        }
        shutil.copyfile(memory.path, folder / "graph.json")
        shutil.copyfile(history_of(memory), folder / "history.jsonl")
        (folder / "graph.jsonl").write_bytes(memory.export("jsonl").encode())
    (folder / "expected.json").write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")
    (folder / ".gitattributes").write_text("# These files are tested byte for byte.\n* -text\n")
