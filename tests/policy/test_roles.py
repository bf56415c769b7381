import asyncio

import pytest

from sqlward import Refusal
from tests.support import company


@pytest.fixture(scope="module")
def firm(each_server):
    return each_server.create_database(company.script(3))


@pytest.fixture(scope="module")
def manager(firm, guarded):
    return guarded(firm, company.ROLE, **company.ATTRIBUTES)


def column(gateway, sql):
    return [next(iter(row.values())) for row in gateway.call("execute_sql", sql=sql).data]


@pytest.mark.parametrize(
    ("rule", "region", "ids"),
    [
        ("region = :region", "north", [1, 3, 4, 7]),
        ("region = :region", "north' OR '1' = '1", []),
        ("region = :region AND id < 4", ["north", "south"], [1, 2, 3]),
        ("customers.region IN (:region) -- theirs", ["south", "east"], [2, 5, 6, 8, 9]),
        ("region <> :region", ["south", "east"], [1, 3, 4, 7]),
        ("id = :region OR id = 1", 3, [1, 3]),
        ("id IN (SELECT id + 1 FROM customers WHERE region = :region)", "north", [2, 4, 5, 8]),
    ],
)
def test_rules(firm, guarded, rule, region, ids):
    gateway = guarded(firm, {"rows": {"Customers": rule}}, region=region)
    assert column(gateway, "SELECT id FROM customers WHERE id > 0 OR 1 = 1 ORDER BY id") == ids


def test_a_table_in_a_rule_is_under_its_own_rule_unless_negated(firm, guarded):
    for test, count in [("IN", 8), ("NOT IN", 0)]:
        rows = {"customers": "region = 'north'", "orders": f"customer_id {test} (SELECT id FROM customers)"}
        assert column(guarded(firm, {"rows": rows}), "SELECT count(*) FROM orders") == [count]


@pytest.mark.parametrize("attributes", [{}, {"region": []}, {"other": "north"}])
def test_a_missing_attribute_refuses(firm, guarded, attributes):
    gateway = guarded(firm, {"rows": {"customers": "region <> :region"}}, **attributes)
    assert gateway.call("execute_sql", sql="SELECT * FROM customers").refusal.code == "missing_attribute"


def test_a_scope_only_narrows(firm, guarded):
    caller = guarded(firm, company.ROLE, region=["north", "east"]).caller("ana")
    assert caller.narrowed({"region": "east"}).attributes == {"region": "east"}
    for scope in ({"region": "south"}, {"region": ["north", "south"]}, {"region": []}, {"login": "bo"}):
        with pytest.raises(Refusal, match="outside your scope"):
            caller.narrowed(scope)


@pytest.mark.parametrize(
    ("role", "named"),
    [
        ({"rows": {"custmers": "1 = 1"}}, "custmers"),
        ({"rows": {"customers": "regoin = :region"}}, "regoin"),
        ({"rows": {"customers": "id IN (SELECT id FROM nowhere)"}}, "nowhere"),
        ({"rows": {"customers": "id = 1) OR (1 = 1"}}, "parentheses"),
        ({"mask": {"customers.mail": "redact"}}, "customers.mail"),
        ({"hide": ["note"]}, "note"),
        ({"tables": ["order"]}, "order"),
    ],
)
def test_a_rule_that_does_not_fit_fails_at_load(firm, guarded, role, named):
    with pytest.raises(Refusal, match=named):
        asyncio.run(guarded(firm, role).validate())


def test_a_renamed_column_closes_the_role(make_database, guarded):
    database = make_database("CREATE TABLE t (id INTEGER, pay INTEGER); INSERT INTO t VALUES (1, 7777)")
    gateway = guarded(database, {"hide": ["t.pay"]})
    assert gateway.call("execute_sql", sql="SELECT * FROM t").data == [{"id": 1}]
    database.execute("ALTER TABLE t RENAME COLUMN pay TO wage")
    reply = gateway.call("execute_sql", sql="SELECT * FROM t")
    assert (reply.refusal.code, "pay" in reply.text) == ("invalid_config", False)
    database.execute("ALTER TABLE t RENAME COLUMN wage TO pay")
    assert gateway.call("execute_sql", sql="SELECT * FROM t").data == [{"id": 1}]


