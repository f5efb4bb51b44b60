"""What differs between any two runs and so means nothing: generated ids, clock readings and memory addresses.

A name alone seldom makes a value noise: `request_id` may be a leave request's, and `created` a count. The value must
look the part as well.
"""

import re
import string
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any, Literal

from graphmind.providers.recognize import ID_PREFIXES, is_call, is_message, is_result
from graphmind.runs.compare import paths
from graphmind.runs.compare.clock import Clock, epoch_seconds, http_date_seconds
from graphmind.runs.compare.printed import opened
from graphmind.runs.compare.results import CallNumbers, Mention
from graphmind.text import jsontext
from graphmind.text.names import UUID, is_uuid, looks_generated

BLANK = "…"

# `arguments` were chosen by a tool's caller, and a `step` is a framework's own state. Anything else is `content`.
Place = Literal["content", "arguments", "step"]
_KeyKind = Literal[
    "plumbing", "chunk id", "call id", "id", "step id", "duration", "usage", "stamp", "clock", "time", ""
]

# Keys are matched in lower case, without underscores and dashes.
_KEYS: dict[_KeyKind, re.Pattern[str]] = {
    "plumbing": re.compile(
        r"tool(?:call|use)id|(?:latency|elapsed|took)(?:ms|seconds|time)|systemfingerprint|responsemetadata"
        r"|providermetadata|.*checkpointns|traceparent|progresstoken|thoughtsignature|encryptedcontent|.+\.(?:run|trace|span)id"
        r"|clientmetadata|internalchatmessagemetadatapassthrough|walltimeseconds"
    ),
    "chunk id": re.compile(r"chunkid"),
    "call id": re.compile(r"callid"),
    "id": re.compile(
        r"(?:.*\.|x|parent|root|previous)?(?:run|request|response|trace|span|checkpoint|message|task|thread|session"
        r"|conversation|invocation|correlation|interrupt|approval|generation|tool|node|refdoc)id"
    ),
    "step id": re.compile(r"(?:|doc|document|agent|crew|flow|step|event|item|execution|workflow|parent|uu)id|uuidstr"),
    "duration": re.compile(r"duration(?:ms|seconds)?|(?:execution|response|processing)time(?:ms)?|latency|elapsed"),
    "usage": re.compile(r"(?:token|total)?usage(?:metadata)?"),
    # A stamp may be a record's, such as when an order was made. A clock reading is about the call itself.
    "stamp": re.compile(r".*timestamp|ts|created|.*(?:creat|updat|modifi)edat"),
    "clock": re.compile(
        r"now|sentat|(?:.*generat|request|receiv|start|finish|complet|end"
        r"|fetch|retriev|process|logg|record|check|access|queri|execut|issu|emitt|cach|observ)edat"
    ),
    "time": re.compile(r".*(?:time|edat|sat|date)(?:ms|ns|unix)?|updated|started|finished|expires"),
}
_RECORD_ID = re.compile(r"(?i)(?:task|message|node)_?id")
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,12})?(?:Z|[+-]\d\d:?\d\d)?"
_DATE_AND_TIME = re.compile(r"\d{4}.{0,20}\d:\d\d|\d:\d\d:\d\d.{0,20}\d{4}")
_IN_TEXT = re.compile(
    rf"""
    \b(?:
        (?:call|toolu|srvtoolu|tooluse|chatcmpl|msg|resp|req|fc|rs|lc|lc_run|run|adk|pyd_ai)[-_]{{1,2}}
            (?P<call>[A-Za-z0-9-]{{4,200}}+)(?!_|\.\w)
      | (?:duration|elapsed|latency)\w{{0,10}}\\?["']?(?:=|:\ ?)(?P<measured>\d{{1,9}}\.\d{{4,20}}(?:e-\d+)?)
      | (?P<billing>x-anthropic-billing-header:\ .{{1,500}})
      | Chunk\ ID:\ (?P<chunk>[0-9a-f]{{6}})\b
      | Wall\ time:?\ (?P<wall_time>\d{{1,6}}(?:\.\d{{1,9}})?)(?=\ seconds)
      | (?P<epoch>\d{{10}}\.\d{{1,9}})
      | id':\ '(?P<printed_call>[\w-]{{1,200}})(?=',\ 'type':\ 'function')
      | tmp(?P<temporary>[a-z0-9_]{{8}})(?<=[/\\]tmp.{{8}})\b
      | (?<=\.)[A-Z][\w$]{{1,80}}+@(?P<java_hash>[0-9a-f]{{6,8}})\b(?!\.\w)
      | attachment://(?P<attachment>{UUID})
      | at\ (?P<address>0x[0-9A-Fa-f]{{6,16}})\b
      | datetime\((?P<python_time>\d{{4}}(?:,\ \d{{1,6}}){{4,6}})
      | (?=\w{{1,50}}+\\?["']?[=:])(?P<key>\w{{0,40}}(?:id_?|Id|ID|created|_at|At|timestamp|time|fingerprint))
            \\?["']?(?:=|:\ ?)(?:UUID\()?\\?["']?(?P<value>{_ISO_TIME}|[\w-]{{1,200}}+(?:\.\d{{1,9}})?)
    )
    | (?P<time>{_ISO_TIME})
    | (?P<id_as_key>{UUID})(?=\\?["']:)
    """,
    re.VERBOSE | re.ASCII,
)
_PRINTED_OBJECT = re.compile(r"\[?(?:<[\w.]{1,200}[ (]|[\w.]{1,200}\()")
_ID_CHARACTERS = f"{string.ascii_letters}{string.digits}-_."
# Whatever is noise within a text has one of these, which are much quicker to look for.
_SIGNS_OF_NOISE = re.compile(
    r"""[-_=:0-9/\\@] (?:
        (?<=[/\\])tmp\w{8} | (?<=@)[0-9a-f]{6} |
        (?<=[a-z][-_])[\w-]{4} | (?<=0)x | (?<=\d)\d{3} | (?<=[=:])\ ?\d
      | (?<=ID:)\ | (?<=time\ \d)
      | (?<=(?:id|Id|ID|d_|nt|.["'])[=:])
    )""",
    re.VERBOSE,
)
_CALL_IDS = ("call_", "toolu_", "chatcmpl-")
# Where a message holds what a tool was given or gave back.
_PAYLOAD_KEYS = frozenset(["arguments", "args", "input", "result", "response", "output", "content"])


