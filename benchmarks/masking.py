"""Misses, false hits and speed of masking: python -m benchmarks.masking"""

import json
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.report import Report
from graphmind.redaction import mask_text
from graphmind.runs.payloads import words
from tests.redaction import corpus

# Each is repeated after the start of a credential, to find a search that goes over the same text again.
STARTS = ("password=", 'password: "', "Bearer ", "-----BEGIN PRIVATE " + "KEY-----")
REPEATED = (
    *'\\ " \' a aB 1 a. < {{ ${ password= sk- eyJ ://a: auth( keys=["'.split(),
    *(" ", "\n ", "password: ", "token:\n", "Cookie: ", "curl ", "mysql ", "data:\n", "-----END PRIVATE KEY-----"),
    "\u0316\u0301",
)


def misses(report: Report) -> None:
    shapes = [shape for group in corpus.SHAPES.values() for shape in group]
    missed = [shape for shape in shapes if corpus.leaks(shape, mask_text(corpus.filled(shape)))]
    report.figure("Shapes that the rules were written for", f"{len(missed)} missed of {len(shapes)}")


def false_hits(report: Report) -> None:
    """Every changed line counts, though many hold a password in an example."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        file
        for file in library.rglob("*.py")
        if not {"test", "tests", "idle_test", "site-packages"} & set(file.relative_to(library).parts)
    ]
    for name, paths in (
        ("Python's library", files),
        ("Installed packages", Path(sysconfig.get_path("purelib")).rglob("*.py")),
    ):
        lines = hits = 0
        for path in paths:
            text = path.read_text("utf-8", errors="replace")
            lines += text.count("\n")
            hits += mask_text(text).count("[redacted]") - text.count("[redacted]")
        report.figure(name, f"{hits} places masked in {lines:,} lines")


def growth(report: Report, name: str, action: Callable[[str], object]) -> None:
    def cost(text: str) -> float:
        began = time.process_time()
        action(text)
        return time.process_time() - began

    ratios, slowest = {}, 0.0
    for start in STARTS:
        for unit in REPEATED:
            small, large = (cost(start + unit * (size // len(unit))) for size in (15_000, 60_000))
            # Below a few milliseconds a ratio is noise.
            ratios[start + unit] = large / max(small, 0.003)
            slowest = max(slowest, large)
    worst = max(ratios, key=ratios.__getitem__)
    figure = f"{ratios[worst]:.1f}x at worst ({json.dumps(worst)}); the slowest 60 KB took {slowest * 1000:.0f} ms"
    report.figure(f"{name}, four times the text", figure, "under 8x; quadratic is 16x", ratios[worst] < 8)


def main() -> int:
    report = Report()
    misses(report)
    false_hits(report)
    growth(report, "Masking", mask_text)
    growth(report, "Indexing", words.of_text)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())