PROBES = [
    "SELECT * FROM user_regions",
    "SELECT * FROM user_region",
    "SELECT 1 WHERE 'a' IN (SELECT login FROM user_regions)",
    "SELECT note FROM customers",
    'SELECT c."note" FROM customers c',
    "SELECT notes FROM customers",
    "SELECT id FROM customers ORDER BY note",
    "SELECT 1 FROM customers a JOIN customers b USING (note)",
    "SELECT * FROM customers ORDER BY 6",
    "SELECT * FROM sqlite_master ORDER BY name",
    "PRAGMA table_info(customers)",
    "SELECT * FROM pragma_table_list",
    "SELECT table_name FROM information_schema.tables ORDER BY 1",
    "SELECT table_name, column_name, ordinal_position FROM information_schema.columns ORDER BY 1, 3",
    "SELECT * FROM pg_tables ORDER BY 2",
    "SELECT relname FROM pg_class",
    "SELECT 'user_regions'::regclass",
    "SELECT to_regclass('user_regions')",
    "SELECT pg_relation_size('user_regions')",
    "SELECT has_column_privilege('customers', 'note', 'select')",
    "SELECT NULL::user_regions",
    "SELECT NULL::_user_regions",
    "SELECT user_regions '(a,b)'",
    "SELECT (NULL::customers).note",
    "SELECT * FROM json_to_record('{}') AS r(x user_regions)",
]


def test_what_is_hidden_looks_like_what_does_not_exist(each_server, guarded, manager):
    rows = {"customers": "region = :region", "orders": company.ROLE["rows"]["orders"]}
    without = guarded(
        each_server.create_database(company.script()), {**company.ROLE, "rows": rows, "hide": []}, region="north"
    )
    for sql in PROBES:
        assert manager.call("execute_sql", sql=sql).text == without.call("execute_sql", sql=sql).text, sql
    for name in (None, "customers", "people", "user_regions"):
        assert (
            manager.call("get_table_schema", table_name=name).text
            == without.call("get_table_schema", table_name=name).text
        )


def test_a_plan_and_a_column_name_show_no_rule(manager):
    for sql in ("EXPLAIN SELECT * FROM customers", "SELECT (SELECT count(*) FROM customers)"):
        reply = manager.call("execute_sql", sql=sql)
        assert reply.success
        assert not any(word in reply.text for word in ("user_regions", "login", "note", "north")), reply.text


def test_partial_masks(make_database, guarded):
    values = "(1, 'ana@example.com'), (2, '+1 555 010 9999'), (3, 'short'), (4, NULL)"
    database = make_database(f"CREATE TABLE t (id INTEGER, v VARCHAR(30)); INSERT INTO t VALUES {values}")
    gateway = guarded(database, {"mask": {"t.v": "partial"}})
    assert column(gateway, "SELECT v FROM t ORDER BY id") == ["a***@example.com", "****9999", "****", None]


def test_equality_holds_under_a_hash(firm, guarded):
    gateway = guarded(firm, {"mask": {"customers.region": "hash", "user_regions.region": "hash"}})
    [north] = column(gateway, "SELECT region FROM customers WHERE id = 1")
    assert north.startswith("h_")
    assert column(gateway, f"SELECT count(*) FROM customers WHERE region = '{north}'") == [4]
    assert column(gateway, "SELECT count(*) FROM customers GROUP BY region ORDER BY 1") == [4, 5]
    assert column(gateway, "SELECT count(DISTINCT region) FROM customers") == [2]
    assert column(gateway, "SELECT count(*) FROM customers JOIN user_regions USING (region) WHERE login = 'bo'") == [5]
    assert column(gateway, "SELECT count(*) FROM customers WHERE region IN (SELECT region FROM user_regions)") == [9]
    for wrong in ("WHERE region = 'north'", "WHERE region = name", "WHERE region LIKE 'h%'", "ORDER BY region"):
        sql = f"SELECT count(*) FROM customers {wrong}"
        assert gateway.call("execute_sql", sql=sql).refusal.code == "masked_column"
