"""A program's other requests: recorded without being changed, and answered from the recording in a replay."""

import json
import ssl
from base64 import b64encode

import pytest
import trustme

from tests.replay.driving import exported, record
from tests.replay.internet import HTTP_PROXY, HTTPS_PROXY, SOCKS_PROXY
from tests.replay.scripted_model import ANSWER, ScriptedModel

AGENT = """
import json, os, sys, requests

def ask(messages, **more):
    headers = {"authorization": f"Bearer {os.getenv('OPENAI_API_KEY')}"}
    body = {"model": "gpt-4o-mini", "messages": messages, **more}
    reply = requests.post("https://api.openai.com/v1/chat/completions", json=body, headers=headers)
    reply.raise_for_status()
    return reply.json()["choices"][0]["message"]

def search_orders(order_id):
    return requests.get("https://mail.example/orders", params={"id": order_id}).text

def issue_refund(order_id, amount):
    letter = {"to": os.getenv("TO", "buyer@example.com"), "amount": amount}
    key = os.getenv("MAIL_KEY", "")
    requests.post("https://mail.example/messages", json=letter, headers={"x-mail-key": key}, params={"api_key": key})
    return "refunded"

def work():
    messages = [{"role": "user", "content": "Please refund my order."}]
    while (message := ask(messages, tools=["some"])).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            result = globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    print(message["content"])

HELLO = [{"role": "user", "content": "Hello"}]
"""
SENT = "mail.example/messages"
# Each posts to ADDRESS and prints the answer. None of them reads the proxy's variables.
GOING_AROUND = {
    "http.client": """
import http.client
over = http.client.HTTPSConnection("mail.example")
over.request("POST", "/messages", "hi")
print(over.getresponse().read().decode())
""",
    "urllib": """
from urllib.request import ProxyHandler, build_opener
print(build_opener(ProxyHandler({})).open(ADDRESS, b"hi").read().decode())
""",
    "urllib3": "import urllib3; print(urllib3.request('POST', ADDRESS, body='hi').data.decode())",
    "httpx": "import httpx2; print(httpx2.Client(transport=httpx2.HTTPTransport()).post(ADDRESS, content='hi').text)",
    "aiohttp": """
import aiohttp, asyncio
async def main():
    async with aiohttp.request("POST", ADDRESS, data="hi") as reply:
        print(await reply.text())
asyncio.run(main())
""",
    "uvloop": """
import httpx2, uvloop
async def main():
    print((await httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport()).post(ADDRESS, content="hi")).text)
uvloop.run(main())
""",
    "a subprocess with few variables": """
import os, subprocess, sys
few = {name: os.environ[name] for name in ("PATH", "HOME")}
subprocess.run(["curl", "-s", "-d", "hi", "-w", "\\\\n", ADDRESS], env=few)
""",
}
IN_NODE = {
    "fetch": "fetch(ADDRESS, {method: 'POST', body: 'hi'}).then((reply) => reply.text()).then(console.log)",
    "https": "require('https').request(ADDRESS, {method:'POST'}, r => r.pipe(process.stdout)).end('hi')",
    "http": "require('http').request(ADDRESS.replace('s',''), {method:'POST'}, r => r.pipe(process.stdout)).end('hi')",
}
SMTP = "import smtplib; smtplib.SMTP('mail.example').noop()"


def agent(world, source="work()"):
    return world.script(AGENT + source)


def in_block(world, source, options=""):
    lines = "".join(f"    {line}\n" for line in source.splitlines())
    return world.script(f"import graphmind\nwith graphmind.replay('test.jsonl', {options}):\n{lines}")


RECORDING = {"GRAPHMIND_RECORD": "1"}
ASKS = "\nimport requests; requests.post('https://api.openai.com/v1/chat/completions', json={'messages': ['Hi']})"


