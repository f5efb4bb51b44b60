"""A scripted internet, in a network namespace of its own: the providers under their real names, and a tool's services.

    world = World(tmp_path)
    world.run("graphmind", "record", "--", "python", "agent.py")
    world.seen                      # what reached a server
    world.run(..., servers=False)   # no server, and no name can be looked up

A command gets an empty environment, made-up keys and a new home, and can reach nothing else.
"""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import trustme

from tests.replay.internet import HOSTS
from tests.support import ROOT


class World:
    def __init__(self, folder):
        self.folder = folder
        self._unshare = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        self._unshare += ["--map-root-user"] if os.geteuid() else []
        if subprocess.run(["sh", "-c", f"{' '.join(self._unshare)} ip link"], capture_output=True).returncode:
            pytest.skip("needs Linux with iproute2, and the right to make namespaces")
        for name, hosts in ("public", HOSTS[:-1]), ("private", HOSTS[-1:]):
            authority = trustme.CA()
            authority.cert_pem.write_to_path(folder / f"{name}.pem")
            authority.issue_cert(*hosts).private_key_and_cert_chain_pem.write_to_path(folder / f"{name}-server.pem")
        (folder / "www").mkdir()
        roots = "SSL_CERT_FILE REQUESTS_CA_BUNDLE AWS_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS".split()
        self.env = dict.fromkeys(roots, str(folder / "public.pem")) | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "GRAPHMIND_DB": os.environ["GRAPHMIND_DB"],
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def seen(self):
        """What reached a server during the last command."""
        return [json.loads(line) for line in (self.folder / "seen.jsonl").read_text().splitlines()]

    def urls(self):
        return [each["url"] for each in self.seen]

    def run(self, *command, env=None, code=0, servers=True):
        inside = f"import sys; sys.path.insert(0, {str(ROOT)!r}); "
        inside += "from tests.replay.internet import main; main(*sys.argv[1:])"
        done = subprocess.run(
            [*self._unshare, sys.executable, "-c", inside, "on" if servers else "", *map(str, command)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=280,
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert 'File "' + str(ROOT / "src/graphmind/proxy/http") not in done.stderr, done.stderr
        return done

    def script(self, source, name="agent.py"):
        """Returns the command that runs this code."""
        (self.folder / name).write_text(textwrap.dedent(source), "utf-8")
        return ["python" if name.endswith(".py") else "node", name]

    def record(self, *command, options=(), **more):
        return self.run("graphmind", "record", *options, "--", *command, **more)

    def replay(self, run, *command, options=(), **more):
        return self.run("graphmind", "replay", run, *options, "--", *command, **more)
