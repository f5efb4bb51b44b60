import json
from pathlib import Path
from unittest import mock

import pytest
from playwright.sync_api import expect

from graphmind import Memory
from tests.browser.driving import MARKUP, assert_markup_is_inert, button, panel, record, root
from tests.serving import Served

ALICE = {"name": "Alice", "entityType": "person", "observations": ["Lives in Lisbon", "Cannot eat peanuts"]}
OTHERS = [{"name": name, "entityType": "city", "observations": []} for name in ("Lisbon", "Oslo")]
LIVES = {"from": "Alice", "to": "Lisbon", "relationType": "lives_in"}
TOKEN = "ghp_" + "a1B2" * 9


def write(entities, relations):
    Path("graph.json").write_text(json.dumps({"entities": entities, "relations": relations}))


def stored():
    return json.loads(Path("graph.json").read_text("utf-8"))


def dot(page, name):
    return page.get_by_role("group", name="Graph of the memory").get_by_role("link", name=name, exact=True)


def fill_in(page, submit, **fields):
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label.replace("_", " ")).first.fill(text)
    button(dialog, submit).click()


@pytest.fixture
def alice(page, server):
    write([ALICE, *OTHERS], [LIVES])
    page.goto(f"{server.url}/#/memory")
    dot(page, "Alice").locator("circle").click()
    expect(panel(page).get_by_role("heading", name="Alice")).to_be_visible()
    return page


def test_the_picture_colours_by_type_marks_neighbours_and_pans_and_zooms(alice):
    expect(alice.locator(".entity.dim text")).to_have_text(["Oslo"])
    expect(alice.locator(".relation.lit")).to_have_text("lives_in")
    alice.keyboard.press("Escape")
    expect(alice.locator(".entity.dim")).to_have_count(0)
    circles = [dot(alice, name).locator("circle") for name in ("Alice", "Lisbon", "Oslo")]
    person, city, other_city = (circle.evaluate("dot => getComputedStyle(dot).fill") for circle in circles)
    assert person != city == other_city

    def across():
        return [circle.bounding_box()["x"] for circle in circles]

    before = across()
    alice.mouse.move(300, 100)
    alice.mouse.down()
    alice.mouse.move(340, 100, steps=4)
    alice.mouse.up()
    assert across() == pytest.approx([x + 40 for x in before], abs=1)
    button(alice, "Zoom in").click()
    assert max(across()) - min(across()) > 1.2 * (max(before) - min(before))


def test_an_entity_is_made_corrected_linked_renamed_and_deleted(page, server):
    page.keyboard.press("m")
    expect(page.get_by_text("The memory is empty")).to_be_visible()
    odd = f"a/b%#?é {MARKUP}"
    for name in ("Lisbon", odd):
        button(page, "New entity").click()
        fill_in(page, "Create", Name=name, Type=MARKUP, Facts=f"Wrong\nSurplus\n{MARKUP}")
        expect(panel(page).get_by_role("heading", level=2)).to_have_text(name)
    facts = panel(page).locator(".facts").first.locator("li")
    page.get_by_label("Add a fact").fill("Added")
    page.keyboard.press("Enter")
    expect(facts).to_have_count(4)
    button(facts.first, "Correct or replace this fact").click()
    page.get_by_label("New text of the fact").fill("Right")
    page.keyboard.press("Enter")
    expect(facts.first).to_have_text("Right")
    button(facts.nth(1), "Delete this fact").click()
    expect(facts).to_have_text(["Right", MARKUP, "Added"])
    button(page, "Add relation").click()
    fill_in(page, "Create", Relation=MARKUP, To="Lisbon")
    expect(page.locator(".relation")).to_have_count(1)
    assert_markup_is_inert(page)
    button(page, "Rename").click()
    fill_in(page, "Rename", New_name="Alice")
    expect(panel(page).get_by_role("heading", level=2)).to_have_text("Alice")
    assert stored()["entities"][1] == {
        "name": "Alice",
        "entityType": MARKUP,
        "observations": ["Right", MARKUP, "Added"],
    }
    assert stored()["relations"] == [{"from": "Alice", "to": "Lisbon", "relationType": MARKUP}]

    button(page, "Delete this relation").click()
    expect(page.locator(".relation")).to_have_count(0)
    button(page, "Delete the entity").click()
    fill_in(page, "Delete")
    expect(page.locator(".entity")).to_have_count(1)
    assert [entity["name"] for entity in server.tool("read_graph")["entities"]] == ["Lisbon"]


