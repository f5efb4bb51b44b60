"""Credentials in facts, by the rules that mask them in runs. The rules load on first use: most reads need none."""

from collections.abc import Iterable
from typing import TypeVar, cast

from graphmind.errors import InputError
from graphmind.memory.limits import listed, quoted

T = TypeVar("T")


def found_in(texts: Iterable[str]) -> list[str]:
    """Returns the texts that hold a credential, with the credential masked."""
    from graphmind.redaction import mask_text

    return [masked for text in texts if (masked := mask_text(text)) != text]


def masked(text: str) -> str:
    return (found_in([text]) or [text])[0]


def masked_throughout(value: T) -> T:
    """Returns an answer, or any part of one, with every credential in its texts masked."""
    if isinstance(value, dict):
        return cast(T, {key: masked_throughout(each) for key, each in value.items()})
    if isinstance(value, list):
        return cast(T, [masked_throughout(each) for each in value])
    return cast(T, masked(value)) if isinstance(value, str) else value


def refuse(texts: Iterable[str]) -> None:
    if found := shown(texts):
        raise InputError(
            f"Not remembered, since this holds a credential: {found}. "
            "Say where it is kept instead, such as the name of its variable. Nothing was changed."
        )


def shown(texts: Iterable[str]) -> str:
    """Returns the texts that hold a credential, masked and listed for a message. It is empty if none does."""
    return listed([*map(quoted, found_in(texts))])


def warning(stored: Iterable[str], retired: Iterable[str]) -> str | None:
    purge = "run `graphmind memory purge --matching TEXT` with a part of it"
    if found := shown(stored):
        return f"This puts a credential in the memory's file, which may be committed: {found}. Delete it, then {purge}."
    if found := shown(retired):
        return f"A retired fact stays in the memory's file, and this holds a credential: {found}. To erase it, {purge}."
    return None
