"""Passwords that a command or a call takes without naming them."""

import re
from collections.abc import Iterator

from graphmind.redaction import values
from graphmind.redaction.rule import Range, Rule, line_before
from graphmind.redaction.values import kind_of
from graphmind.text.patterns import deferred

_VALUE = r"""(?:"([^"\n]{1,300})"|'([^'\n]{1,300})'|(?!-)([^\s"']{1,300}+))"""
# The rest of one command, also over continued lines.
_ARGUMENTS = r"(?:[^\s|;]{1,300}+(?:[ \t]|\\\n){1,80}+){0,30}?"
_STRING = r"""(?:"([^"\n]{1,300})"|'([^'\n]{1,300})')"""
_PAIR = rf"""\(\s{{0,40}}["'][^"'\n]{{0,100}}["'],\s{{0,40}}{_STRING}\s{{0,40}}\)"""
# One argument of a call, with its comma.
_ARGUMENT = r"""\s{0,40}+(?:"[^"\n]{0,300}+"|'[^'\n]{0,300}+'|\{[^{}]{0,300}+\}|[\w.$]{1,80}+),\s{0,40}+"""
_READS_A_SECRET = (
    r" ?(?:sudo )?(?:sudo -\w{0,3}s\b|chpasswd|passwd "
    r"|(?:[a-z]{2,10}+ ){1,2}(?:login [^\n|]{0,200}?--(?:password-stdin|with-token)|secret (?:put|set)))"
)
_ECHOED = deferred(rf"\b(?:echo(?: -\w+)?|printf(?: \S*%s\S*)?) {_VALUE} ?$")
_PRINTED = deferred(r"""(?:\$\{?|printenv )(?:env:)?(\w{1,60}+)\}?"?\r?\n(\S{8,4000}+)(?=\r?\n|\Z)""")


def _command(clue: str, rest: str, followed_by: str = "") -> Rule:
    """Returns a rule that masks the last group of `rest`, a pattern for what follows the clue."""
    pattern = deferred(f"(?i:{re.escape(clue)}){rest}")

    def read(text: str, position: int) -> Iterator[Range]:
        match = pattern.match(text, position)
        if match and match.lastindex and not values.is_placeholder(match[match.lastindex]):
            yield match.span(match.lastindex)

    return Rule(clue, read, followed_by)


def _piped(text: str, position: int) -> Iterator[Range]:
    """Yields what is echoed into a command that reads a password."""
    before = line_before(text, position)
    echoed = _ECHOED.search(before)
    if echoed and echoed.lastindex and not values.is_placeholder(echoed[echoed.lastindex]):
        start, end = echoed.span(echoed.lastindex)
        yield position - len(before) + start, position - len(before) + end


def _printed(text: str, position: int) -> Iterator[Range]:
    """Yields the line that a shell printed when it was asked for a credential's variable."""
    printed = _PRINTED.match(text, position)
    if printed and kind_of(printed[1]) and values.looks_random(printed[2]) and not re.search(r"\w=[^=]", printed[2]):
        yield printed.span(2)


RULES = [
    Rule("|", _piped, followed_by=_READS_A_SECRET),
    Rule("$", _printed, followed_by=r"""(?:(?<=echo \$)|(?<=echo "\$))[\w{}:]{3,60}+"?[\r\n\\]"""),
    Rule("printenv ", _printed),
    _command("curl ", rf"""{_ARGUMENTS}(?:-u ?|--user[ =])["']?[^\s:"']{{1,200}}+:([^\s"']{{1,300}}+)"""),
    _command("curl ", rf"{_ARGUMENTS}-b (?=[\"']?[\w.-]{{1,100}}=){_VALUE}"),
    _command("mysql", rf"\w{{0,9}} {_ARGUMENTS}-p{_VALUE}", followed_by=r"\w{0,9} [^\n]{0,500}?-p"),
    _command("sshpass ", rf"-p ?{_VALUE}"),
    _command("redis-cli ", rf"{_ARGUMENTS}-a {_VALUE}"),
    _command("sqlcmd ", rf"{_ARGUMENTS}-P ?{_VALUE}"),
    _command("ldap", rf"\w{{3,6}} {_ARGUMENTS}-w {_VALUE}", followed_by=r"(?:search|add|modify|delete|whoami) "),
    _command("mongo", rf"\w{{0,7}} {_ARGUMENTS}-p {_VALUE}", followed_by=r"(?:sh|dump|restore|import|export)? -"),
    _command("htpasswd ", rf"-\w{{0,4}}b\w{{0,4}} (?:[^\s|;>]{{1,300}}+ ){{1,2}}(?![|>&]){_VALUE}"),
    _command("-securestring ", rf"(?:-String )?{_STRING}"),
    _command("gh secret set ", rf"{_ARGUMENTS}(?:-b ?|--body[ =]){_VALUE}"),
    _command("pw ", rf" {{0,40}}+{_VALUE}", followed_by=r"(?<=rootpw )|(?<=bindpw )"),
    # A line of `.pgpass`.
    _command(":5432:", r"[\w*-]{1,63}+:[A-Za-z_][\w.@-]{0,62}+:(\S{1,300}+)"),
    _command(" login ", rf"{_ARGUMENTS}-p {_VALUE}", followed_by=r"(?:\S{1,100}+ )?-"),
    _command("identified ", r"(?i:(?:with \w{1,40} )?by) '([^'\n]{1,300})'", followed_by="by|with"),
    _command("auth", rf" ?=? ?{_PAIR}", followed_by=r" ?=? ?\("),
    *(
        _command(clue, _PAIR.removeprefix(r"\("))
        for clue in (".login(", "networkcredential(", "passwordcredentials(", "plaincredentials(")
    ),
    *(
        _command(clue, f"(?:{_ARGUMENT}){{2}}{_STRING}")
        for clue in (".getconnection(", "new pdo(", "new mysqli(", "mysqli_connect(")
    ),
    _command("hmac.new(", f"b{_STRING}"),
    _command("zip -", rf"P {_VALUE}"),
    _command("jwt.", rf"(?:sign|verify|encode|decode)\({_ARGUMENT}{_STRING}", followed_by=r"\w{4,6}\("),
]
