"""Warnings on standard error. Assistants log them, and do not show them to the model."""

import os


def warn(problem: object) -> None:
    printable = "".join(each if each.isprintable() else " " for each in str(problem)[:1000])
    os.write(2, f"graphmind hook: {printable}\n".encode())
