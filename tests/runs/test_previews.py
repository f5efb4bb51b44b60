"""What a tool's answer shows of large payloads."""

import base64
import json
import random
import re

import pytest

from graphmind.runs.payloads.placeholders import with_placeholders
from tests.runs.desk import capture
from tests.spans import agent, llm, run_id, tool
from tests.support import DATA

CONTENT = b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(30_000)
PNG = base64.b64encode(CONTENT).decode()
PLACEHOLDER = r"\[image/png, 30 KB, [0-9a-f]{8}\]"


@pytest.mark.parametrize(
    "payload",
    [
        PNG,
        f"data:image/png;base64,{PNG}",
        f"See ![chart](data:image/png;base64,{PNG}) for more",
        {"screenshot": PNG},
        json.dumps({"inline_data": {"data": base64.urlsafe_b64encode(CONTENT).decode()}}),
        f"ImageBlock(image=b'{PNG}')",
        base64.encodebytes(CONTENT).decode(),
        json.dumps({"mail": base64.encodebytes(CONTENT).decode()}),
        {"type": "Buffer", "data": list(CONTENT)},
    ],
    ids=["bare", "URL", "Markdown", "field", "URL-safe", "repr", "wrapped", "wrapped in JSON", "Buffer"],
)
def test_an_image_becomes_a_placeholder_however_it_is_written(payload):
    shown = json.dumps(with_placeholders(payload))
    assert re.search(PLACEHOLDER, shown)
    assert len(shown) < 100


@pytest.mark.parametrize(
    "text",
    ["x" * 5000, CONTENT.hex(), "ACGT" * 500, "/".join(f"Folder{n}/sub_dir-{n}" for n in range(100)), PNG[100:200]],
    ids=["one letter", "hex", "a gene", "a path", "a token"],
)
def test_other_long_words_stay(text):
    assert with_placeholders({"data": text}) == {"data": text}


def test_no_tool_gives_base64(sqlite_desk):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    for trace, picture in ("a", PNG), ("b", PNG[:-400] + PNG[400:800]):
        sqlite_desk.send(
            agent("root", trace=trace),
            llm("m", trace=trace, input=[{"role": "user", "content": [image, {"type": "text", "text": "invoice"}]}]),
            tool("t", start=5, trace=trace, input={"invoice": picture}, error=f"Cannot read {picture}"),
        )
    run = run_id("a")
    answers = [
        sqlite_desk.ask("get_node", runId=run, nodeId="tool:search"),
        sqlite_desk.ask("get_node", runId=run, nodeId="llm:gpt-4o-mini"),
        sqlite_desk.ask("get_transcript", runId=run),
        sqlite_desk.ask("compare_runs"),
        sqlite_desk.ask("search_runs", query="invoice"),
        sqlite_desk.ask("find_errors"),
        sqlite_desk.ask("get_run", runId=run),
        sqlite_desk.ask("list_runs"),
    ]
    for answer in answers:
        assert "[image/png, " in json.dumps(answer)
        assert not re.search(r"[A-Za-z0-9+/]{50}", json.dumps(answer))
    assert answers[3]["firstDivergence"]["a"] != answers[3]["firstDivergence"]["b"]


def test_the_text_after_an_image_is_in_the_preview(sqlite_desk):
    (run,) = sqlite_desk.load(DATA / "hard-traces/small/image-before-text.json")
    (instance,) = sqlite_desk.ask("get_node", runId=run, nodeId="llm:gpt-4o-mini")["instances"]
    image, text = instance["input"][0]["parts"]
    assert image["content"].startswith("[image/png, 45 KB, ")
    assert text["content"] == "What is the invoice total?"


def test_the_viewer_gets_the_image_itself(sqlite_desk):
    (run,) = sqlite_desk.load(DATA / "hard-traces/small/image-before-text.json")
    (image,) = sqlite_desk.workspace.runs.transcript(run).entries[0].media
    assert len(base64.b64decode(image.data)) > 44_000


def preview_sizes(desk, failing, text="word " * 2000):
    desk.send(
        *(
            tool(f"t{n}", start=2 * n, input=f"{n} {text}", output=text, error="down" if n in failing else None)
            for n in range(25)
        )
    )
    return [len(instance["input"]["preview"]) for instance in desk.instances("tool:search")]


def test_the_failing_and_the_latest_execution_keep_their_size_while_others_shrink(sqlite_desk):
    sizes = preview_sizes(sqlite_desk, failing=[3, 7])
    assert [place for place, size in enumerate(sizes) if size == 4000] == [3, 7, 24]


def test_of_many_failing_executions_the_last_keeps_its_size(sqlite_desk):
    sizes = preview_sizes(sqlite_desk, failing=range(20))
    assert [place for place, size in enumerate(sizes) if size == 4000] == [19, 24]


def test_a_models_previews_show_what_each_call_added(sqlite_desk):
    *_, paging, _ = sqlite_desk.load(*capture("planted-openai"))
    answer = sqlite_desk.ask("get_node", runId=paging, nodeId="llm:ChatCompletion")
    first, *others, latest = (instance["input"]["preview"] for instance in answer["instances"])
    assert "Rule 0:" in first
    assert [page for page, text in enumerate(others, 2) if f'next_page\\": {page}' not in text] == []
    assert "Find my invoice" in latest
    assert len(latest) == 4000
    assert "get_transcript" in answer["note"]
