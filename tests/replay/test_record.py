"""`graphmind record`: what passes through, and what is stored."""

import json
import os
import pty
import signal
import ssl
import subprocess
import sys
import threading

import pytest

from tests.replay.driving import KEY, SHOP, agent, exported, exported_calls, fails, finish, record, replay, start
from tests.replay.scripted_model import ANSWER, SIGNATURE, ScriptedModel, chat_chunk
from tests.serving import with_constants
from tests.support import GRAPHMIND, eventually

LLM = "llm:gpt-4o-mini"
EVERY_API = """
    gemini = "/v1beta/models/gemini-2.5-flash:"
    messages = [{"role": "user", "content": "Hello"}]
    for stream in False, True:
        for variable, path, body in [
            ("OPENAI_BASE_URL", "/chat/completions", {"model": "chat", "messages": messages, "stream": stream}),
            ("OPENAI_BASE_URL", "/responses", {"model": "responses", "input": "Hello", "stream": stream}),
            ("ANTHROPIC_BASE_URL", "/v1/messages", {"model": "claude", "messages": messages, "stream": stream}),
            ("GOOGLE_GEMINI_BASE_URL", gemini + ("streamGenerateContent?alt=sse" if stream else "generateContent"),
             {"contents": [{"parts": [{"text": "Hello"}]}]}),
        ]:
            body |= {"tools": ["some"], "thinking": True}
            post(path, body, {"accept-encoding": "br, gzip, zstd"}, connect(variable)).read()
"""


def test_a_conversation_gives_model_calls_and_the_tool_calls_between_them(db, history):
    done = record(SHOP, "--app", "shop")
    run = history.run()
    assert done.stdout == f"{ANSWER}\n"
    assert f"Recorded 3 model calls as {run['id']}" in done.stderr
    assert run["app"] == "shop"
    assert run["status"] == "ok"
    assert run["tokens"] == {"inputTokens": 3000, "outputTokens": 60}
    assert run["costUsd"] > 0
    assert [call["output"]["order"] for call in history.calls("tool:search_orders")] == ["ORD-1", "ORD-2"]
    assert history.call("tool:issue_refund")["input"] == {"order_id": "ORD-1", "amount": 900}


def test_a_gzipped_stream_is_stored_as_the_response_that_it_adds_up_to(model, history):
    model.gzip = True
    record(EVERY_API)
    assert {seen.headers["accept-encoding"] for seen in model.seen} == {"gzip"}
    assert history.run()["tokens"] == {"inputTokens": 8000, "outputTokens": 160}
    calls = exported_calls(history.run())
    calls = [call for call in calls if call.get("kind") == "llm"]
    for whole, streamed in zip(calls[:4], calls[4:], strict=True):
        assert noiseless(streamed["output"]) == noiseless(whole["output"])
        assert streamed["timeToFirstToken"] > 0
        assert "timeToFirstToken" not in whole
    assert calls[6]["output"]["content"][0]["signature"] == SIGNATURE


def noiseless(value):
    if isinstance(value, dict):
        noise = ("id", "call_id", "responseId", "created", "created_at")
        return {
            key: noiseless(item) for key, item in value.items() if key not in noise and item != "" and item is not None
        }
    return list(map(noiseless, value)) if isinstance(value, list) else value


def test_each_chunk_reaches_the_agent_before_the_next_is_sent(model):
    got_the_first = threading.Event()

    def slowly(handler):
        handler.begin()
        handler.event(chat_chunk({"content": "one"}))
        got_the_first.wait(100)
        handler.event("[DONE]")
        handler.end()

    model.script.append(slowly)
    process = start("record", "--", *agent("for line in chat('Hi', stream=True): print(line)"))
    assert "one" in process.stdout.readline()
    got_the_first.set()
    finish(process)


