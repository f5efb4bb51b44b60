"""Imports the product, then forks for each `stand_in.py` that connects, until its standard input ends."""

import atexit
import gc
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from stand_in import circumstances

# Importing these reads variables or changes a process's behaviour, so each fork imports them for itself.
LEFT_TO_FORKS = [
    "graphmind.__main__",
    "graphmind.proxy.preload",
    "graphmind.pytest_plugin",
    "graphmind.record.process",
    "graphmind.record.recorded_tools",
    "opentelemetry.sdk",
    "psycopg",
]
# The product imports these only where it needs them.
LIBRARIES = [
    "ctypes",
    "dotenv",
    "filelock",
    "genai_prices.data",
    "numpy",
    "python_socks.sync",
    "rich.table",
    "trustme",
    "truststore",
]


def import_product():
    sys.modules.update(dict.fromkeys(LEFT_TO_FORKS))
    for module in pkgutil.walk_packages(import_module("graphmind").__path__, "graphmind."):
        # What fails here is imported again by the fork that needs it.
        with suppress(Exception):
            import_module(module.name)
    for name in *LIBRARIES, "unittest.mock":
        import_module(name)
    for name in LEFT_TO_FORKS:
        del sys.modules[name]
    deferred = type(import_module("graphmind.text.patterns").deferred(""))
    for pattern in [each for each in gc.get_objects() if type(each) is deferred]:
        pattern.search("")  # Compiles it.


def serve(listener):
    """Returns a request in each fork, and exits in the parent."""
    own, forks = circumstances(), {}
    while True:
        watched = [0, listener, *forks, *(caller for _, caller in forks.values())]
        ready = select.select(watched, [], [])[0]
        if 0 in ready:
            for pid, _ in forks.values():
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        for handle, (pid, caller) in list(forks.items()):
            if handle in ready:
                with caller, suppress(ConnectionError):
                    caller.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(handle)
                del forks[handle]
            elif caller in ready:
                os.kill(pid, signal_from(caller))
        if listener not in ready:
            continue
        caller, _ = listener.accept()
        if not (files := socket.recv_fds(caller, 1, 5)[1]):
            caller.close()
            continue
        callers_pid, theirs, variables, arguments = marshal.loads(os.pread(files[4], os.fstat(files[4]).st_size, 0))
        with suppress(ConnectionError):
            caller.send(b"accepted" if theirs == own else b"refused")
        if theirs != own:
            Path(str(callers_pid)).unlink(missing_ok=True)
            caller.close()
        elif pid := os.fork():
            forks[os.pidfd_open(pid)] = pid, caller
        else:
            Path(str(callers_pid)).write_text(str(os.getpid()))
            for each in listener, caller, *(other for _, other in forks.values()):
                each.close()
            for number in range(3):
                os.dup2(files[number], number)
            os.fchdir(files[3])
            for number in *files, *forks:
                os.close(number)
            return variables, arguments
        for number in files:
            os.close(number)


def signal_from(caller):
    """A caller that is gone was killed."""
    with suppress(ConnectionError):
        if sent := caller.recv(1):
            return sent[0]
    return signal.SIGKILL


def run(option, program, *arguments):
    """Returns the exit code, as Python would."""
    sys.argv, sys.path[0] = [option, *arguments], str(Path.cwd())
    try:
        if option == "-m":
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            exec(program, {"__name__": "__main__"})
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def end():
    """Saves taking every module apart. As the first exit handler, it runs last."""
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    code = 1
    atexit.register(end)
    listener = socket.socket(fileno=int(sys.argv[1]))
    gc.disable()
    import_product()
    gc.freeze()
    gc.enable()
    # The end of the output says that it is ready.
    for number in 1, 2:
        os.dup2(0, number)
    variables, arguments = serve(listener)
    os.environb.clear()
    os.environb.update(variables)
    code = run(*arguments)
