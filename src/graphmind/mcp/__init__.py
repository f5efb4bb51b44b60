"""The tools and the graph resource, served over the Model Context Protocol."""

from graphmind.mcp.server import build_server
from graphmind.mcp.stdio import serve_stdio

__all__ = ["build_server", "serve_stdio"]
