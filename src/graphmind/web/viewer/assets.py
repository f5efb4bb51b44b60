"""The viewer's modules and style sheets, joined when they are asked for, and a run as one page made of them.

A page opened from disk cannot import, and a served one opens in half the time without fifty requests.
"""

import base64
import html
import re
from pathlib import Path

from msgspec.structs import replace

from graphmind.runs.queries.api import Runs
from graphmind.text import jsontext
from graphmind.web.replies import inline_policy
from graphmind.web.viewer.content import with_content

STATIC = Path(__file__).resolve().parents[1] / "static"
_IMPORT = re.compile(r'^import \{([^}]*)\} from "(\.[^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) ([\w$]+))", re.MULTILINE)
_OTHER_MODULE_SYNTAX = re.compile(r"^[ \t]*(?:import|export)\s.*|^[^*/\n]*\bimport(?:\(|\.meta).*", re.MULTILINE)


class JoinError(Exception):
    """A module does something that would not work the same once joined."""


def style() -> str:
    """The controls come first, so that a page's own rules win over theirs."""
    return "".join(
        path.read_text("utf-8") for folder in ("basics", "pages") for path in sorted(STATIC.glob(f"css/{folder}/*.css"))
    )


def script(entry: str | Path) -> str:
    """A module and all that it imports, as one script. Each module becomes a function, after those that it needs."""
    exports: dict[Path, list[str]] = {}
    pieces: list[str] = []

    def variable(path: Path) -> str:
        return f"$module{list(exports).index(path)}"

    def binding(found: re.Match[str], importers: tuple[Path, ...]) -> str:
        path = (importers[-1].parent / found[2]).resolve()
        include(path, importers)
        names = [re.split(r"\s+as\s+", name.strip()) for name in found[1].split(",") if name.strip()]
        if missing := [name for name, *_ in names if name not in exports[path]]:
            raise JoinError(f"{importers[-1].name} imports `{missing[0]}`, which {path.name} does not export.")
        return f"const {{ {', '.join(': '.join(name) for name in names)} }} = {variable(path)};"

    def include(path: Path, importers: tuple[Path, ...]) -> None:
        if path in importers:
            raise JoinError(f"Modules import each other: {', '.join(each.name for each in (*importers, path))}.")
        if path in exports:
            return
        source = _IMPORT.sub(lambda found: binding(found, (*importers, path)), path.read_text("utf-8"))
        body = _EXPORT.sub(r"\1", source)
        if other := _OTHER_MODULE_SYNTAX.search(body):
            raise JoinError(
                f'{path.name} cannot be joined at `{other[0].strip()}`. Use only `import {{ … }} from "./…";`, '
                "and `export` before a function, const or class."
            )
        exports[path] = [name for _, name in _EXPORT.findall(source)]
        pieces.append(f"const {variable(path)} = (() => {{\n{body}\nreturn {{ {', '.join(exports[path])} }};\n}})();\n")

    include((STATIC / entry).resolve(), ())
    return "".join(pieces)


def run_page(runs: Runs, run_id: str) -> bytes:
    whole = runs.timeline(run_id)
    # The links lead to a server that the reader does not have.
    timeline = replace(
        whole,
        run=replace(whole.run, link=""),
        nodes=[replace(node, link="") for node in whole.nodes],
        findings=[replace(finding, link="") for finding in whole.findings],
    )
    # With no `<` left, no text can end the element or open a comment in it.
    data = jsontext.text(
        {
            "timeline": timeline,
            "instances": with_content(runs.instances(run_id)),
            "transcript": replace(runs.transcript(run_id), runs=[]),
        }
    ).replace("<", "\\u003c")
    code, rules = script("exported.js"), style()
    icon = base64.b64encode((STATIC / "icon.svg").read_bytes()).decode()
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="{html.escape(inline_policy(code, rules))}">
<title>Graphmind</title><link rel="icon" href="data:image/svg+xml;base64,{icon}"><style>{rules}</style></head>
<body><noscript>This page needs JavaScript.</noscript>
<script id="recording" type="application/json">{data}</script>
<script type="module">{code}</script></body></html>
""".encode()
