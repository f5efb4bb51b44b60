"""The APIs whose calls are recorded. Their names are stored with each call."""

from graphmind.proxy.model.apis.anthropic import Messages
from graphmind.proxy.model.apis.api import MISSHAPEN, Answer, Api, ChatApi, Embeddings, Event, Json
from graphmind.proxy.model.apis.chat import ChatCompletions
from graphmind.proxy.model.apis.gemini import GenerateContent
from graphmind.proxy.model.apis.responses import Responses

__all__ = ["CHAT", "MISSHAPEN", "Answer", "Api", "ChatApi", "Event", "Json", "api_at"]

_AZURE = r"(?:/deployments/(?P<model>[^/]+))?"
CHAT = ChatCompletions("chat", "openai", rf"{_AZURE}/chat/completions/?$")
_APIS = (
    CHAT,
    Responses("responses", "openai", r"/responses/?$"),
    Api("compaction", "openai", r"/responses/compact/?$"),
    Embeddings("embeddings", "openai", rf"{_AZURE}/embeddings/?$"),
    # OpenAI's Assistants have messages too.
    Messages("messages", "anthropic", r"^(?!.*/threads/).*/messages/?$"),
    GenerateContent("generateContent", "google", r"/(?P<model>[^/]+):(?:g|(?P<stream>stream)G)enerateContent$"),
    Embeddings("embedContent", "google", r"/(?P<model>[^/]+):(?:embedContent|batchEmbedContents)$"),
)


def api_at(method: str, path: str) -> Api | None:
    """Returns the API that a request calls, or None if it is no model call."""
    return next((api for api in _APIS if api.serves(path)), None) if method == "POST" else None