def test_a_refused_change_gives_the_reason_and_keeps_the_text(alice):
    alice.may_fail = True
    button(alice, "Rename").click()
    fill_in(alice, "Rename", New_name="Oslo")
    expect(alice.get_by_role("dialog").get_by_role("alert")).to_contain_text("Oslo")
    alice.get_by_label("merge the two").check()
    fill_in(alice, "Rename")
    expect(panel(alice).get_by_role("heading", name="Oslo")).to_be_visible()
    assert stored()["relations"] == [LIVES | {"from": "Oslo"}]


def test_changes_made_elsewhere_appear_and_half_typed_text_outlives_them(alice):
    alice.may_fail = True
    alice.get_by_label("Add a fact").fill("Half a")
    button(alice, "Correct or replace this fact").first.click()
    alice.keyboard.type(" and Por")
    Path("graph.json").write_text('{"entities": [oops')
    expect(alice.get_by_text("The store cannot be read")).to_be_visible()
    expect(alice.locator(".page-problem")).to_contain_text("graph.json")
    write([ALICE | {"observations": ["Edited by hand"]}, *OTHERS], [])
    expect(panel(alice).get_by_text("Edited by hand")).to_be_visible()
    expect(alice.get_by_label("Add a fact")).to_have_value("Half a")
    expect(alice.get_by_label("New text of the fact")).to_have_value("Lives in Lisbon and Por")


def test_history_links_to_the_run_that_made_a_change_and_undoes_it(alice):
    record("the/run", root(), name="Tidy up")
    memory = Memory("graph.json")
    with memory.attributed("assistant", "the/run"):
        memory.delete_entities(["Alice"])
    expect(panel(alice).get_by_text("No such entity")).to_be_visible()
    expect(alice.locator(".diff.removed")).to_contain_text(["Alice (person, 2 facts)", "Alice lives_in Lisbon"])
    button(alice, "Undo").click()
    expect(panel(alice).get_by_text("Cannot eat peanuts")).to_be_visible()
    assert stored() == {"entities": [ALICE, *OTHERS], "relations": [LIVES]}
    alice.get_by_role("link", name="open the run").click()
    expect(alice.get_by_role("heading", name="Tidy up")).to_be_visible()


def test_a_large_graph_opens_on_a_part_and_a_question_finds_the_rest(page, server):
    crowd = [{"name": f"Service {n}", "entityType": "service", "observations": ["Is fine"]} for n in range(1000)]
    links = [{"from": f"Service {n}", "to": f"Service {n // 4}", "relationType": "calls"} for n in range(1000)]
    write([*crowd, ALICE, *OTHERS], [*links, LIVES])
    page.goto(f"{server.url}/#/memory")
    expect(page.get_by_text("Showing 200 of 1,003 entities")).to_be_visible()
    expect(dot(page, "Alice")).to_have_count(0)
    page.get_by_role("group", name="Types").get_by_role("button", name="city").click()
    expect(page.locator("a.found")).to_have_text(["Lisbon", "Oslo"])
    page.get_by_role("group", name="Types").get_by_role("button", name="city").click()
    page.get_by_label("Search, or ask a question").fill("who can't eat a peanut?")
    expect(page.locator("a.found").first).to_have_text("AliceCannot eat peanuts")
    page.locator("a.found").first.click()
    expect(dot(page, "Lisbon")).to_be_in_viewport()


def fact_row(page, text):
    return panel(page).locator(".facts > li").filter(has_text=text).first


def heading(page):
    return panel(page).get_by_role("heading", level=2).first


def show(page, server, entities, relations=(), place=""):
    write(entities, list(relations))
    page.goto(f"{server.url}/#/memory{place}")


def things(count, kind="thing", fact="Is fine"):
    return [{"name": f"{kind} {n}", "entityType": kind, "observations": [fact]} for n in range(count)]


