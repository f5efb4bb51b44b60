"""The agents of `benchmarks.replay` and `benchmarks.conversations`. Each prints its times as JSON."""

import http.client
import json
import os
import sys
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit


def message(number: int, size: int) -> dict[str, str]:
    return {"role": "user", "content": (f"Order {number} has not arrived, and I paid for it in May. " * size)[:size]}


def round_trips(calls: int, size: int, stream: bool, url: str) -> list[float]:
    """Returns the seconds to each whole answer, or to the first token of each stream."""
    base = urlsplit(url or os.environ["OPENAI_BASE_URL"])
    connection, times = (http.client.HTTPSConnection if url else http.client.HTTPConnection)(base.netloc), []
    for number in range(calls):
        messages = [message(number + place, 500) for place in range(size // 500)]
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages, "stream": stream}).encode()
        began = time.perf_counter()
        connection.request("POST", f"{base.path}/chat/completions", body, {"authorization": "Bearer " + "k" * 40})
        reply = connection.getresponse()
        if stream:
            next(line for line in reply if b'"Done' in line)
        else:
            assert b'"Done' in reply.read()
        times.append(time.perf_counter() - began)
        reply.read()
    return times


def conversation(tool: str, path: str, calls: int, record: bool, with_clock: bool) -> float:
    """Returns the seconds that a test's block takes, with its import, reading its file and storing its run."""
    import openai

    began = time.perf_counter()
    if tool == "graphmind":
        import graphmind

        block = graphmind.replay(path, record=record)
    else:
        import vcr

        block = vcr.use_cassette(path, record_mode="all" if record else "none")
    with block:
        client = openai.OpenAI(api_key="none")
        messages = [{"role": "system", "content": f"You are a support agent. {time.time() if with_clock else ''}"}]
        for number in range(calls):
            messages.append(message(number, 500))
            answer = client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
            assert answer.startswith("Done")
            messages.append({"role": "assistant", "content": answer})
    assert tool != "graphmind" or graphmind.flush()
    return time.perf_counter() - began


def growing(calls: int) -> int:
    """Returns the most bytes of memory that the parent process, which is Graphmind, has had."""
    base, messages = urlsplit(os.environ["OPENAI_BASE_URL"]), []
    connection = http.client.HTTPConnection(base.netloc)
    for number in range(calls):
        messages.append(message(number, 1200))
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages})
        connection.request("POST", f"{base.path}/chat/completions", body)
        messages.append(json.load(connection.getresponse())["choices"][0]["message"])
    return 1024 * int(Path(f"/proc/{os.getppid()}/status").read_text().partition("VmHWM:")[2].split()[0])


def given(path: str) -> float:
    """Sends the prompts in a file, and returns its own processor time."""
    base = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(base.netloc)
    for messages in json.loads(Path(path).read_text()):
        body = json.dumps({"model": "gpt-4o-mini", "messages": messages})
        connection.request("POST", f"{base.path}/chat/completions", body)
        assert json.load(connection.getresponse())["choices"]
    return time.process_time()


def small_tests(tool: str, path: str, record: bool) -> float:
    """Returns the median seconds of a test with three calls, in a suite of them."""
    return median(conversation(tool, path, 3, record, with_clock=False) for _ in range(1 if record else 30))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
