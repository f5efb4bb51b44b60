"""Telling of trouble on standard error, which assistants only log."""

import os


def warn(trouble: object) -> None:
    printable = "".join(each if each.isprintable() else " " for each in str(trouble)[:1000])
    os.write(2, f"graphmind hook: {printable}\n".encode())
