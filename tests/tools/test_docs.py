import re
from pathlib import Path

from scripts import error_reference
from sqlward.tools.builtin import BUILT_IN

DOCS = Path(__file__).parents[2] / "docs"


def test_the_error_page_is_up_to_date():
    assert error_reference.PAGE.read_text("utf-8") == error_reference.page(), "run `make docs`"


def test_no_code_is_declared_twice():
    names = [name for name, _, _ in error_reference.declared_codes()]
    assert sorted(names) == sorted(set(names))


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
