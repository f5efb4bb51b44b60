import pytest

from graphmind import InputError, NotFoundError
from tests.memory.graphs import details, entity, record, relation
from tests.support import cli, cli_json


def outdated(answer):
    return [fact["observation"] for fact in answer["similar"].get("facts", ())]


def test_one_call_creates_an_entity_with_dated_facts_and_relations_as_one_change(people, clock):
    links = [{"to": "Bob", "relationType": "owned_by"}, {"from": "Alice", "relationType": "reviews"}]
    answer = people.remember("Billing", ["Uses Stripe"], "service", links)
    assert answer == {
        "entityName": "Billing",
        "added": ["Uses Stripe"],
        "skipped": [],
        "similar": {},
        "created": True,
        "relations": [relation("Billing", "Bob", "owned_by"), relation("Alice", "Billing", "reviews")],
    }
    dated = {"date: Uses Stripe": clock.now}
    assert record(people, "Billing") == entity("Billing", "Uses Stripe", kind="service") | dated
    assert [change["tool"] for change in people.memory_history("Billing")["changes"]] == ["remember"]


@pytest.mark.parametrize("again", ["plays OBOE", " Plays  oboe ", "Plays oboe.", "Plays\noboe!", "Plays\xa0oboe。"])
def test_a_fact_that_differs_in_case_spacing_or_final_punctuation_is_skipped(people, again):
    before = people.path.read_bytes()
    assert people.remember("Alice", [again])["skipped"] == [again]
    assert people.path.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new"), [("Knows C", "Knows C++"), ("Has 1 2", "Has 12"), ("Is at -5", "Is at 5"), ("v1.10", "v11.0")]
)
def test_a_fact_that_differs_in_a_sign_or_number_is_added(memory, old, new):
    assert memory.remember("A", [old, new])["added"] == [old, new]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Dependencies are managed with Poetry", "Switched to uv"),
        ("Dependencies are managed with Poetry", "We use uv"),
        ("Port is 5432", "Port is 6432"),
        ("Deploys go out on Fridays", "Deploys now go out on Mondays"),
        ("Supports Python 3.9", "No longer supports Python 3.9"),
        ("Hosted in Frankfurt", "Moved to Dublin"),
    ],
)
def test_similar_names_the_fact_that_may_be_out_of_date(memory, old, new):
    memory.remember("Project", ["Has a code of conduct", old, "Tests need a database"])
    assert outdated(memory.remember("Project", [new]))[0] == old


def test_an_unrelated_fact_puts_nothing_in_doubt(people):
    assert people.remember("Alice", ["Has a cat"])["similar"] == {}


def test_similar_is_few_and_reaches_old_facts_of_a_long_list(memory):
    memory.remember("A", ["Port is 5432", *(f"Ticket {n} closed" for n in range(1000))])
    assert outdated(memory.remember("A", ["Port is 6432"])) == ["Port is 5432"]
    assert len(outdated(memory.remember("A", ["Switched to uv"]))) <= 5


@pytest.mark.parametrize(
    ("known", "new", "similar"),
    [
        ("Auth Service", "auth-service", True),
        ("Postgres", "PostgreSQL", True),
        ("Alice Fernandes", "Alice", True),
        ("Payments", "Payments service", True),
        ("Ticket 1001", "Ticket 1002", False),
        ("C", "C++", False),
        ("Auth service", "Mail service", False),
    ],
)
def test_similar_names_an_entity_with_nearly_the_same_name(memory, known, new, similar):
    memory.remember(known, ["x"])
    assert memory.remember(new, ["y"])["similar"].get("entities", []) == [known] * similar


def test_a_replaced_fact_leaves_the_observations_and_stays_on_record(memory, clock):
    first = clock.now
    memory.remember("Repo", ["Uses Poetry"], pin=True)
    clock.advance(days=3)
    assert memory.remember("Repo", ["Uses uv"], replaces=["uses poetry."])["retired"] == ["Uses Poetry"]
    assert record(memory, "Repo") == entity("Repo", "Uses uv") | {
        "date: Uses uv": clock.now,
        "pinned: Uses uv": True,
        f"retired {clock.now}: Uses Poetry": {"date": first, "replacedBy": ["Uses uv"]},
    }


