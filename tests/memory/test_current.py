"""Finding what is true now: retired facts, later ones, dates and the brief."""

import json

import pytest

from graphmind import InputError
from tests.memory.graphs import entity, relation, save
from tests.support import cli


def texts(facts):
    return [fact["observation"] for fact in facts]


def size(answer):
    return len(json.dumps(answer, ensure_ascii=False, separators=(",", ":")))


def test_a_question_about_a_retired_fact_gets_the_last_successor(either_way, memory, clock):
    memory.remember("Repo", ["Dependencies are managed with Poetry"])
    memory.remember("Repo", ["Switched to PDM"], replaces=["Dependencies are managed with Poetry"])
    memory.remember("Repo", ["Switched to uv"], replaces=["Switched to PDM"])
    (fact,) = memory.recall("How are dependencies managed?")["facts"]
    assert fact["observation"] == "Switched to uv"
    assert fact["previously"] == [
        {"observation": text, "date": clock.now, "retired": clock.now}
        for text in ("Switched to PDM", "Dependencies are managed with Poetry")
    ]


def test_a_fact_that_came_back_is_not_its_own_past(either_way, memory):
    memory.remember("A", ["Port 1"])
    memory.remember("A", ["Port 2"], replaces=["Port 1"])
    memory.remember("A", ["Port 1"], replaces=["Port 2"])
    assert texts(memory.recall("port")["facts"][0]["previously"]) == ["Port 2"]


@pytest.mark.parametrize("days_apart", [0, 1])
def test_a_fact_that_held_twice_is_in_the_past_twice(either_way, memory, clock, days_apart):
    memory.remember("A", ["Port 1"])
    for old, new in (1, 2), (2, 1), (1, 3):
        clock.advance(days_apart)
        memory.remember("A", [f"Port {new}"], replaces=[f"Port {old}"])
    assert texts(memory.recall("port")["facts"][0]["previously"]) == ["Port 1", "Port 2", "Port 1"]


CHANGES = [
    ("Dependencies are managed with Poetry", "Switched to uv", "How are dependencies managed now?"),
    (
        "Package manager is npm",
        "Moved to pnpm because installs in CI took far too long on every pull request and the lock file kept drifting",
        "Which package manager is it now?",
    ),
    ("Node version is 18", "Node 22 is required", "Which Node version?"),
    ("Listens on port 5432", "Listens on port 6432", "Which port?"),
    ("Deploys go out on Fridays", "Deploys moved to Mondays", "When do deploys go out?"),
    ("Tests are written in Jest", "Replaced Jest with Vitest", "What are tests written in?"),
]


@pytest.mark.parametrize(("old", "new", "question"), CHANGES)
def test_a_later_fact_comes_first_and_is_shown_beside_the_old_one_without_dates(either_way, memory, old, new, question):
    save(memory.path, [entity("Project", old, "Has a licence", "Has a logo", "Has a wiki", new)])
    first, second, *_ = memory.recall(question)["facts"]
    assert texts([first, second]) == [new, old]
    assert texts(second["later"]) == [new]


@pytest.mark.parametrize(
    ("name", "old", "new", "outdated"),
    [
        ("deploys", "We deploy on Fridays", "We deploy on Tuesdays", True),
        ("Timeout", "The timeout is 30", "The timeout is 45", True),
        ("Ports", "5432", "6432", False),
        ("Tools", "A tool is Docker", "A tool is Terraform", False),
    ],
)
def test_a_fact_that_has_only_its_entitys_name_and_a_value_is_overtaken(memory, name, old, new, outdated):
    memory.remember(name, [old])
    assert texts(memory.remember(name, [new])["similar"].get("facts", [])) == [old] * outdated


def test_dates_outrank_the_order_in_the_file(either_way, memory):
    dated = {"date: Port is 6432": "2026-03-02", "date: Port is 5432": "2026-03-01"}
    save(memory.path, [entity("Db", "Port is 6432", "Port is 5432") | dated])
    new, old = memory.recall("port")["facts"]
    assert "later" not in new
    assert old["later"] == [{"observation": "Port is 6432", "date": "2026-03-02"}]


def test_a_question_about_the_past_gets_the_old_fact_first(either_way, memory):
    save(memory.path, [entity("Project", "Tests are written in Jest", "Replaced Jest with Vitest")])
    assert texts(memory.recall("What were tests written in before?")["facts"])[0] == "Tests are written in Jest"


@pytest.fixture
def weeks(people, clock):
    people.remember("Bob", ["Joined the band"])
    clock.advance(days=10)
    people.remember("Alice", ["Joined the choir"])
    clock.advance(days=1)
    people.remember("Bob", ["Bought a drum"])
    return people


@pytest.mark.parametrize("since", ["7d", "1 week", "this week", "48h"])
def test_since_alone_gives_what_is_new_newest_first(either_way, weeks, since):
    answer = weeks.recall(since=since)
    assert texts(answer["facts"]) == ["Bought a drum", "Joined the choir"]
    assert weeks.recall(since=since, limit=1)["total"] == 2
    assert answer["note"] == "Left out for want of a date: 4 facts."


