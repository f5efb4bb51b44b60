"""Made-up chats of each assistant, as the lines that it would write to each file, in order."""

import json
from itertools import count
from uuid import UUID

from tests.transcripts.history import moment

OUTPUTS = "3 passed", "naïve ✓", "KeyError: 'LIMIT'", "cc: not found"


class RandomChat:
    """Each `step_` method adds something that may happen in a turn."""

    def __init__(self, chance, folder):
        self.chance, self.folder, self._clock = chance, folder, count()
        self.session, self.writes, self.background = self.id(), [], []
        self.path = self.start()

    def id(self):
        return str(UUID(int=self.chance.getrandbits(128), version=4))

    def now(self):
        return moment(next(self._clock))

    def write(self, record, path=None):
        self.writes.append((path or self.path, json.dumps(record, ensure_ascii=False).encode() + b"\n"))

    def with_turns(self, turns):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for number in range(turns):
            self.prompt(f"Task {number}")
            for step in self.chance.choices(steps, k=self.chance.randrange(5)):
                step()
            self.answer() if self.chance.random() < 0.85 else self.interrupt()
        return self


class RandomClaudeCode(RandomChat):
    def start(self):
        self.lines, self.branch = [], "main"
        return self.folder / f"{self.session}.jsonl"

    def line(self, type, path=None, wrap=None, **fields):
        parent = self.lines[-1]["uuid"] if self.lines else None
        common = {"sessionId": self.session, "cwd": "/home/dev/shop", "gitBranch": self.branch, "timestamp": self.now()}
        line = {"parentUuid": parent, "uuid": self.id(), "type": type} | common | fields
        if wrap:
            return self.line("progress", parentToolUseID=wrap, data={"agentId": wrap, "message": line})
        self.lines += [] if path else [line]
        return self.write(line, path)

    def prompt(self, content, **fields):
        self.line("user", message={"role": "user", "content": content}, **fields)

    def answer(self, block=None, **fields):
        message = {"id": self.id(), "model": "claude-sonnet-4-5"}
        for output, part in enumerate([{"type": "thinking", "thinking": "Hm"}, block or {"text": "Done"}], 1):
            usage = {"input_tokens": 1000, "output_tokens": output}
            self.line("assistant", message=message | {"content": [part], "usage": usage}, **fields)

    def call(self, name, input, **fields):
        self.answer({"type": "tool_use", "id": (id := self.id()), "name": name, "input": input}, **fields)
        return id

    def result(self, id, text, is_error=False, **fields):
        self.prompt([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}], **fields)

    def interrupt(self):
        self.call("Bash", {"command": "sleep 99"})
        self.prompt("[Request interrupted by user]")

    def step_command(self, **fields):
        id, output = self.call("Bash", {"command": "make"}, **fields), self.chance.choice(OUTPUTS)
        self.result(id, f"Exit code 1\n{output}" if ":" in output else output, ":" in output, **fields)

    def step_background(self):
        id = self.call("Bash", {"command": "make watch"})
        self.result(id, "Started", toolUseResult={"backgroundTaskId": id})
        self.background.append(id)

    def step_notification(self):
        if self.background:
            tags = f"<task-id>{self.background.pop(0)}</task-id><status>failed</status><summary>Failed</summary>"
            self.prompt(f"<task-notification>{tags}</task-notification>")

    def step_sub_agent(self):
        task = f"Look at {self.id()}"
        id = self.call("Task", {"prompt": task, "subagent_type": "Explore"})
        own = {"isSidechain": True, "agentId": id}
        in_file = own | {"path": self.folder / self.session / "subagents" / f"agent-{id}.jsonl"}
        fields = self.chance.choice([own, in_file, in_file, {"wrap": id}])
        self.prompt(task, **fields)
        self.step_command(**fields)
        self.answer(**fields)
        self.result(id, "Done", toolUseResult={"agentId": id})

    def step_compaction(self):
        kept = self.lines[-3:]
        self.line("system", subtype="compact_boundary")
        self.prompt("The story so far", isCompactSummary=True)
        for line in kept:
            self.write(line | self.chance.choice([{}, {"uuid": self.id()} if line["type"] == "assistant" else {}]))

    def step_rewind(self):
        self.prompt("Try again", parentUuid=self.chance.choice(self.lines)["uuid"])

    def step_switch_branch(self):
        self.branch = self.chance.choice(["fix", "main", "topic"])

    def step_resume(self):
        for line in self.lines[:6]:
            self.write(line)

    def step_refused_request(self):
        self.line("system", subtype="api_error", error={"status": 529, "message": "Overloaded"})