def test_odd_bytes_and_errors_pass_unchanged_even_if_nothing_can_be_stored(model, tmp_path):
    (tmp_path / "runs.db").write_text("This is no database, and it is long enough to be known as none.")
    model.script += [lambda handler: handler.reply(200, b'{ "a":\xff'), fails(429, retry_after="7")]
    done = record("""
        print(chat("Hi").read())
        reply = chat("Hi")
        print(reply.status, reply.getheader("retry-after"), reply.read())
    """)
    assert done.stdout == """b'{ "a":\\xff'\n429 7 b'{"error": {"message": "Slow down."}}'\n"""
    assert "could not record" in done.stderr
    assert "Recorded" not in done.stderr


def test_keys_reach_the_upstream_and_are_never_stored(model, history):
    model.script.append(fails(401, f"Neither {KEY} nor in-the-query nor in-the-base is right."))
    base = {"OPENAI_BASE_URL": f"{model.url}/gateway/v1?tenant=7&api-key=in-the-base", "GRAPHMIND_REDACT": "0"}
    record("post('/chat/completions?key=in-the-query', {'model': 'm'}).read()", env=base)
    (seen,) = model.seen
    assert seen.path == "/gateway/v1/chat/completions?tenant=7&api-key=in-the-base&key=in-the-query"
    assert seen.headers["authorization"] == f"Bearer {KEY}"
    assert seen.headers["host"] == model.url.removeprefix("http://")
    assert [key for key in (KEY, "in-the-query", "in-the-base") if key in exported(history.run())] == []
    assert history.errors() == [("llm:m", "HTTP 401", "Neither [redacted] nor [redacted] nor [redacted] is right.")]


def test_a_request_without_the_secret_path_is_refused(model):
    done = record("""
        for wrong in "/v1", "/graphmind-" + "0" * 32 + "/OPENAI_BASE_URL/v1":
            (over := connect()).base = wrong
            print(chat("Hi", over).status)
    """)
    assert done.stdout == "403\n403\n"
    assert model.seen == []


def test_other_paths_pass_through_and_a_run_without_calls_says_why(model, history):
    done = record("(over := connect()).request('GET', over.base + '/models'); print(json.load(over.getresponse()))")
    assert "gpt-4o-mini" in done.stdout
    assert "No model call came through" in done.stderr
    assert "set its base URL variable" in done.stderr
    assert list(history.nodes()) == ["agent:agent"]


def test_a_change_of_protocol_passes_through(model):
    def echo(handler):
        handler.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: echo\r\nConnection: Upgrade\r\n\r\nhi ")
        handler.wfile.write(handler.rfile.read(4))
        handler.die()

    model.script.append(echo)
    done = record("""
        over = connect()
        over.request("GET", over.base + "/realtime", headers={"upgrade": "echo", "connection": "upgrade"})
        raw = over.sock
        reply = over.getresponse()
        raw.sendall(b"ping")
        print(reply.status, reply.fp.read())
    """)
    assert done.stdout == "101 b'hi ping'\n"


def test_a_connection_is_kept_alive_and_renewed_when_the_upstream_closes_it(model, history):
    model.script += [lambda handler: handler.answer(), lambda handler: (handler.answer(), handler.die())]
    record("""
        over = connect()
        for text in "abc":
            assert (reply := chat(text, over)).status == 200
            reply.read()
            time.sleep(0.5)
        body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "chunked"}]}).encode()
        assert post("/chat/completions", iter([body[:9], body[9:]]), over=over).status == 200
    """)
    first, second, third, chunked = model.seen
    assert first.port == second.port != third.port
    assert b"chunked" in chunked.body


def test_an_upstream_over_tls_must_have_a_trusted_certificate(tmp_path):
    pem = str(tmp_path / "model.pem")
    options = "-x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=model -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    with ScriptedModel(tls=tls) as secure:
        assert "certificate verify failed" in record(SHOP, env=secure.variables, code=1).stderr
        assert record(SHOP, env=secure.variables | {"SSL_CERT_FILE": pem}).stdout == f"{ANSWER}\n"


def test_the_upstream_is_reached_through_a_networks_proxy_and_ours_is_not(model):
    with ScriptedModel() as network_proxy:
        variables = {"http_proxy": network_proxy.url, "no_proxy": "example", "NO_PROXY": "example"}
        done = record("ask('Hi')", env=variables)
    assert "Recorded 1 model call" in done.stderr
    assert [seen.path for seen in network_proxy.seen] == [f"{model.url}/v1/chat/completions"]


