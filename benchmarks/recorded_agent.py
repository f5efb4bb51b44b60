"""What `recording.py` times. It runs under this package and under `graphmind-ai`, which has the same names."""

import json
import statistics
import sys
import time

import graphmind

MESSAGES = [{"role": "user", "content": f"Message {number}. " + "Where is my order? " * 20} for number in range(20)]
ROWS = [{"id": number, "status": "shipped", "total": 84.5, "paid": True} for number in range(50)]

instance = graphmind.configure(app="benchmark")
if instance is not None and instance.enabled:
    assert instance.ready(10), "graphmind-ai did not attach"


def small(number, order="ORD-1042"):
    return {"order": order, "amount": number}


def large(number, messages):
    return ROWS


def spaced(function, calls, *more):
    """The median of calls that are a millisecond apart, as an agent's are at the least."""
    times = []
    for number in range(calls):
        began = time.perf_counter()
        function(number, *more)
        times.append(time.perf_counter() - began)
        time.sleep(0.001)
    return statistics.median(times)


def looped(function, calls):
    """The mean in a loop of nothing else, where the caller also pays for the background thread's work."""
    began = time.perf_counter()
    for number in range(calls):
        function(number)
    return (time.perf_counter() - began) / calls


def memory(function, calls):
    import psutil

    sizes = []
    for _ in range(10):
        for _ in range(calls // 10_000):
            with graphmind.run("memory"):
                looped(function, 1000)
        sizes.append(psutil.Process().memory_info().rss)
    return sizes


def busy(function, calls):
    """The time at which a run begins whose code then never waits."""
    with graphmind.run("busy"):
        print(time.time(), flush=True)
        for number in range(calls):
            function(number)
            sum(range(500_000))
            until = time.monotonic() + 0.01
            while time.monotonic() < until:
                pass


measure, calls = sys.argv[1], int(sys.argv[2])
recorded = graphmind.tool(small)
if measure in ("memory", "busy"):
    result = {"memory": memory, "busy": busy}[measure](recorded, calls)
else:
    with graphmind.run(measure):
        if measure == "small":
            result = spaced(recorded, calls)
        elif measure == "large":
            result = spaced(graphmind.tool(large), calls, MESSAGES)
        else:
            result = looped(recorded, calls) - looped(small, calls)
print(json.dumps(result))
