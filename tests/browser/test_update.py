"""The viewer's own building blocks, run in a browser."""

import json
import random

import pytest
from playwright.sync_api import expect

from graphmind.web.viewer import assets


@pytest.fixture
def run_module(tab, tmp_path):
    def run(source):
        (tmp_path / "static").symlink_to(assets.STATIC)
        (tmp_path / "main.js").write_text(source)
        tab.add_script_tag(content=assets.script(tmp_path / "main.js"))

    return run


@pytest.fixture
def draw(tab, run_module):
    """Draws a list with an item for each name: a text, a field, a fold, a counter and a scrolling box."""
    run_module("""
import { h } from "./static/common/dom.js";
import { update, withState } from "./static/common/update.js";
const counter = (name) => withState(0, (count, set) => h("button", { onclick: () => set(count + 1) }, name, count));
const item = (name, text) => h("li", { key: name, id: name },
  h("p", "", text), h("input"), h("details", "", h("summary", "", "more"), text), counter(name),
  h("div", { style: { height: "20px", overflow: "auto" } }, h("pre", "", "line\\n".repeat(50), text)));
window.draw = (names, text) => update(document.body, h("ul", "", [...names].map((name) => item(name, text))));
""")
    return lambda names, text="some words": tab.evaluate("([names, text]) => draw(names, text)", [names, text])


def test_renamed_imports_and_any_file_name_are_joined(tab, run_module, tmp_path):
    (tmp_path / "2-odd name.js").write_text("export const one = 1; // no line end")
    run_module('import {\n  one as uno,\n} from "./2-odd name.js";\nwindow.joined = uno;')
    assert tab.evaluate("joined") == 1


@pytest.mark.parametrize("names", ["xabc", "bc", "cba", "bca", "acb", "cab"])
def test_typing_goes_on_wherever_its_item_moves(tab, draw, names):
    draw("abc")
    tab.locator("#b input").press_sequentially("half")
    draw(names)
    tab.keyboard.type(" done")
    expect(tab.locator("#b input")).to_have_value("half done")
    assert tab.eval_on_selector_all("li", "items => items.map(item => item.id).join('')") == names


def test_a_selection_stays_while_its_text_grows(tab, draw):
    draw("ab")
    tab.locator("#b p").dblclick(position={"x": 5, "y": 5})
    draw("ba", "some words, and more")
    assert tab.evaluate("getSelection().toString()") == "some"


def test_a_fold_stays_open_and_shows_the_new_text(tab, draw):
    draw("a")
    tab.locator("summary").click()
    draw("xa", "newer")
    expect(tab.locator("#a details[open]")).to_have_text("morenewer")


def test_a_box_stays_scrolled(tab, draw):
    draw("a")
    tab.locator("#a div").evaluate("box => box.scrollTop = 100")
    draw("xa", "newer")
    assert tab.locator("#a div").evaluate("box => box.scrollTop") == 100


def test_state_follows_its_key_and_ends_with_it(tab, draw):
    draw("ab")
    tab.locator("#b button").click()
    draw("ba")
    tab.locator("#b button").click()
    expect(tab.locator("button")).to_have_text(["b2", "a0"])
    draw("a")
    draw("ab")
    expect(tab.locator("button")).to_have_text(["a0", "b0"])


def test_exact_json_is_written_back_as_it_was_read(tab, run_module):
    run_module("""
import { parseExact, stringify } from "./static/common/json.js";
window.again = (text) => stringify(parseExact(text));
""")
    chance = random.Random(0)
    leaves = [None, True, False, 0, -0.0, 10.0, 1e-07, 1e22, 2**64, "", "\\", '\\"', '"]},:', "é\n🙂"]

    def value(depth):
        inner = [value(depth - 1) for _ in range(chance.randint(0, 3) * bool(depth))]
        keys = chance.sample(["30", "10", "", "\\", '"', "__proto__"], len(inner))
        return chance.choice([chance.choice(leaves), inner, dict(zip(keys, inner, strict=True))])

    values = [value(4) for _ in range(300)]
    compact = [json.dumps(each, separators=(",", ":"), ensure_ascii=False) for each in values]
    assert tab.evaluate("texts => texts.map(again)", [json.dumps(each, indent=1) for each in values]) == compact
