import json

import pytest
from jsonschema import Draft202012Validator
from yaml import safe_load

from sqlward import Gateway, Refusal
from sqlward.cli.schema import json_schema
from sqlward.config.packs import bundled_packs

SEARCH = """
tools:
  find:
    description: Orders.
    parameters:
      shops: {many: true, choices_from: SELECT DISTINCT shop FROM orders ORDER BY shop}
      least: {type: number, default: 0, minimum: 0, maximum: 99.5}
      since: {type: date}
      size: {type: integer, choices: [1, 2], default: 2}
      note: {pattern: '^[a-z]+$'}
      strict: {type: boolean, default: false}
    shape: list
    sql: >
      SELECT id FROM orders WHERE (:shops IS NULL OR shop IN (:shops)) AND total >= :least
      AND (:since IS NULL OR placed >= :since) ORDER BY id
"""
SCOPED = """
tools:
  ask:
    description: x
    parameters: {shop: {}, query: {}}
    scope: {parameter: shop, through: {order_lines.order_id: orders.id}}
    %s
"""


def test_parameters_are_bound(with_pack, own_orders):
    gateway = with_pack(own_orders.url, SEARCH)
    assert gateway.call("find").data == [1, 2, 3]
    assert gateway.call("find", shops=["NORTH"], least="6").data == [1]
    assert gateway.call("find", shops=["north", "south"], since="2026/2/1").data == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ({"shops": ["nrth"]}, "Did you mean north? Choose from: north, south."),
        ({"shops": []}, "at least 1"),
        ({"least": 100}, "at most 99.5"),
        ({"size": 3}, "Choose from: 1, 2."),
        ({"note": "A"}, "^[a-z]+$"),
        ({"since": "01/02/2026"}, "YYYY-MM-DD"),
        ({"strict": "perhaps"}, "boolean"),
    ],
)
def test_a_wrong_value_gets_the_right_ones(with_pack, orders, arguments, hint):
    refusal = with_pack(orders, SEARCH).call("find", **arguments).refusal
    assert refusal.code == "invalid_argument"
    assert hint in refusal.hint


def test_values_from_the_data_are_the_callers_own(with_pack, orders):
    gateway = with_pack(orders, SEARCH, {"rows": {"orders": "shop = 'south'"}, "tools": ["find"]})
    (tool,) = gateway._home.wait(gateway.describe_tools(gateway.caller("ana")))
    assert tool.input_schema["properties"]["shops"]["description"] == "One of: south."
    assert gateway.call("find", shops=["north"]).refusal.hint.endswith("Choose from: south.")
    assert gateway.call("find").data == [3]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM orders", 2),
        ("SELECT count(*) FROM orders WHERE shop = :shop", 2),
        ("SELECT count(*) FROM orders WHERE shop = :shop OR id = 3", 2),
        ("SELECT count(*) FROM orders a, orders b WHERE a.shop = :shop", 4),
        ("SELECT count(*) FROM orders a LEFT JOIN order_lines l ON a.shop = :shop AND l.order_id = a.id", 2),
        ("SELECT count(*) FROM order_lines l LEFT JOIN orders a ON a.shop = :shop AND l.order_id = a.id", 2),
        ("SELECT count(*) FROM order_lines l JOIN orders a ON a.shop = :shop AND l.order_id > a.id", 1),
        ("SELECT count(*) FROM order_lines", 2),
        ("SELECT (SELECT count(*) FROM orders) FROM orders WHERE shop = :shop", 2),
    ],
)
def test_a_scope_holds_whatever_the_statement_tests_itself(with_pack, orders, sql, expected):
    gateway = with_pack(orders, SCOPED % f"shape: value\n    sql: {sql}")
    assert gateway.call("ask", shop="north").data == expected


def test_a_scope_covers_a_new_table(with_pack, sqlite):
    database = sqlite.create_database("CREATE TABLE orders (id, shop); CREATE TABLE order_lines (order_id)")
    gateway = with_pack(database.url, SCOPED % "sql_from: query")
    assert gateway.call("ask", shop="north", query="SELECT * FROM orders").data == []
    database.execute("CREATE TABLE log (shop TEXT); INSERT INTO log VALUES ('north'), ('south')")
    assert gateway.call("ask", shop="north", query="SELECT * FROM log").data == [{"shop": "north"}]


