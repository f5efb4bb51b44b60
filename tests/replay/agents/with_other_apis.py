"""A refund agent on the client that the first argument names. With a second argument, it streams."""

import json
import sys

QUESTION = "Please refund my order."
TOOLS = {"search_orders": lambda order_id: f"{order_id} cost 900", "issue_refund": lambda order_id, amount: "refunded"}
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}


def bedrock(streams):
    import boto3

    client = boto3.client("bedrock-runtime", region_name="us-east-1")
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    tools = {"tools": [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in TOOLS]}
    while True:
        request = {"modelId": "amazon.nova-lite-v1:0", "messages": messages, "toolConfig": tools}
        if streams:
            content = bedrock_blocks(client.converse_stream(**request)["stream"])
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        if not (uses := [block["toolUse"] for block in content if "toolUse" in block]):
            return content[0]["text"]
        results = [
            {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": TOOLS[use["name"]](**use["input"])}]}}
            for use in uses
        ]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def bedrock_blocks(events):
    uses, text = [], ""
    for event in events:
        match event:
            case {"contentBlockStart": {"start": {"toolUse": use}}}:
                uses.append(use | {"input": ""})
            case {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}:
                uses[-1]["input"] += piece
            case {"contentBlockDelta": {"delta": {"text": piece}}}:
                text += piece
    return [{"toolUse": use | {"input": json.loads(use["input"])}} for use in uses] or [{"text": text}]


def ollama(streams):
    import ollama

    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    while True:
        answer = ollama.chat("qwen3:8b", messages, tools=tools, stream=streams)
        parts = [each.message for each in (answer if streams else [answer])]
        if not (calls := [call for part in parts for call in part.tool_calls or ()]):
            return "".join(part.content for part in parts)
        messages.append({"role": "assistant", "tool_calls": calls})
        for name, arguments in ((call.function.name, call.function.arguments) for call in calls):
            messages.append({"role": "tool", "tool_name": name, "content": TOOLS[name](**arguments)})


def interactions(streams):
    from google import genai

    client, history = genai.Client(), [{"type": "user_input", "content": [{"type": "text", "text": QUESTION}]}]
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in TOOLS]
    while True:
        answer = client.interactions.create(model="gemini-2.5-flash", input=history, tools=tools, stream=streams)
        steps = streamed_steps(answer) if streams else [step.model_dump(exclude_none=True) for step in answer.steps]
        if not (calls := [step for step in steps if step["type"] == "function_call"]):
            return steps[0]["content"][0]["text"]
        history += calls
        for call in calls:
            result = TOOLS[call["name"]](**call["arguments"])
            history.append({"type": "function_result", "call_id": call["id"], "name": call["name"], "result": result})


def streamed_steps(events):
    steps, text = [], ""
    for event in events:
        if event.event_type == "step.start":
            steps.append(event.step.model_dump(exclude_none=True))
        elif event.event_type == "step.delta":
            text += event.delta.text if event.delta.type == "text" else event.delta.arguments
        elif event.event_type == "step.stop":
            is_call = steps[-1]["type"] == "function_call"
            steps[-1] |= {"arguments": json.loads(text)} if is_call else {"content": [{"text": text}]}
            text = ""
    return steps


def background(_streams):
    import openai

    client = openai.OpenAI()
    response = client.responses.create(model="gpt-4o-mini", input=QUESTION, background=True)
    while response.status != "completed":
        response = client.responses.retrieve(response.id)
    return response.output_text


if __name__ == "__main__":
    print(globals()[sys.argv[1]](len(sys.argv) > 2))
