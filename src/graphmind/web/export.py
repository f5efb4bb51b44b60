"""A run as one self-contained page, made of the viewer's own modules and styles."""

import base64
import html
import re
from pathlib import Path

from msgspec.structs import replace

from graphmind.runs import jsontext
from graphmind.runs.queries import Runs
from graphmind.web.inline import policy

STATIC = Path(__file__).parent / "static"
_STYLES = ("base", "shell", "run", "payload")
# The only forms that the viewer's modules use.
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


def page(runs: Runs, run_id: str) -> bytes:
    whole = runs.timeline(run_id)
    # The links lead to a server that the reader does not have.
    timeline = replace(
        whole,
        run=replace(whole.run, link=""),
        nodes=[replace(node, link="") for node in whole.nodes],
        findings=[replace(finding, link="") for finding in whole.findings],
    )
    # With no `<` left, no text can end the element or open a comment in it.
    data = jsontext.text({"timeline": timeline, "instances": runs.instances(run_id)}).replace("<", "\\u003c")
    script = _bundle(STATIC / "exported.js")
    style = "".join((STATIC / "css" / f"{name}.css").read_text("utf-8") for name in _STYLES)
    icon = base64.b64encode((STATIC / "icon.svg").read_bytes()).decode()
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="{html.escape(policy(script, style))}">
<title>Graphmind</title><link rel="icon" href="data:image/svg+xml;base64,{icon}"><style>{style}</style></head>
<body><noscript>This page needs JavaScript.</noscript>
<script id="recording" type="application/json">{data}</script>
<script type="module">{script}</script></body></html>
""".encode()


def _bundle(entry: Path) -> str:
    """A page opened from disk cannot import, so each module becomes a function, after those that it needs."""
    names: dict[Path, str] = {}
    pieces: list[str] = []

    def include(path: Path) -> str:
        if path not in names:
            names[path] = f"module{len(names)}"
            source = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include((path.parent / found[2]).resolve())};",
                path.read_text("utf-8"),
            )
            exported = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            pieces.append(f"const {names[path]} = (() => {{\n{body}return {{ {exported} }};\n}})();\n")
        return names[path]

    include(entry)
    return "".join(pieces)