class RandomCodex(RandomChat):
    def start(self):
        self.tokens = {}
        return self.thread(self.session)

    def thread(self, id, **header):
        self.path = self.folder / f"rollout-{id}.jsonl"
        self.line("session_meta", id=id, cwd="/home/dev/shop", **header)
        self.line("turn_context", model="gpt-5")
        return self.path

    def line(self, kind, **payload):
        self.write({"timestamp": self.now(), "type": kind, "payload": payload})

    def count(self):
        total = self.tokens[self.path] = self.tokens.get(self.path, 0) + 100
        usages = {"total_token_usage": total, "last_token_usage": 100}
        info = {name: {"input_tokens": input, "output_tokens": input // 10} for name, input in usages.items()}
        self.line("event_msg", type="token_count", info=info)

    def prompt(self, text):
        self.line("event_msg", type="task_started", turn_id=self.id())
        self.line("response_item", type="message", role="user", content=[{"text": text}])

    def answer(self):
        self.line("response_item", type="message", role="assistant", content=[{"text": "Done"}])
        self.count()
        self.line("event_msg", type="task_complete")

    def interrupt(self):
        self.line("event_msg", type="turn_aborted")

    def call(self, name, input, output):
        self.line("response_item", type="function_call", name=name, call_id=(id := self.id()), arguments=input)
        self.count()
        self.line("response_item", type="function_call_output", call_id=id, output=output)

    def step_command(self):
        output = self.chance.choice(OUTPUTS)
        self.call("shell", {"command": "make"}, f"Exit code: {int(':' in output)}\nWall time: 1 s\nOutput:\n{output}")

    def step_background(self):
        self.background.append(handle := len(self.writes))
        said = f"Wall time: 1 seconds\nProcess running with session ID {handle}\nOutput:\nWatching\n"
        self.call("exec_command", {"cmd": "make watch"}, said)

    def step_poll(self):
        if self.background:
            ending = "Wall time: 1 seconds\nProcess exited with code 2\nOutput:\ncc: not found"
            self.call("write_stdin", {"session_id": self.background.pop(0)}, ending)

    def step_sub_agent(self):
        main, id = self.path, self.id()
        self.call("spawn_agent", {"message": f"Look at {id}"}, json.dumps({"agent_id": id}))
        self.thread(id, parent_thread_id=self.session)
        self.prompt(f"Look at {id}")
        self.step_command()
        self.answer()
        self.path = main

    def step_compaction(self):
        self.line("compacted", message="The story so far")
        self.count()

    def step_rewind(self):
        self.interrupt()
        self.line("event_msg", type="thread_rolled_back", num_turns=1)
        self.prompt("Try again")

    def step_refused_request(self):
        self.line("event_msg", type="stream_error", message=f"Overloaded {len(self.writes)}")


class RandomGeminiCli(RandomChat):
    def start(self):
        self.messages = []
        self.path = self.folder / "shop/chats" / f"session-1-{self.session[:8]}.jsonl"
        self.write({"sessionId": self.session, "projectHash": "0", "startTime": self.now()})
        return self.path

    def message(self, type, **fields):
        self.messages.append({"id": self.id(), "timestamp": self.now(), "type": type} | fields)
        self.write(self.messages[-1])
        self.write({"$set": {"lastUpdated": self.now()}})
        return self.messages[-1]

    def prompt(self, text):
        self.message("user", content=[{"text": text}])

    def answer(self, text="Done"):
        return self.message("gemini", model="gemini-2.5-pro", content=text, tokens={"input": 100, "output": 10})

    def interrupt(self):
        self.message("info", content="Request cancelled.")

    def call(self, name, input, output, meanwhile=dict):
        message, call = self.answer(""), {"id": self.id(), "name": name, "args": input}
        self.write(message | {"toolCalls": [call | {"status": "scheduled"}]})
        result = [{"functionResponse": {"id": call["id"], "response": {"output": output}}}]
        message["toolCalls"] = [call | meanwhile() | {"status": "success", "timestamp": self.now(), "result": result}]
        self.write(message)
        self.message("user", content=result)

    def step_command(self):
        output = self.chance.choice(OUTPUTS)
        self.call("run_shell_command", {"command": "make"}, f"Output: {output}\nExit Code: {int(':' in output)}")

    def step_sub_agent(self):
        id = self.id()

        def sub_agent():
            main = self.path, self.messages
            self.path, self.messages = self.path.parent / self.session / f"{id}.jsonl", []
            self.write({"sessionId": id, "projectHash": "0", "startTime": self.now(), "kind": "subagent"})
            self.prompt(f"Look at {id}")
            self.step_command()
            self.answer()
            self.path, self.messages = main
            return {"agentId": id}

        self.call("invoke_agent", {"prompt": f"Look at {id}"}, "Done", sub_agent)

    def step_compaction(self):
        summary = {"id": self.id(), "type": "user", "content": "<state_snapshot>So far</state_snapshot>"}
        self.write({"$set": {"messages": [summary, *self.messages[-3:]]}})

    def step_rewind(self):
        self.write({"$rewindTo": self.chance.choice(self.messages)["id"]})
        self.prompt("Try again")


RANDOM_CHATS = {"claude-code": RandomClaudeCode, "codex": RandomCodex, "gemini-cli": RandomGeminiCli}