def test_the_agents_own_calls_join_the_run_and_count_once(db, history):
    record("""
        import graphmind
        renamed = graphmind.tool(name="pay")(issue_refund)
        tools = {"search_orders": graphmind.tool(search_orders), "issue_refund": renamed}
        with graphmind.run("Refund"):
            work(tools)
    """)
    executions = {id: node["executions"] for id, node in history.nodes().items() if not id.startswith("agent")}
    assert executions == {LLM: 3, "tool:search_orders": 2, "tool:pay": 1}
    assert history.run()["status"] == "ok"


@pytest.mark.parametrize(("options", "app"), [([], "shop"), (["--app", "chosen"], "chosen")])
def test_the_app_is_what_the_agent_calls_itself_unless_one_is_chosen(options, app, history):
    record("import graphmind; graphmind.configure(app='shop'); graphmind.tool(ask)('Hi')", *options)
    assert history.run()["app"] == app
    assert history.parents()["tool:ask"] == f"agent:{app}"


def test_a_call_that_the_agent_also_reports_counts_once_and_is_free_in_a_replay(history):
    source = """
        import graphmind
        with graphmind.span("gpt-4o-mini", "llm", input="Hi") as call:
            call.set_output(json.load(chat("Hi")))
    """
    record(source)
    assert history.run()["tokens"] == {"inputTokens": 1000, "outputTokens": 20}
    replay(history.run(), source)
    assert history.runs()[0]["costUsd"] == 0


