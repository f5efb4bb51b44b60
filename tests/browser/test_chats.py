"""Finding a chat and reading it."""

import re
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from graphmind.providers.usage import Usage
from graphmind.runs.model import TRANSCRIPT_REPORTER, Batch
from graphmind.runs.store import Store
from tests.browser.driving import MARKUP, assert_markup_is_inert, button, call, panel, record, root


def record_turns(count, conversation="chat"):
    executions = []
    for number in range(count):
        start = 10 * number
        ask = root(start, start + 9, input=f"Question {number}", output=f"Answer {number}")
        for execution in ask, call("tool:track", start=start + 1, input={"n": number}, output=f"parcel{number}"):
            execution.run_id, execution.app, execution.conversation = f"turn{number}", "shop", conversation
            executions.append(execution)
    with closing(Store(Path("runs.db").resolve())) as store:
        store.write(Batch(executions))


def open_answer(page, server, answer, *calls):
    record("run", root(input="Go on", output=answer), *calls, conversation="chat")
    page.goto(f"{server.url}/#/conversation/chat")
    return page.locator(".from-assistant")


def test_the_runs_own_words_are_the_chat_and_the_rest_is_folded(page):
    guard = call("llm:guard", input=[{"role": "user", "content": "Is this safe?"}], output="SAFE")
    draft = call("llm:reply", start=5, input=[{"role": "user", "content": MARKUP}], output="Her address is Rua Nova.")
    track = call("tool:track", start=3, input={"order": 7}, output="Porto")
    record("turn", root(input=MARKUP, output="I cannot say."), guard, track, draft, conversation="chat/1 ü")
    page.get_by_role("link", name="Open the conversation").click()
    expect(page.locator(".bubble")).to_have_text([f"user: {MARKUP}", "assistant: I cannot say."])
    expect(page.get_by_text("Rua Nova")).to_have_count(0)
    page.locator(".work > summary").click()
    expect(page.locator(".work")).to_contain_text("Is this safe?")
    expect(page.locator(".work")).to_contain_text("Rua Nova")
    assert_markup_is_inert(page)
    page.get_by_role("link", name="track").click()
    expect(page.locator(".run-title code")).to_have_text("turn")


def test_a_long_chat_comes_in_pages_and_back_finds_its_place(page, server):
    record_turns(120)
    page.goto(f"{server.url}/#/conversation/chat")
    expect(page.locator(".turn")).to_have_count(50)
    page.get_by_role("link", name="Later").last.click()
    turn = page.locator(".turn", has_text="Question 90")
    turn.locator(".work > summary").click()
    link = turn.get_by_role("link", name="track")
    link.scroll_into_view_if_needed()
    top = link.bounding_box()["y"]
    link.click()
    expect(page.locator(".run-title code")).to_have_text("turn90")
    page.go_back()
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == top
    page.get_by_role("link", name="Last").first.click()
    expect(page.locator(".paging").first).to_contain_text("101–120 of 120 turns")


def test_chats_are_listed_by_title_and_found_by_words_or_a_changed_file(page):
    record_turns(70)
    model = call("llm:plan", start=5001, model="gpt-4o-mini", usage=Usage(1_000_000, 0))
    about = {"title": "Retry the webhook", "files": ["src/hooks/retry.py"], "labels": {"branch": "retries"}}
    record("other", root(5000, 5100, input="Make it retry"), model, conversation="other", **about)
    page.keyboard.press("h")
    titles = page.locator(".chat-list a.whole")
    expect(titles).to_have_text(["Retry the webhook", "Question 0"])
    cells = page.locator(".chat-list tbody tr").first.locator("td:visible")
    expect(cells).to_have_text([re.compile("^Retry"), "retries", re.compile(r"\d{4}.*:"), "1", "1", "", "$0.15"])
    page.get_by_label("Search chats").fill("parcel63")
    expect(titles).to_have_text(["Question 0"])
    titles.click()
    expect(page.get_by_text("Answer 63")).to_be_in_viewport()
    page.keyboard.press("h")
    page.get_by_label("Changed file").fill("retry.py")
    expect(titles).to_have_text(["Retry the webhook"])
    titles.click()
    expect(page.get_by_role("heading", name="Retry the webhook")).to_be_visible()
    page.get_by_text("1 file changed").click()
    page.get_by_role("link", name="src/hooks/retry.py").click()
    expect(titles).to_have_text(["Retry the webhook"])


ANSWER = f"""## What changed
The **retry `loop`** is *gone*; see [the guide](https://example.com/a_(b)).
Left alone: src/**/*.ts and lib/**/*.js, 2 * 3 * 4, snake_case_name, __init__.py, *.py and *.js

3. First
   - inner
4. Second
   ```py
   if a < b:
       **pass**
   ```

| File | Lines |
|---|--:|
| `a\\|b` | 12 |

> {MARKUP}

[click](javascript:window.attacked=1) [data](data:text/html,x) [near](//example.com) ![seen](https://example.com/t.png)
"""


def test_an_answers_markdown_is_drawn_and_its_text_stays_text(page, server):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    answer = open_answer(page, server, ANSWER)
    for selector, texts in {
        "h4": ["What changed"],
        "strong": ["retry loop"],
        "em": ["gone"],
        "ol > li[value='3'] li": ["inner"],
        "td": ["a|b", "12"],
        "blockquote": [MARKUP],
        "a": ["the guide", "Image: seen"],
    }.items():
        expect(answer.locator(selector)).to_have_text(texts)
    assert answer.locator("li pre").text_content() == "if a < b:\n    **pass**"
    expect(answer).to_contain_text(ANSWER.splitlines()[2])
    expect(answer).to_contain_text("[click](javascript:window.attacked=1)")
    expect(answer.locator("a").first).to_have_attribute("href", "https://example.com/a_(b)")
    assert_markup_is_inert(page)
    assert all(url.startswith(server.url) for url in requested)