class TestTyping:
    @pytest.mark.parametrize("new_name", ["Alicia", "Oslo"], ids=["rename", "merge"])
    def test_a_half_typed_fact_follows_its_entity(self, alice, new_name):
        alice.get_by_label("Add a fact").press_sequentially("Plays ")
        Memory("graph.json").rename_entity("Alice", new_name, merge=True)
        expect(heading(alice)).to_have_text(new_name)
        alice.keyboard.type("rummy\n")
        expect(fact_row(alice, "Plays rummy")).to_be_visible()
        assert Memory("graph.json").observations_of([new_name])[-1] == "Plays rummy"

    def test_typed_texts_outlive_a_rename_a_merge_and_an_undo_on_the_page(self, alice):
        draft = alice.get_by_label("Add a fact")
        draft.fill("Plays rummy")
        button(alice, "Correct or replace this fact").first.click()
        alice.keyboard.type(" and Porto")
        alice.locator("a.found", has_text="Oslo").click()
        expect(heading(alice)).to_have_text("Oslo")
        draft.fill("Is cold")
        button(alice, "Rename").click()
        fill_in(alice, "Rename", New_name="Bergen")
        expect(heading(alice)).to_have_text("Bergen")
        expect(draft).to_have_value("Is cold")
        button(alice, "Undo").first.click()
        expect(heading(alice)).to_have_text("Oslo")
        button(alice, "Rename").click()
        alice.get_by_label("merge the two").check()
        fill_in(alice, "Rename", New_name="Alice")
        expect(heading(alice)).to_have_text("Alice")
        expect(draft).to_have_value("Plays rummy\nIs cold")
        button(alice, "Correct").click()
        expect(alice.get_by_label("New text of the fact")).to_have_count(0)
        assert stored()["entities"][0]["observations"][0] == "Lives in Lisbon and Porto"

    def test_a_half_typed_fact_outlives_its_entity(self, alice):
        alice.get_by_label("Add a fact").press_sequentially("Plays ")
        Memory("graph.json").delete_entities(["Alice"])
        expect(heading(alice)).to_have_text("No such entity")
        alice.keyboard.type("rummy\n")
        expect(panel(alice).get_by_role("alert").first).to_contain_text("is gone")
        expect(alice.get_by_label("Add a fact")).to_have_value("Plays rummy")

    def test_a_correction_is_still_there_after_a_look_at_another_entity(self, alice):
        button(alice, "Correct or replace this fact").first.click()
        alice.keyboard.type(" and Porto")
        for name in ("Oslo", "Alice"):
            alice.locator("a.found", has_text=name).click()
            expect(heading(alice)).to_have_text(name)
        expect(alice.get_by_label("New text of the fact")).to_have_value("Lives in Lisbon and Porto")

    def test_a_correction_whose_fact_changed_meanwhile_is_saved_as_a_new_fact(self, alice):
        button(alice, "Correct or replace this fact").first.click()
        Memory("graph.json").update_observation("Alice", "Lives in Lisbon", "Lives in Faro")
        expect(alice.get_by_text("changed or deleted meanwhile")).to_be_visible()
        alice.keyboard.type(" too\n")
        expect(alice.get_by_label("New text of the fact")).to_have_count(0)
        assert stored()["entities"][0]["observations"] == ["Lives in Faro", "Cannot eat peanuts", "Lives in Lisbon too"]

    def test_a_form_keeps_the_focus_while_the_file_is_broken_and_mended(self, alice):
        alice.may_fail = True
        alice.get_by_label("Add a fact").press_sequentially("Half")
        Path("graph.json").write_text("{,")
        expect(alice.locator(".page-problem")).to_be_visible()
        write([ALICE], [])
        expect(alice.locator(".page-problem")).to_have_count(0)
        expect(alice.get_by_label("Add a fact")).to_be_focused()

    def test_a_slow_double_click_on_a_bin_deletes_one_fact(self, alice):
        button(alice, "Delete this fact").first.hover()
        alice.mouse.down(), alice.mouse.up()
        expect(panel(alice).locator(".facts").first.locator("li")).to_have_count(1)
        alice.mouse.down(), alice.mouse.up()
        alice.get_by_label("Add a fact").press_sequentially("Later\n")
        expect(fact_row(alice, "Later")).to_be_visible()
        assert stored()["entities"][0]["observations"] == ["Cannot eat peanuts", "Later"]