class TestATool:
    def test_has_its_requests_under_it_without_credentials_and_sends_none_in_a_replay(self, world, history):
        recorded = world.record(*agent(world), env={"MAIL_KEY": "blue-heron-42", "GRAPHMIND_REDACT": "0"})
        assert "Recorded 3 model calls and 3 other requests" in recorded.stderr
        assert [each["headers"]["x-mail-key"] for each in world.seen if each["url"] == SENT] == ["blue-heron-42"]
        run = history.run()
        assert history.parents()["custom:POST mail.example"] == "tool:issue_refund"
        assert history.parents()["custom:GET mail.example"] == "tool:search_orders"
        assert history.call("custom:POST mail.example")["input"]["body"] == {"to": "buyer@example.com", "amount": 900}
        assert [text for text in ("blue-heron", "cookie-of-the") if text in exported(run)] == []

        replayed = world.replay(run["id"], *agent(world))
        assert replayed.stdout == f"{ANSWER}\n"
        assert "Replayed 3 of 3 model calls and 3 other requests, at no cost." in replayed.stderr
        assert world.seen == []

    def test_that_sends_something_else_is_refused_and_named_unless_it_is_allowed(self, world, history):
        world.record(*agent(world))
        run, other = history.run()["id"], {"TO": "other@example.com"}
        said = world.replay(run, *agent(world), env=other, code=1).stderr
        assert f"POST https://{SENT} was refused. It differs from the recording." in said
        assert 'at $.body.to\n    recorded: "buyer@example.com"\n    now:      "other@example.com"' in said
        assert world.seen == []
        world.replay(run, *agent(world), env=other, options=["--ignore", "to"])
        for options in ["--allow", "mail.example"], ["--live"], ["--from", "9"]:
            said = world.replay(run, *agent(world), env=other, options=options).stderr
            assert world.urls() == [SENT]
            assert "1 other request went to the real server" in said
            assert "no cost" not in said

    def test_that_no_longer_sends_fails_the_replay(self, world):
        world.record(*agent(world))
        said = world.replay("latest", *agent(world, "issue_refund = lambda **_: 'refunded'; work()"), code=1).stderr
        assert f"1 other request of the recording was left over: POST https://{SENT}." in said

    def test_sends_nothing_in_the_replay_of_a_recording_that_has_only_model_calls(self, world):
        world.run(*in_block(world, ASKS), env=RECORDING)
        said = world.replay("test.jsonl", *world.script(GOING_AROUND["http.client"] + ASKS), code=1).stderr
        assert f"POST https://{SENT} was refused. The recording does not have it." in said
        assert world.seen == []

    def test_gets_bytes_as_they_came_but_no_answer_that_masking_altered(self, world):
        files = {"logo.png": bytes(range(256)), "token.json": b'{"access_token": "ya29.a1B2c3D4e5F6g7H8"}'}
        files["settings.ini"] = b"[db]\npassword = kQ7vR2mZ9xL4pT8w\n"
        for name, content in files.items():
            (world.folder / "www" / name).write_bytes(content)
        source = f"""
for name in {list(files)}:
    if (reply := requests.get(f"https://files.example/{{name}}")).ok:
        open(name, "wb").write(reply.content)
ask(HELLO)"""
        world.record(*agent(world, source))
        (world.folder / "logo.png").unlink()
        said = world.replay("latest", *agent(world, source), servers=False, code=1).stderr
        assert "GET https://files.example/settings.ini was refused. Masking altered its answer" in said
        assert "token.json" not in said
        assert [(world.folder / name).read_bytes() == files[name] for name in files] == [True, False, True]


@pytest.mark.parametrize("client", [*GOING_AROUND, *IN_NODE])
def test_a_client_that_ignores_the_proxy_is_recorded_and_replayed(client, world):
    url = f"ADDRESS = 'https://{SENT}';\n"
    client = (
        world.script(url + IN_NODE[client], "tool.cjs")
        if client in IN_NODE
        else world.script(url + GOING_AROUND[client], "tool.py")
    )
    command = ["sh", "-c", f"{' '.join(client)} && {' '.join(world.script(ASKS))}"]
    recorded = world.record(*command)
    assert json.loads(recorded.stdout) == {"sent": True}
    assert "1 model call and 1 other request" in recorded.stderr
    assert world.replay("latest", *command, servers=False).stdout == recorded.stdout


@pytest.mark.parametrize("client", [name for name in GOING_AROUND if name != "http.client"])
def test_a_block_covers_a_client_that_is_imported_inside_it(client, world):
    command = in_block(world, f"ADDRESS = 'https://{SENT}'\n{GOING_AROUND[client]}{ASKS}")
    recorded = world.run(*command, env=RECORDING)
    assert json.loads(recorded.stdout) == {"sent": True}
    assert world.run(*command, env={"CI": "true"}).stdout == recorded.stdout
    assert world.seen == []


def test_a_block_keeps_a_clients_own_authority_and_proxy(world):
    source = f"""
import httpx2, requests, ssl
proxy = "http://me:pw@proxy.example:{HTTP_PROXY}"
print(requests.get("https://private.example/a", verify="private.pem", proxies={{"https": proxy}}).text)
private = ssl.create_default_context(cafile="private.pem")
print(httpx2.get("https://private.example/b", verify=private, proxy=proxy).text)
try:
    requests.get("https://private.example/c")
except requests.ConnectionError:
    print("refused"){ASKS}"""
    assert world.run(*in_block(world, source), env=RECORDING).stdout.split("\n")[2] == "refused"
    through = "proxy private.example:443"
    assert world.urls()[:-1] == [through, "private.example/a", through, "private.example/b"]
    assert world.seen[0]["login"] == world.seen[2]["login"] == b64encode(b"me:pw").decode()


