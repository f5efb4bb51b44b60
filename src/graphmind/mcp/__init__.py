"""The tools and the graph resource, served over the Model Context Protocol."""

from importlib import import_module

# Loaded on first use, since they import the SDK, which `launch` must not wait for.
_MODULES = {"build_server": "graphmind.mcp.server", "serve_stdio": "graphmind.mcp.stdio"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'graphmind.mcp' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
