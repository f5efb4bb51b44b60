"""Nothing under the reader's hands changes or vanishes while data arrives."""

import queue
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from graphmind import Memory
from tests.browser.driving import button, call, panel, record, root, row_of
from tests.replay.scripted_model import ScriptedModel, chat_chunk
from tests.support import GRAPHMIND


def lines(count):
    return "".join(f"line {number}\n" for number in range(count))


def write(output, status="running"):
    record("run", root(status="running"), call("llm:write", status=status, output=output))


def open_stream(page, server, output):
    write(output)
    page.goto(f"{server.url}/#/run/run/node/llm%3Awrite")
    return page.get_by_role("region", name="Output")


def test_a_stream_follows_its_end_until_the_reader_scrolls_up(page, server):
    stream = open_stream(page, server, lines(100)).locator(".stream")
    write(lines(200))
    expect(stream).to_contain_text("line 199")
    expect(stream.locator(".caret")).to_be_in_viewport()
    stream.evaluate("box => box.scrollTop = 300")
    write(lines(4000))
    expect(stream).to_contain_text("line 3999")
    assert stream.evaluate("box => box.scrollTop") == 300


def test_an_answer_that_streams_under_record_follows_its_end(page, server):
    pieces = queue.Queue()

    def stream(reply):
        reply.begin()
        for piece in iter(pieces.get, None):
            reply.event(chat_chunk({"role": "assistant", "content": piece}))
        reply.event(chat_chunk({}, "stop"))
        reply.end()

    asked = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Count"}]}'
    program = f"import sys, urllib.request as web; web.urlopen(sys.argv[1], {asked}).read()"
    with ScriptedModel() as model:
        model.script.append(stream)
        command = [*GRAPHMIND, "record", "--", sys.executable, "-c", program, f"{model.url}/v1/chat/completions"]
        with subprocess.Popen(command):
            try:
                page.locator("a.whole").click()
                page.locator(".card:has([data-kind=llm])").click()
                output = page.get_by_role("region", name="Output")
                for piece in (lines(100), f"{lines(400)}The end"):
                    pieces.put(piece)
                    expect(output).to_contain_text(piece[-8:].strip())
                    expect(output.locator(".caret")).to_be_in_viewport()
            finally:
                pieces.put(None)
    expect(output.locator(".caret")).to_have_count(0)
    expect(output.locator(".stream")).to_contain_text("The end")
    button(output, "Messages").click()
    expect(output.locator(".message")).to_contain_text("assistant")


def test_a_selection_in_a_stream_outlives_its_growth_and_its_end(page, server):
    output = open_stream(page, server, "Dear customer")
    output.locator(".stream p").dblclick(position={"x": 5, "y": 5})
    write(f"Dear customer,\n{lines(3000)}")
    expect(output).to_contain_text("line 2999")
    write(f"Dear customer,\n{lines(3000)}Goodbye", status="ok")
    expect(output).to_contain_text("Goodbye")
    assert page.evaluate("getSelection().toString()") == "Dear"


def test_a_fold_in_a_growing_output_stays_shut(page, server):
    output = open_stream(page, server, [{"first": 1}])
    output.locator("summary").click()
    write([{"first": 1}, {"second": 2}])
    expect(output.get_by_text("second", exact=True)).to_be_visible()
    expect(output.get_by_text("first", exact=True)).to_be_hidden()


def test_rows_of_a_parallel_branch_do_not_push_the_selected_one_away(page, server):
    branches = [call(f"chain:{name}", start=start, status="running") for start, name in enumerate(("one", "two"), 1)]
    record("run", root(status="running"), *branches, call("tool:watched", parent="two", start=3))
    page.goto(f"{server.url}/#/run/run/node/tool%3Awatched")
    expect(row_of(page, "watched")).to_be_in_viewport()
    record("run", *(call(f"tool:new{number}", parent="one", start=4 + number) for number in range(80)))
    expect(page.locator(".run-head")).to_contain_text("Executions84")
    expect(row_of(page, "watched")).to_be_in_viewport()


def test_typing_goes_on_while_the_graph_file_is_broken_and_mended(page, server):
    page.may_fail = True
    Memory("graph.json").create_entities([{"name": "Alice", "entityType": "person", "observations": []}])
    whole = Path("graph.json").read_text()
    page.goto(f"{server.url}/#/memory/entity/Alice")
    page.get_by_label("Add a fact").press_sequentially("Likes")
    Path("graph.json").write_text('{"entities": [oops')
    expect(page.get_by_text("The store cannot be read")).to_be_visible()
    page.keyboard.type(" warm")
    Path("graph.json").write_text(whole)
    expect(page.get_by_text("The store cannot be read")).to_be_hidden()
    page.keyboard.type(" tea")
    expect(page.get_by_label("Add a fact")).to_have_value("Likes warm tea")


def test_a_half_typed_note_goes_with_its_node_from_the_summary_to_the_panel(page, server):
    record("run", root(), call("tool:refund", error="too much"))
    page.goto(f"{server.url}/#/run/run")
    page.get_by_label("Leave a note").fill("Half a")
    panel(page).get_by_role("link", name="Inspect").click()
    expect(button(page, "Copy node id")).to_be_visible()
    expect(page.get_by_label("Leave a note")).to_have_value("Half a")
    page.keyboard.press("Escape")
    expect(page.get_by_role("group", name="Failure of refund").get_by_label("Leave a note")).to_have_value("Half a")
