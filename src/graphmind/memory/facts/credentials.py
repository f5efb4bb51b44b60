"""Credentials in facts, by the rules that mask them in runs. The rules load on first use: most reads need none."""

from collections.abc import Collection, Iterable
from typing import TypeVar, cast

from graphmind.errors import InputError
from graphmind.memory.limits import quoted
from graphmind.text.patterns import deferred
from graphmind.text.wording import listed

T = TypeVar("T")

HOW_TO_PURGE = "run `graphmind memory purge --credentials`"
_UNLIKE_A_WORD = deferred(r"(?s).{16,}|(?=.*\d)(?=.*[A-Za-z]).{6,}")


def found_in(texts: Iterable[str]) -> list[str]:
    """Returns the texts that hold a credential, with the credential masked."""
    from graphmind.redaction import mask_text

    return [masked for text in texts if (masked := mask_text(text)) != text]


def masked(text: str) -> str:
    return (found_in([text]) or [text])[0]


def unmasked(texts: Iterable[str], facts: Collection[str]) -> list[str]:
    """Returns the texts, with each that is the masked form of some of the facts replaced by those."""
    from graphmind.redaction import MASK

    found = []
    for text in texts:
        is_masked = MASK in text and text not in facts
        found += [fact for fact in facts if is_masked and masked(fact) == text] or [text]
    return list(dict.fromkeys(found))


def masked_throughout(value: T) -> T:
    """Returns an answer, or any part of one, with every credential in its texts masked."""
    if isinstance(value, dict):
        return cast(T, {key: masked_throughout(each) for key, each in value.items()})
    if isinstance(value, list):
        return cast(T, [masked_throughout(each) for each in value])
    return cast(T, masked(value)) if isinstance(value, str) else value


def secrets_in(texts: Iterable[str]) -> set[str]:
    """Returns the credentials themselves."""
    from graphmind.redaction import credentials_in

    return {secret for text in texts if found_in([text]) for secret in credentials_in(text)}


def gives_away(text: str, secret: str) -> bool:
    """Whether the text holds this secret. One that is also a word, like `postgres`, counts only as a credential."""
    return secret in text and (bool(_UNLIKE_A_WORD.fullmatch(secret)) or secret in secrets_in([text]))


def hiding(text: str, secrets: Iterable[str]) -> str:
    from graphmind.redaction import MASK

    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def refuse(texts: Iterable[str], *, is_undo: bool = False) -> None:
    if found := shown(texts):
        advice = "Say where it is kept instead, such as the name of its variable."
        if is_undo:
            advice = f"To undo the rest, first {HOW_TO_PURGE}."
        raise InputError(f"Not remembered, since this holds a credential: {found}. {advice} Nothing was changed.")


def shown(texts: Iterable[str]) -> str:
    """Returns the texts that hold a credential, masked and listed for a message. It is empty if none does."""
    return listed([*map(quoted, found_in(dict.fromkeys(texts)))])
