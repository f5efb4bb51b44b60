"""How the `runs` commands print their answers."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from graphmind.cli.output import print_json, print_table, print_text, printable_line, remark
from graphmind.runs.fixes import Fix, describe
from graphmind.text.wording import counted, dollars, duration, shortened

if TYPE_CHECKING:
    from graphmind.providers.usage import Usage
    from graphmind.runs import answers

_LONGEST_ERROR = 160
_ABORT_REASONS: dict[str | None, str] = {"user": " at a breakpoint", "silent": " (its recorder fell silent)"}


def print_answer(answer: Any, as_json: bool, headers: list[str], rows: list[Any], if_empty: str, *after: str) -> None:
    if as_json:
        from msgspec import to_builtins

        print_json(to_builtins(answer))
        return
    if rows:
        # A column that no row has anything in is left out on a terminal, where room is short.
        shown = [
            n for n in range(len(headers)) if not sys.stdout.isatty() or any(row[n] not in ("", None) for row in rows)
        ]
        print_table([headers[n] for n in shown], [[row[n] for n in shown] for row in rows])
    if after:
        print_text("\n" + "\n".join(map(printable_line, after)))
    if note := answer.note or ("" if rows else if_empty):
        remark(printable_line(note))


def short_error(name: str, message: str) -> str:
    """Returns an error short enough for a cell. A traceback keeps its end, which names the cause."""
    return shortened(f"{name}: {message}", _LONGEST_ERROR)


def headline(run: "answers.RunSummary") -> str:
    parts = [
        run.app,
        run.status + _ABORT_REASONS.get(run.abort_reason, ""),
        duration_text(run),
        f"{tokens_text(run.tokens) or 0} tokens",
        cost_text(run.cost_usd, run.unpriced_calls),
        declined_text(run),
    ]
    return printable_line(f"{run.id}: {', '.join(filter(None, parts))}")


def declined_text(counts: "answers.RunSummary | answers.Figures") -> str:
    parts = {"refused call": counts.refused_calls, "cancelled call": counts.cancelled_calls}
    return ", ".join(counted(number, what) for what, number in parts.items() if number)


def result_text(instance: "answers.Instance") -> str:
    parts = [f"{instance.error.name}: {instance.error.message}"] if instance.error else []
    if instance.status == "ok" or not parts:
        output = value_text(instance.output)
        parts.append(f"injected {output}" if instance.injected else output)
    attempt = f"attempt {instance.attempt}: " if instance.attempt else ""
    undecided = " (left a pause without a decision)" if instance.released_undecided else ""
    return attempt + ", then ".join(parts) + undecided


def note_lines(errors: "list[answers.FoundError]") -> list[str]:
    """Returns the notes on these failures, and what worked last time."""
    lines = []
    for error in errors:
        for note in filter(None, [*error.notes, error.hint]):
            # A note that not all of a node's failures have must say which one it is about.
            is_on_node = all(note in (*each.notes, each.hint) for each in errors if each.node_id == error.node_id)
            which = "" if is_on_node else f" ({short_error(error.error_name, error.message)})"
            lines.append(f"Note on {error.node_id}{which}: {note}")
    return [*dict.fromkeys(lines), *fix_lines(error.worked_last_time for error in errors)]


def fix_lines(fixes: Iterable[Fix | None]) -> list[str]:
    """Returns what worked last time, each fix once."""
    texts = dict.fromkeys(f"{fix['nodeId']}: {describe(fix)}" for fix in fixes if fix)
    return [line for text in texts for line in text.splitlines()]


def pause_notes(nodes: "list[answers.NodeSummary]") -> list[str]:
    """Returns a sentence for each node that was retried, or went on from a pause that nobody decided."""
    notes = [f"Retries of {node.node_id}: {node.retries}." for node in nodes if node.retries]
    return notes + [f"{node.node_id} left a pause without a decision." for node in nodes if node.released_undecided]


def duration_text(timed: "answers.RunSummary | answers.NodeSummary | answers.Instance") -> str:
    text = time_text(timed.duration_ms)
    return f"≥ {text}" if timed.duration_at_least else text


def value_text(value: object) -> str:
    from graphmind.text import jsontext

    match value:
        case {"truncated": True, "preview": str(start)}:
            return f"{start}…"
    return jsontext.text(value)


def time_text(milliseconds: float | None) -> str:
    return "" if milliseconds is None else duration(milliseconds)


def tokens_text(usage: "Usage | None") -> str:
    return f"{usage.total:,}" if usage and usage.total else ""


def cost_text(cost: float | None, unpriced_calls: int = 0) -> str:
    known = "" if cost is None or (unpriced_calls and not cost) else dollars(cost)
    return " + ".join(filter(None, [known, f"{unpriced_calls:,} unpriced" if unpriced_calls else ""]))


def scores_text(scores: Mapping[str, float | str]) -> str:
    return " ".join(
        f"{name}={value if isinstance(value, str) else f'{round(value, 2):g}'}" for name, value in scores.items()
    )
