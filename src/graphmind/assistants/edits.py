"""Which files a tool call changes, if it succeeds. Of shell commands, only those that name them plainly count."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from graphmind.assistants.transcript import text_at
from graphmind.failures.shell_results import SHELL_TOOLS, command_of
from graphmind.text.patterns import deferred
from graphmind.text.shell import LONGEST_LINE, commands_in

_EDITORS = {"Edit", "MultiEdit", "Write", "NotebookEdit", "replace", "write_file"}
_PATCHED = deferred(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(\S.*?)\s*$", re.M)
_MAY_WRITE = deferred(r"\b(?:sed|tee|mv|rm)\s|\b(?:cat|echo|printf)\s[^|]{0,2000}?[^2&]>")
_PLAIN = r"[\w./@+-]*[\w@+]"
_FILE = deferred(rf"(?!/dev/){_PLAIN}")
_QUOTED_TEXT = deferred(rf"""(['"])({_PLAIN})\1|"(?:\\.|[^"\\])*+"|'[^']*+'""")
_REDIRECTED = deferred(rf"(?:^|&&|[;\n]) *(?:cat|echo|printf) [^\n;&|>]*(?<!2)>>? *({_PLAIN})(?=[\s;&]|$)")
_LEADING_CD = deferred(rf"\s*cd +['\"]?({_PLAIN}/?)['\"]? *&&")
_ELSEWHERE = deferred(r"\b(?:cd|pushd)\s|\bgit -C\b")


def changed_files(tool: str, input: Any) -> list[str]:
    """Returns paths that are absolute, or relative to the folder in which the call was made."""
    if tool in _EDITORS:
        return list(filter(None, [text_at(input, "file_path") or text_at(input, "notebook_path")]))
    if tool == "apply_patch":
        return _PATCHED.findall(input if isinstance(input, str) else text_at(input, "input"))
    if tool not in SHELL_TOOLS or not (line := command_of(input)):
        return []
    is_patch = "*** Begin Patch" in line and "apply_patch" in line
    if not (is_patch or _MAY_WRITE.search(line, 0, LONGEST_LINE)):
        return []
    folder = text_at(input, "workdir") or text_at(input, "dir_path") or text_at(input, "directory")
    if cd := _LEADING_CD.match(line):
        folder, line = posixpath.join(folder, cd[1]), line[cd.end() :]
    files = _PATCHED.findall(line) if is_patch else list(filter(_FILE.fullmatch, _written_by(line[:LONGEST_LINE])))
    if _ELSEWHERE.search(line.partition("<<")[0]):
        return [file for file in files if file.startswith("/")]
    return [posixpath.join(folder, file) for file in files]


def _written_by(line: str) -> Iterator[str]:
    # A here-document's lines are text, whatever they look like.
    before, mark, rest = line.partition("<<")
    commands = before + mark + rest.partition("\n")[0]
    yield from _REDIRECTED.findall(_QUOTED_TEXT.sub(lambda quoted: quoted[2] or "''", commands))
    for command in commands_in(line):
        program, operands = command.program, [word for word in command.operands if word]
        if program == "git" and operands[:1] in (["mv"], ["rm"]):
            program, operands = operands[0], operands[1:]
        if program == "sed" and any(re.match(r"-[En]*i|--in-place", option) for option in command.options):
            yield from (word for word in operands[1:] if not word.startswith("s/"))
        elif _changes_all(program, command.options, operands):
            yield from operands


def _changes_all(program: str, options: frozenset[str], operands: list[str]) -> bool:
    """Returns whether each operand is a changed file, and none a folder."""
    if program == "mv":
        return all("." in posixpath.basename(word).strip(".") for word in operands)
    return program == "tee" or (program == "rm" and options <= {"-f"})