class TestForms:
    def test_a_name_is_trimmed_and_a_blank_refused(self, alice):
        button(alice, "New entity").click()
        alert = alice.get_by_role("dialog").get_by_role("alert")
        fill_in(alice, "Create", Name="Alice ", Type="person")
        expect(alert).to_contain_text("“Alice” exists already")
        fill_in(alice, "Create", Name="Bob", Type=" ")
        expect(alert).to_have_text("The type cannot be blank.")

    def test_an_error_speaks_of_buttons(self, alice):
        button(alice, "Add relation").click()
        fill_in(alice, "Create", Relation="visits", To="Olso")
        expect(alice.get_by_role("dialog").get_by_role("alert")).to_have_text(
            "Nothing is named “Olso”. The closest: “Oslo”. To add it, use New entity first."
        )

    def test_deleting_what_was_renamed_meanwhile_says_so(self, alice):
        button(alice, "Delete the entity").click()
        Memory("graph.json").rename_entity("Alice", "Alicia")
        fill_in(alice, "Delete")
        expect(alice.get_by_role("dialog").get_by_role("alert")).to_contain_text("renamed to “Alicia” meanwhile")

    def test_a_type_is_changed(self, alice):
        button(alice, "Change type").click()
        fill_in(alice, "Save", Type="user")
        expect(alice.locator(".panel-head .clip")).to_have_text("user")
        assert stored()["entities"][0] == ALICE | {"entityType": "user"}

    def test_a_merge_is_logged_as_one_and_its_undo_lands_on_the_restored_entity(self, alice):
        button(alice, "Rename").click()
        alice.get_by_label("merge the two").check()
        fill_in(alice, "Rename", New_name="Lisbon")
        expect(alice.locator(".history b").first).to_have_text("merge into Lisbon")
        assert stored()["relations"] == []
        button(alice, "Undo").click()
        expect(heading(alice)).to_have_text("Alice")

    def test_the_revision_differs_after_a_change_and_its_undo(self, server):
        def revision():
            return json.loads(server.request("GET", "/api/changes").body)["memory"]

        server.tool("create_entities", entities=[ALICE])
        before = revision()
        server.tool("rename_entity", name="Alice", newName="Alicia")
        server.tool("undo_change")
        assert revision() != before


class TestReach:
    def test_a_type_lists_all_its_entities_and_any_type_can_be_chosen(self, page, server):
        show(page, server, [*things(450), *(each for n in range(15) for each in things(25 - n, f"kind{n}"))])
        types = page.get_by_role("group", name="Types")
        button(types, "4 more types").click()
        types.get_by_role("button", name="kind14").click()
        expect(page.locator("a.found")).to_have_count(11)
        types.get_by_role("button", name="thing").click()
        button(page, "Show more (250 left)").click()
        expect(page.locator("a.found")).to_have_count(400)

    def test_a_search_says_how_many_match_and_shows_more(self, page, server):
        show(page, server, things(189, fact="Runs on Linux"), place="?q=linux")
        button(page, "Show more (159 left)").click()
        expect(page.locator("a.found")).to_have_count(60)

    def test_a_hit_and_a_new_fact_are_shown_past_the_hundredth(self, page, server):
        facts = [*(f"Note {n}" for n in range(250)), "Keeps bees", "Last"]
        show(page, server, [ALICE | {"observations": facts}], place="/entity/Alice?q=bees")
        expect(fact_row(page, "Keeps bees")).to_be_in_viewport()
        page.get_by_label("Add a fact").press_sequentially("Sings\n")
        expect(fact_row(page, "Sings")).to_be_visible()

    def test_the_filter_goes_with_a_types_last_entity(self, alice):
        alice.get_by_role("group", name="Types").get_by_role("button", name="person").click()
        expect(alice.locator("a.found")).to_have_count(1)
        Memory("graph.json").delete_entities(["Alice"])
        expect(alice.locator("a.found")).to_have_text(["Lisbon", "Oslo"])

    def test_a_relation_that_answers_a_question_is_shown(self, page, server):
        owns = {"from": "Alice", "to": "Oslo", "relationType": "owns"}
        show(page, server, [ALICE, *OTHERS], [LIVES, owns], place="?q=who is the owner of Oslo")
        expect(page.locator(".found-relation")).to_have_text(["Alice owns Oslo"])

    def test_a_relation_to_a_missing_entity_is_shown(self, page, server):
        show(page, server, [ALICE], [LIVES], place="/entity/Alice")
        expect(fact_row(page, "lives_in")).to_have_text("lives_in→Lisbonmissing")

    def test_long_names_keep_their_ends_in_view(self, page, server):
        show(page, server, things(2, "a-very-long-name-of-a-service-in-the-payments-cluster"))
        for number in range(2):
            end = page.locator("a.found .entity-name > span:last-child").nth(number)
            expect(end).to_have_text(f"-cluster {number}")
            expect(end).to_be_in_viewport(ratio=1)

    @pytest.mark.parametrize("width", [800, 375])
    def test_on_a_narrow_screen_the_entity_opens_in_sight(self, page, server, width):
        page.set_viewport_size({"width": width, "height": 700})
        show(page, server, [ALICE, *things(50)])
        page.locator("a.found", has_text="Alice").click()
        expect(fact_row(page, "Cannot eat peanuts")).to_be_in_viewport(ratio=1)
        assert page.locator(".memory").evaluate("page => page.scrollWidth") <= width


