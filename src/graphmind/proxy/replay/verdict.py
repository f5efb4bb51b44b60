"""What a replay comes to: whether it held, and whether the original failure came again."""

from collections.abc import Iterable, Iterator, Sized

from msgspec import Struct

from graphmind.errors import ReplayError
from graphmind.failures.identity import is_same
from graphmind.failures.tracebacks import hides_its_cause
from graphmind.proxy.model.ending import COMMAND_FAILED, Ending, why_no_calls
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.replay.player import Player
from graphmind.runs.model import Failure
from graphmind.runs.store import Reader
from graphmind.text.wording import counted, excerpt, listed


class Verdict(Struct, kw_only=True):
    # Why the replay does not hold: a difference, or calls that were left over. Empty if it holds.
    problem: str
    lines: list[str]


def conclude(session: ProxySession, player: Player, ending: Ending, drops_left_over: bool = False) -> Verdict:
    """Ends the replay's run, and returns what is to be said of it."""
    has_parted = player.problem or player.live_calls or ending.status == "aborted"
    may_drop = drops_left_over and player.asked and ending.status == "ok"
    left_over = "" if has_parted or may_drop else _left_over(player, ending)
    problem = player.problem or left_over
    if (player.problem and ending.status != "aborted") or (left_over and ending.status == "ok"):
        # What the agent made of the refusal is not the cause.
        session.end(Ending(status="error", error=Failure(ReplayError.__name__, problem)))
    else:
        session.end(ending)
    lines = [left_over, _tally(player), *_caveats(player), _about_failure(session, player, ending)]
    return Verdict(problem=problem, lines=list(filter(None, lines)))


def unmatched_ignores(player: Player) -> list[str]:
    return [f"Ignoring {path} did nothing, since no request has such a part." for path in player.unmatched_paths()]


def _tally(player: Player) -> str:
    world = player.world
    # A call that is missing may have gone around us, and one that was let through may have been to a model.
    is_missing = player.left_over and not (player.live_calls or player.problem)
    is_free = player.replayed and not (is_missing or world.tunnels or world.let_through)
    tally = f"Replayed {player.replayed} of {counted(len(player.recording.calls), 'model call')}"
    if world.answered:
        tally += f" and {counted(world.answered, 'other request')}"
    tally += ", at no cost." if is_free else "."
    if player.live_calls:
        tally += f" The real model answered {player.live_calls} more."
    if world.let_through:
        tally += f" {counted(world.let_through, 'other request')} went to the real server."
    if world.tunnels:
        tally += f" Connections to {', '.join(sorted(world.tunnels))} were let through unread."
    return tally


def _left_over(player: Player, ending: Ending) -> str:
    if calls := player.left_over:
        numbers = listed([str(call.number) for call in calls])
        said = f"{counted(len(calls), 'model call')} of the recording {_was(calls)} left over: {numbers}."
        return said if player.asked else f"{said} {why_no_calls(ending)}"
    if requests := player.world.left_over:
        count = counted(len(requests), "other request")
        return f"{count} of the recording {_was(requests)} left over: {listed(requests)}."
    if tools := player.tools.unused:
        return f"The recording has more calls of {listed(list(dict.fromkeys(each.name for each in tools)))}."
    return ""


def _caveats(player: Player) -> Iterator[str]:
    if answered := dict.fromkeys(each.name for each, _ in player.tools.answered):
        yield f"These tools were not run, but answered from the recording: {listed(list(answered))}."
    if carried := [f"{new} for {old}" for old, new in player.renaming.carried.items()]:
        yield f"Tools made new ids, which were carried into the later answers: {listed(carried)}."
    yield from unmatched_ignores(player)
    if masked := player.uncompared:
        yield f"{counted(masked, 'masked value')} in the requests could not be compared."
    if not player.recording.is_verbatim:
        yield "The answers were rebuilt from the run's messages. Settings and tool definitions were not compared."
    if left_out := player.recording.left_out:
        yield f"{counted(left_out, 'model call')} of the run had no messages, and could not be replayed."