class Noise:
    """Takes the noise out of payloads, so that two that mean the same are equal.

    `run_times` are when the runs in question started, in seconds since the epoch. `ignore` has further paths to leave
    out; a bad one raises InputError. With `as_recorded`, keys keep their order and 10.0 stays 10.0, for showing.
    A run's date is noise only after such words as "today", but `bare_days` are noise wherever they stand.
    """

    # Describes the call that has an id, for a result whose call is not in the payload.
    call_of: Callable[[str], str | None] | None = None

    def __init__(
        self,
        run_times: Sequence[float],
        ignore: Iterable[str] = (),
        as_recorded: bool = False,
        bare_days: Collection[date] = (),
    ) -> None:
        self._as_recorded = as_recorded
        self._clock = Clock(run_times, bare_days)
        self._ignored = paths.parse(ignore := list(ignore))
        # The paths that have not been met in any payload yet.
        self.unmatched = dict.fromkeys(ignore)
        # Each call of a conversation sends its earlier messages again.
        self._cleaned_text = lru_cache(maxsize=4096)(self._clean_text)

    def remove(self, payload: Any, place: Place = "content") -> Any:
        """Returns the payload without its noise, with sorted keys, and with JSON inside strings opened."""
        cleaned = self._clean(payload, place, self._ignored, calls := CallNumbers(self.call_of), depth=0)
        calls.finish()
        return cleaned

    def ignores(self, key: str) -> bool:
        """Whether the user asked to ignore this key at the top of a payload."""
        return self._is_ignored(paths.after(self._ignored, key))

    def _is_ignored(self, matches: paths.Matches) -> bool:
        for path in (found := paths.complete(matches)):
            self.unmatched.pop(path, None)
        return bool(found)

    def _clean(self, value: Any, place: Place, matches: paths.Matches, calls: CallNumbers, depth: int) -> Any:
        if isinstance(value, str) and depth < jsontext.MAX_DEPTH // 2:
            value = jsontext.parsed(value)
            value = opened(value) if matches else value
        if isinstance(value, str):
            return self._cleaned_text(value, place == "step")
        if isinstance(value, dict):
            return self._clean_object(value, place, matches, calls, depth)
        if isinstance(value, list):
            return self._clean_list(value, place, matches, calls, depth)
        if isinstance(value, float):
            if value.is_integer():
                return value if self._as_recorded else int(value)
            return BLANK if self._clock.is_around_a_run(value) else value
        return value

    def _clean_object(
        self, holder: dict[str, Any], place: Place, matches: paths.Matches, calls: CallNumbers, depth: int
    ) -> dict[str, Any]:
        if place == "step" and holder and all(map(is_uuid, holder)):
            values = (self._clean(value, place, matches, calls, depth + 1) for value in holder.values())
            return {BLANK: sorted(values, key=jsontext.encode_sorted)}
        if place == "arguments" and depth == 0 and not matches and _RECORD_ID.fullmatch(" ".join(holder)):
            # A tool that is given nothing else is asked for this very record.
            return holder
        cleaned: dict[str, Any] = {}
        id, inner_from = "", len(calls.mentions)
        for key in holder if self._as_recorded else sorted(holder):
            value, kind, inner = holder[key], _kind_of_key(key), matches and paths.after(matches, key)
            if inner and self._is_ignored(inner):
                continue
            if kind and _is_plumbing(kind, key, holder):
                if isinstance(value, str) and key.endswith(("id", "Id")) and (key != "id" or not id):
                    id = value
                continue
            if self._ignored and key in _PAYLOAD_KEYS and _is_call_or_result(holder):
                # What is ignored in a tool's own input or output is also ignored where a message repeats it.
                inner |= self._ignored
            # What a step was given at the top may be its caller's data; further in, it is the framework's.
            if kind and self._is_noise(kind, key, value, place if depth or place != "step" else "content"):
                cleaned[key] = BLANK
            else:
                # LlamaIndex puts its own objects beside a tool's result.
                cleaned[key] = self._clean(value, "step" if key == "raw_output" else place, inner, calls, depth + 1)
        if (is_asked := is_call(holder)) or is_result(holder):
            calls.add(Mention(is_asked and not is_result(holder), id, cleaned), inner_from)
        return cleaned

    def _clean_list(
        self, items: list[Any], place: Place, matches: paths.Matches, calls: CallNumbers, depth: int
    ) -> list[Any]:
        cleaned, starts = [], [len(calls.mentions)]
        for index, item in enumerate(items):
            inner = paths.after(matches, index)
            cleaned.append(
                BLANK if inner and self._is_ignored(inner) else self._clean(item, place, inner, calls, depth + 1)
            )
            starts.append(len(calls.mentions))
        calls.add_list(cleaned, starts)
        return cleaned

    def _is_noise(self, kind: _KeyKind, key: str, value: Any, place: Place) -> bool:
        is_number = type(value) in (int, float)
        match kind:
            case "id" | "call id" | "step id":
                counts = kind != "step id" or place == "step" or key == "id_"
                return counts and isinstance(value, str) and (looks_generated(value) or value.startswith(_CALL_IDS))
            case "duration":
                return is_number and place != "arguments" and (key != "duration" or isinstance(value, float))
            case "clock" | "stamp" if kind == "clock" or place == "step":
                return _is_time(key, value)
            case "stamp" | "time":
                seconds = epoch_seconds(value) or http_date_seconds(value)
                if seconds is not None:
                    return self._clock.is_around_a_run(seconds)
                return kind == "stamp" and _is_time(key, value) and self._clock.names_a_runs_day(str(value))
        return kind == "plumbing"

    def _clean_text(self, text: str, in_step: bool) -> str:
        if text.startswith('"') and "\\u" in text:
            # Writers of JSON differ in whether they escape letters.
            with suppress(ValueError):
                text = jsontext.text(jsontext.decode(text))
        text = self._clock.without_today(text, BLANK)
        if not _SIGNS_OF_NOISE.search(text):
            return text
        is_cut_object = in_step and text.endswith("...") and _PRINTED_OBJECT.match(text)
        text = _IN_TEXT.sub(lambda found: self._blanked(found, in_step), text)
        if is_cut_object:
            # Where the cut falls depends on the length of the ids before it, and it may halve one.
            text = text.partition(BLANK)[0].rstrip(_ID_CHARACTERS) + BLANK
        return text

    def _blanked(self, found: re.Match[str], in_step: bool) -> str:
        group = str(found.lastgroup)
        value, before = found[group], found.string[found.start() : found.start(group)]
        if group == "call":
            return BLANK if looks_generated(value) or _is_short_token(value) else found[0]
        if group == "value":
            if self._is_noise(_kind_of_key(found["key"]), found["key"], value, "step" if in_step else "content"):
                return before + BLANK
            return before + self._cleaned_text(value, in_step)
        if group == "epoch":
            return BLANK if self._clock.is_around_a_run(float(value)) else value
        if group == "id_as_key":
            return BLANK if in_step else value
        if group == "python_time":
            value = "{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}.{:0>6}".format(*value.split(", "), 0, 0)
        is_data = group in ("time", "python_time") and not self._clock.is_reading(value)
        return found[0] if is_data else before + BLANK


