"""Made-up graphs of any size, the same each time."""

import json
import random
from itertools import accumulate
from pathlib import Path

TYPES = ["person", "project", "service", "team", "place", "decision"]
VERBS = ["works_on", "depends_on", "owns", "reviews", "lives_in"]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def words(count: int = 20_000) -> list[str]:
    """Most frequent first."""
    chance = random.Random(1)
    return list(dict.fromkeys("".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(count)))


def name(number: int) -> str:
    return f"{TYPES[number % len(TYPES)].title()} {number}"


def write(size: int, document: Path, lines: Path) -> None:
    """Five observations and two relations an entity, as a JSON document and as the official server's JSON Lines."""
    chance = random.Random(size)
    vocabulary = words()
    zipf = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def fact() -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=zipf, k=chance.randint(4, 10))).capitalize() + "."

    entities = [
        {
            "name": name(number),
            "entityType": TYPES[number % len(TYPES)],
            "observations": [fact(), fact(), fact(), fact(), f"Tracked as ticket T{number}X."],
        }
        for number in range(size)
    ]
    relations = [
        {"from": name(number), "to": name(chance.randrange(size)), "relationType": verb}
        for number in range(size)
        for verb in chance.sample(VERBS, 2)
    ]
    document.write_text(json.dumps({"entities": entities, "relations": relations}, indent=2))
    records = [{"type": "entity", **entity} for entity in entities] + [{"type": "relation", **r} for r in relations]
    lines.write_text("\n".join(json.dumps(record, separators=(",", ":")) for record in records))
