"""The tools over recorded runs."""

from graphmind.tools.tool import Tool

TOOLS: list[Tool] = []
