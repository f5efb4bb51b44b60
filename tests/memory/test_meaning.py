"""Recall by meaning: getting the model, the vectors, and what is found."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graphmind import Memory, StoreError
from graphmind.memory.recall import encoder, finder, relevance
from tests.hooks.conftest import Shop
from tests.memory.graphs import add, entity, relation, save
from tests.memory.test_recall import ENTITIES, RELATIONS, best
from tests.support import cli, cli_json, eventually

SHOP = [
    entity("Checkout", "An order needs no account", "Baskets expire after a week", "Prices include tax"),
    entity("Refunds", "Paid back within five working days", "Need a manager above 500 euros"),
    entity("Parcels", "Shipped by DHL", "Nothing over 30 kg is accepted"),
]


@pytest.fixture
def everyday(memory):
    save(memory.path, [*ENTITIES, *SHOP], RELATIONS)
    return memory


def python(code, **env):
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | env, encoding="utf-8").strip()


@pytest.mark.usefixtures("by_meaning")
class TestRanking:
    @pytest.mark.parametrize(
        ("question", "expected"),
        [
            ("food allergies", "Alice: Cannot eat peanuts"),
            ("Can guests check out?", "Checkout: An order needs no account"),
            ("When do I get my money?", "Refunds: Paid back"),
            # "Version" and "door" are each in one unrelated fact.
            ("Is a very heavy version of a package delivered to my door?", "Parcels: "),
        ],
    )
    def test_a_fact_is_found_that_shares_no_word_with_the_question(self, everyday, question, expected):
        answer = everyday.recall(question)
        assert best(answer).startswith(expected)
        assert "note" not in answer

    def test_a_new_fact_is_found_at_once(self, everyday):
        everyday.recall("pet dog")
        add(everyday, "Bob", "Owns a golden retriever")
        assert best(everyday.recall("pet dog")) == "Bob: Owns a golden retriever"

    def test_meaning_picks_the_fact_at_the_end_of_two_relations(self, everyday):
        everyday.create_relations([relation("Alice", "AuthService", "reviews")])
        top = everyday.recall("Which city is the reviewer of the auth service in?")["facts"][:3]
        assert "Lives in Lisbon" in [fact["observation"] for fact in top]

    @pytest.mark.parametrize(
        "question", ["Who painted the Mona Lisa?", "How do I change a flat tyre?", "How deep is the ocean?"]
    )
    def test_a_question_that_nothing_answers_gets_a_hint_and_few_facts_if_any(self, everyday, question):
        answer = everyday.recall(question)
        assert len(answer["facts"]) <= 3
        assert answer["hint"]
        assert "total" not in answer

    def test_sentences_of_another_language_are_not_alike_for_that_alone(self, memory):
        save(memory.path, [entity("Laden", "Die Rechnungen werden montags verschickt", "Wir liefern nicht nach Wien")])
        assert memory.recall("Kannst du diese Funktion umbenennen?")["facts"] == []
        assert memory.recall("Kannst du diese Funktion umbenennen?", strict=True)["facts"] == []
        assert best(memory.recall("Wann kommen Rechnungen?")).startswith("Laden: Die Rechnungen")

    def test_facts_that_have_no_vector_yet_are_found_by_their_words(self, everyday, monkeypatch):
        everyday.recall("peanuts")
        encode, may_go_on = encoder.Encoder.encode, threading.Event()

        def slow_for_new_facts(self, text):
            assert not text.startswith("Bob") or may_go_on.wait(60)
            return encode(self, text)

        monkeypatch.setattr(encoder.Encoder, "encode", slow_for_new_facts)
        monkeypatch.setattr(finder, "_WAIT_SECONDS", 0)
        add(everyday, "Bob", "Keeps a zeppelin")
        answer = everyday.recall("Who has a zeppelin to travel in?")
        may_go_on.set()
        assert best(answer) == "Bob: Keeps a zeppelin"
        assert answer["note"].startswith("1 of ")
        eventually(lambda: "note" not in everyday.recall("zeppelin"))


@pytest.mark.usefixtures("by_meaning")
class TestWithAModel:
    def test_vectors_are_made_once_kept_away_from_the_graph_and_purged(self, everyday, tmp_path):
        first = cli_json("recall", "food allergies", "--json")
        (cache,) = tmp_path.glob("cache/graphmind/vectors/*")
        written = cache.stat().st_mtime_ns
        assert everyday.recall("food allergies") == first
        assert cache.stat().st_mtime_ns == written
        assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "graphmind.json"]
        cli("memory", "purge")
        assert not cache.exists()

    def test_a_model_may_be_a_folder(self, everyday, model_files, monkeypatch, tmp_path):
        (tmp_path / "model").mkdir()
        shutil.copyfile(model_files.weights, tmp_path / "model/model.onnx")
        shutil.copyfile(model_files.tokenizer, tmp_path / "model/tokenizer.json")
        monkeypatch.setenv("GRAPHMIND_SEMANTIC_MODEL", "model")
        assert best(everyday.recall("food allergies")) == "Alice: Cannot eat peanuts"

    def test_a_prompt_goes_by_words_if_the_model_is_too_large_to_load_in_time(self, everyday, monkeypatch):
        everyday.prepare()
        prompt = "Make shoppers sign up before they can buy anything"
        assert everyday.recall(prompt, strict=True)["facts"]
        monkeypatch.setattr(relevance, "_LARGEST_MODEL", 10**6)
        assert everyday.recall(prompt, strict=True) == {"facts": [], "relations": []}

    def test_it_can_be_turned_off(self, everyday, monkeypatch):
        monkeypatch.setenv("GRAPHMIND_SEMANTIC", "0")
        answer = everyday.recall("food allergies")
        assert (answer["facts"], answer.get("note")) == ([], None)

    def test_only_a_question_loads_the_model_and_it_leaves_no_variable_or_telemetry(self, everyday, tmp_path):
        program = """
