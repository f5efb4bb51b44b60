"""The viewer's modules and style sheets, joined when they are asked for.

A page opened from disk cannot import, and a served one opens in half the time without fifty requests.
"""

import re
from pathlib import Path

STATIC = Path(__file__).resolve().parent / "static"
# The only forms that the viewer's modules use.
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


def style() -> str:
    """The controls come first, so that a page's own rules win over theirs."""
    return "".join(
        path.read_text("utf-8") for folder in ("basics", "pages") for path in sorted(STATIC.glob(f"css/{folder}/*.css"))
    )


def script(entry: str) -> str:
    """Each module becomes a function, after those that it needs."""
    names: dict[Path, str] = {}
    pieces: list[str] = []

    def include(path: Path) -> str:
        if path not in names:
            names[path] = f"{path.stem}{len(names)}"
            source = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include((path.parent / found[2]).resolve())};",
                path.read_text("utf-8"),
            )
            exported = ", ".join(name for _, name in _EXPORT.findall(source))
            body = _EXPORT.sub(r"\1", source)
            pieces.append(f"const {names[path]} = (() => {{\n{body}return {{ {exported} }};\n}})();\n")
        return names[path]

    include((STATIC / entry).resolve())
    return "".join(pieces)
