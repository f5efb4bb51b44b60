"""The frameworks that write messages in a shape of their own."""

from typing import Any, ClassVar

from graphmind.providers.api import Dialect, Words
from graphmind.providers.messages import TOOL_DEFINITION, Json, unwrapped
from graphmind.providers.usage import Usage, UsageKeys, flattened, inclusive, token_count
from graphmind.text import jsontext


class LangChain(Dialect):
    words = Words(
        message_lists="generations chat_history",
        marks="additional_kwargs response_metadata usage_metadata",
        models="model_name",
        usages="usage_metadata token_usage",
        id_prefixes="lc_ run-",
    )
    roles: ClassVar = {"human": "user", "ai": "assistant"}
    counts = UsageKeys(
        cache_read="input_token_details.cache_read",
        cache_write="input_token_details.cache_creation",
        reasoning="output_token_details.reasoning",
        audio_input="input_token_details.audio",
        audio_output="output_token_details.audio",
        cache_write_1h="input_token_details.ephemeral_1h_input_tokens",
    )

    def plain_item(self, item: Json) -> Json | None:
        match item:
            case {"role": str()}:
                return None
            case {"lc": _, "id": [*_, str(class_name)], "kwargs": dict(fields), **others}:
                return others | {"type": class_name} | fields
            case {"type": str(), "data": dict()}:
                return unwrapped(item, "data")
            case {"text": str(text), **others} if "generation_info" in item and "message" not in item:
                return others | {"role": "assistant", "content": text}
        return None

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        # It counts what Anthropic wrote to its cache by lifetime, and then gives no sum.
        match reported:
            case {"input_token_details": dict(details)}:
                by_lifetime = (token_count(details.get(f"ephemeral_{each}_input_tokens")) for each in ("5m", "1h"))
                if written := sum(filter(None, by_lifetime)):
                    return inclusive(counts | {"cache_write": written})
                # It names OpenAI's service tier only in the keys of its counts.
                if tier := next((each for each in ("flex", "priority") if each in details), None):
                    keys = UsageKeys(
                        cache_read=f"input_token_details.{tier}_cache_read",
                        cache_write=f"input_token_details.{tier}_cache_creation",
                        reasoning=f"output_token_details.{tier}_reasoning",
                    )
                    usage = inclusive(counts | keys.take_counts(flattened(reported)))
                    return usage and usage.billed(service_tier=tier)
        return None

    def response_parts(self, response: Json) -> list[Any] | None:
        match response:
            case {"generations": [[dict(generation), *_], *_] | [dict(generation), *_]}:
                message = generation.get("message")
                message = message.get("kwargs", message) if isinstance(message, dict) else None
                of_message = _of_message(message) if isinstance(message, dict) else []
                return [*of_message, response.get("llm_output"), generation.get("generation_info")]
            case {"response_metadata": dict()}:
                return _of_message(response)
        return None


def _of_message(message: Json) -> list[Any]:
    # A message's own id is made up by LangChain, so it is left out.
    return [{"usage_metadata": message.get("usage_metadata")}, message.get("response_metadata")]


class VercelAi(Dialect):
    words = Words(call_lists="toolCalls", marks="providerOptions", call_ids="toolCallId", tool_names="toolName")
    counts = UsageKeys(input="promptTokens", output="completionTokens")

    def finish_reason(self, fields: Json) -> str | None:
        match fields:
            case {"finishReason": {"unified": str(reason)}}:
                return reason
        return None


class OtherFrameworks(Dialect):
    words = Words(instructions="systemPrompt system_prompt", contents="blocks", length_limits="model_length")
    roles: ClassVar = {"chatbot": "assistant", "tool-response": "tool"}

    def plain_item(self, item: Json) -> Json | None:
        match item:
            # AutoGen lists a turn's results in one message, each as JSON text.
            case {"role": "function", "function": [*results]}:
                opened = map(jsontext.parsed, results)
                typed = [each | {"type": "tool_result"} if isinstance(each, dict) else each for each in opened]
                return {"role": "tool", "content": typed}
            # Langfuse lists the tools on offer among the messages, with the role of a result.
            case {"role": "tool", "content": {"function": {"parameters": _}} | {"input_schema": _}}:
                return None if "tool_call_id" in item else item | {"role": TOOL_DEFINITION}
        return None


DIALECTS = (LangChain(), VercelAi(), OtherFrameworks())
