"""From an event to the reply. Each moment imports only what it needs."""

import json
from contextlib import suppress
from pathlib import Path

from graphmind import committed, graph_location, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, PROMPT, START, TOOL
from graphmind.errors import GraphmindError, InputError
from graphmind.failures.results import of_result
from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.hooks import warn
from graphmind.hooks.set_ups import SetUps
from graphmind.project import current_project, enter_checkout
from graphmind.text import unicode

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
        self._deadline = deadline
        if self._event.moment:
            folder = settings.absolute_path(self._event.project_folder())
            enter_checkout(str(folder))
            self._options = committed.users_own(dict(options), warn, started_in=folder)
            self._started_in = folder.resolve()
            self._set_ups = SetUps(assistant, self._started_in, is_users=self._is_users)
            if not self._set_ups.is_first(self._event.chat, data):
                self._event.moment = None

    def note(self) -> None:
        """Does what the event means for recording."""
        event = self._event
        if event.moment in (START, PROMPT, END) and self._assistant.reader:
            from graphmind.hooks import pending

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
        from graphmind.hooks import facts, state

        # This notes the project's worktrees. Even if no turn is recorded now, one may be imported after they are gone.
        current_project()
        if self._is_users and not settings.user_set_up_time(self._assistant.name):
            # The user's settings may have been copied from another machine.
            with suppress(OSError):
                settings.mark_user_set_up(self._assistant.name, is_set_up=True)
        state.remove_old()
        sent = state.SentTexts(self._event.chat)
        if not self._event.is_resumed:
            sent.clear()
        return facts.brief(self._graphs(), sent)

    def prompt(self) -> str:
        from graphmind.hooks import facts, state

        sent = state.SentTexts(self._event.chat)
        if (summary := self._event.last_compaction()) and summary not in sent:
            sent.clear()
            sent.add([summary])
            return facts.brief(self._graphs(), sent)
        return facts.for_prompt(self._graphs(), sent, self._event.prompt())

    def tool(self) -> str:
        event, failure = self._event, self._event.failure()
        if failure is None and event.tool not in SHELL_TOOLS:
            return ""
        text = event.command_output() if failure is None else failure
        outcome = of_result(event.tool, event.tool_input, text, is_error=failure is not None)
        if outcome.cause is None:
            return ""
        from graphmind.hooks import failures, pending
        from graphmind.runs.links import Links

        database = self._database()
        links = Links(settings.base_url(int(self._options.get("--port", settings.DEFAULT_PORT))))
        pending.wait(database, until=self._deadline - _LOOK_UP_SECONDS)
        return failures.for_failure(
            event, outcome.output, outcome.cause, graphs=self._graphs(), database=database, links=links
        )

    def _database(self) -> Path | str:
        return settings.database(self._options.get("--db"))

    def _graphs(self) -> list[Path]:
        """Returns the project's file, and the personal one if there is one."""
        personal = settings.personal_path(settings.personal_for_commands(self._options.get("--personal")))
        graph = graph_location.for_assistant(self._options.get("--file"), self._started_in, self._assistant.name)
        return [graph, *filter(None, [personal])]
