"""Write the table in docs/errors.md from the codes that the source declares."""

import ast
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "errors.md"
HEADER = "| Code | HTTP status | Meaning |\n|---|---|---|\n"


def declared_codes() -> Iterator[tuple[str, int, str]]:
    """Read from the source, so that a module whose extra is not installed counts too."""
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Code":
                name, status, meaning = map(ast.literal_eval, node.args)
                yield name, status, meaning


def page() -> str:
    rows = [f"| `{name}` | {status} | {meaning} |\n" for name, status, meaning in sorted(declared_codes())]
    return PAGE.read_text("utf-8").partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
