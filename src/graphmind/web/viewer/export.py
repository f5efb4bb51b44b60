"""A run as one self-contained page, made of the viewer's own modules and styles."""

import base64
import html

from msgspec.structs import replace

from graphmind.runs.queries import Runs
from graphmind.text import jsontext
from graphmind.web.inline import policy
from graphmind.web.viewer import assets
from graphmind.web.viewer.content import with_content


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
    data = jsontext.text(
        {
            "timeline": timeline,
            "instances": with_content(runs.instances(run_id)),
            "transcript": replace(runs.transcript(run_id), runs=[]),
        }
    ).replace("<", "\\u003c")
    script, style = assets.script("exported.js"), assets.style()
    icon = base64.b64encode((assets.STATIC / "icon.svg").read_bytes()).decode()
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="{html.escape(policy(script, style))}">
<title>Graphmind</title><link rel="icon" href="data:image/svg+xml;base64,{icon}"><style>{style}</style></head>
<body><noscript>This page needs JavaScript.</noscript>
<script id="recording" type="application/json">{data}</script>
<script type="module">{script}</script></body></html>
""".encode()