class TestWhatIsNotHttp:
    def test_passes_while_recording_and_is_refused_in_a_replay(self, world, history):
        world.record(*(command := world.script(SMTP + ASKS)))
        assert world.urls()[0] == "smtp"
        run = history.run()["id"]
        assert "A connection to mail.example:25 was refused" in world.replay(run, *command, code=1).stderr
        assert world.seen == []
        said = world.replay(run, *command, options=["--allow", "mail.example:25"]).stderr
        assert world.urls() == ["smtp"]
        assert "Replayed 1 of 1 model call. Connections to mail.example:25 were let through unread." in said

    @pytest.mark.parametrize("connect", ["require('net').connect(25, HOST)", "require('tls').connect(443, HOST)"])
    def test_is_refused_in_node_too(self, connect, world):
        world.record(*world.script(ASKS))
        source = f"HOST = 'mail.example'; {connect}.on('error', () => console.log('refused')).write('NOOP\\r\\n')"
        replayed = world.replay("latest", *world.script(source, "tool.cjs"), code=1)
        assert replayed.stdout == "refused\n"
        assert "A connection to mail.example:" in replayed.stderr
        assert world.seen == []

    def test_is_refused_in_a_block_unless_it_is_allowed(self, world):
        world.run(*in_block(world, SMTP + ASKS), env=RECORDING)
        assert "A connection to mail.example:25 was refused" in world.run(*in_block(world, SMTP + ASKS), code=1).stderr
        assert world.seen == []
        world.run(*in_block(world, SMTP + ASKS, "allow='mail.example'"))
        assert world.urls() == ["smtp"]

    def test_a_websocket_and_http2_are_relayed_and_named(self, world):
        source = """
import http.client, socket, ssl
over = http.client.HTTPSConnection("mail.example")
over.request("GET", "/live", headers={"upgrade": "websocket", "connection": "upgrade"})
raw, reply = over.sock, over.getresponse()
raw.sendall(b"ping")
print(reply.fp.read(4))
(context := ssl.create_default_context()).set_alpn_protocols(["h2"])
over = http.client.HTTPSConnection("files.example", context=context)
over.connect()
print(over.sock.getpeercert()["issuer"][0][0][1][:7])
"""
        done = world.record(*world.script(source))
        assert done.stdout == "b'PING'\ntrustme\n"
        assert "What went to mail.example:443 is not recorded, since it is a WebSocket." in done.stderr
        assert "What went to files.example:443 is not recorded, since it is HTTP/2." in done.stderr


class TestCertificates:
    TWICE = """
for _ in range(2):
    try:
        print(requests.get(f"https://{sys.argv[1]}/a", verify=sys.argv[2] or True).status_code)
    except requests.exceptions.SSLError:
        print("refused")
"""

    def test_a_server_that_we_do_not_trust_is_left_for_the_client_to_judge(self, world):
        command = [*agent(world, self.TWICE), "private.example"]
        assert world.record(*command, "").stdout == "refused\n" * 2
        assert world.seen == []
        done = world.record(*command, "private.pem")
        assert done.stdout == "200\n" * 2
        assert "certificate verify failed" in done.stderr

    def test_a_host_is_tunnelled_once_a_client_refuses_ours_or_by_choice(self, world):
        command = [*agent(world, self.TWICE), "mail.example", "public.pem"]
        done = world.record(*command)
        assert done.stdout == "refused\n200\n"
        assert "refused Graphmind's certificate for mail.example" in done.stderr
        done = world.record(*command, options=["--pass", "mail.example"])
        assert done.stdout == "200\n" * 2
        assert "other request" not in done.stderr

    def test_a_client_that_names_certifis_file_accepts_ours(self, world):
        source = "import certifi; print(requests.get('https://mail.example/a', verify=certifi.where()).status_code)"
        assert world.record(*agent(world, source)).stdout == "200\n"


