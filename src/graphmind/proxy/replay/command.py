"""An agent's command, run with its model calls answered from a recording."""

from graphmind.proxy.model.command import Command, Outcome, close_and_link, runs_with_failures
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.verdict import conclude
from graphmind.record.process import process
from graphmind.runs.links import Links
from graphmind.text.shell import quoted


def replay_command(command: Command, player: Player, *, db: str | None, links: Links) -> Outcome:
    """Runs the command, and says how the replay went. The exit code is 1 if it did not match the recording."""
    process.configure(None, db)
    session, say = ProxySession(process.recorder, player.recording.app, player, recorded=player.recorded), command.say
    exited = command.run(session, keys=player.keys(command.variables), wanted=player.failure_texts)
    if not exited.has_started:
        session.end(exited.ending)
        return Outcome(exited.code)
    verdict = conclude(session, player, exited.ending)
    with_failures = runs_with_failures(session, [session.root.run_id])
    if stored := close_and_link(session, [session.root.run_id], links):
        say(f"The replay is {stored}")
    for line in verdict.lines:
        say(line)
    if paths := player.to_ignore:
        say(f"If that does not matter, add {' '.join(f'--ignore {quoted(path)}' for path in paths)}.")
    if player.is_stopped_at_model_call and not player.may_go_live:
        say("To let the real model answer from there on, add --live.")
    code = 1 if verdict.problem and exited.ending.status != "aborted" else exited.code
    return Outcome(code, with_failures, verdict.lines[-1])
