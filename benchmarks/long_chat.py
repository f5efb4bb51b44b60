"""What a page of a conversation costs at 500 turns, against 50: python -m benchmarks.long_chat

Figures are the least processor time of several rounds, in which the two conversations take turns. A first page is asked
of a workspace that has read nothing yet. The others are reached by `nextOffset`, as an assistant would.
"""

import json
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.report import Report
from graphmind.runs.queries.refresh import refresh
from graphmind.text import jsontext
from tests.runs.desk import Desk
from tests.spans import agent, llm, tool

SHORT, LONG = 50, 500
TOOL_CALLS = 4
ROUNDS = 3
TARGET = 1.5


def record(desk: Desk, turns: int) -> None:
    """Each turn reads some source files. As in an assistant's chat, a call's input is only what is new to the model."""
    code = Path(sysconfig.get_path("stdlib"), "argparse.py").read_text("utf-8")
    for turn in range(turns):
        own = {"trace": f"{turns}-{turn}", "attributes": {"gen_ai.conversation.id": str(turns)}}
        start, new = 100 * turn, [{"role": "user", "content": f"Look into case {turn}."}]
        spans = []
        for step in range(TOOL_CALLS):
            at, id, arguments = start + 10 * step, f"{turn}-{step}", {"file": f"part_{turn}_{step}.py"}
            text = code[(place := (turn * TOOL_CALLS + step) * 37) : place + 6000]
            asks = {"id": id, "function": {"name": "read", "arguments": json.dumps(arguments)}}
            spans += [
                llm(f"m{step}", start=at + 1, input=new, output=[{"role": "assistant", "tool_calls": [asks]}], **own),
                tool(f"t{step}", start=at + 5, name="read", input=arguments, output=text, **own),
            ]
            new = [{"role": "tool", "tool_call_id": id, "content": text}]
        answer = f"Case {turn} is settled."
        last = llm("last", start=start + 80, input=new, output=[{"role": "assistant", "content": answer}], **own)
        desk.send(agent("root", start=start, end=start + 90, output=answer, trace=own["trace"]), *spans, last)


def spent(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return time.process_time() - began


def measure(db: Path, turns: int) -> dict[str, float]:
    with Desk(db) as desk:
        desk.ask("list_runs")
        ask = partial(desk.ask, "get_transcript", conversationId=str(turns))
        offset, pages = 0, []
        while offset is not None:
            began = time.process_time()
            offset = ask(offset=offset).get("nextOffset")
            pages.append(time.process_time() - began)
        times = {"get_transcript, the first page": pages[0], "get_transcript, the mean of all pages": fmean(pages)}
        times["the viewer's first page"] = spent(lambda: jsontext.encode(desk.workspace.runs.conversation(str(turns))))
    return times


def main() -> None:
    report = Report()
    with tempfile.TemporaryDirectory() as folder:
        with Desk(db := Path(folder, "runs.db")) as desk:
            record(desk, SHORT)
            record(desk, LONG)
            refresh(desk.store)
        rounds = [{turns: measure(db, turns) for turns in (SHORT, LONG)} for _ in range(ROUNDS)]
    for what in rounds[0][SHORT]:
        short, long = (min(each[turns][what] for each in rounds) for turns in (SHORT, LONG))
        figure = f"{1000 * short:.0f} ms at {SHORT} turns, {1000 * long:.0f} ms at {LONG}, {long / short:.2f}x"
        report.figure(what, figure, f"{TARGET}x" if "get_transcript" in what else "", long <= TARGET * short)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
