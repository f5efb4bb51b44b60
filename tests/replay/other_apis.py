"""The scripted model behind Bedrock's Converse, Ollama's own API and Gemini's Interactions."""

import json
import struct
import zlib

from tests.replay.scripted_model import ANSWER, INPUT_TOKENS, OUTPUT_TOKENS, TURNS, new_id, pieces


def next_calls(request, result_mark):
    is_offered = request.get("tools") or request.get("toolConfig")
    return {0: TURNS[0], 2: TURNS[1]}.get(json.dumps(request).count(result_mark), []) if is_offered else []


def ollama(handler, request):
    def line(message, **more):
        return json.dumps({"model": request["model"], "message": {"role": "assistant", "content": ""} | message} | more)

    calls = [{"function": {"name": name, "arguments": given}} for name, given in next_calls(request, '"role": "tool"')]
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
    if not request.get("stream", True):
        return handler.reply(200, line({"tool_calls": calls} if calls else {"content": ANSWER}, **end).encode())
    parts = [{"tool_calls": [call]} for call in calls] or [{"content": piece} for piece in pieces(ANSWER)]
    lines = [*(line(part, done=False) for part in parts), line({}, **end), ""]
    return handler.reply(200, "\n".join(lines).encode(), {"content-type": "application/x-ndjson"})


def bedrock(handler, request):
    is_support_desk = b"create_ticket" in handler.body
    calls = support_desk(request["messages"]) if is_support_desk else next_calls(request, '"toolResult"')
    uses = [{"toolUseId": new_id("tooluse_"), "name": name, "input": given} for name, given in calls]
    stop = {"stopReason": "tool_use" if uses else "end_turn"}
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS, "totalTokens": 1020}
    measured = {"usage": usage, "metrics": {"latencyMs": 7}}
    if handler.path.endswith("/converse"):
        message = {"role": "assistant", "content": [{"toolUse": use} for use in uses] or [{"text": ANSWER}]}
        return handler.reply(200, {"output": {"message": message}} | stop | measured)
    events = [("messageStart", {"role": "assistant"})]
    for index, use in enumerate(uses or [None]):
        at, deltas = {"contentBlockIndex": index}, [{"text": piece} for piece in pieces(ANSWER)]
        if use:
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(json.dumps(use.pop("input")))]
            events.append(("contentBlockStart", at | {"start": {"toolUse": use}}))
        events += [*(("contentBlockDelta", at | {"delta": delta}) for delta in deltas), ("contentBlockStop", at)]
    body = b"".join(frame(*event) for event in [*events, ("messageStop", stop), ("metadata", measured)])
    return handler.reply(200, body, {"content-type": "application/vnd.amazon.eventstream"})


def support_desk(messages):
    """Opens a ticket, notes the order in it, and then mails its id."""
    results = [block["toolResult"] for message in messages for block in message["content"] if "toolResult" in block]
    question = messages[0]["content"][0]["text"]
    if not results:
        return [("create_ticket", {"subject": question})]
    ticket = results[0]["content"][0]["text"]
    steps = [("add_note", {"ticket": ticket, "order": question.split()[-1]}), ("send_mail", {"ticket": ticket})]
    return steps[len(results) - 1 : len(results)]


def frame(kind, value):
    named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack("!BH", 7, len(text)) + text.encode()
        for name, text in named.items()
    )
    payload = json.dumps(value | {"p": "abcdefgh"}).encode()
    prelude = struct.pack("!II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack("!I", zlib.crc32(message))


def interactions(handler, request):
    steps = [
        {"type": "function_call", "id": new_id(""), "name": name, "arguments": given}
        for name, given in next_calls(request, '"function_result"')
    ]
    usage = {"total_input_tokens": INPUT_TOKENS, "total_output_tokens": OUTPUT_TOKENS, "total_tokens": 1020}
    begun = {"id": new_id("v1_"), "model": request["model"], "object": "interaction", "status": "in_progress"}
    ended = begun | {"status": "requires_action" if steps else "completed", "usage": usage}
    if not request.get("stream"):
        said = {"type": "model_output", "content": [{"type": "text", "text": ANSWER}]}
        return handler.reply(200, ended | {"steps": steps or [said]})
    handler.begin()
    handler.event({"event_type": "interaction.created", "interaction": begun})
    for index, step in enumerate(steps or [{"type": "model_output"}]):
        deltas = [{"type": "text", "text": piece} for piece in pieces(ANSWER)]
        if steps:
            deltas = [{"type": "arguments_delta", "arguments": each} for each in pieces(json.dumps(step["arguments"]))]
            step["arguments"] = {}
        handler.event({"event_type": "step.start", "index": index, "step": step})
        for delta in deltas:
            handler.event({"event_type": "step.delta", "index": index, "delta": delta})
        handler.event({"event_type": "step.stop", "index": index})
    handler.event({"event_type": "interaction.completed", "interaction": ended})
    return handler.end()


APIS = {"/api/chat": ollama, "/converse": bedrock, "/converse-stream": bedrock, "/interactions": interactions}