import os, sys, graphmind
before, memory = dict(os.environ), graphmind.Memory()
memory.remember("Bob", ["Rows"]), memory.brief(), memory.read_graph(), memory.search_nodes("nothing")
assert "onnxruntime" not in sys.modules
print(memory.recall("food allergies")["facts"][0]["observation"])
assert "onnxruntime" in sys.modules and "huggingface_hub" not in sys.modules and before == os.environ
"""
        assert python(program, HOME=str(tmp_path / "home")) == "Cannot eat peanuts"
        assert list(tmp_path.rglob("deviceid")) == []

    def test_the_hook_goes_by_words_until_the_vectors_that_it_asked_for_are_made(self, tmp_path):
        shop = Shop(tmp_path / "shop")
        save(shop.memory.path, [*ENTITIES, *SHOP])
        prompt = "Make shoppers sign up before they can buy anything"
        assert shop.reply("UserPromptSubmit", prompt=prompt) == ""
        assert "Version 15" in shop.reply("UserPromptSubmit", prompt="Which version of Postgres is it?")
        eventually(lambda: "An order needs no account" in shop.reply("UserPromptSubmit", prompt=prompt), seconds=60)
        for ordinary in "fix the failing test", "thanks, go on", "Rename this variable":
            assert shop.reply("UserPromptSubmit", prompt=ordinary, session_id=ordinary) == ""
        add(shop.memory, "Bob", "Is colour blind")
        assert "colour blind" in shop.reply("UserPromptSubmit", prompt="Not everyone can tell red from green")


@pytest.fixture
def hub(model_files, no_model, monkeypatch):
    """A server that has the model, as Hugging Face does. Gives the paths that were requested."""
    prefix = f"/{encoder.DEFAULT_MODEL}/resolve/{encoder.DEFAULT_REVISION}/"
    files = {
        f"{prefix}onnx/model_quantized.onnx": model_files.weights,
        f"{prefix}tokenizer.json": model_files.tokenizer,
    }
    requested = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requested.append(self.path)
            if self.path not in files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("X-Repo-Commit", encoder.DEFAULT_REVISION)
            self.send_header("ETag", hashlib.sha256(files[self.path].read_bytes()).hexdigest())
            self.send_header("Content-Length", str(files[self.path].stat().st_size))
            return self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files[self.path].read_bytes() if self.path in files else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield requested
        server.shutdown()
    assert set(requested) <= files.keys()


@pytest.fixture
def repository(everyday, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    subprocess.run(["git", "init", "-q"], check=True)


class TestGettingTheModel:
    def test_a_question_downloads_nothing_and_names_the_command_that_does(self, everyday, hub):
        answer = everyday.recall("peanuts")
        assert best(answer) == "Alice: Cannot eat peanuts"
        assert "`graphmind memory prepare`" in answer["note"]
        assert everyday.recall("Alice wants peanuts", strict=True).keys() == {"facts", "relations"}
        assert hub == []
        assert "Downloading the model Xenova/all-MiniLM-L6-v2 (23 MB)" in cli("memory", "prepare").stderr
        hub.clear()
        assert best(everyday.recall("food allergies")) == "Alice: Cannot eat peanuts"
        assert cli("memory", "prepare").stderr == ""
        assert hub == []

    def test_whoever_turns_it_on_by_name_gets_it_with_the_first_question(self, everyday, hub, monkeypatch):
        monkeypatch.setenv("GRAPHMIND_SEMANTIC", "1")
        eventually(lambda: "note" not in everyday.recall("peanuts"), seconds=60)
        assert best(everyday.recall("food allergies")) == "Alice: Cannot eat peanuts"

    def test_init_downloads_it_and_makes_the_vectors_unless_told_not_to(self, repository, hub):
        assert "would download" in cli("init", "claude-code", "--dry-run").stdout
        assert "graphmind memory prepare" in cli("init", "claude-code", "--no-download").stderr
        cli("init", "claude-code", env=os.environ | {"GRAPHMIND_SEMANTIC": "0"})
        cli("init", "claude-code", "--remove")
        assert hub == []
        assert "Downloading" in cli("init", "claude-code").stderr
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "one", "cwd": os.getcwd()}  # noqa: PTH109
        event["prompt"] = "Make shoppers sign up before they can buy anything"
        hook = "from graphmind.hooks import process; process.SECONDS = 60; process.run(['claude-code'])"
        reply = subprocess.check_output([sys.executable, "-c", hook], input=json.dumps(event), encoding="utf-8")
        assert "An order needs no account" in reply

    def test_without_a_network_init_still_sets_up_and_the_command_fails(self, no_model, repository):
        assert "Recall goes by words only" in cli("init", "claude-code").stderr
        assert "could not be downloaded" in cli("memory", "prepare", code=1).stderr

    @pytest.mark.parametrize("files", [[], ["model.onnx", "tokenizer.json"]], ids=["missing", "damaged"])
    def test_without_a_usable_model_recall_still_answers_and_says_so(self, no_model, everyday, monkeypatch, files):
        (folder := everyday.path.with_name("own model")).mkdir()
        for name in files:
            (folder / name).write_text("damaged")
        monkeypatch.setenv("GRAPHMIND_SEMANTIC_MODEL", str(folder))
        answer = everyday.recall("peanuts")
        assert best(answer) == "Alice: Cannot eat peanuts"
        assert "words only" in answer["note"]
        assert "own model" in answer["note"]
        assert best(Memory().recall("Alice wants peanuts", strict=True)) == "Alice: Cannot eat peanuts"
        with pytest.raises(StoreError, match="own model"):
            everyday.prepare()
