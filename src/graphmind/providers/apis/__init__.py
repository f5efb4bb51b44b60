"""The table of APIs. An API's name is stored with each of its calls, and so must not change."""

from functools import cache

from graphmind.providers.api import Api, Dialect, EmbeddingsApi
from graphmind.providers.apis import frameworks
from graphmind.providers.apis.anthropic import AnthropicMessages
from graphmind.providers.apis.bedrock import BedrockConverse
from graphmind.providers.apis.gemini import GeminiGenerateContent
from graphmind.providers.apis.gemini_interactions import GeminiInteractions
from graphmind.providers.apis.ollama import OllamaChat
from graphmind.providers.apis.openai_chat import AZURE_DEPLOYMENT, ChatCompletions
from graphmind.providers.apis.openai_responses import OpenAiResponses
from graphmind.text.names import looks_generated

CHAT = ChatCompletions()
APIS: tuple[Api, ...] = (
    CHAT,
    OpenAiResponses(),
    AnthropicMessages(),
    GeminiGenerateContent(),
    GeminiInteractions(),
    BedrockConverse(),
    OllamaChat(),
    # These need no module, since their answers are stored and given again as they come.
    EmbeddingsApi("embeddings", "openai", rf"{AZURE_DEPLOYMENT}/embeddings/?$"),
    EmbeddingsApi("embedContent", "google", r"/(?P<model>[^/]+):(?:embedContent|batchEmbedContents)$"),
    Api("compaction", "openai", r"/responses/compact/?$"),
    Api("codeAssist", "google", r"/v1internal:(?:g|streamG)enerateContent$"),
    Api("predict", "google", r"/models/(?P<model>[^/]+):(?:predict|rawPredict|streamRawPredict)$"),
    Api("invokeModel", "aws", r"/model/(?P<model>.+)/invoke(?:-with-response-stream)?$"),
    Api("generate", "ollama", r"/api/(?:generate|embed)$"),
    Api("model", "", r"/v\d/(?:(?:fim/)?completions|chat|embed|rerank|moderations|ocr|(?:audio|images)/\w+)$"),
)
DIALECTS: tuple[Dialect, ...] = (*frameworks.DIALECTS, *APIS)


def api_at(method: str, path: str) -> Api | None:
    """Returns the API that a request calls, or None if it is no model call."""
    return next((api for api in APIS if api.serves(path)), None) if method == "POST" else None


def is_poll(method: str, path: str) -> bool:
    """Whether a request asks how an answer is getting on that a model makes in the background."""
    start, _, id = path.rpartition("/")
    return method == "GET" and looks_generated(id) and any(api.previous and api.serves(start) for api in APIS)


def words(field: str, common: str = "") -> tuple[str, ...]:
    """Returns the names that the dialects have in this field of `Words`, and then the common ones."""
    return tuple(dict.fromkeys(" ".join([*(getattr(each.words, field) for each in DIALECTS), common]).split()))


@cache
def having(method: str) -> tuple[Dialect, ...]:
    """Returns the dialects that have something to say in this method."""
    return tuple(each for each in DIALECTS if getattr(type(each), method) is not getattr(Dialect, method))
