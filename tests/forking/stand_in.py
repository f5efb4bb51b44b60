"""stand_in.py SOCKET ARGUMENTS: has `parent.py` run `python ARGUMENTS`, passes signals on, and ends as that does."""

# `signal` and `socket` would take as long to import as all the rest takes to run.
import _signal
import _socket
import marshal
import os
import sys

# Python reads these as it starts.
_READ_AT_START = b"PYTHON", b"LANG", b"LC_", b"TZ"


def circumstances():
    """What a fork cannot take over from its caller."""
    variables = {name: value for name, value in os.environb.items() if name.startswith(_READ_AT_START)}
    namespaces = [os.stat(f"/proc/self/ns/{kind}").st_ino for kind in ("net", "mnt")]  # noqa: PTH116
    return variables, namespaces, os.geteuid(), [os.isatty(number) for number in range(3)]


def main(address, *arguments):
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    connection.connect(address)
    request = os.getpid(), circumstances(), dict(os.environb), arguments
    files = 0, 1, 2, os.open(".", os.O_PATH), os.memfd_create("request")
    os.write(files[-1], marshal.dumps(request))
    rights = b"".join(number.to_bytes(4, sys.byteorder) for number in files)
    connection.sendmsg([b"?"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    if connection.recv(16) == b"refused":
        os.execv(sys.executable, [sys.executable, *arguments])
    for number in _signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP:
        _signal.signal(number, lambda number, _: connection.send(bytes([number])))
    os.closerange(0, 3)
    code = int(connection.recv(16))
    if code < 0:
        if code != -_signal.SIGKILL:
            _signal.signal(-code, _signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
