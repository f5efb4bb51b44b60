import inspect
import subprocess
import sys

import pytest

import graphmind
from tests.support import eventually


def test_three_added_lines_are_enough_for_find_errors(db, agents, history):
    agent = agents.start("""
        import graphmind
        graphmind.configure(app="shop")

        @graphmind.tool
        def issue_refund(order, amount):
            raise ValueError(f"{amount} is too much for {order}")

        issue_refund("ORD-1", amount=900)
    """)
    _, complaints = agents.finish(agent, code=1, quiet=False)
    assert complaints.endswith("ValueError: 900 is too much for ORD-1\n")
    assert history.errors() == [("tool:issue_refund", "ValueError", "900 is too much for ORD-1")]
    assert history.run()["app"] == "shop"
    assert history.run()["status"] == "error"
    assert history.run()["source"] == "live"
    call = history.call("tool:issue_refund")
    assert call["input"] == {"order": "ORD-1", "amount": 900}
    assert "in issue_refund" in call["error"]["stack"]
    assert "decorator.py" not in call["error"]["stack"]


def test_blocks_and_tools_nest_and_a_handled_failure_leaves_the_run_ok(agents, history):
    run_id = agents.run("""
        import graphmind
        graphmind.configure(app="shop")

        class Orders:
            @graphmind.tool(name="findOrder")
            def find(self, id, *more, **options):
                raise KeyError(id)

        with graphmind.run("ticket-7", input={"text": "hi"}, conversation="chat-1") as run:
            with graphmind.span("plan", kind="chain") as plan:
                with graphmind.span("draft", "llm", input=["hi"], model="gpt-4o-mini") as call:
                    call.set_usage(1000, 100, cache_read_tokens=None)
                try:
                    Orders().find(1, 2, deep=True)
                except KeyError:
                    plan.set_output("gave up")
        print(run.run_id)
    """)
    run = history.run()
    assert run["id"] == run_id
    assert run["name"] == "ticket-7"
    assert run["status"] == "ok"
    assert run["errorCount"] == 1
    assert run["conversationId"] == "chat-1"
    assert run["tokens"] == {"inputTokens": 1000, "outputTokens": 100}
    assert history.parents() == {
        "agent:shop": None,
        "chain:plan": "agent:shop",
        "llm:draft": "chain:plan",
        "tool:findOrder": "chain:plan",
    }
    assert history.nodes()["llm:draft"]["costUsd"] == pytest.approx(0.00021)
    assert history.call("chain:plan")["output"] == "gave up"
    assert history.call("tool:findOrder")["input"] == {"id": 1, "more": [2], "deep": True}


def test_concurrent_tasks_keep_their_own_runs(agents, history):
    agents.run("""
        import asyncio, graphmind

        @graphmind.tool
        async def fetch(number):
            await asyncio.sleep(0.01)
            return number

        async def handle(number):
            async with graphmind.run(str(number)):
                await asyncio.gather(fetch(number), fetch(number), asyncio.to_thread(asyncio.run, fetch(number)))

        async def main():
            await asyncio.gather(*map(handle, range(5)))

        asyncio.run(main())
    """)
    outputs = {run["name"]: [call["output"] for call in history.calls("tool:fetch", run)] for run in history.runs()}
    assert outputs == {str(number): [number] * 3 for number in range(5)}
    assert {run["app"] for run in history.runs()} == {"agent0"}


def test_threads_work_for_the_one_open_run(agents, history):
    agents.run("""
        import graphmind
        from concurrent.futures import ThreadPoolExecutor

        square = graphmind.tool(lambda number: number * number, name="square")
        with graphmind.run(), ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(square, range(2000))) == 2664667000
    """)
    assert history.nodes()["tool:square"]["executions"] == 2000


def test_generators_behave_as_their_own_and_are_current_only_while_they_run(agents, history):
    agents.run("""
        import asyncio, graphmind
        graphmind.configure(app="shop")
        inside, outside = (graphmind.tool(lambda: 1, name=name) for name in ("inside", "outside"))
        closed = []

        @graphmind.tool
        def echo():
            with graphmind.span("block"):
                try:
                    heard = yield "a"
                    inside()
                    yield heard
                except KeyError:
                    yield "c"
            return "done"

        @graphmind.tool
        async def count():
            try:
                for number in range(9):
                    yield number
            finally:
                await asyncio.sleep(0)
                closed.append(number)

        async def main():
            assert [number async for number in count()] == list(range(9))
            global dropped
            dropped = count()
            await anext(dropped)

        with graphmind.run():
            talk = echo()
            assert next(talk) == "a"
            outside()
            assert talk.send("b") == "b"
            assert talk.throw(KeyError()) == "c"
            try:
                next(talk)
            except StopIteration as stop:
                assert stop.value == "done"
            asyncio.run(main())
        assert closed == [8, 0]
    """)
    parents = history.parents()
    assert parents["tool:inside"] == "custom:block"
    assert parents["tool:outside"] == "agent:shop"
    assert history.call("tool:echo")["output"] == "abc"
    assert [(call["status"], call["output"]) for call in history.calls("tool:count")] == [
        ("ok", list(range(9))),
        ("ok", [0]),
    ]


