"""What runs inside a `World`: its servers, and then the command. It starts once a command, so it imports little."""

import json
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.replay import other_apis, scripted_model
from tests.replay.scripted_model import ANSWER

PROVIDERS = (
    "api.openai.com api.anthropic.com generativelanguage.googleapis.com api.groq.com api.mistral.ai "
    "bedrock-runtime.us-east-1.amazonaws.com"
).split()
# The last has a certificate from an authority that only `private.pem` names.
HOSTS = [*PROVIDERS, "gateway.example", "mail.example", "files.example", "proxy.example", "private.example"]
HTTP_PROXY, HTTPS_PROXY, SOCKS_PROXY, SMTP, OLLAMA = 3128, 3129, 1080, 25, 11434


def note(url, **details):
    with Path("seen.jsonl").open("a") as log:
        log.write(json.dumps({"url": url, **details}) + "\n")


class Service(scripted_model.Handler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        host, path = self.headers["host"].partition(":")[0], self.path.partition("?")[0]
        note(host + path, method=self.command, headers=dict(self.headers), body=self.body.decode(errors="replace"))
        if self.headers.get("upgrade") == "websocket":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
            self.wfile.write(self.rfile.read(4).upper())
            self.die()
        elif host == "files.example":
            self.send_file(Path("www", path.lstrip("/"), "index.html" if path.endswith("/") else ""))
        elif host in ("mail.example", "private.example"):
            self.reply(200, {"sent": True}, {"set-cookie": "session=cookie-of-the-mail-service", "x-queue": "7"})
        elif api := next((api for ending, api in other_apis.APIS.items() if path.endswith(ending)), None):
            api(self, json.loads(self.body))
        elif b'"background":true' in self.body or "/responses/resp_" in path:
            self.background()
        elif steps := self.server.steps:
            self.assistant(path, steps)
        else:
            self.answer()

    do_GET = do_HEAD = do_POST

    def send_file(self, file):
        kind = {".html": "text/html", ".json": "application/json"}.get(file.suffix, "application/octet-stream")
        self.reply(*((200, file.read_bytes()) if file.is_file() else (404, b"")), {"content-type": kind})

    def background(self):
        """The answer is ready at the second poll."""
        if self.command == "POST":
            self.server.polls, self.server.response = 0, scripted_model.responses(ANSWER, [], {})[0]
        self.server.polls += self.command == "GET"
        waiting = {} if self.server.polls > 1 else {"status": "queued", "output": [], "usage": None}
        self.reply(200, self.server.response | {"background": True} | waiting)

    def assistant(self, path, steps):
        from tests.assistants.scripted_model import APIS

        if (api := next((api for ending, api in APIS.items() if path.endswith(ending)), None)) is None:
            return self.reply(404, {"error": {"message": "No such path."}})
        request = json.loads(self.body)
        self.begin()
        # Codex's own models run commands from a script.
        runs_scripts = b'"additional_tools"' in self.body
        step = next(steps, {"text": "Done."}) if request.get("tools") or runs_scripts else {"text": "Done."}
        for event in api(request, step):
            if runs_scripts and "shell" in step and (item := event.get("item")):
                script = f"text(await tools.exec_command({item.pop('arguments')}))"
                item |= {"type": "custom_tool_call", "name": "exec", "input": script}
            self.event(event)
        return self.end()


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 mail.example\r\n")
        for line in self.rfile:
            note("smtp", line=line.decode().strip())
            self.wfile.write(b"221 Bye\r\n" if line.lower().startswith(b"quit") else b"250 OK\r\n")


class NetworkProxy(socketserver.BaseRequestHandler):
    """A company's proxy, which speaks HTTP or SOCKS 5."""

    def handle(self):
        client, first = self.request, self.request.recv(65536)
        if first.startswith(b"\x05"):
            client.sendall(b"\x05\x00")
            asked = client.recv(300)
            host, port, first = asked[5:-2].decode(), int.from_bytes(asked[-2:]), b""
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            note(f"proxy {host}:{port}")
        else:
            method, target, rest = first.decode().split(" ", 2)
            login = next((line.split()[-1] for line in rest.split("\r\n") if "proxy-authorization" in line.lower()), "")
            note(f"proxy {target}", login=login)
            if method == "CONNECT":
                (host, _, port), first = target.rpartition(":"), b""
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                host, port, first = target.split("/")[2], 80, f"{method} /{target.split('/', 3)[3]} {rest}".encode()
        with socket.create_connection((host, port)) as server:
            server.sendall(first)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if source is client else client).sendall(data)


def listen(port, handler, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    server.gzip, server.turns, server.handle_error = True, {}, lambda *_: None
    server.steps = iter(json.loads(Path("steps.json").read_text())) if Path("steps.json").exists() else None
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def main(servers, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    Path("seen.jsonl").write_text("")
    Path("hosts").write_text(" ".join(["127.0.0.1 localhost", *(HOSTS if servers else [])]) + "\n")
    # With no DNS, not even a look-up is sent anywhere.
    Path("nsswitch.conf").write_text("hosts: files\npasswd: files\ngroup: files\n")
    Path("resolv.conf").write_text("nameserver 127.0.0.1\n")
    for name in "hosts", "nsswitch.conf", "resolv.conf":
        subprocess.run(["mount", "--bind", name, f"/etc/{name}"], check=True)
    if servers:
        public, private = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        public.load_cert_chain("public-server.pem")
        private.load_cert_chain("private-server.pem")
        public.sni_callback = lambda sock, name, _: setattr(sock, "context", private if name == HOSTS[-1] else public)
        for port, handler, tls in [
            (443, Service, public),
            (80, Service, None),
            (OLLAMA, Service, None),
            (SMTP, Mail, None),
            (HTTP_PROXY, NetworkProxy, None),
            (HTTPS_PROXY, NetworkProxy, public),
            (SOCKS_PROXY, NetworkProxy, None),
        ]:
            listen(port, handler, tls)
    sys.exit(subprocess.call(command))
