"""The viewer's modules and style sheets, joined when they are asked for.

A page opened from disk cannot import, and a served one opens in half the time without fifty requests.
"""

import re
from pathlib import Path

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