def test_a_decorated_function_keeps_its_signature_and_its_sort():
    def plain(order: str, amount: int = 5) -> dict:
        """Refunds an order."""

    async def coroutine(): ...

    def generator():
        yield

    async def async_generator():
        yield

    wrapped = graphmind.tool(plain)
    assert wrapped.__name__ == "plain"
    assert wrapped.__doc__ == "Refunds an order."
    assert inspect.signature(wrapped) == inspect.signature(plain)
    assert inspect.iscoroutinefunction(graphmind.tool(coroutine))
    assert inspect.isgeneratorfunction(graphmind.tool(generator))
    assert inspect.isasyncgenfunction(graphmind.tool(async_generator))


def test_values_are_copied_at_the_call_whatever_they_are(agents, history):
    agents.run("""
        import collections, dataclasses, datetime, decimal, enum, pathlib, graphmind

        class Hostile:
            def __repr__(self): raise RuntimeError("no")

        class Plain: ...

        @dataclasses.dataclass
        class Login:
            user: str
            pin: str = dataclasses.field(repr=False)

        @graphmind.tool
        def take(**values):
            values["changed"].append("later")
            return next(values["iterator"])

        cycle = [1]
        cycle.append(cycle)
        assert take(
            changed=["first"], cycle=cycle, hostile=Hostile(), plain=Plain(), login=Login("ann", "1234"),
            iterator=iter([7]), numbers=(float("nan"), 10**5000, decimal.Decimal("1.50"), 2**70), keys={(1, 2): {3, 1}},
            text=["\\ud83d\\0", b"bytes", b"\\xff", pathlib.PurePosixPath("/a"), datetime.date(2026, 1, 2)],
            point=collections.namedtuple("Point", "x y")(1, enum.Enum("Side", {"LEFT": "left"}).LEFT),
            api_key="hunter2hunter2",
        ) == 7
    """)
    assert history.call("tool:take")["input"] == {
        "changed": ["first"],
        "cycle": [1, "<cycle>"],
        "hostile": "<unprintable Hostile>",
        "plain": "<__main__.Plain object>",
        "login": {"user": "ann"},
        "iterator": "<list_iterator object>",
        "numbers": ["nan", "<int of 16,610 bits>", "1.50", 2**70],
        "keys": {"[1, 2]": [1, 3]},
        "text": ["\ufffd\0", "bytes", "<1 bytes>", "/a", "2026-01-02"],
        "point": {"x": 1, "y": "left"},
        "api_key": "[redacted]",
    }


@pytest.mark.parametrize(
    "value", ["'word ' * 40_000_000", "functools.reduce(lambda a, _: [a, a], range(60), 0)", "[0] * 20_000_000"]
)
def test_a_huge_argument_is_cut_and_marked(agents, history, value):
    agents.run(f"""
        import functools, graphmind
        assert graphmind.tool(lambda value: "fine", name="take")({value}) == "fine"
    """)
    call = history.call("tool:take")
    assert call["output"] == "fine"
    assert call["input"]["preview"].startswith('{"truncated":true,"note":"Cut when it was recorded')


def test_exceptions_reach_the_host_unchanged(agents, history):
    agents.run("""
        import random, sys, graphmind

        class Mute(Exception):
            def __str__(self): raise TypeError

        @graphmind.tool
        def fail(error):
            raise error

        @graphmind.tool
        def recurse():
            recurse()

        random.seed(1)
        for error in Mute(), SystemExit(0), SystemExit(3), StopIteration(), type("GraphInterrupt", (Exception,), {})():
            with graphmind.run(type(error).__name__ + str(error.args)):
                try:
                    fail(error)
                except BaseException as caught:
                    assert caught is error and caught.__context__ is None
        assert random.random() == random.Random(1).random()
        sys.setrecursionlimit(120)
        for call, expected in (recurse, RecursionError), (fail, TypeError):
            try:
                call()
            except expected:
                print(expected.__name__)
    """)
    named = {run["name"]: history.call("tool:fail", run)["status"] for run in history.runs() if "(" in run["name"]}
    assert named == {
        "Mute()": "error",
        "SystemExit(0,)": "ok",
        "SystemExit(3,)": "error",
        "StopIteration()": "error",
        "GraphInterrupt()": "ok",
    }


def test_a_run_and_its_streamed_output_show_while_it_runs(db, agents, history):
    agent = agents.start("""
        import graphmind
        with graphmind.run(), graphmind.span("answer", "llm") as call:
            for piece in "Hel", "lo":
                call.add_output(piece)
                input()
    """)
    for expected in "Hel", "Hello":
        eventually(lambda: history.runs() and history.nodes().get("llm:answer"))
        eventually(lambda expected=expected: history.call("llm:answer")["output"] == expected)
        assert history.run()["status"] == "running"
        print(file=agent.stdin, flush=True)
    agents.finish(agent)
    assert history.run()["status"] == "ok"
    assert history.call("llm:answer")["output"] == "Hello"


