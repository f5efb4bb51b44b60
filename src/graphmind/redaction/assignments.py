"""Values that are given to a credential's name, in source code, settings, headers and markup."""

import re
from collections.abc import Iterator

from graphmind.redaction import unquoted, values
from graphmind.redaction.rule import LINE_PREFIX, QUOTE, Range, Rule, further_parts, line_before, quoted, quoted_items
from graphmind.redaction.values import CLUES, QUALIFIERS, NameKind, kind_of
from graphmind.text.patterns import deferred

_NAME_START = deferred(r"[\w.-]{0,60}")
_COLOUR_END = re.compile(r"\d{0,3}m(?=[A-Z])|\d{1,3}m")
_NAME_END = deferred(r"[A-Za-z0-9_-]{1,40}+")
# `API key: ...` is written as two words.
_FIRST_WORD = deferred(r"(?i)\b(?:api|secret|private|access|subscription|license|auth|refresh) $")
_SPACE = r"[ \t]{0,200}+"
_GIVEN = "provided|given|supplied|generated|created|issued|received|used"
_TYPE = (
    r"(?::[ \t]?[&A-Za-z][\w.<>|&?, ']{0,60}?(?:\[[^\n]{0,80}?\][\w|? ]{0,20}?)?"
    r"| string|\[\d{0,4}\]| ?\{ ?get; ?(?:set; ?)?\})"
)

# What may stand between a name and its value. The first that matches is taken.
_LINK = deferred(
    "|".join(
        f"(?P<{name}>{pattern})"
        for name, pattern in {
            # name: DB_PASSWORD, and then value: ...
            "field": rf"(?:{QUOTE})?(?:,?\s{{1,80}}+|,|\\n *+)(?:\d{{1,7}}[→\t:|] *+|\+ *+)?(?:{QUOTE})?[vV]alue"
            rf"(?:{QUOTE})?{_SPACE}[:=]{_SPACE}"
            rf"|{QUOTE} \{{(?:[^{{}}]{{0,200}}?\s)?default{_SPACE}={_SPACE}",
            "element": r"</(?:name|key)>\s{0,80}+<(?:value|string)>|\"?(?: [\w:]{1,40}=\"[^\"<>]{0,200}\"){0,5}>"
            r"(?:\s{0,80}+<value>)?",
            "typed": rf"(?:{_TYPE}[ \t]{{1,80}}+|: ?str(?:ing)?)={_SPACE}(?=(?:[\w(@=]{{0,20}}|\(\s{{1,80}}+){QUOTE})",
            "fallback": rf"(?:{QUOTE}[\])])?{_SPACE}(?:\|\|=?|\?\?=?|or |[!=]==?){_SPACE}(?={QUOTE})",
            "next_line": rf"(?:{_SPACE}=|{QUOTE}:){_SPACE}\\?\r?\n{LINE_PREFIX}[ \t]{{1,80}}+(?={QUOTE})",
            "assigned": rf"(?:{QUOTE}\]?|\]|\*\*|\x1b\[\d{{0,2}}m)?{_SPACE}"
            r"(?::-(?! )|=>|<-(?= )|[:?]?=(?!=)|[:：](?!:)(?:\*\*(?= ))?)"
            rf"{_SPACE}(?:(?:&|!!)\w{{1,40}} )?",
            "argument": rf"{QUOTE},\s{{0,80}}+(?:default ?= ?)?|\((?={QUOTE})",
            "sentence": rf"(?: is| was)? (?:{_GIVEN})(?: (?:for|to) [\w.@'-]{{1,60}})?: "
            r"|(?: (?:for|of|to|on) (?:[\w.@'-]{1,40} ){0,3}?[\w.@'-]{1,40})? (?:is(?: now)?|was):? "
            r"|%3D|`?[ \t]{1,80}+\|[ \t]{1,80}+",
            "spaced": r"[ \t]{1,80}+",
        }.items()
    )
)
_ELEMENT_TEXT = deferred(r"\s{0,80}+(?:<!\[CDATA\[(?P<data>.{1,4000}?)\]\]>|(?P<text>[^<>]{1,4000}+)(?=</))", re.S)
_AFTER_A_STRING = deferred(r"[ ),+;%.\]}\n]|$")
# Here a name and a value are set apart by spaces alone.
_SETTING = deferred(
    r"(?i)(?:\b(?:ENV|ARG|define|setenv|setx|set(?: -\w+)?|proxy_set_header|add_header|login \S+|with|encrypted"
    r"|(?:user|role) \S+) +)$"
)
_SETTER = deferred(r"(?i)(?:^|\.)(?:set|with)\w*passw|\.password$")
_LOOKUP = deferred(r"(?i)(?:(?:env|environ\.get|setdefault|define|property)\w*\(\W{1,2}|env\[\W)$")
_HEADER_VALUE = deferred(r"\w+ \S{6}|[\w.-]+=\S")
_OBJECT = deferred(r"\{[^{}]{1,2000}+")
_OBJECT_VALUE = deferred(r"""["']: ?["']([^"'\s\[]{8,}+)""")
_HERE_DOCUMENT = deferred(r"""<<[-~]?["']?(\w{1,20})["']?\r?\n(?P<text>.{1,4000}?)\n\s{0,80}+\1""", re.S)
_LIST = deferred(rf"\[\s{{0,80}}+{QUOTE}")
_REDIS_SETTINGS = ("requirepass", "masterauth")


