"""Printing figures beside their targets."""

import time
from collections.abc import Callable


class Report:
    def __init__(self) -> None:
        self.missed = False

    def figure(self, what: str, value: str, target: str = "", met: bool = True) -> None:
        self.missed |= bool(target) and not met
        verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
        print(f"{what}: {value}{verdict}", flush=True)


def seconds(action: Callable[..., object], *arguments: object, **named: object) -> float:
    began = time.perf_counter()
    action(*arguments, **named)
    return time.perf_counter() - began
