"""What `change_data` changes, and what it refuses."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sqlward import Gateway
from tests.support.writing import MANAGER, SHOP, journal_size, make_journal, pay, status_of, where

pytestmark = pytest.mark.needs("writes")
ALL = {"write": ["*"]}


def contents(database):
    return [database.query(f"SELECT * FROM {table} ORDER BY id")[1] for table in ("customers", "orders")]


def change(gateway, operation, target, filters=None, values=None, **more):
    return gateway.call("change_data", operation=operation, target=target, filters=filters, values=values, **more)


def test_each_operation_is_applied_journalled_and_undone(shop, connect):
    ana, start = connect(shop), contents(shop)
    replies = [
        change(ana, "insert", "orders", values={"id": 20, "customer_id": 2, "amount": "1.25"}),
        change(ana, "UPDATE", "Orders", where(customer_id=1), {"Status": "sent", "amount": None}),
        change(ana, "delete", "orders", where(id=11)),
    ]
    assert replies[0].data == [{"id": 20, "customer_id": 2, "status": "new", "amount": 1.25}]
    assert 'id=10, customer_id=1, status="new" -> "sent", amount=5.5 -> null' in replies[1].text
    assert [reply.envelope["metadata"]["rows_affected"] for reply in replies] == [1, 2, 1]
    assert shop.query("SELECT id, status FROM orders ORDER BY id")[1] == [(10, "sent"), (12, "new"), (20, "new")]
    assert journal_size(shop) == 3
    for reply in reversed(replies):
        transaction_id = reply.envelope["metadata"]["transaction_id"]
        assert transaction_id in reply.text
        ana.call("rollback_change", transaction_id=transaction_id).raise_for_refusal()
    assert contents(shop) == start


REFUSED = [
    ("change_needs_filter", "update", "orders", None, {"status": "x"}),
    ("change_needs_filter", "delete", "orders", [{"field": "status", "op": "like", "value": "%"}], None),
    ("invalid_argument", "insert", "orders", where(id=1), {"id": 1}),
    ("invalid_argument", "update", "orders", where(id=10), {}),
    ("invalid_argument", "update", "orders", where(id=10), {"amount": "much"}),
    ("invalid_argument", "update", "orders", where(id=10), {"amount": [1]}),
    ("invalid_argument", "update", "orders", where(id=10), {"customer_id": 1.5}),
    ("invalid_argument", "update", "orders", where(id=10), {"customer_id": 12345678901234567.0}),
    ("invalid_argument", "update", "customers", where(id=1), {"name": "card [REDACTED]"}),
    ("unknown_table", "delete", "sqlward_journal", where(id="x"), None),
    ("unknown_table", "delete", "orders; DROP TABLE orders", where(id=1), None),
    ("unknown_column", "update", "customers", where(id=1), {"internal_note": "x"}),
    ("unknown_column", "delete", "customers", where(internal_note="late payer"), None),
    ("masked_column", "update", "customers", where(id=1), {"email": "cy@example.com"}),
    ("masked_column", "update", "customers", where(email="ada@example.com"), {"name": "x"}),
    ("outside_rules", "update", "customers", where(id=1), {"region": "south"}),
    ("outside_rules", "insert", "customers", None, {"id": 9, "name": "Di", "region": "south"}),
    ("outside_rules", "update", "orders", where(id=10), {"customer_id": 3}),
    ("outside_rules", "update", "orders", where(id=10), {"customer_id": 99}),
    ("constraint_violated", "update", "orders", where(id=10), {"amount": -1}),
    ("constraint_violated", "update", "orders", where(id=10), {"status": None}),
    ("constraint_violated", "insert", "orders", None, [{"id": 30, "customer_id": 1}, {"id": 10, "customer_id": 1}]),
    ("constraint_violated", "delete", "customers", where(id=1), None),
    ("not_reversible", "update", "orders", where(id=10), {"id": 50}),
]


def test_refusals_change_nothing_and_name_nothing_hidden(shop, connect):
    ana, start = connect(shop), contents(shop)
    for code, *arguments in REFUSED:
        reply = change(ana, *arguments)
        assert reply.refusal, arguments
        assert reply.refusal.code == code, (arguments, reply.text)
        told = reply.text.replace("'internal_note'", "")
        assert not any(secret in told for secret in ("example.com", "late payer", "internal_note"))
    assert contents(shop) == start
    assert journal_size(shop) == 0


def test_rows_outside_the_rules_are_neither_changed_nor_told_of(shop, connect):
    ana = connect(shop)
    assert ana.call("change_data", **pay(12)).text == ana.call("change_data", **pay(999)).text
    assert change(ana, "delete", "orders", where(status="new")).envelope["metadata"]["rows_affected"] == 1
    assert status_of(shop, 12) == "new"


def test_masked_and_hidden_values_are_never_shown_and_come_back(shop, connect):
    shop.execute("UPDATE customers SET internal_note = 'secret' WHERE id = 2")
    ana, start = connect(shop), contents(shop)
    deleted = change(ana, "delete", "customers", where(id=2))
    restored = ana.call("rollback_change", transaction_id=deleted.envelope["metadata"]["transaction_id"])
    for reply in deleted, restored:
        assert reply.data == [{"id": 2, "name": "Bo", "region": "north", "email": "[REDACTED]"}]
        assert "secret" not in json.dumps(reply.envelope) + reply.text
    assert contents(shop) == start


def test_only_listed_tables_can_be_changed(shop, connect):
    assert change(connect(shop, {"write": ["orders"]}), "delete", "customers", where(id=2)).refusal.code == "forbidden"
    for gateway in connect(shop, {}), connect(shop, caller="root"):
        assert not {"change_data", "rollback_change"} & {tool.name for tool in gateway.tools()}
        assert gateway.call("change_data", **pay()).refusal.code == "unknown_tool"
    with Gateway(shop.url) as local:
        assert local.call("change_data", **pay()).refusal.code == "unknown_tool"


def test_a_declared_target_offers_only_its_fields(shop, connect):
    ana = connect(shop, MANAGER | {"sql": False}, targets={"sales": {"table": "orders", "fields": ["id", "status"]}})
    assert change(ana, "update", "sales", where(id=10), {"amount": 1}).refusal.code == "unknown_column"
    assert change(ana, "delete", "sales", where(amount=7)).refusal.code == "unknown_column"
    deleted = change(ana, "delete", "sales", where(id=10))
    restored = ana.call("search_data", action="rollback", transaction_id=deleted.envelope["metadata"]["transaction_id"])
    assert deleted.data == restored.data == [{"id": 10, "status": "new"}]
    assert shop.query("SELECT amount FROM orders WHERE id = 10")[1] == [(5.5,)]


def test_the_row_cap(shop, connect):
    ana = connect(shop, writes={"max_rows": 1})
    assert change(ana, "delete", "orders", where(customer_id=1)).refusal.code == "too_many_rows"
    rows = [{"id": number, "customer_id": 1} for number in (30, 31)]
    assert change(ana, "insert", "orders", values=rows).refusal.code == "too_many_rows"


def test_many_rows_with_a_key_of_two_columns(make_database, connect):
    rows = ", ".join(f"({n % 7}, 'k{n}', {n})" for n in range(250))
    table = f"CREATE TABLE t (a INT, b VARCHAR(9), c INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES {rows}"
    database = make_database().define(table)
    make_journal(database.url)
    ana, start = connect(database, ALL, writes={"max_rows": 250}), sorted(database.query("SELECT * FROM t")[1])
    for operation, values in ("update", {"c": 0}), ("delete", None):
        metadata = change(ana, operation, "t", "c >= 0", values).envelope["metadata"]
        assert metadata["rows_affected"] == 250
        assert database.query("SELECT count(*) FROM t WHERE c > 0")[1] == [(0,)]
        ana.call("rollback_change", transaction_id=metadata["transaction_id"]).raise_for_refusal()
        assert sorted(database.query("SELECT * FROM t")[1]) == start


def test_nothing_is_changed_until_there_is_a_journal(make_database, connect):
    database = make_database().define(SHOP)
    ana = connect(database)
    refusal = ana.call("change_data", **pay()).refusal
    assert refusal.code == "journal_missing"
    assert "sqlward journal init" in refusal.hint
    assert status_of(database) == "new"
    make_journal(database.url)
    assert ana.call("change_data", **pay()).success


def test_nobody_reads_the_journal(shop, connect):
    shop.execute("CREATE VIEW history AS SELECT images FROM sqlward_journal")
    change(connect(shop), "delete", "customers", where(id=2)).raise_for_refusal()
    with Gateway(shop.url) as local:
        for gateway in local, connect(shop), connect(shop, caller="root"), connect(shop, {"tables": ["*"]}):
            assert gateway.call("execute_sql", sql="SELECT * FROM SQLWARD_JOURNAL").refusal.code == "unknown_table"
            assert not gateway.call("execute_sql", sql="SELECT * FROM history").success
            assert not gateway.call("get_table_schema", table_name="sqlward_journal").success
            assert "sqlward_journal" not in gateway.call("get_table_schema").text


def test_what_could_not_be_undone_is_refused(make_database, connect):
    database = make_database().define("""
        CREATE TABLE loose (n INT); INSERT INTO loose VALUES (1);
        CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
        CREATE TABLE child (id INT PRIMARY KEY, parent_id INT,
            FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE);
        INSERT INTO child VALUES (1, 1); CREATE VIEW parents AS SELECT id FROM parent""")
    make_journal(database.url)
    ana = connect(database, ALL)
    for target, filters, reason in ("loose", where(n=1), "no key"), ("parents", where(id=2), "view"):
        assert reason in change(ana, "delete", target, filters).refusal.message
    cascading = change(ana, "delete", "parent", where(id=1)).refusal
    assert (cascading.code, "child" in cascading.message) == ("not_reversible", True)
    unseen = change(connect(database, ALL | {"tables": ["parent"]}), "delete", "parent", where(id=1))
    assert "child" not in unseen.refusal.message
    assert change(ana, "delete", "parent", where(id=2)).success
    added = change(ana, "insert", "parent", values={"id": 3}).envelope["metadata"]["transaction_id"]
    database.execute("INSERT INTO child VALUES (2, 3)")
    assert ana.call("rollback_change", transaction_id=added).refusal.code == "conflict"
    assert database.query("SELECT count(*) FROM child")[1] == [(2,)]


def test_a_check_against_a_hidden_column_is_no_oracle(make_database, connect):
    table = (
        "CREATE TABLE t (id INT PRIMARY KEY, spent INT, cap INT, CHECK (spent <= cap)); INSERT INTO t VALUES (1, 0, 7)"
    )
    database = make_database().define(table)
    make_journal(database.url)
    ana = connect(database, ALL | {"hide": ["t.cap"]})
    assert len({change(ana, "update", "t", where(id=1), {"spent": spent}).text for spent in (7, 8)}) == 1


def test_a_call_that_is_sent_again_is_applied_once(shop, connect):
    ana = connect(shop)
    for arguments in pay(), {"operation": "delete", "target": "orders", "filters": where(id=11)}:
        first, second = (ana.call("change_data", **arguments).envelope["metadata"] for _ in range(2))
        assert (second["transaction_id"], second["repeated"]) == (first["transaction_id"], True)
    assert journal_size(shop) == 2
    shop.execute("UPDATE orders SET status = 'new'")
    assert "repeated" not in ana.call("change_data", **pay()).envelope["metadata"]
    assert status_of(shop) == "paid"


def test_copies_of_an_insert_that_arrive_together_are_applied_once(make_database, connect):
    key = {"sqlite": "INTEGER"}.get((database := make_database()).engine, "SERIAL")
    database.execute(f"CREATE TABLE notes (id {key} PRIMARY KEY, body VARCHAR(9))")
    make_journal(database.url)
    gateways = [connect(database, ALL) for _ in range(4)]

    def insert(gateway, **more):
        return change(gateway, "insert", "notes", values={"body": "x"}, **more).raise_for_refusal().envelope["metadata"]

    with ThreadPoolExecutor(4) as threads:
        assert len({metadata["transaction_id"] for metadata in threads.map(insert, gateways)}) == 1
    for key in "a", "b", "a":
        insert(gateways[0], idempotency_key=key)
    assert database.query("SELECT count(*) FROM notes")[1] == [(3,)]


def test_rollback_refuses_a_conflict_whole_and_names_it(shop, connect):
    ana = connect(shop)
    sent = change(ana, "update", "orders", where(customer_id=1), {"status": "sent"}).envelope["metadata"]
    shop.execute("UPDATE orders SET amount = 8 WHERE id = 11")
    refusal = ana.call("rollback_change", transaction_id=sent["transaction_id"]).refusal
    assert (refusal.code, refusal.code.status) == ("conflict", 409)
    assert "id = 11 was changed in amount" in refusal.message
    assert status_of(shop) == "sent"
    shop.execute("UPDATE orders SET amount = 7 WHERE id = 11")
    assert ana.call("rollback_change", transaction_id=sent["transaction_id"]).success
    assert ana.call("rollback_change", transaction_id=sent["transaction_id"]).refusal.code == "already_done"


@pytest.mark.parametrize(
    ("meddling", "told"),
    [
        ("UPDATE customers SET internal_note = 'x', email = 'y' WHERE id = 2", "id = 2 was changed."),
        ("UPDATE customers SET region = 'south', name = 'Secret' WHERE id = 2", "id = 2 may no longer be within your"),
        ("DELETE FROM customers WHERE id = 2", "id = 2 may no longer be within your"),
        ("ALTER TABLE customers ADD COLUMN phone INT", "The columns of customers have changed"),
    ],
)
def test_a_conflict_tells_nothing_hidden(shop, connect, meddling, told):
    ana = connect(shop)
    renamed = change(ana, "update", "customers", where(id=2), {"name": "Bob"}).envelope["metadata"]
    shop.execute(meddling)
    assert told in ana.call("rollback_change", transaction_id=renamed["transaction_id"]).refusal.message


def test_rollback_is_for_its_author_under_their_present_rules(shop, connect):
    deleted = change(connect(shop), "delete", "orders", where(id=10)).envelope["metadata"]["transaction_id"]
    for gateway, wanted in (connect(shop, caller="ben"), deleted), (connect(shop), "chg_0"), (connect(shop), "\0'"):
        assert gateway.call("rollback_change", transaction_id=wanted).refusal.code == "not_found"
    demoted = connect(shop, MANAGER | {"write": ["customers"]})
    assert demoted.call("rollback_change", transaction_id=deleted).refusal.code == "forbidden"
    shop.execute("UPDATE customers SET region = 'south' WHERE id = 1")
    assert connect(shop).call("rollback_change", transaction_id=deleted).refusal.code == "conflict"
    assert shop.query("SELECT count(*) FROM orders WHERE id = 10")[1] == [(0,)]


SCALARS = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(st.characters(), max_size=6))
SCALARS |= st.sampled_from(
    ["2024-03-01", "9999-12-31T23:59:59-12:00", "1e99", "[1]", "{", "nan", "\0", "09:30", 10**400]
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner))
COLUMNS = {"n": "INT", "d": "DECIMAL(9, 2)", "f": "REAL", "b": "BOOLEAN", "s": "VARCHAR(4)", "j": "JSON", "x": "BYTEA"}
COLUMNS |= {"day": "DATE", "moment": "TIMESTAMP NULL", "hour": "TIME"}


def test_any_value_is_stored_or_clearly_refused(make_database, connect):
    declared = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    database = make_database()
    declared = declared if database.engine == "postgresql" else declared.replace("BYTEA", "BLOB")
    database.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {declared}); INSERT INTO t (id) VALUES (1)")
    make_journal(database.url)
    ana = connect(database, ALL)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(list(COLUMNS)), VALUES)
    def check(column, value):
        reply = change(ana, "update", "t", where(id=1), {column: value}, format="json")
        assert reply.success or reply.refusal.code in ("invalid_argument", "constraint_violated"), reply.text

    check()


def test_changes_and_rollbacks_that_cross_lose_nothing(shop, connect):
    """Each rollback either finds its own value in place or is refused, so the journal replays to the table."""

    def work(number):
        ana = gateways[number % len(gateways)]
        reply = change(ana, "update", "orders", where(customer_id=1), {"status": f"s{number}"}).raise_for_refusal()
        if number % 2:
            undone = ana.call("rollback_change", transaction_id=reply.envelope["metadata"]["transaction_id"])
            assert undone.success or undone.refusal.code == "conflict", undone.text

    gateways = [connect(shop) for _ in range(2)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(16)))
    standing = "SELECT id FROM sqlward_journal WHERE rolled_back_at IS NULL ORDER BY applied_at DESC"
    for (transaction_id,) in shop.query(standing)[1]:
        gateways[0].call("rollback_change", transaction_id=transaction_id).raise_for_refusal()
    assert (status_of(shop, 10), status_of(shop, 11)) == ("new", "paid")
