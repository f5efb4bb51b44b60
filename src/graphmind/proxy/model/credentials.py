"""A program's keys: finding them in its requests, and giving a replay placeholders for them."""

import re
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qsl

from graphmind.proxy.http.messages import Request
from graphmind.redaction.values import NameKind, kind_of, looks_random

# An attribute of a run's calls, and so part of the stored format. For the name of each variable that a replay must set,
# it says whether that signs in to a model. The values are booleans, which masking leaves alone.
KEY_VARIABLES = "graphmind.key_variables"
PLACEHOLDER_KEY = "graphmind-replay-needs-no-key"

# Each provider's client starts with any one of its variables.
_USUAL_KEYS = (
    ("OPENAI_API_KEY",),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
)
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY")
_OTHER_PROVIDERS = "CEREBRAS CO CODEX COHERE DEEPSEEK FIREWORKS GROQ MISTRAL OPENROUTER PERPLEXITY TOGETHER XAI".split()
_MODEL_KEYS = frozenset(
    [*sum(_USUAL_KEYS, _AZURE_KEYS), *(f"{name}_API_KEY" for name in _OTHER_PROVIDERS), "AWS_BEARER_TOKEN_BEDROCK"]
)
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_CREDENTIAL_HEADER = re.compile(r"cookie|(?:key|token|secret|signature|session(?:-?id)?|auth|authorization)$")
_NO_CREDENTIAL = re.compile(r"idempotency|websocket|cache|surrogate|continuation|next|page|mcp-session")


def is_credential_header(name: str) -> bool:
    return bool(_CREDENTIAL_HEADER.search(name)) and not _NO_CREDENTIAL.search(name)


def is_credential_parameter(name: str, value: str) -> bool:
    kind = NameKind.AMBIGUOUS if name.lower() in ("key", "sig", "signature", "appid") else kind_of(name)
    return looks_random(value) if kind is NameKind.AMBIGUOUS else kind is not None


def keys_in(request: Request, is_model_call: bool) -> list[str]:
    """Returns what a request is signed in with."""
    keys = [
        value
        for name, value in parse_qsl(request.query)
        if is_credential_parameter(name, value) or (is_model_call and name.lower().endswith(("key", "token")))
    ]
    for name, value in request.headers:
        # Most cookies and sessions are no secret, and signatures are new each time.
        if is_credential_header(name := name.lower()) and not re.search("cookie|session|signature", name):
            scheme, _, key = value.rpartition(" ")
            keys += [] if scheme.startswith("AWS4") else [key]
            with suppress(ValueError):
                user, _, password = b64decode(key).decode().partition(":") if scheme == "Basic" else ("", "", "")
                keys.append(password or user)
    return list(filter(None, keys))


class KeyVariables:
    """Finds out which of a program's variables hold its keys."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._names = {value: name for name, value in variables.items() if kind_of(name)}
        self.found = {name: True for name in sorted(_MODEL_KEYS) if variables.get(name)}

    def note(self, request: Request, keys: list[str], is_model_call: bool) -> None:
        names = _AWS_KEYS if request.header("authorization").startswith("AWS4") else map(self._names.get, keys)
        for name in filter(None, names):
            self.found[name] = is_model_call or self.found.get(name, False)


def placeholders(variables: Mapping[str, str], recorded: Mapping[str, bool], keeps_keys: bool) -> dict[str, str]:
    """Returns a replay's keys. Clients do not start without one, and with a real one a stray call would be answered."""
    # A file may come from anywhere, and must not set just any variable.
    wanted = {name: is_model for name, is_model in recorded.items() if name.isidentifier() and kind_of(name)}
    wanted |= {name: recorded[name] for name in _AWS_KEYS if name in recorded}
    if not any(wanted.values()):
        groups = [*_USUAL_KEYS, *([_AZURE_KEYS] if variables.get("AZURE_OPENAI_ENDPOINT") else [])]
        wanted |= {names[0]: True for names in groups if not any(map(variables.get, names))}
    replaced = set() if keeps_keys else _MODEL_KEYS | {name for name, is_model in wanted.items() if is_model}
    missing = [name for name in wanted if not variables.get(name)]
    return dict.fromkeys([*missing, *filter(variables.get, replaced)], PLACEHOLDER_KEY)
