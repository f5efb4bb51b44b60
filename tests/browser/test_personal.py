"""The memory's page with two files: what is personal stays so until the user says otherwise."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from graphmind import Memory, graph_location
from tests.browser.driving import button, call, panel, record, root
from tests.browser.test_memory import dot, fact_row, fill_in, heading
from tests.serving import Served


@pytest.fixture
def server():
    memory = Memory("graph.json", "me.json")
    memory.remember("Bob", ["Reviews the shop"], "person")
    memory.remember("Shop", ["Sells tea"])
    memory.remember("Bob", ["Is my brother"], scope="personal", pin=True)
    memory.remember("Dr Lima", ["Is my doctor"], "person", scope="personal")
    with Served("--file", "graph.json", "--personal", "me.json") as served:
        yield served


@pytest.fixture
def visit(page, server):
    page.may_fail = True

    def visit(name):
        page.goto(f"{server.url}/#/memory/entity/{name}")
        expect(heading(page)).to_have_text(name)

    return visit


def shared():
    return Path("graph.json").read_text("utf-8")


def facts(file):
    return {each["name"]: each["observations"] for each in json.loads(Path(file).read_text("utf-8"))["entities"]}


def question(page):
    return page.get_by_role("dialog", name="Share something personal?")


def add(page, text):
    page.get_by_label("Add a fact").fill(text)
    page.keyboard.press("Enter")


def test_a_new_fact_goes_to_the_file_that_its_form_shows(page, visit):
    visit("Bob")
    expect(page.get_by_label("Save in")).to_have_value("Personal: me.json")
    add(page, "Earns 90k")
    expect(fact_row(page, "Earns 90k")).to_contain_text("personal")
    page.get_by_label("Save in").select_option("Project: graph.json")
    add(page, "Owns the till")
    expect(fact_row(page, "Owns the till")).to_be_visible()

    visit("Shop")
    page.get_by_label("Save in").select_option("Personal: me.json")
    add(page, "Bores me")
    expect(fact_row(page, "Bores me")).to_contain_text("personal")
    assert facts("graph.json") == {"Bob": ["Reviews the shop", "Owns the till"], "Shop": ["Sells tea"]}


def test_a_text_keeps_its_file_while_the_name_moves_to_the_project(page, visit):
    visit("Dr Lima")
    page.get_by_label("Add a fact").press_sequentially("Treats my ")
    Memory("graph.json").remember("Dr Lima", ["Buys tea"])
    Memory("me.json").delete_entities(["Dr Lima"])
    expect(panel(page).locator(".facts").first.locator("li .text")).to_have_text(["Buys tea"])
    page.keyboard.type("asthma\n")
    expect(fact_row(page, "Treats my asthma")).to_contain_text("personal")
    assert "asthma" not in shared()


def test_every_form_asks_before_something_personal_crosses(page, visit):
    def declines(personal):
        expect(question(page)).to_contain_text(f"“{personal}” is only in your personal memory")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert").filter(has_text="stays personal")).to_be_visible()
        assert shared() == before
        button(page, "Cancel").last.click()

    before = shared()
    visit("Shop")
    button(page, "New entity").click()
    fill_in(page, "Create", Name="dr. lima", Type="person")
    declines("Dr Lima")
    button(page, "Rename").click()
    page.get_by_label("merge the two").check()
    fill_in(page, "Rename", New_name="Dr Lima")
    declines("Dr Lima")

    button(page, "Add relation").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("To", exact=True).fill("Dr Lima")
    expect(dialog.get_by_label("Save in")).to_have_value("Personal: me.json")
    dialog.get_by_label("Save in").select_option("Project: graph.json")
    fill_in(page, "Create", Relation="serves")
    declines("Dr Lima")

    visit("Bob")
    button(fact_row(page, "Is my brother"), "Correct or replace this fact").click()
    page.locator(".revision").get_by_label("Save in").select_option("Project: graph.json")
    page.get_by_label("New text of the fact").fill("Is my twin")
    page.keyboard.press("Enter")
    declines("Is my brother")

    visit("Dr Lima")
    page.get_by_label("Save in").select_option("Project: graph.json")
    add(page, "Buys tea")
    button(question(page), "Share it").click()
    expect(fact_row(page, "Buys tea")).to_be_visible()
    assert facts("graph.json")["Dr Lima"] == ["Buys tea"]


def test_a_fact_is_moved_out_of_the_project(page, visit):
    visit("Bob")
    button(fact_row(page, "Reviews the shop"), "Correct or replace this fact").click()
    page.locator(".revision").get_by_label("Save in").select_option("Personal: me.json")
    button(page, "Correct").click()
    expect(fact_row(page, "Reviews the shop")).to_contain_text("personal")
    expect(page.locator(".history b").first).to_have_text("fact moved")
    assert "Reviews" not in shared()


def test_retired_facts_and_the_picture_mark_what_is_personal(page, visit):
    memory = Memory("graph.json", "me.json")
    memory.remember(
        "Bob", ["Owns the shop"], replaces=["Reviews the shop"], relations=[{"to": "Shop", "relationType": "owns"}]
    )
    sees = {"to": "Dr Lima", "relationType": "sees"}
    memory.remember("Bob", ["Is my twin"], replaces=["Is my brother"], relations=[sees], scope="personal")
    visit("Bob")
    replaced = page.locator(".replaced li")
    expect(replaced).to_have_count(2)
    expect(replaced.filter(has_text="personal")).to_contain_text(["Is my brother"])
    expect(replaced.filter(has_text="personal")).to_have_count(1)
    expect(page.locator(".padlock")).to_have_count(1)
    expect(dot(page, "Dr Lima").locator(".padlock")).to_be_visible()
    expect(page.locator(".relation.personal")).to_have_text(["sees"])


@pytest.mark.parametrize(
    ("opens", "submit", "fields"), [("Rename", "Rename", {"New_name": "Rob"}), ("Delete the entity", "Delete", {})]
)
def test_a_change_to_both_files_is_listed_once_and_undone_whole(page, visit, opens, submit, fields):
    before = facts("graph.json"), facts("me.json")
    visit("Bob")
    button(page, opens).click()
    expect(page.get_by_role("dialog").get_by_role("combobox")).to_have_value("Both files")
    fill_in(page, submit, **fields)
    changes = page.locator(".history > li").filter(has_text="viewer")
    expect(changes).to_contain_text(["both files"])
    expect(changes).to_have_count(1)
    assert "Bob" not in {*facts("graph.json"), *facts("me.json")}
    button(changes, "Undo").click()
    expect(changes.last).to_contain_text("undone")
    expect(changes).to_have_count(2)
    assert (facts("graph.json"), facts("me.json")) == before


def test_an_entity_is_deleted_from_one_file_only(page, visit):
    visit("Bob")
    button(page, "Delete the entity").click()
    page.get_by_label("Delete from").select_option("Project: graph.json")
    expect(page.get_by_role("dialog")).to_contain_text("with 1 fact and")
    fill_in(page, "Delete")
    expect(page.locator(".panel-head")).to_contain_text("personal")
    assert ("Bob" in facts("graph.json"), facts("me.json")["Bob"]) == (False, ["Is my brother"])


def test_a_private_fact_is_marked_and_changed_in_its_own_file(tab):
    private = graph_location.private_graph(Path.cwd())
    Memory(private).remember("Shop", ["Pays too much rent"])
    memory = Memory("graphmind.json", "me.json")
    memory.remember("Shop", ["Sells tea"])
    memory.remember("Shop", ["Is near my home"], scope="personal")
    with Served("--file", "graphmind.json", "--personal", "me.json") as served:
        tab.goto(served.link)
        tab.goto(f"{served.url}/#/memory/entity/Shop")
        expect(fact_row(tab, "Pays too much rent")).to_contain_text("private")
        button(fact_row(tab, "Pays too much rent"), "Correct or replace this fact").click()
        tab.locator(".revision textarea").fill("Pays a fair rent")
        button(tab, "Correct").click()
        expect(tab.locator(".history > li").filter(has_text="viewer")).to_contain_text("private")
    assert (facts(private), facts("graphmind.json")) == ({"Shop": ["Pays a fair rent"]}, {"Shop": ["Sells tea"]})


def test_a_note_on_a_failure_can_be_personal(page, server):
    record("run", root(), call("tool:Bash", error="no disk"))
    page.goto(f"{server.url}/#/run/run")
    page.get_by_label("Save in").select_option("Personal: me.json")
    page.get_by_label("Only for this failure").check()
    page.get_by_label("Leave a note").fill("Delete my films")
    page.keyboard.press("Enter")
    expect(page.locator(".notes li")).to_have_text(["this failurepersonalDelete my films"])
    assert "films" not in shared()
