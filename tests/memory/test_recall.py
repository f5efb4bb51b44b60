import json

import pytest

from graphmind import Memory
from graphmind.memory.recall import encoder
from tests.memory.graphs import add, entity, relation, save

ENTITIES = [
    entity("Alice", "Plays the oboe", "Lives in Lisbon", "Cannot eat peanuts", "Bought a house in 2021", kind="person"),
    entity("Bob", "Visited Lisbon once", "Writes C++ at work", "Reviews pull requests on Fridays", kind="person"),
    entity("José García", "Leads the data team", "Learned C at university", "Teaches C# on weekends", kind="person"),
    entity("Will", "Runs the IT helpdesk", kind="person"),
    entity("Søren Łukasz", "Keeps bees", kind="person"),
    entity("Postgres", "Version 15", "Listens on port 5433", "Backed up nightly", kind="database"),
    entity("Redis", "Listens on port 6379", "Caches sessions", kind="database"),
    entity("AuthService", "Issues tokens", "Reads MAX_RETRY_COUNT at start", "Deployed on Kubernetes", kind="service"),
    entity("Office", "The Wi-Fi router is at 10.0.0.1", "The whiteboard is by the door", kind="place"),
    entity("王伟", "他住在北京市朝阳区", "喜欢吃四川火锅", "用Python写爬虫", kind="person"),
    entity("田中", "東京でラーメン屋を経営している", kind="person"),
    entity("민수", "서울에서 일합니다", kind="person"),
    entity("Иван", "Живёт в Москве", "हिन्दी बोलता है", kind="person"),
    entity("Acme", kind="company"),
    entity("The Who", kind="band"),
]
RELATIONS = [
    relation("Bob", "Alice", "mentors"),
    relation("Alice", "Acme", "employed_by"),
    relation("AuthService", "Redis", "uses"),
]


pytestmark = pytest.mark.usefixtures("either_way")


@pytest.fixture
def everyday(memory):
    save(memory.path, ENTITIES, RELATIONS)
    return memory


def best(answer):
    fact = answer["facts"][0]
    return f"{fact['entityName']}: {fact['observation']}"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Alice Lisbon", "Alice: Lives in Lisbon"),
        ("Where does Alice live?", "Alice: Lives in Lisbon"),
        ("When did Alice buy her house?", "Alice: Bought a house"),
        ("What is Bob's review day?", "Bob: Reviews"),
        ("postgres port", "Postgres: Listens on port 5433"),
        ("Which port does Redis use?", "Redis: Listens on port 6379"),
        ("PostgreSQL port", "Postgres: Listens"),
        ("Jose Garcia", "José García"),
        ("Jose\u0301 team", "José García: Leads"),
        ("soren lukasz", "Søren"),
        ("Postgress", "Postgres"),
        ("Alcie oboe", "Alice: Plays"),
        ("Alise", "Alice"),
        ("Kuberntes", "AuthService: Deployed"),
        ("kube", "AuthService: Deployed"),
        ("auth service", "AuthService"),
        ("auth-service tokens", "AuthService: Issues"),
        ("maxRetryCount", "AuthService: Reads"),
        ("wifi", "Office: The Wi-Fi"),
        ("10.0.0.1", "Office: The Wi-Fi"),
        ("white board", "Office: The whiteboard"),
        ("datateam", "José García: Leads"),
        ("C++", "Bob: Writes C++"),
        ("who knows c#?", "José García: Teaches C#"),
        ("C", "José García: Learned C"),
        ("Who is Will?", "Will"),
        ("Who handles IT?", "Will"),
        ("the who", "The Who: None"),
        ("Who mentors Alice?", "Bob"),
        ("Who employs Alice?", "Acme"),
        ("company", "Acme: None"),
        ("火锅", "王伟: 喜欢吃四川火锅"),
        ("谁住在北京？", "王伟: 他住在"),
        ("python", "王伟: 用Python"),
        ("ラーメン", "田中"),
        ("서울", "민수"),
        ("живет", "Иван: Живёт"),
        ("हिन्दी", "Иван: हिन्दी"),
        ('"postgres" AND (port* OR NEAR/2 -x:^y) NOT \\ \'; DROP TABLE --', "Postgres: Listens"),
    ],
)
def test_the_best_fact_comes_first(everyday, query, expected):
    assert best(everyday.recall(query)).startswith(expected)


@pytest.mark.parametrize(
    "query",
    [
        "quantum chromodynamics",
        "What is the capital of Mars?",
        "horse",
        "what is the",
        "",
        ' "*( ',
        "AND OR NOT",
        "天气是怎么样的",
    ],
)
def test_nothing_relevant_gives_no_facts(everyday, query):
    hint = "For an overview of what is known, call brief."
    assert everyday.recall(query) == {"facts": [], "relations": [], "hint": hint}


def test_a_keyword_gives_the_facts_that_hold_it_and_not_their_neighbours(everyday):
    assert [fact["observation"] for fact in everyday.recall("peanuts")["facts"]] == ["Cannot eat peanuts"]


def test_a_relation_type_finds_both_ends_and_its_relation_comes_first(everyday):
    answer = everyday.recall("Who is Alice employed by?")
    assert answer["relations"][0] == RELATIONS[1]
    names = {fact["entityName"] for fact in everyday.recall("employed_by")["facts"]}
    # By meaning, "Writes C++ at work" is found too.
    assert names == ({"Alice", "Acme", "Bob"} if encoder.enabled() else {"Alice", "Acme"})