def test_markdown_that_never_closes_or_nests_without_end_is_still_shown(page, server):
    odd = ["> " * 4000, "- " * 4000, "[" * 9000, "**a " * 2500, "` ``" * 2500, "[a](" * 2500, "|" * 9000, "```"]
    answer = open_answer(page, server, "\n".join(["# One\u2028heading", *odd, "The end"]))
    expect(answer).to_contain_text("The end")
    expect(answer.locator("h4")).to_contain_text("heading")


def test_an_edit_is_shown_as_the_lines_that_changed(page, server):
    edit = {"file_path": "a.py", "old_string": "one\ntwo\nthree", "new_string": f"one\n{MARKUP}\nthree\nfour"}
    patch = "*** Begin Patch\n*** Update File: b.py\n-five\n+six\n*** End Patch"
    several = {"file_path": "c.py", "edits": [{"old_string": "seven", "new_string": ""}]}
    inputs = [edit, patch, several, {"file_path": "d.py", "content": "eight"}]
    open_answer(
        page, server, "Done", *(call("tool:Edit", str(n), start=n + 1, input=each) for n, each in enumerate(inputs))
    )
    page.locator(".work > summary").click()
    expect(page.locator(".edit del")).to_have_text(["two", "five", "seven"])
    expect(page.locator(".edit ins")).to_have_text([MARKUP, "four", "six", "eight"])
    expect(page.locator(".edit-view").first).to_contain_text("a.py")
    assert_markup_is_inert(page)


def test_a_search_prefers_what_an_assistants_chats_said_to_what_they_read(page, server):
    for name, question, read in ("about", "Why do webhooks retry?", "nothing"), ("beside", "Fix the logo", "webhooks"):
        own = {"reporter": TRANSCRIPT_REPORTER, "project": "/srv/shop"}
        steps = (
            root(input=question, **own),
            call("tool:Read", input={"file_path": "/srv/shop/a.py"}, output=read, **own),
        )
        record(name, *steps, conversation=name, project="/srv/shop", source="import")
    page.goto(f"{server.url}/#/chats?q=webhooks")
    titles = page.locator(".chat-list a.whole")
    expect(titles).to_have_text(["Why do webhooks retry?"])
    page.get_by_role("link", name="Search the tool calls too").click()
    expect(titles).to_have_count(2)


def test_an_assistants_calls_are_told_apart_by_their_commands_and_files(page, server):
    own = {"reporter": TRANSCRIPT_REPORTER, "project": "/srv/shop"}
    edit = {"file_path": "/srv/shop/src/tax.py", "old_string": "19", "new_string": "20"}
    calls = [
        call("tool:Bash", input={"description": "Test", "command": "make test"}, output="7 passed", **own),
        call("tool:Edit", start=3, input=edit, output="Done", **own),
    ]
    record("run", root(input="Raise VAT", **own), *calls, conversation="chat", project="/srv/shop", source="import")
    page.goto(f"{server.url}/#/run/run")
    expect(page.locator(".row .subject")).to_have_text(["make test", "src/tax.py"])
    page.get_by_label("Filter executions").fill("tax.py")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row").click()
    expect(panel(page).locator("ins")).to_have_text("20")
    page.get_by_role("link", name="Chat", exact=True).click()
    page.locator(".work > summary").click()
    expect(page.locator(".work ins")).to_be_visible()
    expect(page.get_by_text("7 passed")).to_have_count(0)
    page.locator(".work").get_by_text("make test").click()
    expect(page.get_by_text("7 passed")).to_be_visible()


def record_assistants_turn(name):
    ask = root(input=f"About {name}", reporter=TRANSCRIPT_REPORTER, project="/srv/shop")
    record(name, ask, conversation=f"chat of {name}", project="/srv/shop", source="import")


def test_someone_who_has_only_chats_starts_at_them(page, server):
    expect(page.get_by_text("No runs yet")).to_be_visible()
    record_assistants_turn("taxes")
    expect(page.locator(".chat-list a.whole")).to_have_text(["About taxes"])
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".run-list tbody tr")).to_have_count(1)
    record("agent", root(), conversation="support")
    page.goto(server.url)
    expect(page.locator(".run-list tbody tr")).to_have_count(2)


def test_a_chat_or_one_turn_is_deleted_after_a_question(page, server):
    record_turns(3)
    record_assistants_turn("taxes")
    record("alone", root())
    assert server.post("/api/delete-chat", {"conversationId": ""}).status == 400
    page.goto(f"{server.url}/#/run/turn0")
    button(page, "Delete the run").click()
    button(page, "Cancel").click()
    page.goto(f"{server.url}/#/run/turn1")
    button(page, "Delete the run").click()
    button(page, "Delete").click()
    expect(page.locator(".run-list tbody tr")).to_have_count(4)
    page.goto(f"{server.url}/#/conversation/chat")
    button(page, "Delete the chat").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 turns")
    button(page, "Delete").click()
    expect(page.locator(".chat-list a.whole")).to_have_text(["About taxes"])
    assert {run["id"] for run in server.tool("list_runs")["runs"]} == {"taxes", "alone"}


def test_deleting_a_chat_says_that_a_turn_which_is_being_recorded_stays(page, server):
    record_turns(2)
    record("going", root(start=50, status="running", input="And then?"), conversation="chat")
    page.goto(f"{server.url}/#/conversation/chat")
    button(page, "Delete the chat").click()
    button(page, "Delete").click()
    expect(page.get_by_role("alert")).to_have_text("Deleted 2 turns. Left 1 turn, still being recorded.")
    expect(page.locator(".turn")).to_have_count(1)
