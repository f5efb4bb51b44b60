"""Made-up graphs of any size, the same each time."""

import json
import random
from datetime import datetime, timedelta
from itertools import accumulate, count
from pathlib import Path

TYPES = ["person", "project", "service", "team", "place", "decision"]
VERBS = ["works_on", "depends_on", "owns", "reviews", "lives_in"]
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def words(size: int = 20_000) -> list[str]:
    """Returns made-up words, the most frequent first."""
    chance = random.Random(1)
    return list(dict.fromkeys("".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(size)))


def name(number: int) -> str:
    return f"{TYPES[number % len(TYPES)].title()} {number}"


def write(size: int, document: Path, lines: Path, dated: bool = True) -> None:
    """Writes five observations and two relations an entity, as a JSON document and as the official server's JSON Lines.

    In the document each fact has a date of its own. The official server keeps none, so its file is about half the size.
    """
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
    times = (f"{datetime(2026, 1, 1) + timedelta(seconds=20 * n):%Y-%m-%dT%H:%M:%SZ}" for n in count())
    with_dates = [e | {f"date: {text}": next(times) for text in e["observations"]} for e in entities]
    document.write_text(json.dumps({"entities": with_dates if dated else entities, "relations": relations}, indent=2))
    records = [{"type": "entity", **entity} for entity in entities] + [{"type": "relation", **r} for r in relations]
    lines.write_text("\n".join(json.dumps(record, separators=(",", ":")) for record in records))