def test_a_fact_that_answers_comes_before_the_far_end_of_a_relation(everyday):
    everyday.create_relations([relation("Alice", "Office", "lives_in")])
    assert best(everyday.recall("Where does Alice live?")) == "Alice: Lives in Lisbon"


def test_limit_and_type_narrow_the_answer(everyday):
    assert len(everyday.recall("person", limit=3)["facts"]) == 3
    assert {f["entityName"] for f in everyday.recall("Lisbon port", entity_type="Database")["facts"]} == {
        "Postgres",
        "Redis",
    }
    assert '"person"' in everyday.recall("Lisbon", entity_type="persons")["note"]


@pytest.mark.parametrize("budget", [60, 200, 1000, 8000])
def test_the_answer_fits_its_budget_and_a_long_fact_is_cut_around_the_match(everyday, budget):
    add(everyday, "Acme", 'pad "\n' * 9000 + "the zeppelin hangar" + " pad" * 9000, "zeppelin tours")
    answer = everyday.recall("zeppelin hangar", max_chars=budget)
    assert len(json.dumps(answer, ensure_ascii=False, separators=(",", ":"))) <= budget
    assert answer["truncated"]
    if budget >= 1000:
        assert all("zeppelin" in fact["observation"] for fact in answer["facts"][:2])


def test_a_name_too_long_for_the_answer_does_not_hide_the_other_facts(everyday):
    everyday.create_entities([entity("oboe " * 5000, "oboe")])
    assert best(everyday.recall("oboe")) == "Alice: Plays the oboe"


def test_a_very_long_question_says_how_much_was_used(everyday):
    answer = everyday.recall("oboe " + " ".join(f"w{n}" for n in range(100_000)))
    assert best(answer) == "Alice: Plays the oboe"
    assert "first 64 words" in answer["note"]


def test_recall_follows_writes_other_processes_and_hand_edits(everyday):
    assert best(everyday.recall("oboe")) == "Alice: Plays the oboe"
    everyday.rename_entity("Alice", "Alicia")
    assert best(everyday.recall("oboe")) == "Alicia: Plays the oboe"
    Memory().create_relations([relation("Will", "Acme", "sues")])
    assert everyday.recall("sues")["relations"][0]["from"] == "Will"
    everyday.path.write_bytes(everyday.path.read_bytes().replace(b"oboe", b"tuba"))
    assert everyday.recall("oboe")["facts"] == []
    assert best(everyday.recall("tuba")) == "Alicia: Plays the tuba"


def test_a_name_with_a_dot_is_found_without_it(memory):
    memory.create_entities([entity("Gateway", "Runs on Node.js", "Listens on port 110")])
    assert memory.recall("nodejs")["facts"][0]["observation"] == "Runs on Node.js"


ABBREVIATIONS = [
    ("TLS", "transport layer security"),
    ("i18n", "internationalization"),
    ("k8s", "Kubernetes"),
    ("3DS", "3-D Secure"),
    ("2FA", "two-factor authentication"),
    ("RBAC", "role-based access control"),
    ("TTL", "time to live"),
    ("E2E", "end-to-end"),
    ("S3", "Simple Storage Service"),
    ("XSS", "cross-site scripting"),
    ("PRs", "pull requests"),
    ("mfa", "multi-factor authentication"),
]


@pytest.mark.parametrize(("stored", "asked"), [*ABBREVIATIONS[:-1], *(pair[::-1] for pair in ABBREVIATIONS)])
def test_an_abbreviation_and_its_long_form_find_each_other(everyday, stored, asked):
    add(everyday, "Acme", f"Cares about {stored} a lot")
    # The everyday graph itself speaks of two of them.
    assert "Acme" in [fact["entityName"] for fact in everyday.recall(f"What about {asked}?")["facts"][:2]]


def test_an_abbreviation_finds_an_entity_by_its_name(everyday):
    everyday.create_entities([entity("Customer data platform", "Holds profiles")])
    assert best(everyday.recall("What is the CDP?")) == "Customer data platform: Holds profiles"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Where does the reviewer of the auth service live?", "Alice: Lives in Lisbon"),
        ("Who employs the reviewer of the auth service?", "Acme: None"),
        ("Which company is the reviewer of the auth service with?", "Acme: None"),
        ("Who mentors the person who reviews the auth service?", "Bob: "),
    ],
)
def test_a_question_over_two_relations_has_its_answer_in_the_top_three(everyday, question, expected):
    everyday.create_relations([relation("Alice", "AuthService", "reviews")])
    top = everyday.recall(question)["facts"][:3]
    assert any(best({"facts": [fact]}).startswith(expected) for fact in top)


@pytest.mark.parametrize("place", [0, 3, 6])
def test_of_an_entity_that_the_question_names_the_fact_with_that_word_comes_first(memory, place):
    facts = ["Run by Actions", "Roll back with make", "Talk is in ops", "Ines approves", "Logs expire", "Tags have v"]
    facts.insert(place, "We deploy on Fridays")
    memory.remember("deploys", facts)
    assert memory.recall("when do we deploy?")["facts"][0]["observation"] == "We deploy on Fridays"
