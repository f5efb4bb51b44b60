"""The APIs whose calls are recorded. Their names are stored with each call."""

from graphmind.proxy.model.apis.anthropic import Messages
from graphmind.proxy.model.apis.api import MISSHAPEN, Answer, Api, ChatApi, Embeddings, Event, Json, PlainApi
from graphmind.proxy.model.apis.chat import ChatCompletions
from graphmind.proxy.model.apis.gemini import GenerateContent
from graphmind.proxy.model.apis.responses import Responses

__all__ = ["CHAT", "MISSHAPEN", "Answer", "Api", "ChatApi", "Event", "Json", "api_at"]

_AZURE = r"(?:/deployments/(?P<model>[^/]+))?"
CHAT = ChatCompletions("chat", "openai", rf"{_AZURE}/chat/completions/?$", field="")
_APIS = (
    CHAT,
    Responses("responses", "openai", r"/responses/?$", field="model|prompt|previous_response_id"),
    Api("compaction", "openai", r"/responses/compact/?$"),
    Embeddings("embeddings", "openai", rf"{_AZURE}/embeddings/?$"),
    # OpenAI's Assistants have messages too.
    Messages("messages", "anthropic", r"^(?!.*/threads/).*/messages/?$"),
    # Gemini CLI calls this one after a sign-in with Google.
    PlainApi("codeAssist", "google", r"/v1internal:(?:g|streamG)enerateContent$"),
    GenerateContent("generateContent", "google", r"/(?P<model>[^/]+):(?:g|(?P<stream>stream)G)enerateContent$"),
    Embeddings("embedContent", "google", r"/(?P<model>[^/]+):(?:embedContent|batchEmbedContents)$"),
    PlainApi("interactions", "google", r"/v1\w*/interactions$", field="model|agent"),
    PlainApi("predict", "google", r"/models/(?P<model>[^/]+):(?:predict|rawPredict|streamRawPredict)$"),
    PlainApi("bedrock", "aws", r"/model/(?P<model>.+)/(?:converse(?:-stream)?|invoke(?:-with-response-stream)?)$"),
    PlainApi("ollama", "ollama", r"/api/(?:chat|generate|embed)$"),
    PlainApi("model", "", r"/v\d/(?:(?:fim/)?completions|chat|embed|rerank|moderations|ocr|(?:audio|images)/\w+)$"),
)


def api_at(method: str, path: str) -> Api | None:
    """Returns the API that a request calls, or None if it is no model call."""
    return next((api for api in _APIS if api.serves(path)), None) if method == "POST" else None
