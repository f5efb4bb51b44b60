"""`brief` and `recall` where the runs are offered too. They then also tell of the project's chats."""

from graphmind.briefing.asking import chat_of_tool
from graphmind.memory.inputs import Count
from graphmind.tools.tool import Answer, Tool
from graphmind.workspace import Workspace


def brief(workspace: Workspace, max_chars: Count = 4000) -> Answer:
    """What a new conversation should know: pinned and recent facts, an index of entities, and recent chats."""
    return workspace.brief(max_chars, besides=chat_of_tool())


def recall(
    workspace: Workspace,
    query: str = "",
    limit: Count = 10,
    entity_type: str | None = None,
    max_chars: Count = 8000,
    since: str | None = None,
) -> Answer:
    """The facts and past chats' turns that best answer a question or loose keywords, best first. Forgives word forms,
    abbreviations and typos. since (a date, or an age such as 7d) keeps to newer ones, and needs no query. entityType
    keeps to one type; maxChars bounds the answer."""
    return workspace.recall(query, limit, entity_type, max_chars, since)


TOOLS = [Tool(brief), Tool(recall)]
