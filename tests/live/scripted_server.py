"""A stdio MCP server that misbehaves on request, by the name of the tool that is called."""

import json
import sys

for calls, line in enumerate(sys.stdin, 1):
    request = json.loads(line)
    tool = request.get("params", {}).get("name")
    reply = {"result": {"content": [{"type": "text", "text": f"call {calls}"}]}}
    if tool == "refuse":
        reply = {"error": {"code": -32602, "message": "no such order"}}
    elif tool == "fail":
        reply = {"result": {"isError": True, "content": [{"type": "text", "text": f"declined {calls}"}]}}
    elif tool == "chatter":
        print("Listening...")
    elif tool == "crash":
        sys.exit("out of coffee")
    if "id" in request and tool != "ignore":
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
