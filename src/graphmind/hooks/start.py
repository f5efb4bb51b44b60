"""What a chat is given when it starts: the brief."""

import threading
import time
from pathlib import Path

from graphmind.briefing import brief
from graphmind.errors import GraphmindError
from graphmind.hooks import facts, pending, start_detached, warn
from graphmind.hooks.context import AT_START, MADE_UP, OWED, HookContext
from graphmind.hooks.state import SentTexts
from graphmind.memory import Memory
from graphmind.project import project_of
from graphmind.runs.links import Links

# Escaping may lengthen the brief.
_SLACK = 60
# The time that is kept for reading the database, and then for writing the reply.
_READING_SECONDS, _WRITING_SECONDS = 0.2, 0.4


class Briefing:
    def __init__(
        self, chat: str, sent: SentTexts, *, database: Path | str | None, links: Links, deadline: float
    ) -> None:
        self._chat, self._sent, self._database, self._links, self._deadline = chat, sent, database, links, deadline

    def whole(self, graphs: list[Path]) -> str:
        context = HookContext(AT_START)
        recorded, is_complete = self._recorded()
        if not is_complete:
            self._sent.add([OWED])

        def lines_from(memory: Memory | None) -> list[str]:
            answer = brief.brief(memory, recorded, self._links, context.room - _SLACK, masks_facts=True)
            return answer["text"].splitlines()

        # A chat that silently lacked its pinned facts would take the memory for empty.
        self._add(context, facts.ask(graphs, context, lines_from, always_says=True) or lines_from(None))
        return context.text()

    def add_owed_chat(self, context: HookContext) -> None:
        """Adds the chat that was still being recorded when this one started. It is tried once."""
        self._sent.add([MADE_UP])
        chats = self._recorded()[0].chats
        new = [chat for chat in chats if f"  {self._links.conversation(chat[0].conversation)}" not in self._sent]
        text = brief.brief(None, brief.Recorded(chats=new[:1]), self._links, context.room * 2 // 3)["text"]
        self._add(context, text.splitlines())

    def _add(self, context: HookContext, lines: list[str]) -> None:
        shown = [line for line in lines if context.add(line)]
        # A fact's line may end in its date and marks.
        self._sent.add([*shown, *(line.rpartition(" (")[0] for line in shown if line.endswith(")"))])

    def _recorded(self) -> tuple[brief.Recorded, bool]:
        """Returns what can be read in time, and whether that is all. A slow database must not cost a chat its facts."""
        found = [(brief.Recorded(), self._database is None)]

        def look_up(database: Path | str) -> None:
            try:
                # The last chat may have ended just now.
                until = self._deadline - _WRITING_SECONDS - _READING_SECONDS
                pending.wait(database, until=until)
                is_stored = time.monotonic() < until
                recorded = brief.look_up(database, project_of(str(Path.cwd())).folder, besides=self._chat)
                found.append((recorded, is_stored and not recorded.is_behind))
                if is_stored and recorded.is_behind:
                    # The command adds the turns up, for which a hook has no time.
                    start_detached(["graphmind", "brief"], {"GRAPHMIND_DB": str(database)})
            except (GraphmindError, OSError) as error:
                warn(error)
                found.append((brief.Recorded(), True))

        if self._database:
            thread = threading.Thread(target=look_up, args=[self._database], daemon=True)
            thread.start()
            thread.join(max(self._deadline - _WRITING_SECONDS - time.monotonic(), _READING_SECONDS))
        return found[-1]