def _is_time(key: str, value: Any) -> bool:
    if isinstance(value, str) and _DATE_AND_TIME.search(value[:60]):
        return True
    return epoch_seconds(value) is not None or (key == "timestamp" and type(value) in (int, float))


def _is_message_id(id: str) -> bool:
    return id.startswith(ID_PREFIXES) or looks_generated(id)


def _is_short_token(text: str) -> bool:
    """Whether it mixes both cases with digits, and holds no word."""
    return all(re.search(kind, text) for kind in ("[a-z]", "[A-Z]", "[0-9]")) and not re.search("[a-z]{3}|-", text)


@lru_cache(maxsize=4096)
def _kind_of_key(key: str) -> _KeyKind:
    name = key.replace("_", "").replace("-", "").lower()
    return next((kind for kind, pattern in _KEYS.items() if len(name) < 100 and pattern.fullmatch(name)), "")


def _is_plumbing(kind: _KeyKind, key: str, holder: dict[str, Any]) -> bool:
    """Whether the field belongs to a provider or a framework, so that even its absence says nothing."""
    value = holder[key]
    if kind == "call id" or key == "id":
        if isinstance(value, str | None) and _is_call_or_result(holder):
            return True
        return is_message(holder) and (value is None or (isinstance(value, str) and _is_message_id(value)))
    if kind == "stamp":
        return _is_time(key, value) and (is_message(holder) or _is_call_or_result(holder))
    if kind == "chunk id":
        return "wall_time_seconds" in holder
    if kind == "usage":
        return isinstance(value, dict) and any("token" in name.lower() for name in value)
    return kind == "plumbing"


def _is_call_or_result(holder: dict[str, Any]) -> bool:
    return is_call(holder) or is_result(holder)