def _about_failure(session: ProxySession, player: Player, ending: Ending) -> str:
    original, now = player.recording.failure, ending.error
    if ending.status == "aborted":
        return "The replay was interrupted."
    if original is None:
        return "No failure was recorded in the original run." + (
            f" This one has: {_text(now)}" if now and not player.problem else ""
        )
    was = (
        _text(original.error)
        if original.error.name == COMMAND_FAILED
        else f"{original.node_id}: {_text(original.error)}"
    )
    is_through = not player.left_over and not player.went_further
    failures, succeeded = _outcomes(session)
    if original.error.name == COMMAND_FAILED or original.in_model_call:
        is_alike = now is not None and (original.in_model_call or _is_among(original.error, [now]))
        came_again = is_through and not player.problem and is_alike
    else:
        errors = [now, *(error for _, error in failures)]
        came_again = player.saw_failure or ending.printed_wanted or _is_among(original.error, errors)
    of_node = [error for node, error in failures if node == original.node_id]
    latest = session.tool_crash or now or (of_node[-1] if of_node else None)
    if latest and hides_its_cause(latest) and (hides_its_cause(original.error) or not came_again):
        return (
            "It failed again, but the cause is hidden, so the replay cannot tell whether the failure is the same: "
            f"{_text(latest)} The original was: {was}"
        )
    if came_again:
        if original.error.name == COMMAND_FAILED:
            was += " No exception was recorded, so the cause may be another."
        return f"The original failure came again: {was}"
    got_past = player.problem and (player.went_further or player.passed_failure)
    if not got_past and (player.problem or (player.left_over and not player.live_calls)):
        return f"The replay ended early, so it cannot tell whether the original failure is fixed. It was: {was}"
    is_tool = original.node_id.startswith("tool:")
    of_tool = reversed(of_node) if is_tool else ()
    if new := next((error for error in of_tool if not _is_among(error, original.others)), None):
        return _another(new, was)
    if got_past:
        return f"The original failure did not come again, and the agent got past it. It was: {was}"
    if now is None:
        if is_tool and original.node_id not in succeeded:
            return (
                "The original failure did not come again where Graphmind could see it. "
                f"But no call of {original.node_id} was seen to succeed, so the agent may have caught the failure, "
                f"or never reached it. It was: {was}"
            )
        return f"The original failure did not come again. It was: {was}"
    if now.name == COMMAND_FAILED and is_through:
        return f"{now.message} It stopped where the original did, but nothing shows that the failure is the same: {was}"
    return _another(session.tool_crash or now, was)


def _outcomes(session: ProxySession) -> tuple[list[tuple[str, Failure]], set[str]]:
    """Returns the replay's failures, each after its node's id, and the ids of the nodes that have a successful call."""

    def read(reader: Reader) -> tuple[list[tuple[str, Failure]], set[str]]:
        rows = reader.rows(run := reader.run(session.root.run_id))
        # A row has only the start of an error.
        failed = reader.executions(run, [row for row in rows if row.meta.error])
        failures = [(each.node_id, each.error) for each in failed if each.error]
        return failures, {row.node for row in rows if row.status == "ok"}

    # Without a database, only the tools that the conversation shows are known.
    of_tools = [(node, session.masked(error)) for node, error in session.tools.failures]
    return session.read_stored(read) or (of_tools, session.tools.succeeded)


def _another(now: Failure, was: str) -> str:
    return f"The original failure did not come again, but there is another: {_text(now)} The original was: {was}"


def _is_among(original: Failure, errors: Iterable[Failure | None]) -> bool:
    return any(is_same(original, error) for error in errors if error)


def _text(error: Failure) -> str:
    message = error.message.partition("\n")[0] if error.name == COMMAND_FAILED else error.message
    line = excerpt(message, 300)
    return line if error.name in ("", COMMAND_FAILED) else f"{error.name}: {line}".strip(": ")


def _was(items: Sized) -> str:
    return "was" if len(items) == 1 else "were"
