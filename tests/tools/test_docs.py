import ast
import re
from pathlib import Path

import sqlward
from sqlward.tools.builtin import BUILT_IN

DOCS = Path(__file__).parents[2] / "docs"


def declared_codes():
    """Read from the source, so that a module whose extra is not installed counts too."""
    for path in Path(sqlward.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Code", "errors.Code"):
                yield tuple(map(ast.literal_eval, node.args))


def test_the_error_page_lists_every_code_as_it_is_declared():
    rows = [f"| `{name}` | {status} | {meaning} |" for name, status, meaning in declared_codes()]
    assert sorted(re.findall(r"^\| `\w+` \| \d{3} \|.*", (DOCS / "errors.md").read_text(), re.MULTILINE)) == sorted(
        rows
    )


def test_the_manual_names_every_tool_and_parameter():
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    names = [name for tool in BUILT_IN for name in (tool.name, *(param.name for param in tool.params))]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_python_examples_run(tmp_path, monkeypatch, sqlite):
    monkeypatch.chdir(tmp_path)
    database = sqlite.create_database(
        "CREATE TABLE orders (id INT, total INT); INSERT INTO orders VALUES (1, 30), (2, 5)"
    )
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    exec("\n".join(examples).replace('"shop.db"', repr(database.url)), {})
    assert (tmp_path / "orders.csv").read_text().split() == ["id,total", "1,30", "2,5"]
