"""Runs a command beside a model that follows a script: python scripted_model.py SCRIPT.json LOG.jsonl COMMAND...

The model speaks the streamed forms of Anthropic Messages, OpenAI Responses and Gemini. Each request that offers tools
gets the script's next step. Others, such as those for a chat's title, get a word of text and are not logged.
"""

import json
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

# Always free, since each chat has a network of its own.
PORT = 8410
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 20


def anthropic(request, step):
    if "text" in step:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    else:
        if "file" in step:
            name, arguments = "Write", step["file"]
        elif "shell" in step:
            name, arguments = "Bash", {"command": step["shell"]}
        else:
            name, arguments = f"mcp__graphmind__{step['tool']}", step["arguments"]
        block = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": request["model"], "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn" if "text" in step else "tool_use"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses(request, step):
    if "file" in step:
        # Codex takes this command for a call of its own tool.
        patch = "*** Begin Patch\n*** Add File: {file_path}\n+{content}\n*** End Patch".format_map(step["file"])
        step = {"shell": f"apply_patch <<'EOF'\n{patch}\nEOF"}
    if "text" in step:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
        if "shell" in step:
            item |= {"name": "exec_command", "arguments": json.dumps({"cmd": step["shell"]})}
        else:
            item |= {"namespace": "mcp__graphmind", "name": step["tool"], "arguments": json.dumps(step["arguments"])}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    response = {"id": new_id("resp"), "model": request["model"]}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def gemini(request, step):
    if "text" in step:
        part = {"text": step["text"]}
    elif "file" in step:
        part = {"functionCall": {"name": "write_file", "args": step["file"]}}
    elif "shell" in step:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": step["shell"]}}}
    else:
        # Gemini CLI adds this argument to every tool that it shows to the model.
        arguments = step["arguments"] | {"wait_for_previous": True}
        part = {"functionCall": {"name": f"mcp_graphmind_{step['tool']}", "args": arguments}}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


APIS = {"/messages": anthropic, "/responses": responses, ":streamGenerateContent": gemini}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for ending, api in APIS.items() if self.path.partition("?")[0].endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        step = {"text": "Done."}
        if request.get("tools"):
            step = next(self.server.steps, step)
            print(json.dumps(request), file=self.server.log, flush=True)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(request, step):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def main(script, log, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server, Path(log).open("w") as server.log:
        server.steps = iter(json.loads(Path(script).read_text()))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = subprocess.call(command)
    # As the namespace's first process, this one inherits a hook's recorder, and would take it along by exiting.
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and any(map(is_recorder, Path("/proc").glob("[0-9]*/cmdline"))):
        time.sleep(0.1)
    sys.exit(code)


def is_recorder(cmdline):
    try:
        return b"graphmind.hooks.recorder" in cmdline.read_bytes()
    except OSError:
        return False


if __name__ == "__main__":
    main(*sys.argv[1:])
