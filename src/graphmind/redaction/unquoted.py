"""Values without quotes, where it takes the rest of the line, or in YAML the lines below, to find a credential."""

import re
from collections.abc import Iterator

from graphmind.redaction import values
from graphmind.redaction.rule import LINE_PREFIX, Range, Rule, line_before
from graphmind.redaction.values import NameKind
from graphmind.text.patterns import deferred

_LINE_END = r"[\r\n]|\\[rn]|\Z"
_STRING_END = r"""\\{0,7}+["'`](?=[\s,;)\]}]|\\[rn]|\Z)"""
_WORD_END = rf"\s|{_LINE_END}|{_STRING_END}"
_NEXT_PAIR = r"(?=[A-Za-z][\w ]{0,30}=)"

# Where a value ends, by what it is part of.
_IN_QUERY = deferred(rf"""[&#"'<>)]|{_WORD_END}""")
_IN_LINE = deferred(rf"[,;)\]}}]{{0,9}}+(?:{_WORD_END})|[,;&]{_NEXT_PAIR}")
_IN_SETTING = deferred(rf";{_NEXT_PAIR}|[,;]?(?:{_WORD_END})")
_IN_SENTENCE = deferred(rf"[,;).]{{0,9}}+(?:{_WORD_END})")
_WHOLE_LINE = deferred(rf"[ \t]{{1,80}}+#|[ \t]{{0,80}}+(?:{_LINE_END})")
_IN_HEADER = {quote: deferred(rf"{_LINE_END}|\\{{0,7}}+{quote}") for quote in "\"'`"}

_COMMON_VARIABLES = ("passwd", "secret", "token", "value", "credentials", "creds")
_STARTS_LINE = deferred(rf"{LINE_PREFIX}(?P<indent>[ \t]*+)(?:(?:export|ENV|ARG|set|[-#;]) +)?[\"']?")
_CONNECTION_STRING = deferred(r"=[^=]*; ?$")
_AT_NEXT_SETTING = deferred(f";{_NEXT_PAIR}")
_NEXT_SETTING = deferred(rf"[^\n\"']{{1,100}}?;{_NEXT_PAIR}")
_BRACED = deferred(r"\{(?:[^{}\n]|\}\}){1,300}+\}(?=[;\"']|$)")
_HEADER_VALUE = {
    NameKind.AUTHORIZATION: deferred(
        r"(?i)\[?(?:basic|bearer|token|digest|negotiate|ntlm|api-?key|bot|oauth|aws4\S+) \S"
    ),
    NameKind.COOKIE: deferred(r"\[?[\w.%-]{1,100}=[^\s=]"),
}

_BLOCK_START = deferred(r"(?P<scalar>[|>][-+\d]{0,2})?[ \t]{0,80}\r?(?=\n)")
_LINE = deferred(rf"\r?\n{LINE_PREFIX}(?P<indent> *+)(?P<content>[^\r\n]*+)")
_INDENT = deferred(rf"{LINE_PREFIX}( *+(?:- )?)")
_ITEM = deferred(r"""(?:- +)?["']?([^\s"']++)["']?""")
_ENTRY = deferred(r"""[\w.-]{1,200}: +["']?(?P<value>[^"'\s].*?)["']?$""")
_VALUE_ABOVE = deferred(rf"""- value: ["']?([^\n]{{1,400}}?)["']?\r?\n{LINE_PREFIX} *+name: ["']?\Z""")
# How far from `kind: Secret` its data may stand, within one document.
_REACH = 2000


def value(text: str, start: int, kind: NameKind, *, name: str, operator: str, before: str) -> Iterator[Range]:
    """Yields the value that starts here, after `before`, a name and an operator, if it is a credential."""
    if kind in _HEADER_VALUE and _HEADER_VALUE[kind].match(text, start):
        yield from _header(text, start, kind, before)
        return
    is_tight = operator in ("=", ":-")
    in_connection_string = is_tight and _CONNECTION_STRING.search(before[-40:]) is not None
    if in_connection_string and (braced := _BRACED.match(text, start)):
        if not values.is_placeholder(braced[0]):
            yield braced.span()
        return

    line = _STARTS_LINE.fullmatch(before)
    if is_tight and before.endswith(("?", "&")):
        ending = _IN_QUERY
    elif in_connection_string and _NEXT_SETTING.match(text, start):
        ending = _AT_NEXT_SETTING
    else:
        ending = _IN_SETTING if line else _IN_LINE
    sample = _sample(text, start, ending)
    if not sample or values.is_placeholder(sample) or sample.startswith(("<", "%(")):
        return
    if values.is_code(sample) and not (is_tight and line and name.isupper() and "(" not in sample[1:]):
        return
    if kind not in (NameKind.PASSWORD, NameKind.SECRET):
        found = values.looks_random(sample)
    elif not values.is_word(word := sample.rstrip(",):")) and not values.is_variable(word):
        is_reference = sample.startswith(("/", "*", "!")) and not values.holds_a_key(sample) and "@" not in sample
        found = is_tight or (len(sample) >= 4 and any(map(str.isalnum, sample)) and not is_reference)
        # In YAML a value may have spaces.
        if line and operator.strip(" \t\"'") == ":" and not text.startswith(",", start + len(sample)):
            ending = _WHOLE_LINE
    elif is_tight:
        in_call = text.startswith((",", ")"), start + len(word)) or (
            not name.isupper() and bool(line and line["indent"])
        )
        is_variable = word in name or len(word) < 4 or values.is_variable(word) or word in _COMMON_VARIABLES
        found = not (in_call and is_variable) and not (word == name and values.is_variable(word))
    else:
        is_statement = "=" in operator and (not line or bool(line["indent"]) or name.startswith(("self.", "this.")))
        ending = _WHOLE_LINE
        found = not is_statement and _is_phrase(_sample(text, start, ending), kind, starts_line=line is not None)
    if found:
        yield start, _end(text, start, ending, len(text))