def test_a_call_that_replaces_can_be_repeated(people):
    people.remember("Alice", ["Plays flute"], replaces=["Plays oboe"])
    before = people.path.read_bytes()
    people.remember("Alice", ["Plays flute"], replaces=["Plays oboe"])
    assert people.path.read_bytes() == before


def test_each_replaced_fact_gets_the_successor_that_is_like_it(people):
    people.remember("Alice", ["Lives in Porto", "Drinks coffee"], replaces=["Drinks tea", "Lives in Lisbon"])
    assert [each["replacedBy"] for each in details(record(people, "Alice"), "retired").values()] == [
        ["Drinks coffee"],
        ["Lives in Porto"],
    ]


def test_a_fact_that_replaces_itself_stays(people):
    people.remember("Alice", ["Plays oboe"], replaces=["Plays oboe"])
    assert "Plays oboe" in people.observations_of(["Alice"])


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"replaces": ["Plays the tuba"]}, NotFoundError, 'Closest: "Plays oboe"'),
        ({"replaces": ["Works on billing"]}, NotFoundError, 'a fact of "Bob"'),
        ({"relations": [{"to": "Lisbn", "relationType": "likes"}]}, NotFoundError, 'closest: "Lisbon"'),
        ({"relations": [{"relationType": "likes"}]}, InputError, "needs `to` or `from`"),
        ({"relations": [{"to": "Bob", "relationType": " "}]}, InputError, "blank"),
        ({"facts": ["New", " "]}, InputError, "blank"),
        ({"facts": "New"}, InputError, "array"),
        ({"entity_type": ""}, InputError, "blank"),
        ({"entity_name": "\u200b"}, InputError, "blank"),
        ({"scope": "personal"}, InputError, "GRAPHMIND_PERSONAL_FILE"),
        ({"scope": "mine"}, InputError, "scope"),
    ],
)
def test_a_bad_call_is_explained_and_changes_nothing(people, arguments, error, cause):
    before = people.path.read_bytes()
    with pytest.raises(error, match=cause):
        people.remember(**{"entity_name": "Alice", "facts": ["New"], **arguments})
    assert people.path.read_bytes() == before


def test_a_name_is_trimmed(people):
    assert people.remember("Alice ", ["New"])["entityName"] == "Alice"


def test_a_type_changes_only_when_it_is_given_alone(people):
    assert '"person"' in people.remember("Bob", ["New"], "user")["note"]
    assert record(people, "Bob")["entityType"] == "person"
    people.remember("Bob", [], "user")
    assert record(people, "Bob")["entityType"] == "user"


def test_a_known_fact_is_pinned_and_unpinned_and_history_shows_it(people):
    before = people.path.read_bytes()
    people.remember("Alice", ["plays oboe"], pin=True)
    assert people.memory_history()["changes"][0]["added"] == {
        "pins": [{"entityName": "Alice", "observations": ["Plays oboe"]}]
    }
    people.remember("Alice", ["Plays oboe"], pin=False)
    assert people.path.read_bytes() == before


def test_a_blank_correction_is_refused(people):
    with pytest.raises(InputError, match="blank"):
        people.update_observation("Alice", "Plays oboe", " ")


def test_the_command_remembers_and_says_what_may_be_out_of_date(people):
    cli("remember", "Repo", "Uses Poetry", "--type", "project", "--relation", "owned_by", "Bob", "--pin")
    assert "May be out of date: Uses Poetry" in cli("remember", "Repo", "Switched to uv").stdout
    assert cli_json("remember", "Repo", "Switched to uv", "--replaces", "Uses Poetry", "--json")["retired"]
    assert "  previously: Uses Poetry" in cli("recall", "poetry").stdout
    assert "Pinned:\n- Repo: Switched to uv" in cli("brief").stdout