class TestTheUsersProxy:
    @pytest.mark.parametrize(
        "address", [f"http://%s:{HTTP_PROXY}", f"https://%s:{HTTPS_PROXY}", f"socks5h://%s:{SOCKS_PROXY}"]
    )
    def test_is_gone_through_but_not_for_its_exceptions(self, address, world):
        env = {"HTTPS_PROXY": address % "proxy.example", "NO_PROXY": ".mail.example"}
        assert "3 model calls and 3 other" in world.record(*agent(world), env=env).stderr
        assert {url for url in world.urls() if url.startswith("proxy")} == {"proxy api.openai.com:443"}

    def test_is_signed_in_to_and_gets_plain_http_too(self, world):
        (world.folder / ".env").write_text(f"http_proxy=http://me:p%40ss@proxy.example:{HTTP_PROXY}")
        world.record(*agent(world, "requests.get('http://mail.example/a')"))
        assert world.urls() == ["proxy http://mail.example/a", "mail.example/a"]
        assert world.seen[0]["login"] == b64encode(b"me:p@ss").decode()

    def test_is_left_out_by_a_client_that_would_have_left_it_out(self, world):
        command = world.script(GOING_AROUND["http.client"])
        world.record(*command, env={"HTTPS_PROXY": f"http://proxy.example:{HTTP_PROXY}"})
        assert world.urls() == [SENT]

    def test_may_be_named_in_the_code(self, world):
        source = f"requests.get('https://mail.example/a', proxies={{'https': 'http://proxy.example:{HTTP_PROXY}'}})"
        assert "1 other request" in world.record(*agent(world, source)).stderr
        assert world.urls() == ["proxy mail.example:443", "mail.example/a"]


def test_a_server_that_is_down_gives_the_error_that_it_would_have_given(world):
    source = """
import httpx2, urllib.request
for url in "http://127.0.0.1:9/", "https://mail.example:9/", "https://nowhere.example/":
    for get in httpx2.get, requests.get, urllib.request.urlopen:
        try:
            get(url)
        except (httpx2.ConnectError, requests.ConnectionError, urllib.error.URLError):
            print("down")
ask(HELLO)
"""
    assert world.record(*agent(world, source)).stdout == "down\n" * 9
    assert world.replay("latest", *agent(world, source), servers=False).stdout == "down\n" * 9


def test_a_request_to_this_machine_passes_untouched_also_in_a_replay(world, history):
    command = [
        "sh",
        "-c",
        f"curl -s -d hi -H 'hOsT: mail.example' http://localhost/messages && {' '.join(world.script(ASKS))}",
    ]
    world.run(*command)
    plain = world.seen[0]
    world.record(*command)
    assert world.seen[0] == plain
    assert [id for id in history.nodes() if id.startswith("custom")] == []
    world.replay("latest", *command)
    assert world.seen == [plain]


def test_a_replay_has_placeholders_for_the_models_keys(world):
    source = "ask(HELLO); print(*map(os.getenv, ('OPENAI_API_KEY', 'GROQ_API_KEY', 'GEMINI_API_KEY', 'MAIL_KEY')))"
    keys = {"OPENAI_API_KEY": "a-made-up-openai-key", "MAIL_KEY": "blue-heron-42"}
    world.record(*agent(world, source), env=keys)
    printed = world.replay("latest", *agent(world, source), env=keys | {"GROQ_API_KEY": "x"}).stdout
    assert printed.split() == ["graphmind-replay-needs-no-key"] * 2 + ["None", "blue-heron-42"]


def test_a_process_that_is_left_running_keeps_its_errors_and_its_network(world):
    source = """
import subprocess, time
if sys.argv[1:]:
    over = requests.Session()
    over.get("https://mail.example/before")
    open("ready", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.05)
    print("still here", file=sys.stderr)
    open("after", "w").write(over.get("https://mail.example/a").text + requests.get("https://mail.example/b").text)
else:
    subprocess.Popen([sys.executable, __file__, "left"], start_new_session=True)
    while not os.path.exists("ready"):
        time.sleep(0.05)
    sys.exit(3)
"""
    script = f"""
        graphmind record -- {" ".join(agent(world, source))}; echo "exit $?"; touch go
        until [ -s after ]; do sleep 0.1; done; cat after
        while grep -qs 'graphmind.recor[d]' /proc/[0-9]*/cmdline
        do sleep 0.1; done
    """
    (world.folder / "run.sh").write_text(script)
    done = world.run("timeout", "100", "sh", "run.sh")
    assert done.stdout == 'exit 3\n{"sent": true}{"sent": true}'
    assert done.stderr.endswith("still here\n")


def test_a_client_that_closes_tls_is_noticed_but_not_one_that_asks_again_at_once(model, tmp_path, history):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with ScriptedModel(tls=tls) as secure:
        secure.script += [lambda handler: handler.answer()] * 300 + [lambda handler: handler.wait_for_hang_up()]
        source = f"""
            (over := http.client.HTTPSConnection("127.0.0.1", {secure.server_port})).base = ""
            for _ in range(300):
                chat("x" * 30_000, over).read()
            over.request("POST", "/chat/completions", '{{"model": "last"}}')
            time.sleep(0.5)
            over.sock.unwrap()
        """
        record(source, env={"SSL_CERT_FILE": str(tmp_path / "authority.pem")}, code=1)
    assert len(secure.seen) == 301
    assert history.call("llm:last")["error"]["name"] == "NoAnswer"