def _read(text: str, position: int) -> Iterator[Range]:
    """Yields the value of the name that has a clue at this position, if it is a credential."""
    start, end = _name_at(text, position)
    if "name: " in text[max(0, start - 7) : start] and (kind := kind_of(text[start:end])):
        yield from unquoted.yaml_value_above(text, start, kind)
    link = _LINK.match(text, end)
    if not link:
        return
    name, before = text[start:end], line_before(text, start)
    if kind := _kind(name, before, text[end : link.end() + 4]):
        yield from _value(text, link, kind, name, before)
    elif values.mentions_credential(name):
        found = _value(text, link, NameKind.AMBIGUOUS, name, before)
        yield from (each for each in found if values.holds_a_key(text[slice(*each)][: values.SAMPLE]))


def _value(text: str, link: re.Match[str], kind: NameKind, name: str, before: str) -> Iterator[Range]:
    if link.lastgroup == "element":
        yield from _element(text, link.end(), kind, before)
    elif link.lastgroup in ("argument", "sentence", "spaced", "fallback"):
        yield from _beside(text, link, kind, name, before)
    else:
        yield from _assigned(text, link, kind, name, before)


def _kind(name: str, before: str, after: str) -> NameKind | None:
    if name == "PASS" and (before.endswith("--- ") or after.lower().startswith(": test")):
        return None  # A test's result.
    # `pass` and `pwd` also mean a test's result and a folder, except in a connection string or before a single word.
    if name.lower() in ("pass", "pwd") and (re.search(r"; ?$", before[-2:]) or re.match(r"\"?: ['\"]?[a-z]", after)):
        return None if re.match(r"=\d{1,3}\b", after) else NameKind.PASSWORD
    first_word = _FIRST_WORD.search(before[-14:])
    return kind_of(first_word[0] + name if first_word else name)


def _name_at(text: str, position: int) -> Range:
    back = _NAME_START.match(text[max(0, position - 60) : position][::-1])
    forward = _NAME_END.match(text, position)
    start = position - (back.end() if back else 0)
    # The `n` of an escaped line break is no part of the name.
    if start < position and text[start - 1 : start + 1] in ("\\n", "\\t"):
        start += 1
    # Nor is the end of a terminal's colour code.
    elif text[start - 1 : start] in ("[", ";") and (colour := _COLOUR_END.match(text, start, position)):
        start = colour.end()
    return start, forward.end() if forward else position


def _element(text: str, position: int, kind: NameKind, before: str) -> Iterator[Range]:
    content = _ELEMENT_TEXT.match(text, position)
    if content and content.lastgroup and re.search(r'(?:<(?:\w+:)?|(?:name|key)(?:>|="))$', before):
        value = content[content.lastgroup].rstrip()
        if values.is_credential(kind, value):
            start = content.start(content.lastgroup)
            yield start, start + len(value)


def _assigned(text: str, link: re.Match[str], kind: NameKind, name: str, before: str) -> Iterator[Range]:
    position = link.end()
    if literal := quoted(text, position, values.SAMPLE):
        if not _closes_a_string(text, link, before):
            yield from _literal(text, position, literal, kind)
    elif _LIST.match(text, position):
        for item in quoted_items(text, position + 1):
            if values.is_credential(NameKind.AMBIGUOUS, text[slice(*item)]):
                yield item
    elif kind is NameKind.COOKIE and (cookies := _OBJECT.match(text, position)):
        yield from (found.span(1) for found in _OBJECT_VALUE.finditer(text, *cookies.span()))
    elif document := _HERE_DOCUMENT.match(text, position):
        yield from [document.span("text")] if values.is_credential(kind, document["text"].strip()) else []
    elif link[0].rstrip().endswith(":") and unquoted.starts_yaml_block(text, position):
        yield from unquoted.yaml_block(text, position, kind)
    elif link.lastgroup == "field":
        yield from unquoted.value(text, position, kind, name="value", operator=": ", before="")
    else:
        yield from unquoted.value(text, position, kind, name=name, operator=link[0], before=before)