class TestFaults:
    def test_a_client_that_leaves_mid_stream_ends_the_models_work(self, model, history):
        hung_up = threading.Event()

        def endless(handler):
            handler.begin()
            handler.event(chat_chunk({"content": "Once upon"}))
            handler.wait_for_hang_up()
            hung_up.set()

        model.script += [lambda handler: handler.answer(), endless]
        source = """
            ask("One")
            with chat("Two", over := connect(), stream=True) as reply:
                print(json.loads(reply.readline()[6:]))
            over.close()
            input()
        """
        process = start("record", "--", *agent(source))
        assert hung_up.wait(100)
        recorded = finish(process, input="\n")
        finished, left = history.calls(LLM)
        assert finished["status"] == "ok"
        assert left["status"] == "aborted"
        assert "Once upon" in json.dumps(left["output"])
        assert finish(start("replay", history.run()["id"], "--", *agent(source)), input="\n").stdout == recorded.stdout

    def test_an_upstream_that_hangs(self, model, history):
        model.script += [lambda handler: handler.answer(), lambda handler: handler.wait_for_hang_up()]
        record("ask('One'); chat('Two', connect(timeout=0.5))", code=1)
        assert [call["status"] for call in history.calls(LLM)] == ["ok", "error"]
        assert "with no answer from 127.0.0.1" in history.calls(LLM)[1]["error"]["message"]

    def test_an_upstream_that_dies_breaks_the_stream_and_does_so_again_in_a_replay(self, model, history):
        def dying(handler):
            handler.begin()
            handler.event(chat_chunk({"content": "Once upon"}))
            handler.die()

        model.script += [dying, lambda handler: handler.die()]
        source = """
            try:
                chat("One", stream=True).read()
            except http.client.IncompleteRead as error:
                print(b"Once upon" in error.partial)
            print((reply := chat("Two")).status, json.load(reply))
        """
        recorded = record(source)
        assert recorded.stdout.startswith("True\n502")
        assert "gave no answer: it closed the connection" in recorded.stdout
        assert [call["error"]["name"] for call in history.calls(LLM)] == ["BrokenAnswer", "HTTP 502"]
        assert replay(history.run(), source).stdout == recorded.stdout

    def test_a_stream_that_is_closed_properly_but_too_soon(self, model, history):
        model.script.append(
            lambda handler: (handler.begin(), handler.event(chat_chunk({"content": "O"})), handler.end())
        )
        record("chat('One', stream=True).read()")
        assert history.call(LLM)["error"]["name"] == "BrokenAnswer"

    def test_a_request_whose_length_is_in_doubt_is_refused(self, model):
        done = record(r"""
            for headers, body in [
                ({"content-length": "+2"}, b"{}"),
                ({"content-length": "2", "Content-Length": "3"}, b"{} "),
                ({"content-length": "2", "transfer-encoding": "chunked"}, b"0\r\n\r\n"),
                ({"transfer-encoding": "gzip"}, b"0\r\n\r\n"),
                ({"transfer-encoding": "chunked"}, b"0x2\r\n{}\r\n0\r\n\r\n"),
                ({"transfer-encoding": "chunked"}, b"1\r\n{}\r\n0\r\n\r\n"),
            ]:
                print(post("/chat/completions", body, headers).status)
        """)
        assert done.stdout == "400\n" * 6
        assert model.seen == []

    def test_an_error_inside_a_stream_fails_the_call(self, model, history):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        model.script.append(lambda handler: (handler.begin(), handler.event(error), handler.end()))
        record("post('/v1/messages', {'model': 'm', 'stream': True}, over=connect('ANTHROPIC_BASE_URL')).read()")
        assert history.errors() == [("llm:m", "overloaded_error", "Overloaded")]

    @pytest.mark.slow
    def test_bodies_too_long_to_store_pass_whole_and_a_replay_says_what_it_lacks(self, model, history):
        model.script += [lambda handler: handler.answer(), lambda handler: handler.answer("long " * 2_000_000)]
        source = "print(ask('long ' * 2_000_000)['content']); print(len(ask('Two')['content']))"
        assert record(source).stdout == f"{ANSWER}\n10000000\n"
        replayed = replay(history.run(), source, code=1)
        assert replayed.stdout == f"{ANSWER}\n"
        assert "A size limit altered its answer" in replayed.stderr

    def test_bodies_too_long_to_hold_pass_whole(self, model, history):
        limit = {
            "graphmind.proxy.http.messages.MAX_BODY_BYTES": 5000,
            "graphmind.proxy.model.call.ModelCall._most_kept": 5000,
        }
        model.script.append(lambda handler: handler.answer("long " * 2000))
        done = record("print(len(ask('x' * 3_000_000)['content'])); ask('Two')", program=with_constants(limit))
        assert done.stdout == "10000\n"
        assert len(model.seen[0].body) > 3_000_000
        cut = history.call("llm:chat")
        assert "over the limit" in cut["input"]["note"]
        assert "over the limit" in cut["output"]["note"]
        assert history.call(LLM)["status"] == "ok"


class TestTheCommand:
    COUNTS_SIGNALS = """
        import signal
        got = []
        signal.signal(signal.SIGINT, lambda *_: got.append(1))
        print("ready")
        while not got:
            time.sleep(0.01)
        time.sleep(1)
        print(len(got))
    """

    @pytest.mark.parametrize("send", [os.kill, os.killpg])
    def test_gets_a_signal_once(self, send):
        def hear_interrupts():
            # A shell's background job ignores them, and `record` keeps that for its command.
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        process = start("record", "--", *agent(self.COUNTS_SIGNALS), start_new_session=True, preexec_fn=hear_interrupts)
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
        assert finish(process).stdout == "1\n"

    def test_that_a_signal_ends_takes_us_with_it_and_loses_no_call(self, history):
        process = start("record", "--", *agent("ask('Hi'); print('ready'); time.sleep(100)"))
        process.stdout.readline()
        process.terminate()
        finish(process, -signal.SIGTERM)
        assert history.run()["status"] == "aborted"
        assert history.call(LLM)["status"] == "ok"

    def test_keeps_its_terminal_and_its_exit_code(self, history):
        outer, inner = pty.openpty()
        command = [sys.executable, "-c", "import os, sys; sys.exit(40 + sum(map(os.isatty, (0, 1, 2))))"]
        assert subprocess.call([*GRAPHMIND, "record", *command], stdin=inner, stdout=inner, stderr=inner) == 43
        os.close(outer), os.close(inner)
        assert history.errors()[0][2] == "The command exited with code 43."

    def test_that_does_not_exist(self):
        assert "Cannot run 'no-such-agent'" in finish(start("record", "--", "no-such-agent"), 127).stderr

    def test_keeps_a_base_url_that_is_no_address_and_gets_none_that_was_not_set(self, monkeypatch):
        monkeypatch.delenv("OPENAI_BASE_URL")
        source = "print(os.environ['ANTHROPIC_BASE_URL'], [name for name in os.environ if 'OPENAI' in name])"
        assert record(source, env={"ANTHROPIC_BASE_URL": "localhost:4000"}).stdout == "localhost:4000 []\n"


