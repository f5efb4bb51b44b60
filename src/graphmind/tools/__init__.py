"""The tools, declared once for MCP clients and the viewer."""

from graphmind.tools import memory, runs, with_chats
from graphmind.tools.tool import Tool

# Of two tools with one name, the later is offered.
GROUPS = {"all": memory.TOOLS + runs.TOOLS + with_chats.TOOLS, "memory": memory.TOOLS, "runs": runs.TOOLS}


def offered(group: str = "all", read_only: bool = False) -> dict[str, Tool]:
    return {tool.name: tool for tool in GROUPS[group] if not (read_only and tool.writes)}