def _beside(text: str, link: re.Match[str], kind: NameKind, name: str, before: str) -> Iterator[Range]:
    """Yields a value that follows the name with no operator. Most such text is harmless."""
    position = link.end()
    is_spaced = link.lastgroup == "spaced"
    is_option = name.startswith("--") or (name.startswith("-") and kind is NameKind.PASSWORD)
    is_setting = is_spaced and bool(is_option or name in _REDIS_SETTINGS or _SETTING.search(before))
    if literal := quoted(text, position, values.SAMPLE):
        if (is_spaced and kind is NameKind.AMBIGUOUS and not is_setting) or _closes_a_string(text, link, before):
            return
        is_header = kind in (NameKind.AUTHORIZATION, NameKind.COOKIE) and _HEADER_VALUE.match(text, *literal)
        is_certain = is_setting or is_header or (not is_spaced and _is_set_by_a_call(link, name, before))
        yield from _literal(text, position, literal, kind if is_certain else NameKind.AMBIGUOUS)
    elif is_setting:
        yield from unquoted.word(text, position, kind, must_look_random=not is_option and kind is not NameKind.PASSWORD)
    elif link.lastgroup == "sentence" and (kind is not NameKind.AMBIGUOUS or "token" in name.lower()):
        yield from unquoted.word(text, position, kind, must_look_random=True)
    elif is_spaced and kind is not NameKind.AMBIGUOUS and not before.strip():
        # As in `.netrc`.
        yield from unquoted.word(text, position, kind, must_look_random=True)


def _is_set_by_a_call(link: re.Match[str], name: str, before: str) -> bool:
    """Says whether this is a setter's argument, or the default of an environment variable."""
    if link[0] == "(":
        return _SETTER.search(name) is not None
    return "env." in name or _LOOKUP.search(before[-30:]) is not None


def _literal(text: str, position: int, sample: Range, kind: NameKind) -> Iterator[Range]:
    if values.is_credential(kind, text[slice(*sample)]):
        whole = quoted(text, position) or sample
        yield whole
        yield from (part for part in further_parts(text, whole[1]) if values.looks_random(text[slice(*part)]))


def _closes_a_string(text: str, link: re.Match[str], before: str) -> bool:
    """Says whether the quote after a name ends the string that the name is in, as in `input("Password: ")`."""
    quote = text[link.end()]
    return (before + link[0]).count(quote) % 2 == 1 and _AFTER_A_STRING.match(text, link.end() + 1) is not None


def _rule(clue: str) -> Rule:
    ending = _ENDINGS.get(clue, "s?")
    qualifiers = rf"(?:[-_]?(?:{'|'.join(QUALIFIERS)}|\d{{1,4}})){{0,3}}"
    if clue not in _ENDINGS:
        return Rule(clue, _read, followed_by=f"{ending}{qualifiers}(?![a-z])")
    ends_a_longer_name = rf"""(?<![ "']{clue})(?<!^{clue}) """
    return Rule(clue, _read, followed_by=f"{ending}{qualifiers}(?:{_SUSPICIOUS}|{ends_a_longer_name})")


# These clues are common in harmless text, so each has its possible endings and what must follow it.
_ENDINGS = {"key": "s?", "token": "", "signature": "", "pass": "(?:w(?:or)?ds?|phrase)?", "auth": "(?:orization)?"}
_SUSPICIOUS = (
    r"""[\\"'`:：=<>\](\[*\t\r\n\x1b]|$|%3d|, ?value|[ \t]{1,200}+"""
    rf"""(?:[\\"'`:=<|?!{{]|string =|(?:is|was|{_GIVEN})\b"""
    r"""|(?:for|of|to|on) [^\n]{1,100}? (?:is|was)\b|or ["']|\w{1,40}="|[^\s\d]{0,40}+\d|\S{20})"""
)

# Where a name only mentions a credential, a long run of letters and digits must follow.
_THEN_A_KEY = r"(?:\\[nrt]|\W){1,40}+(?:(?:\d{1,7}(?:\\t|\W){1,40}+)?value\W{1,9}+)?[\w.+/=-]{0,40}?[a-z0-9]{20}"

RULES = [
    *map(_rule, CLUES),
    *(
        Rule(clue, _read, followed_by=rf"\w{{1,40}}+{_THEN_A_KEY}")
        for clue in ("token_", "secret_", "password_", "key_")
    ),
    Rule("_pat", _read, followed_by=_THEN_A_KEY),
]
