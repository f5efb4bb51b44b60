"""Who serves a model: its maker, another seller with prices of its own, or the user's own machine."""

from functools import lru_cache

from graphmind.text.patterns import deferred

_LOCAL_PROVIDERS = frozenset("ollama ollamachat vllm hostedvllm lmstudio llamacpp llamafile sglang oss".split())
_LOCAL = "local"
# A tag as in `deepseek-r1:8b`, or a file's format. Sellers' tags, such as `:free` or Bedrock's `:0`, look otherwise.
_LOCAL_NAME = deferred(
    r"(?i)^(?!ft:)[^:]*(?::[a-z][^:]*)?:(?:latest$|instruct|(?:\d+x|e)?[\d.]+[bm]\b|i?q\d_|v\d)"
    r"|\b(?:gguf|mlx)\b|^hf\.co/"
)
_OWN_NETWORK = deferred(
    r"(?:[^.:]+|.*\.(?:local|localhost|internal)|(?:0|10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]+|\[?::1\]?)(?::\d*)?"
)
# Open models are named by their size.
_SIZE = deferred(r"(?i)(?<![a-z\d])[\d.x]+b\b")
_SELLERS = {
    "ollama": r".*:11434",
    "lmstudio": r".*:1234",
    "azure": r".*\.(?:azure\.com|azure-api\.net)",
    "cerebras": r"api\.cerebras\.ai",
    "deepseek": r"api\.deepseek\.com",
    "fireworks": r"api\.fireworks\.ai",
    "google": r"generativelanguage\.googleapis\.com",
    "groq": r"api\.groq\.com",
    "mistral": r"api\.mistral\.ai",
    "moonshotai": r"api\.moonshot\.\w+",
    "novita": r"api\.novita\.ai",
    "openrouter": r"openrouter\.ai",
    "perplexity": r"api\.perplexity\.ai",
    "together": r"api\.together\.(?:xyz|ai)",
    "x-ai": r"api\.x\.ai",
}
_ADDRESSES = {seller: deferred(f"{address}(?::443)?") for seller, address in _SELLERS.items()}


@lru_cache(maxsize=256)
def seller_at(address: str, provider: str, model: str) -> str:
    """Returns who answers at a host or URL. `provider` may be only the maker of the client, as `openai` often is."""
    if provider.lower().partition(".")[0] not in ("", "openai", "anthropic"):
        return provider
    host = address[:300].lower().rpartition("://")[2].partition("/")[0]
    if seller := next((seller for seller, pattern in _ADDRESSES.items() if pattern.fullmatch(host)), None):
        return seller
    # A gateway on the user's own network passes other models on, and those keep their price.
    return _LOCAL if _OWN_NETWORK.fullmatch(host) and _SIZE.search(model[:300]) else provider


def is_local(model: str, provider: str) -> bool:
    """The provider may also stand before the model, as in `ollama/llama3` and `ollama:llama3`."""
    names = provider.partition(".")[0], model.partition("/")[0], model.partition(":")[0]
    bare = ("".join(filter(str.isalpha, name.lower())) for name in names)
    return provider == _LOCAL or not _LOCAL_PROVIDERS.isdisjoint(bare) or _LOCAL_NAME.search(model) is not None