def test_disabled_it_records_nothing_and_starts_nothing(agents, tmp_path):
    source = """
        import threading, graphmind
        graphmind.configure(app="shop", tracing=True)
        assert graphmind.tool(len)("ab") == 2
        with graphmind.run() as run, graphmind.span("plan") as span:
            span.set_output(1), span.add_output(1), span.set_usage(1, 1)
        print(run.run_id, graphmind.flush(), threading.active_count())
    """
    assert agents.run(source, env={"GRAPHMIND_DISABLED": "1"}) == "None True 1"
    assert not (tmp_path / "runs.db").exists()


def test_importing_the_package_loads_no_library():
    code = "import sys, graphmind; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"msgspec", "sqlite3", "opentelemetry", "mcp", "click"} & set(loaded)


def test_a_plain_function_s_call_lasts_until_the_coroutine_or_generator_that_it_returns_ends(agents, history):
    printed = agents.run("""
        import asyncio, graphmind
        graphmind.configure(app="shop")
        inside = graphmind.tool(lambda: 1, name="inside")

        async def refund():
            inside()
            raise ValueError("declined")

        async def letters():
            yield "a"

        async def main():
            pending = graphmind.tool(lambda: refund(), name="refund")()
            graphmind.tool(lambda: 1, name="between")()
            print(await asyncio.gather(pending, return_exceptions=True))
            print([letter async for letter in graphmind.tool(lambda: letters(), name="letters")()])
            asyncio.create_task(graphmind.tool(lambda: refund(), name="cancelled")()).cancel()

        with graphmind.run():
            asyncio.run(main())
            print(list(graphmind.tool(lambda: (number for number in (1, 2)), name="numbers")()))
            own = (number for number in ())
            print(graphmind.tool(lambda given: given, name="same")(own) is own)
    """)
    assert printed.splitlines() == ["[ValueError('declined')]", "['a']", "[1, 2]", "True"]
    assert history.errors() == [("tool:refund", "ValueError", "declined")]
    assert history.parents()["tool:inside"] == "tool:refund"
    assert history.parents()["tool:between"] == "agent:shop"
    assert history.call("tool:letters")["output"] == "a"
    assert history.call("tool:numbers")["output"] == [1, 2]
    assert history.call("tool:cancelled")["status"] == "aborted"


def test_wrong_arguments_fail_at_the_call_of_every_sort_of_function_and_are_recorded(agents, history):
    printed = agents.run("""
        import graphmind

        def generator(order):
            yield

        async def async_generator(order):
            yield

        async def coroutine(order): ...

        for function in generator, async_generator, coroutine:
            try:
                graphmind.tool(function)(colour=1)
            except TypeError as error:
                print(error)
    """)
    names = "generator", "async_generator", "coroutine"
    assert printed.splitlines() == [f"{name}() got an unexpected keyword argument 'colour'" for name in names]
    assert {error[:2] for error in history.errors()} == {(f"tool:{name}", "TypeError") for name in names}


def test_a_decorated_coroutine_function_serves_wherever_a_function_does(agents):
    agents.run("""
        import asyncio, contextlib, copy, functools, inspect, pickle, typing, graphmind, pydantic

        @graphmind.tool
        async def double(number: int = 1) -> int:
            "Doubles."
            return 2 * number

        class Shop:
            @graphmind.tool
            async def name(self):
                return type(self).__name__

        @contextlib.contextmanager
        @graphmind.tool
        def opened():
            yield "open"

        assert inspect.isfunction(double) and asyncio.iscoroutinefunction(double)
        assert inspect.iscoroutinefunction(Shop().name)
        assert pickle.loads(pickle.dumps(double)) is copy.deepcopy(double) is double
        assert typing.get_type_hints(double) == {"number": int, "return": int}
        assert inspect.getdoc(double) == "Doubles." and inspect.getsource(double).startswith("@graphmind")
        assert asyncio.run(pydantic.validate_call(double)("2")) == 4
        assert asyncio.run(graphmind.tool(functools.partial(double, 3))()) == 6
        assert asyncio.run(Shop().name()) == "Shop"
        with opened() as state:
            assert state == "open"
    """)


def test_a_model_call_takes_its_model_and_usage_from_the_response_and_counts_them_once(agents, history):
    agents.run("""
        import graphmind
        usage = {"input_tokens": 10, "output_tokens": 5}
        response = {"type": "message", "model": "claude-sonnet-4-5", "content": [], "usage": usage}

        @graphmind.tool(kind="llm")
        def stream():
            yield {"type": "message_start", "message": response}
            yield {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 7}}

        with graphmind.run() as run, graphmind.span("around") as around:
            around.set_output(graphmind.tool(lambda: response, name="ask", kind="llm")())
            list(stream())
            with graphmind.span("own", "llm", model="mine") as call:
                call.set_usage(1, 1)
                call.set_output(response)
            run.set_output(response)
    """)
    assert history.call("llm:ask")["model"] == "claude-sonnet-4-5"
    assert history.call("llm:stream")["usage"] == {"inputTokens": 10, "outputTokens": 7}
    assert history.call("llm:own")["model"] == "mine"
    assert history.run()["tokens"] == {"inputTokens": 21, "outputTokens": 13}
