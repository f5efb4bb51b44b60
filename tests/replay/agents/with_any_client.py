"""Each argument is a client, which is asked once for a whole answer and once for a stream."""

import sys

HELLO = [{"role": "user", "content": "Hello"}]


def chat_completions(client):
    yield client.chat.completions.create(model="gpt-4o-mini", messages=HELLO).choices[0].message.content
    chunks = client.chat.completions.create(model="gpt-4o-mini", messages=HELLO, stream=True)
    yield "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def openai():
    import openai

    return chat_completions(openai.OpenAI())


def dotenv():
    import dotenv

    dotenv.load_dotenv()
    return openai()


def groq():
    import groq

    return chat_completions(groq.Groq())


def anthropic():
    import anthropic

    messages, request = anthropic.Anthropic().messages, {"model": "claude-sonnet-4-5", "max_tokens": 99}
    yield messages.create(messages=HELLO, **request).content[0].text
    with messages.stream(messages=HELLO, **request) as stream:
        yield "".join(stream.text_stream)


def google():
    from google import genai

    client, request = genai.Client(), {"model": "gemini-2.5-flash", "contents": "Hello"}
    yield client.models.generate_content(**request).text
    yield "".join(chunk.text for chunk in client.models.generate_content_stream(**request))


def mistral():
    import os

    from mistralai.client import Mistral

    client, request = Mistral(api_key=os.environ["MISTRAL_API_KEY"]), {"model": "mistral-small", "messages": HELLO}
    yield client.chat.complete(**request).choices[0].message.content
    choices = (choice for event in client.chat.stream(**request) for choice in event.data.choices)
    yield "".join(choice.delta.content or "" for choice in choices)


def litellm():
    import asyncio

    import litellm

    yield asyncio.run(litellm.acompletion("anthropic/claude-sonnet-4-5", HELLO)).choices[0].message.content
    chunks = litellm.completion("gpt-4o-mini", HELLO, stream=True)
    yield "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def langchain():
    from langchain.chat_models import init_chat_model

    model = init_chat_model("openai:gpt-4o-mini")
    yield model.invoke("Hello").text
    yield "".join(chunk.text for chunk in model.stream("Hello"))


def boto3():
    import boto3

    client = boto3.client("bedrock-runtime", region_name="us-east-1")
    request = {"modelId": "amazon.nova-lite-v1:0", "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
    yield client.converse(**request)["output"]["message"]["content"][0]["text"]
    events = client.converse_stream(**request)["stream"]
    yield "".join(event["contentBlockDelta"]["delta"]["text"] for event in events if "contentBlockDelta" in event)


def ollama():
    import ollama

    yield ollama.chat("deepseek-r1:8b", HELLO).message.content
    yield "".join(chunk.message.content for chunk in ollama.chat("deepseek-r1:8b", HELLO, stream=True))


def main(*clients):
    for name in clients:
        print(*globals()[name](), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
