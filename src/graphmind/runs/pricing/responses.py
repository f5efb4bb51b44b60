"""The model, usage and finish reason in a model's response, whole or streamed.

It reads JSON values: the body that the provider sent, or the fields of a client's or LangChain's response object.
"""

from typing import Any

from msgspec import Struct

from graphmind.runs.model import Usage
from graphmind.runs.pricing.usage import provider_usage

_ID = ("id", "responseId", "response_id")
_MODEL = ("model", "model_name", "modelVersion", "model_version")
_USAGE = ("usage_metadata", "usageMetadata", "usage", "token_usage")
_FINISH_REASON = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
# `list` is for embeddings.
_OPENAI_OBJECTS = ("chat.completion", "chat.completion.chunk", "text_completion", "response", "list")


class ResponseMetadata(Struct):
    """What a response says about itself. Give `read` the whole response, or each event of a stream in order."""

    model: str = ""
    id: str = ""
    usage: Usage | None = None
    finish_reason: str = ""
    # Anthropic sends some counts at the start of a stream and others at its end.
    _anthropic_counts: dict[str, Any] = {}

    def read(self, value: object, *, from_model: bool = False) -> None:
        """Takes what a response or an event of OpenAI, Anthropic or Gemini tells, and passes over anything else.

        `from_model` says that the value is known to be a model call's output, so that looser shapes are read too.
        """
        if not isinstance(value, dict):
            return
        match value:
            case {"type": str(kind), "response": response} if kind.startswith("response."):
                self.read(response)
            case {"type": "message_start", "message": start}:
                self.read(start)
            case {"type": "message" | "message_delta", "usage": dict(counts)}:
                self._anthropic_counts |= {name: count for name, count in counts.items() if count is not None}
                self._take([{"usage": self._anthropic_counts}, value, value.get("delta")])
            case _ if from_model or _is_from_a_provider(value):
                self._take(_parts(value))

    def _take(self, parts: list[Any]) -> None:
        """Takes each field from the first part that has it."""
        for part in reversed(parts):
            if isinstance(part, dict):
                self.id = _text(part, _ID) or self.id
                self.model = _text(part, _MODEL) or self.model
                self.finish_reason = _text(part, _FINISH_REASON) or self.finish_reason
                self.usage = provider_usage(next(filter(None, map(part.get, _USAGE)), None)) or self.usage


def _is_from_a_provider(value: dict[str, Any]) -> bool:
    return (
        "candidates" in value
        or "usageMetadata" in value
        or value.get("object") in _OPENAI_OBJECTS
        or ("choices" in value and "usage" in value)
    )


def _parts(response: dict[str, Any]) -> list[Any]:
    """Returns the objects within a response that may describe the call."""
    match response:
        case {"generations": [[dict(generation), *_], *_] | [dict(generation), *_]}:
            message = generation.get("message")
            message = message.get("kwargs", message) if isinstance(message, dict) else None
            of_message = _langchain_parts(message) if isinstance(message, dict) else []
            return [*of_message, response.get("llm_output"), generation.get("generation_info")]
        case {"response_metadata": dict()}:
            return _langchain_parts(response)
        case {"choices": [first, *_]} | {"candidates": [first, *_]}:
            return [response, first]
        case {"incomplete_details": {"reason": reason}}:
            return [response, {"finish_reason": reason}]
        case {"promptFeedback": {"blockReason": str(reason)}} | {"prompt_feedback": {"block_reason": str(reason)}}:
            return [response, {"finish_reason": reason}]
        case {"eval_count": _}:
            # Ollama has its counts beside the message.
            return [response, {"usage": response}]
        case {"role": str()} | {"object": str()}:
            return [response]
    # It may be the model's structured answer, whose `id` or `model` is the user's data.
    return [response] if any(isinstance(response.get(key), dict) for key in _USAGE) else []


def _langchain_parts(message: dict[str, Any]) -> list[Any]:
    # A message's own id is made up by LangChain, so it is left out.
    return [{"usage_metadata": message.get("usage_metadata")}, message.get("response_metadata")]


def _text(part: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((value for key in keys if (value := part.get(key)) and isinstance(value, str)), "")
