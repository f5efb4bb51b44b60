"""What stands out in a run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal

from msgspec import Struct

from graphmind.runs.analysis.loops import Payloads, loops
from graphmind.runs.analysis.tree import Tree, total_usage
from graphmind.runs.model import MILLISECOND
from graphmind.runs.rows import Row, is_embedding
from graphmind.text.wording import counted, dollars, duration

FindingType = Literal["loop", "cut_off", "unmetered", "no_content", "redacted", "incomplete", "tokens", "cost", "time"]
# The types that `problems` yields.
PROBLEM_TYPES: tuple[FindingType, ...] = ("loop", "cut_off", "unmetered", "no_content", "redacted", "incomplete")

_MOST_NODES = 3
# By a word in the name of the library that reported the call.
_SETTINGS = {
    "claude_code": "set OTEL_LOG_USER_PROMPTS=1 and OTEL_LOG_TOOL_CONTENT=1, or import the session's transcript",
    "gcp.vertex": (
        "set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only"
    ),
    "openinference": "unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS",
    "pydantic": "set include_content=True in InstrumentationSettings",
    "graphmind": "unset GRAPHMIND_HIDE_INPUTS and GRAPHMIND_HIDE_OUTPUTS, and give each call its input and output",
}
_USUAL_SETTING = (
    "turn on the instrumentation's content capture, which for most is "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only, and unset GRAPHMIND_HIDE_INPUTS and "
    "GRAPHMIND_HIDE_OUTPUTS"
)


class Finding(Struct):
    type: FindingType
    node: str
    # A sentence that lacks its subject, the node.
    says: str


def problems(tree: Tree, payloads: Payloads) -> Iterator[Finding]:
    """Yields the findings that a healthy run does not have. Their types show in lists, and can be filtered by."""
    yield from (Finding("loop", node, says) for node, says in loops(tree, payloads))
    model_calls = [row for row in tree.rows if row.meta.kind == "llm" and not row.running]
    yield from _cut_off(tree, model_calls)
    yield from _unmetered(tree, model_calls)
    yield from _no_content(tree, model_calls)
    for row in tree.rows:
        if row.signature and row.meta.error and (advice := hint(row.meta.error.message)):
            yield Finding("redacted", row.node, f"failed with its message hidden. {advice}")
            break
    for row in [row for row in tree.rows if row.meta.hint][:1]:
        yield Finding("incomplete", row.node, f"was not recorded in full. {row.meta.hint}")
    if not tree.run.meta.usage.total:
        for row in [row for row in tree.rows if row.meta.counted_outside][:1]:
            says = "has its model calls recorded in other runs. Its tokens and cost are counted there."
            yield Finding("incomplete", row.node, says)


def hint(message: str) -> str:
    """Returns advice on an error's message that says nothing, or else the empty string."""
    if "Error details are redacted" in message:
        return "openai-agents hides a tool's error by default. Set the tool's failure_error_function to record it."
    return ""


def _cut_off(tree: Tree, model_calls: list[Row]) -> Iterator[Finding]:
    # The finish reason may be only in a second report of the call, or in a log record.
    reported = {row.duplicate_of for row in tree.hidden if row.meta.cut_off}
    for node, count in _by_node(row for row in model_calls if row.meta.cut_off or row.key in reported):
        answers = "an answer" if count == 1 else f"{count} answers"
        yield Finding("cut_off", node, f"had {answers} cut off at the length limit. Allow more output tokens.")


def _unmetered(tree: Tree, model_calls: list[Row]) -> Iterator[Finding]:
    silent = [
        row
        for row in model_calls
        if row.status == "ok"
        and not (row.meta.usage and row.meta.usage.total)
        and not (row.meta.injected or row.meta.replayed or row.meta.cost_usd is not None)
    ]
    # Some agents report the tokens of all their calls together.
    covered: set[str] = set()
    for row in tree.depth_first() if silent else ():
        parent = tree.parents[row.key]
        if parent and parent.meta.kind != "llm" and (parent.key in covered or parent.meta.subtotal):
            covered.add(row.key)
    metered = any(row.key in covered and row.meta.usage for row in model_calls)
    for node, count in _by_node(row for row in silent if metered or row.key not in covered):
        yield Finding(
            "unmetered",
            node,
            f"reported no token usage in {counted(count, 'call')}, "
            "so the run's tokens and cost are too low. "
            "A streamed OpenAI call needs stream_options={'include_usage': True}.",
        )


def _no_content(tree: Tree, model_calls: list[Row]) -> Iterator[Finding]:
    """A library that has recorded any input is not holding back, though it may have none for its model calls."""
    chats = [row for row in model_calls if not is_embedding(row)]
    calls = chats or [row for row in tree.rows if row.is_call and not row.running]
    with_input = (row for row in (*tree.rows, *tree.hidden) if row.meta.input_digest or row.meta.content_in)
    if chats:
        library = chats[0].meta.reporter
        with_input = (
            row
            for row in with_input
            if row.meta.logged or row.meta.reporter == library or (row.meta.kind == "llm" and not is_embedding(row))
        )
    if calls and not any(with_input):
        yield Finding("no_content", calls[0].node, f"has no content recorded. {how_to_record(calls[0])}")


def _by_node(rows: Iterable[Row]) -> list[tuple[str, int]]:
    return Counter(row.node for row in rows).most_common(_MOST_NODES)


def largest_shares(tree: Tree) -> Iterator[Finding]:
    """Yields the nodes that took the most tokens, money and time."""
    tokens = {node_id: usage.total for node_id, rows in tree.nodes.items() if (usage := total_usage(rows))}
    yield from _largest("tokens", tokens, lambda amount: f"used the most tokens: {amount:,.0f}")
    costs = {node_id: cost for node_id, (cost, _) in tree.costs.items() if cost}
    yield from _largest("cost", costs, lambda amount: f"cost the most: {dollars(amount)}")
    times_taken = {node_id: sum(map(tree.own_time, rows)) / MILLISECOND for node_id, rows in tree.nodes.items()}
    yield from _largest("time", times_taken, lambda amount: f"took the most time of its own: {duration(amount)}")


def _largest(type: FindingType, amounts: Mapping[str, float], says: Callable[[float], str]) -> Iterator[Finding]:
    if total := sum(amounts.values()):
        node_id = max(amounts, key=amounts.__getitem__)
        yield Finding(type, node_id, f"{says(amounts[node_id])}, {amounts[node_id] / total:.0%} of the run's.")


def how_to_record(row: Row) -> str:
    """Returns a sentence that names the setting which records this call's content."""
    setting = next((how for word, how in _SETTINGS.items() if word in row.meta.reporter), _USUAL_SETTING)
    return f"To record content, {setting}."
