"""From an event to the reply. Each moment imports only what it needs."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from graphmind import committed, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, PROMPT, START, TOOL
from graphmind.errors import GraphmindError, InputError
from graphmind.failures.results import of_result
from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.hooks import warn
from graphmind.project import current_project, enter_checkout
from graphmind.text import unicode

if TYPE_CHECKING:
    from graphmind.hooks.set_ups import SetUps
    from graphmind.hooks.start import Briefing
    from graphmind.hooks.state import SentTexts
    from graphmind.runs.links import Links

# What finding the facts for a prompt may take.
_FACTS_SECONDS = 0.3
# A failure's look-up waits for a turn that is still being recorded, but keeps this much time for itself.
_LOOK_UP_SECONDS = 0.5


def _options(arguments: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    from getopt import gnu_getopt

    return gnu_getopt(arguments, "", ["file=", "personal=", "db=", "port="])


class Hook:
    """Has a method for each moment, which returns the text for the model."""

    def __init__(self, arguments: list[str], data: bytes, *, deadline: float) -> None:
        # Taken out first, since the parser of options is slow to import.
        self._is_users, arguments = "--user" in arguments, [each for each in arguments if each != "--user"]
        options, clients = _options(arguments) if any(each.startswith("-") for each in arguments) else ([], arguments)
        if not clients:
            raise InputError("Name the client, as in: graphmind hook claude-code")
        if not ((assistant := ASSISTANTS.get(clients[0])) and (hooks := assistant.hooks)):
            known = ", ".join(name for name, each in ASSISTANTS.items() if each.hooks)
            raise InputError(f"{clients[0]!r} is not a client with hooks. These are: {known}.")
        self._assistant, self._event = assistant, hooks.event(hooks.events, data)
        self._data, self._deadline = data, deadline
        if self._event.moment:
            folder = settings.absolute_path(self._event.project_folder())
            enter_checkout(str(folder))
            self._options = committed.users_own(dict(options), warn, started_in=folder)
            self._started_in = folder.resolve()
            # Most tools pass, and then no hook has anything to say.
            if self._event.moment != TOOL and not self._set_ups.is_first(self._event.chat, data):
                self._event.moment = None

    @cached_property
    def _set_ups(self) -> "SetUps":
        from graphmind.hooks.set_ups import SetUps

        return SetUps(self._assistant, self._started_in, is_users=self._is_users)

    def note(self) -> None:
        """Does what the event means for recording."""
        event = self._event
        if event.moment in (START, PROMPT, END) and self._assistant.reader:
            from graphmind.briefing import asking
            from graphmind.hooks import pending

            if event.moment != START:
                asking.note_turn(event.chat, has_ended=event.moment == END)
            try:
                name, records = self._assistant.name, self._set_ups.records_turns(event.moment)
                pending.note_event(name, event.moment, event.transcript, self._database(), records=records)
            except (GraphmindError, OSError) as error:
                # The reply needs neither the data folder nor a database.
                warn(error)

    def reply(self) -> bytes:
        """Returns the reply to the event, which is empty when there is nothing to give."""
        answer = {START: self.start, PROMPT: self.prompt, TOOL: self.tool}.get(self._event.moment or "")
        if not (answer and (text := answer())):
            return b""
        return unicode.repair(json.dumps(self._event.reply(text), ensure_ascii=False)).encode() + b"\n"

    def start(self) -> str:
        from graphmind.hooks import moves, state

        # This notes the project's worktrees. Even if no turn is recorded now, one may be imported after they are gone.
        if project := current_project():
            moves.follow(Path(project.folder))
        if self._is_users and not settings.user_set_up_time(self._assistant.name):
            # The user's settings may have been copied from another machine.
            with suppress(OSError):
                settings.mark_user_set_up(self._assistant.name, is_set_up=True)
        state.remove_old()
        sent = state.SentTexts(self._event.chat)
        if not self._event.is_resumed:
            sent.clear()
        return self._briefing(sent).whole(self._graphs())

    def prompt(self) -> str:
        from graphmind.hooks import facts, state
        from graphmind.hooks.context import MADE_UP, OTHERWISE, OWED, HookContext

        sent = state.SentTexts(self._event.chat)
        if (summary := self._event.last_compaction()) and summary not in sent:
            sent.clear()
            sent.add([summary])
            return self._briefing(sent).whole(self._graphs())
        context = HookContext(OTHERWISE)
        if OWED in sent and MADE_UP not in sent:
            self._briefing(sent, kept_seconds=_FACTS_SECONDS).add_owed_chat(context)
        facts.add_for_prompt(context, self._graphs(), sent, self._event.prompt())
        return context.text()

    def tool(self) -> str:
        event, failure = self._event, self._event.failure()
        if failure is None and event.tool not in SHELL_TOOLS:
            return ""
        text = event.command_output() if failure is None else failure
        outcome = of_result(event.tool, event.tool_input, text, is_error=failure is not None)
        if outcome.cause is None or not self._set_ups.is_first(event.chat, self._data):
            return ""
        from graphmind.hooks import failures, pending

        database, links = self._database(), self._links()
        pending.wait(database, until=self._deadline - _LOOK_UP_SECONDS)
        return failures.for_failure(
            event, outcome.output, outcome.cause, graphs=self._graphs(), database=database, links=links
        )

    def _briefing(self, sent: "SentTexts", kept_seconds: float = 0) -> "Briefing":
        from graphmind.hooks.start import Briefing

        database = None
        with suppress(GraphmindError):  # `note` has said why.
            database = self._database()
        deadline = self._deadline - kept_seconds
        return Briefing(self._event.chat, sent, database=database, links=self._links(), deadline=deadline)

    def _links(self) -> "Links":
        from graphmind.runs.links import Links

        return Links(settings.base_url(int(self._options.get("--port", settings.DEFAULT_PORT))))

    def _database(self) -> Path | str:
        return settings.database(self._options.get("--db"))

    def _graphs(self) -> list[Path]:
        """Returns the project's file, and the personal one if there is one."""
        from graphmind import graph_location

        personal = settings.personal_path(settings.personal_for_commands(self._options.get("--personal")))
        graph = graph_location.for_assistant(self._options.get("--file"), self._started_in, self._assistant.name)
        return [graph, *filter(None, [personal])]
