"""Which prompts get facts from `graphmind hook`, with 1,000 entities: python -m benchmarks.hook_prompts

The project in benchmarks/prompts is invented, and its prompts are model-labelled. The other entities are made from
ordinary words of the trade, so that chance matches are as likely as in a real memory. Each prompt is a new chat's.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.project_recall import prepared
from benchmarks.report import Report
from graphmind.hooks.respond import Hook
from graphmind.memory.recall import encoder

PROJECT = tomllib.loads((Path(__file__).with_name("prompts") / "clinic.toml").read_text("utf-8"))
SIZE = 1000
_AREAS = """audit referral pharmacy roster insurance survey triage inventory consent lab imaging payroll kiosk
onboarding messaging analytics directory transport vaccine archive portal quota tenant ledger intake""".split()
_KINDS = """service worker dashboard importer exporter gateway library job queue schema
adapter scheduler widget console pipeline index client proxy validator module""".split()
_THINGS = """request response record batch token cache thread process table column config template payload header
session buffer socket array string function method comment loop script folder helper constant range module""".split()
_TRAITS = "empty large stale duplicate nested public slow broken missing unused old sorted remote shared".split()
_PEOPLE = "Anna Bilal Chen Dora Emil Farah Goran Hana Ivar Jonna".split()
_SENTENCES = [
    "It keeps each {trait} {thing} for {number} days",
    "{person} rewrote its {thing} handling in week {number}",
    "A {trait} {thing} makes it return an error, so check the {other} first",
    "Reads its {thing} from the {area} {kind} at start",
    "The {thing} limit was raised to {number} after the {area} incident",
    "Ask {person} before you change the {thing} or remove a {other}",
    "Its {trait} {thing} is converted to a {other} once an hour",
    "Tracked as ticket CL-{number}{number}",
]


def write_graph(path: Path) -> None:
    chance = random.Random(1)

    def fact() -> str:
        words = {
            "trait": _TRAITS,
            "thing": _THINGS,
            "other": _THINGS,
            "person": _PEOPLE,
            "area": _AREAS,
            "kind": _KINDS,
        }
        chosen = {key: chance.choice(choices) for key, choices in words.items()}
        return chance.choice(_SENTENCES).format(**chosen, number=chance.randint(2, 52))

    entities = {name: (kind, facts) for name, (kind, *facts) in PROJECT["entities"].items()}
    while len(entities) < SIZE:
        name = f"{chance.choice(_AREAS)}-{chance.choice(_KINDS)}{chance.choice(['', '-v2', '-eu'])}"
        entities[name] = "component", list(dict.fromkeys(fact() for _ in range(5)))
    listed = [{"name": name, "entityType": kind, "observations": facts} for name, (kind, facts) in entities.items()]
    path.write_text(json.dumps({"entities": listed, "relations": []}, indent=2))


def given(prompt: str, folder: str) -> list[str]:
    event = {"hook_event_name": "UserPromptSubmit", "session_id": prompt, "cwd": folder, "prompt": prompt}
    reply = Hook(["claude-code"], json.dumps(event).encode(), deadline=time.monotonic()).reply()
    return json.loads(reply)["hookSpecificOutput"]["additionalContext"].splitlines()[1:-1] if reply else []


def is_right(lines: list[str], answer: str) -> bool:
    name, _, part = answer.partition(": ")
    return any(line.startswith(f"- {name}: ") and part in line for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="only the half for tuning, with each miss")
    tuning, report = parser.parse_args().tuning, Report()
    related, unrelated = (PROJECT[key][: 25 if tuning else 50] for key in ("related", "unrelated"))
    with tempfile.TemporaryDirectory() as folder:
        kept = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "GRAPHMIND_SEMANTIC"))}
        kept["HF_HUB_CACHE"] = str(encoder.hub_cache())
        if encoder.enabled():
            encoder.find_model() or encoder.download_model()
        os.environ.clear()
        os.environ.update(kept, HOME=folder, USERPROFILE=folder)
        write_graph(Path(folder) / "graphmind.json")
        prepared(Path(folder) / "graphmind.json")
        answers = {prompt: given(prompt, folder) for prompt in [*(prompt for prompt, _ in related), *unrelated]}
        os.chdir(Path(__file__).parent)
    helped = [is_right(answers[prompt], answer) for prompt, answer in related]
    bothered = [bool(answers[prompt]) for prompt in unrelated]
    if tuning:
        missed = [prompt for (prompt, _), hit in zip(related, helped, strict=True) if not hit]
        for prompt in [*missed, *filter(answers.get, unrelated)]:
            print(prompt, *answers[prompt], sep="\n    ")
    for half, part in {"tuned on": slice(25), **({} if tuning else {"held out": slice(25, 50)})}.items():
        report.figure(half, f"{sum(helped[part])} of 25 get the right fact, {sum(bothered[part])} of 25 others get any")
    if not tuning:
        report.figure("related prompts that get the right fact", f"{sum(helped)} of 50", "35", sum(helped) >= 35)
        report.figure("unrelated prompts that get facts", f"{sum(bothered)} of 50", "5", sum(bothered) <= 5)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