class TestWhatIsTrue:
    def test_dates_pins_and_replaced_facts_are_shown(self, alice):
        button(fact_row(alice, "Lives in Lisbon"), "Correct or replace this fact").click()
        alice.get_by_label("New text of the fact").fill("Lives in Porto")
        button(alice, "Replace").click()
        expect(alice.locator(".history b").first).to_have_text("replacement")
        row = fact_row(alice, "Lives in Porto")
        expect(row.locator(".day")).to_be_visible()
        expect(alice.locator(".replaced li")).to_contain_text(["Lives in Lisbon"])
        button(row, "Pin this fact").click()
        expect(row).to_contain_text("pinned")
        assert stored()["entities"][0]["pinned: Lives in Porto"] is True

    @pytest.mark.parametrize(
        ("entities", "relations", "click"),
        [
            ([ALICE | {"observations": [*ALICE["observations"], "Key ghp_" + "a1B2" * 9]}], [], "Delete for good"),
            ([ALICE | {"observations": [*ALICE["observations"], "lives in Lisbon."]}], [], "Keep this one"),
            ([ALICE, {"name": "alice", "entityType": "person"}], [], "Merge into this"),
            ([ALICE], [LIVES], "Delete it"),
        ],
        ids=["credential", "facts", "names", "dangling"],
    )
    def test_a_finding_is_mended_in_a_click(self, page, server, entities, relations, click):
        show(page, server, entities, relations)
        button(page.locator(".attention"), click).first.click()
        expect(page.locator(".attention")).to_have_count(0)
        assert stored() == {"entities": [ALICE], "relations": []}
        assert "ghp_" not in json.dumps(server.tool("memory_history"))

    def test_a_credential_is_refused_and_the_typed_text_stays(self, alice):
        alice.may_fail = True
        alice.get_by_label("Add a fact").fill(f"Key {TOKEN}")
        alice.keyboard.press("Enter")
        expect(alice.get_by_text("holds a credential")).to_be_visible()
        expect(alice.get_by_label("Add a fact")).to_have_value(f"Key {TOKEN}")
        assert stored()["entities"][0] == ALICE

    @pytest.mark.parametrize(
        ("correction", "finding"),
        [(f"Key {TOKEN}", "A credential in Alice"), ("Has a key", "A credential left in the history of Alice")],
    )
    def test_a_credential_that_was_corrected_is_deleted_from_the_history_too(self, page, server, correction, finding):
        write([ALICE | {"observations": [f"Kye {TOKEN}"]}], [])
        with mock.patch("graphmind.memory.facts.credentials.refuse"):  # As an earlier release did.
            Memory("graph.json").update_observation("Alice", f"Kye {TOKEN}", correction)
        page.goto(f"{server.url}/#/memory/entity/Alice")
        expect(page.locator(".attention")).to_contain_text(finding)
        button(page.locator(".attention"), "Delete for good").click()
        expect(page.locator(".attention")).to_have_count(0)
        expect(page.locator("body")).not_to_contain_text("Kye")
        assert TOKEN not in page.content()
        assert not [path for path in Path().rglob("*.json*") if path.is_file() and TOKEN in path.read_text()]

    def test_a_contradiction_is_settled_in_a_click(self, page, server):
        rivals = ["Port is 6432", "Port is 7000"]
        show(page, server, [ALICE | {"observations": rivals, "contradicted: Port is 6432": ["Port is 7000"]}])
        button(page.locator(".attention"), "Keep this one").last.click()
        expect(page.locator(".attention")).to_have_count(0)
        assert stored()["entities"][0]["observations"] == ["Port is 7000"]
        Memory("graph.json").rename_entity("Alice", "Db")
        page.goto(f"{server.url}/#/memory/entity/Db")
        expect(heading(page)).to_have_text("Db")
        expect(page.locator(".history b")).to_have_text(["rename", "contradiction settled"])

    def test_settling_a_contradiction_takes_its_credential_out_of_the_file(self, page, server):
        rivals = [f"Key is {TOKEN}", "Key is in the vault"]
        show(page, server, [ALICE | {"observations": rivals, f"contradicted: {rivals[0]}": rivals[1:]}])
        finding = page.locator(".attention li", has_text="Two corrections")
        expect(finding.locator(".choice").first).to_have_text("Key is [redacted]holds a credential")
        button(finding, "Keep this one").click()
        expect(page.locator(".attention b")).to_have_text(["A credential left in the history of Alice"])
        assert stored()["entities"] == [ALICE | {"observations": ["Key is in the vault"]}]

    def test_the_near_duplicate_that_is_kept_gets_the_pin(self, page, server):
        show(
            page,
            server,
            [ALICE | {"observations": ["Lives in Rome", "lives in Rome."], "pinned: lives in Rome.": True}],
        )
        button(page.locator(".attention"), "Keep this one").first.click()
        expect(page.locator(".attention")).to_have_count(0)
        assert stored()["entities"] == [ALICE | {"observations": ["Lives in Rome"], "pinned: Lives in Rome": True}]

    def test_mending_does_what_it_showed_and_no_more(self, page, server):
        page.may_fail = True
        show(page, server, [ALICE, ALICE])
        button(page, "Mend all that is certain").click()
        steps = page.get_by_role("dialog").get_by_role("listitem")
        expect(steps).to_contain_text(['Listed "Alice" once'])
        write([ALICE, ALICE], [LIVES])
        fill_in(page, "Mend")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("changed meanwhile")
        fill_in(page, "Cancel")
        button(page, "Mend all that is certain").press("Enter")
        expect(steps).to_contain_text(['Listed "Alice" once', 'Removed the relation "Alice" "lives_in" "Lisbon"'])
        assert stored()["relations"] == [LIVES]
        fill_in(page, "Mend")
        expect(page.locator(".attention")).to_have_count(0)
        assert stored() == {"entities": [ALICE], "relations": []}

    def test_mending_needs_the_owner(self, server):
        server.credentials = {}
        assert server.post("/api/memory/submit", {}).status == 401
        assert server.post("/api/memory/purge-credentials", {"name": "Alice"}).status == 401

    def test_personal_facts_are_marked_and_corrected_in_their_own_file(self, tab):
        write([ALICE], [])
        Memory("me.json").remember("Alice", ["Is my sister"])
        with Served("--file", "graph.json", "--personal", "me.json") as server:
            tab.goto(f"{server.link}#/memory/entity/Alice")
            expect(fact_row(tab, "Is my sister")).to_contain_text("personal")
            button(fact_row(tab, "Is my sister"), "Correct or replace this fact").click()
            tab.keyboard.type("-in-law\n")
            expect(fact_row(tab, "sister-in-law")).to_contain_text("personal")
            tab.goto("about:blank")
        assert Memory("me.json").observations_of(["Alice"]) == ["Is my sister-in-law"]
        assert stored()["entities"] == [ALICE]