def test_since_narrows_a_question(either_way, weeks):
    assert texts(weeks.recall("joined", since="7d")["facts"]) == ["Joined the choir"]


def test_a_question_for_news_gets_the_newest(either_way, weeks):
    assert texts(weeks.recall("What changed this week?")["facts"])[:2] == ["Bought a drum", "Joined the choir"]
    assert texts(weeks.recall("What is the latest on Alice?")["facts"])[0] == "Joined the choir"


@pytest.mark.parametrize("since", ["soon", "01/02/2026", "999999y"])
def test_a_bad_since_is_explained(weeks, since):
    with pytest.raises(InputError, match="such as 2026-09-21"):
        weeks.recall(since=since)


def test_a_small_memory_is_briefed_whole_pinned_first_then_newest(weeks, clock):
    weeks.remember("Alice", ["Drinks tea"], pin=True)
    lines = weeks.brief()["text"].splitlines()
    assert "truncated" not in weeks.brief()
    assert lines[:5] == [
        "Pinned:",
        "- Alice: Drinks tea",
        "",
        "Facts, newest first:",
        f"- Bob: Bought a drum ({clock.now[:10]})",
    ]
    assert {"- Alice: Plays oboe", "- Bob --knows--> Alice", "- city: Lisbon"} <= set(lines)


@pytest.fixture
def large(memory):
    entities = [entity(f'Thing "{n}"', f"Fact {n}\nPinned:", "long " * 500) for n in range(300)]
    save(memory.path, entities, [relation('Thing "7"', f'Thing "{n}"') for n in range(50)])
    memory.remember("Me", ["Allergic to nuts"], pin=True)
    memory.remember("Repo", ["Switched to uv"])
    return memory


@pytest.mark.parametrize("budget", [40, 150, 300, 1000, 4000, 50_000])
def test_a_brief_fits_its_budget(large, budget):
    answer = large.brief(budget)
    assert size(answer) <= budget
    assert answer["truncated"]


def test_a_brief_fills_every_small_budget_and_never_exceeds_it(memory):
    memory.remember("Me", ['Says "nuts" ' * 20, "Allergic to nuts"], pin=True)
    for budget in range(32, 500):
        answer = memory.brief(budget)
        assert answer["text"]
        assert size(answer) <= budget


def test_a_brief_with_no_room_for_headings_is_the_most_important_fact(large):
    assert large.brief(55)["text"].startswith("- Me: Allergic to nuts")


def test_the_command_says_why_a_brief_is_empty(memory):
    save(memory.path)
    assert cli("brief").stderr == "The memory is empty.\n"
    memory.remember("Me", ["Allergic to nuts"])
    assert "raise --max-chars" in cli("brief", "--max-chars", 10).stderr


def test_a_cut_brief_has_pins_then_recent_facts_then_the_index_and_says_what_is_missing(large):
    text = large.brief(1500)["text"]
    places = [text.index(part) for part in ("Allergic", "Switched to uv", 'thing: Thing "7"', "Not shown: ")]
    assert places == sorted(places)
    assert text.splitlines().count("Pinned:") == 1
    assert len(text) > 1200


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Draft a note to Bob about the invoice", ["Works on billing"]),
        ("Write a function that works on lists", []),
        ("Why does the test play badly with the cache?", []),
    ],
)
def test_strict_recall_gives_only_what_clearly_bears_on_a_prompt(either_way, people, prompt, expected):
    answer = people.recall(prompt, strict=True)
    assert texts(answer["facts"]) == expected
    assert "hint" not in answer


@pytest.mark.parametrize(("option", "label"), [("--pin", "Pinned"), ("--unpin", "Unpinned")])
def test_the_command_confirms_the_pin_of_a_known_fact(memory, option, label):
    memory.remember("Shop", ["Never push to main"], pin=option == "--unpin")
    assert f"\n{label}: Never push to main" in cli("remember", "Shop", "Never push to main", option).stdout


def test_check_says_how_to_clear_what_a_correction_by_hand_left(memory):
    memory.remember("Db", ["Port is 5432"])
    memory.path.write_text(memory.path.read_text().replace('"Port is 5432"', '"Port is 6432"'))
    assert "check --fix" in cli("memory", "check", "--strict", code=1).stderr
    cli("memory", "check", "--fix")
    assert cli("memory", "check", "--strict").stdout == "No problems found.\n"


def test_without_dates_the_latest_is_told_by_the_day_written_in_a_fact(memory):
    save(memory.path, [entity(name, f"Outage on 2026-{day}") for name, day in (("Till", "01-05"), ("Web", "03-09"))])
    assert [fact["entityName"] for fact in memory.recall("latest outage")["facts"]] == ["Web", "Till"]