class TestBreakpoints:
    def test_a_tool_call_and_then_text_are_injected_before_the_model_is_asked(self, debugger, model, history):
        debugger.steer("break", kind="llm")
        process = start("record", "--", *agent(SHOP))
        pause = debugger.resume("inject", output={"name": "search_orders", "arguments": {"order_id": "ORD-7"}})
        eventually(lambda: [each for each in debugger.state()["pauses"] if each["id"] != pause["id"]])
        second = debugger.resume("inject", output="Nothing to refund.")
        assert finish(process).stdout == "Nothing to refund.\n"
        assert "ORD-7" in second["input"]["messages"][-1]["content"]
        assert model.seen == []
        assert [call["injected"] for call in history.calls(LLM)] == [True, True]

    def test_a_failed_call_is_retried_and_a_replay_gives_only_the_last_attempt(self, debugger, model, history):
        debugger.steer("break", kind="llm", point="error")
        model.script.append(fails(500))
        process = start("record", "--", *agent(source := "print(ask('Hi')['content'])"))
        assert debugger.resume("retry")["error"]["name"] == "HTTP 500"
        assert finish(process).stdout == f"{ANSWER}\n"
        assert replay(history.run(), source).stdout == f"{ANSWER}\n"

    def test_a_stream_is_held_after_the_call_and_can_be_replaced(self, debugger):
        debugger.steer("break", kind="llm", point="after")
        process = start("record", "--", *agent("print(chat('Hi', stream=True).read())"))
        assert debugger.resume("inject", output="Other words.")["output"]["choices"][0]["message"]["content"] == ANSWER
        assert '"content":"Other words."' in finish(process).stdout

    def test_an_aborted_call_is_not_retried(self, debugger):
        debugger.steer("break", kind="llm")
        process = start("record", "--", *agent("ask('Hi')"))
        debugger.resume("abort")
        assert "400 retry=false The call was aborted" in finish(process, 1).stderr


def test_a_stranger_cannot_use_the_proxy(model):
    done = record(f"""
        proxy = urllib.parse.urlsplit(os.environ["HTTP_PROXY"])
        for method, target in ("GET", "{model.url}/v1/models"), ("CONNECT", "127.0.0.1:{model.server_port}"):
            for headers in {{}}, {{"proxy-authorization": "Basic Z3JhcGhtaW5kOmd1ZXNz"}}:
                (over := http.client.HTTPConnection(proxy.hostname, proxy.port)).request(method, target, None, headers)
                print(over.getresponse().status)
    """)
    assert done.stdout == "407\n" * 4
    assert model.seen == []


def test_a_programs_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    source = "import sitecustomize; print(sitecustomize.__file__)"
    command = ["env", f"PYTHONPATH={tmp_path}", *GRAPHMIND, "record", *agent(source)]
    assert finish(start(program=command)).stdout.endswith(f"mine\n{tmp_path}/sitecustomize.py\n")


def test_a_request_that_is_compressed_with_zstd_is_read(model, history):
    model.script.append(lambda handler: handler.reply(200, {"choices": []}))
    record("""
        zstd = __import__("compression" if sys.version_info >= (3, 14) else "backports", fromlist=["zstd"]).zstd
        post("/chat/completions", zstd.compress(b'{"model": "m"}'), {"content-encoding": "zstd"}).read()
    """)
    assert history.call("llm:m")["input"] == {"model": "m"}
