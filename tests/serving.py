"""A real `graphmind serve` in a process of its own."""

import http.client
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import namedtuple
from unittest import mock
from urllib.parse import parse_qs, urlsplit

from tests import forking
from tests.support import DATA

Reply = namedtuple("Reply", "status headers body")


def routes():
    """All that a server with a token has."""
    from graphmind.web.access import Access
    from graphmind.web.app import Options, create_app
    from graphmind.web.viewer.debug import Debugger
    from graphmind.workspace import Workspace

    with mock.patch.dict(os.environ, GRAPHMIND_TOKEN="any"):
        workspace = Workspace()
        return create_app(
            workspace, Access("127.0.0.1"), Debugger(workspace.runs.store, workspace.database), Options()
        ).routes


def with_constants(constants, fresh=False):
    """The `graphmind` command, with other values for some modules' constants, such as a shorter time limit."""
    python = [sys.executable] if fresh else forking.python()
    if not constants:
        return [*python, "-m", "graphmind"]
    patches = "".join(f"patch({name!r}, {value!r}).start();" for name, value in constants.items())
    return [*python, "-c", f"from unittest.mock import patch; {patches} from graphmind.cli import main; main()"]


class Served:
    """`link` is the printed one, which signs a browser in; `url` is the plain address.

    A test of what the server loads, or of its memory, asks for a `fresh` interpreter in place of a fork.
    `pid` is the server's id either way.
    """

    def __init__(self, *arguments, command="serve", port=0, env=None, constants=None, opens=False, fresh=False):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        self.process = subprocess.Popen(
            [
                *with_constants(constants, fresh),
                command,
                *([] if opens else ["--no-open"]),
                "--port",
                str(port),
                *map(str, arguments),
            ],
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | (env or {}),
            text=True,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.stderr
        self.pid = forking.pid_of(self.process)
        self.port = port or urlsplit(self.link).port
        self.url = f"http://127.0.0.1:{self.port}"
        token = (env or {}).get("GRAPHMIND_TOKEN")
        self.secret = token or parse_qs(urlsplit(self.link).query)["key"][0]
        self.credentials = {"authorization": f"Bearer {self.secret}"}
        # Without a token, exporters present nothing.
        self.exporters_credentials = self.credentials if token else {}
        assert self.request("GET", "/health").status == 200

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        stderr = self.stderr
        self._errors.close()
        self.process.stdout.close()
        assert "Traceback" not in stderr, stderr

    def stop(self):
        self.process.terminate()
        self.wait(20)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()

    def send_signal(self, number):
        if self.process.poll() is None:
            os.kill(self.pid, number)

    def wait(self, seconds=None):
        return self.process.wait(seconds)

    @property
    def stderr(self):
        return os.pread(self._errors.fileno(), 1_000_000, 0).decode()

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, self.credentials if headers is None else headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def sign_in(self):
        """Later requests carry the owner's cookie."""
        link = urlsplit(self.link)
        cookie = self.request("GET", f"{link.path}?{link.query}").headers["set-cookie"]
        self.credentials = {"cookie": cookie.partition(";")[0]}

    def post(self, path, value):
        return self.request("POST", path, json.dumps(value), self.credentials | {"content-type": "application/json"})

    def tool(self, name, /, **arguments):
        reply = self.post(f"/api/tools/{name}", arguments)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)

    def send(self, body, path="/v1/traces"):
        return self.request("POST", path, body, self.exporters_credentials | {"content-type": "application/x-protobuf"})

    def send_capture(self, name):
        """Replays what a framework sent, with its own headers."""
        folder = DATA / "traces" / name
        for sent in json.loads((folder / "requests.json").read_text()):
            body = (folder / sent["file"]).read_bytes()
            headers = {"content-type": sent["content_type"], "content-encoding": sent["content_encoding"]}
            headers = {name: value for name, value in headers.items() if value} | self.exporters_credentials
            reply = self.request(
                "POST", sent["path"], iter([body[:99], body[99:]]) if sent["transfer_encoding"] else body, headers
            )
            assert reply.status == 200, reply.body