def test_own_sql_is_closed_to_a_role_without_it(with_pack, orders):
    cases = """
    tools:
      ask:
        description: x
        parameters: {kind: {default: fixed}, query: {}}
        choose: kind
        cases: {fixed: {sql: SELECT 1 AS n}, own: {sql_from: query}}
    """
    gateway = with_pack(orders, cases, {"sql": False})
    assert gateway.call("ask").data == [{"n": 1}]
    assert gateway.call("ask", kind="own", query="SELECT 2").refusal.code == "forbidden"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sql: DELETE FROM orders", "line 4: `tools.t.sql` cannot be used (write_not_allowed)"),
        ("sql: SELECT 1; DROP TABLE orders", "multiple_statements"),
        ("sql: {sqlite: DELETE FROM orders}", "write_not_allowed"),
        ("sql: SELECT load_extension('x')", "function_not_allowed"),
        ("sql: SELECT (1", "cannot be parsed"),
        ("sql: SELECT 1 FROM ordres", "There is no table ordres"),
        ("sql: SELECT totl FROM orders", "unknown_column"),
        ("sql: SELECT :nme\n    parameters: {name: {}}", "Did you mean :name?"),
        ("sql: {duckdb: SELECT 1}", "no SQL for SQLite"),
        ("sql: {postgres: SELECT 1}", "Did you mean `postgresql`?"),
        ("sql: SELECT {{cols}}", "not under `fragments`"),
        ("sqll: SELECT 1", "Did you mean `sql`?"),
        ("shape: row", "needs just one of"),
        (
            "sql: SELECT 1\n    parameters: {n: {type: integer, default: many}}",
            "line 5: `tools.t.parameters.n.default`",
        ),
        ("sql: SELECT 1\n    parameters: {n: {choices: [a], default: b}}", "Choose from: a."),
        ("sql: SELECT 1\n    parameters: {n: {pattern: '('}}", "regular expression"),
        ("sql: SELECT 1\n    parameters: {n: {choices_from: 'SELECT * FROM orders'}}", "just one column"),
        ("sql: SELECT 1\n    parameters: {format: {}}", "every tool has"),
        ("sql: SELECT 1\n    values: {a: b + 1 day, b: a}", "follow from each other"),
        ("sql: SELECT 1\n    not_found: No {thing}", "nothing for {thing}"),
        ("sql: SELECT 1\n    parameters: {n: {}}\n    scope: {parameter: n}", "No table has the scope's column"),
    ],
)
def test_a_fault_is_found_at_load(with_pack, orders, lines, message):
    with pytest.raises(Refusal) as caught:
        with_pack(orders, f"tools:\n  t:\n    description: x\n    {lines}\n")
    assert caught.value.code == "invalid_config"
    assert message in caught.value.message


def test_a_missing_column_is_found_on_every_engine(with_pack, own_orders):
    with pytest.raises(Refusal, match="unknown_column"):
        with_pack(own_orders.url, "tools: {t: {description: x, sql: SELECT totl FROM orders}}")


def test_a_name_that_is_taken(with_pack, orders):
    with pytest.raises(Refusal, match="sqlward already has the tool execute_sql"):
        with_pack(orders, "tools: {execute_sql: {description: x, sql: SELECT 1}}")


def test_fragments_cannot_grow_without_end(with_pack, orders):
    with pytest.raises(Refusal, match="take in themselves"):
        with_pack(orders, "fragments: {a: '" + "{{a}}" * 50 + "'}\ntools: {t: {description: x, sql: 'SELECT {{a}}'}}")


def test_a_pack_for_one_of_two_databases(orders, sqlite, tmp_path):
    (path := tmp_path / "pack.yaml").write_text(SEARCH)
    other = sqlite.create_database().url
    with Gateway(other, orders) as plain:
        name = list(plain.databases)[1]
    with Gateway(other, orders, packs=[f"{name}={path}"]) as gateway:
        assert gateway.call("find").data == [1, 2, 3]


def test_the_schemas_accept_good_files_and_catch_slips():
    packs, configs = (Draft202012Validator(json_schema(kind)) for kind in ("pack", "config"))
    for text in [SEARCH, *(path.read_text("utf-8") for path in bundled_packs().values())]:
        packs.validate(json.loads(json.dumps(safe_load(text), default=str)))
    configs.validate({"databases": {"a": "a.db", "b": {"url": "b.db", "pool_size": "${SIZE}"}}, "tools": "minimal"})
    assert not packs.is_valid({"tools": {"t": {"description": "x", "sqll": "SELECT 1"}}})
    assert not configs.is_valid({"databases": {"a": {"url": "a.db", "pool_size": "many"}}})