def word(text: str, start: int, kind: NameKind, *, must_look_random: bool) -> Iterator[Range]:
    """Yields the one word that starts here, if it is a credential."""
    sample = _sample(text, start, _IN_SENTENCE)
    if not sample or sample[0] in "-=[<" or values.is_placeholder(sample) or values.is_code(sample):
        return
    if must_look_random or kind is NameKind.AMBIGUOUS:
        is_password = kind is NameKind.PASSWORD and re.fullmatch(r"[^\W\d]{4,}\d+\W?", sample)
        found = bool(is_password) or (values.looks_random(sample) and not re.fullmatch(r"\d+-[a-z]+", sample))
    else:
        found = sample not in values.PROSE_WORDS and not (sample.isupper() and values.is_word(sample))
    if found:
        yield start, _end(text, start, _IN_SENTENCE, len(text))


def _header(text: str, start: int, kind: NameKind, before: str) -> Iterator[Range]:
    ending = _IN_HEADER.get(before[-1:], _WHOLE_LINE)
    sample = _sample(text, start, ending)
    first_two = " ".join(sample.split()[: 1 + (kind is NameKind.AUTHORIZATION)]).rstrip("\"'`,;.")
    if not values.is_placeholder(first_two) and not values.is_placeholder(sample) and not values.is_prose(sample):
        yield start, _end(text, start, ending, len(text))


def _is_phrase(rest: str, kind: NameKind, *, starts_line: bool) -> bool:
    """Says whether words that end a line are a password, and not a variable, a type or a description."""
    words = rest.split(maxsplit=10)
    if not all(map(values.is_word, words)) or len(rest) < 6 or values.is_variable(rest) or rest.endswith((":", ".")):
        return False
    if len(words) > 1:
        return (
            starts_line
            and kind is NameKind.PASSWORD
            and rest.islower()
            and len(words) > 2
            and values.PROSE_WORDS.isdisjoint(words)
        )
    return kind is NameKind.PASSWORD or values.looks_random(rest) or (starts_line and rest.islower())


def _sample(text: str, start: int, ending: re.Pattern[str]) -> str:
    return text[start : _end(text, start, ending, start + values.SAMPLE)]


def _end(text: str, start: int, ending: re.Pattern[str], limit: int) -> int:
    # A piece at a time, since one long search would hold Python's interpreter.
    for position in range(start, limit, 20_000):
        end = ending.search(text, position, min(limit, position + 20_200))
        if end and end.start() <= position + 20_000:
            return end.start()
    return min(limit, len(text))


def starts_yaml_block(text: str, position: int) -> bool:
    """Says whether nothing but a mark such as `|` is left on the line, after a name and its colon."""
    return _BLOCK_START.match(text, position) is not None


def yaml_block(text: str, position: int, kind: NameKind) -> Iterator[Range]:
    """Yields the lines of a block of text, or the items of a list, that are credentials."""
    start = _BLOCK_START.match(text, position)
    if not start:
        return
    for line in _block(text, start.end(), with_items=not start["scalar"]):
        if start["scalar"]:
            if not values.is_credential(kind, line["content"]):
                return
            yield line.span("content")
        elif (item := _ITEM.fullmatch(text, *line.span("content"))) and _is_item(item[1][: values.SAMPLE]):
            yield item.span(1)
        else:
            return


def yaml_value_above(text: str, position: int, kind: NameKind) -> Iterator[Range]:
    """Yields the value of a list item that has its `value` before its `name`, which starts here."""
    above = _VALUE_ABOVE.search(text, max(0, position - 500), position)
    if above and values.is_credential(kind, above[1]):
        yield above.span(1)


def _is_item(item: str) -> bool:
    return not item.endswith(":") and not values.is_code(item) and values.is_credential(NameKind.AMBIGUOUS, item)


def _kubernetes_secret(text: str, position: int) -> Iterator[Range]:
    """Yields every value of a Secret's data, whatever its name."""
    if text.find("kind: Secret", max(0, position - _REACH), position + _REACH) < 0:
        return
    above = text[max(0, position - _REACH) : position].rpartition("---\n")[2]
    below = text[position : position + _REACH].partition("---\n")[0]
    kind = above[above.rfind("kind: ") :] if "kind: " in above else below[below.find("kind: ") :]
    if not re.match(r"kind: Secret\b", kind) or text[position - 4 : position] == "meta":
        return
    for line in _block(text, position + len("data:"), with_items=False):
        entry = _ENTRY.match(text, *line.span("content"))
        start, end = entry.span("value") if entry else line.span("content")
        if not values.is_placeholder(text[start:end][: values.SAMPLE]):
            yield start, end


def _block(text: str, position: int, *, with_items: bool) -> Iterator[re.Match[str]]:
    """Yields the lines that are indented further than the one that ends here."""
    parent = _INDENT.match(line_before(text, position))
    depth = len(parent[1]) if parent else 0
    while line := _LINE.match(text, position):
        is_item = with_items and line["content"].startswith("- ")
        if line["content"] and len(line["indent"]) + is_item <= depth:
            return
        if line["content"]:
            yield line
        position = line.end()


RULES = [Rule("data:", _kubernetes_secret, followed_by=r"\r?\n|(?:\\+r)?\\+n")]
