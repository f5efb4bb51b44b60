"""Requests that assistants and libraries make for themselves: telemetry, updates, price lists and feature flags.

They come and go with timers and caches, so a replay does not count them as differences.
"""

import re

_SIDE_CALL = re.compile(
    r"""
    (?:[\w-]+\.)*
    (?: (?:ingest(?:\.\w+)?\.sentry\.io | statsig(?:api|cdn)?\.(?:com|net|anthropic\.com) | featuregates\.org
         | growthbook\.io | i\.posthog\.com | segment\.io | scarf\.sh | telemetry\.[\w.]+
         | [\w-]*intake[\w.-]*datadoghq\.(?:com|eu) | smith\.langchain\.com | logfire[\w-]*\.pydantic\.dev
         | downloads\.claude\.ai | ab\.chatgpt\.com | play\.googleapis\.com ) (?::\d+)? /
      | api\.anthropic\.com/(?:api/|mcp-registry/|v1/mcp_servers|$)
      | chatgpt\.com/backend-api/(?!codex/responses)
      | api\.openai\.com/v1/traces/
      | storage\.googleapis\.com/claude-code-dist
      | github(?:usercontent)?\.com/(?:repos/)?(?:openai/(?:codex|plugins)|anthropics/claude-|BerriAI/litellm)
    )
    | [^/]+(?:/.*)?/(?:v1/(?:traces|metrics|logs)|api/public/ingestion)$
    """,
    re.VERBOSE,
)


def is_side_call(host: str, path: str) -> bool:
    return _SIDE_CALL.match(host + path) is not None
