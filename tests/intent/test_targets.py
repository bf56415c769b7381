"""Declared targets, roles, suggestions, and schemas that change."""

from decimal import Decimal

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.errors import Refusal
from tests.intent.shop import ROWS

TARGETS = {
    "orders": {"fields": ["id", "status", "amount", "customer.region"], "require_filter": True},
    "sales": {
        "table": "orders",
        "description": "What was sold",
        "measures": {
            "turnover": "sum(quantity * amount)",
            "takings": {"sql": "SUM(amount)", "description": "In euros"},
        },
        "require_filter": ["placed_at", "id"],
    },
}
STAFF = {
    "rows": {"customers": "region = 'east'"},
    "hide": ["orders.quantity"],
    "mask": {"customers.name": "redact"},
    "tables": ["customers", "orders"],
    "sql": False,
}


@pytest.mark.needs("keys")
def test_a_declared_target_keeps_to_its_fields(shop, searcher):
    search = searcher(shop, targets=TARGETS)
    assert list(search("orders", filters="id = 1").data[0]) == ["id", "status", "amount", "customer.region"]
    for arguments in [
        {"target": "ORDERS", "filters": "quantity = 1"},
        {"target": "orders", "filters": "id = 1", "order_by": "customer.name"},
        {"target": "customers", "aggregations": "sum(orders.quantity)"},
    ]:
        assert search(**arguments).refusal.code == "unknown_column"
    assert search("customers", aggregations="sum(orders.amount)").refusal.code == "filter_required"


@pytest.mark.parametrize("filters", [[], "status is not null", "status like %", "count > 0"])
def test_a_required_filter_must_be_a_real_one(small_shop, searcher, filters):
    error = searcher(small_shop, targets=TARGETS)("main.orders", aggregations="count", filters=filters).envelope[
        "error"
    ]
    assert (error["code"], error["suggestion"]) == ("filter_required", "add_more_filters")


def test_measures(shop, searcher):
    search = searcher(shop, targets=TARGETS)
    assert "placed_at, id" in search("sales", aggregations="turnover", filters="status = new").refusal.hint
    asked = [{"measure": "turnover"}, {"func": "takings"}]
    (row,) = search("sales", aggregations=asked, filters=["id > 0", "turnover > 5"]).data
    assert {name: Decimal(str(value)) for name, value in row.items()} == {
        "turnover": sum((order["quantity"] or 0) * (order["amount"] or 0) for order in ROWS["orders"]),
        "takings": sum(order["amount"] or 0 for order in ROWS["orders"]),
    }


@pytest.mark.needs("keys")
def test_rules_hold_for_related_fields_and_suggestions(shop, searcher):
    search = searcher(
        shop,
        "ana",
        {"callers": {"ana": {"role": "staff"}}},
        roles={"staff": STAFF},
        targets={"sales": TARGETS["sales"]},
    )
    assert [row["customer.region"] for row in search("orders", group_by="customer.region").data] == ["east", None]
    assert {row["name"] for row in search("customers").data} == {"[REDACTED]"}
    assert search("orders", filters="customer.name = c01").refusal.code == "masked_column"
    assert search("orders", filters="quantity = 1").refusal.code == "unknown_column"
    assert search("orders", aggregations="count(parcels)").refusal.code == "unknown_column"
    assert search("reviews").refusal.code == "unknown_table"
    assert [each["target"] for each in search(action="suggest").data] == ["sales", "customers", "orders"]
    assert search("sales", action="suggest").data["measures"] == [{"name": "takings", "description": "In euros"}]
    fields = {field["name"]: field for field in search("customers", action="suggest").data["fields"]}
    assert (fields["region"]["values"], fields["name"].get("values")) == (["east"], None)
    assert search("customers", action="explain", filters="joined = 2024").data["plan"]


@pytest.mark.parametrize("target", ["customers", "orders", "sales", "parcels"])
def test_every_suggested_intent_runs_and_finds_rows(shop, searcher, target):
    search = searcher(shop, targets=TARGETS)
    ideas = search(target, action="suggest").data["next"]
    assert ideas
    assert all(search(**idea["intent"]).data for idea in ideas)


@pytest.mark.needs("keys")
def test_related_rows_are_counted_by_their_relations_name(shop, searcher):
    search, buyers = searcher(shop), {order["customer_id"] for order in ROWS["orders"]}
    without = [customer["id"] for customer in ROWS["customers"] if customer["id"] not in buyers]
    assert [row["id"] for row in search("customers", filters="orders is null").data] == without
    counted = search("customers", group_by="id", aggregations="count(orders)", filters="count_orders = 0").data
    assert [row["id"] for row in counted] == without
    assert "each row of customers once" in search("orders", aggregations="sum(customer.credit)").text


def test_a_change_of_schema_is_seen_at_once(make_database, searcher):
    database = make_database().define("CREATE TABLE items (a int); INSERT INTO items VALUES (1)")
    search = searcher(database)
    assert search("items").data == [{"a": 1}]
    database.define("ALTER TABLE items ADD COLUMN b int")
    assert search("items").data == [{"a": 1, "b": None}]
    database.define("CREATE TABLE later (c int); INSERT INTO later VALUES (2)")
    assert search("later").data == [{"c": 2}]


def test_awkward_names_and_values(make_database, searcher):
    script = """CREATE TABLE "Order Items" ("unit.price" real, "select" varchar(20), "区域" varchar(20));
    INSERT INTO "Order Items" VALUES (0.1, '50%_off!', '华东'), (0.2, '50 x off!', '华东')"""
    search = searcher(make_database().define(script))
    for test in [["unit.price", "=", "0.1"], ["select", "contains", "%_OFF!"], ["select", "like", "50\\%_off!"]]:
        assert search("order_items", filters=[test], group_by="区域").data == [{"区域": "华东", "count": 1}]


@pytest.mark.parametrize("declared", ["DECIMAL(12,2)", "NUMERIC", "REAL"])
def test_sqlite_adds_money_exactly(sqlite, searcher, declared):
    search = searcher(
        sqlite.create_database(f"""CREATE TABLE pay (amount {declared});
        CREATE VIEW doubled AS SELECT amount * 2 AS twice FROM pay;
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
        INSERT INTO pay SELECT 1000.07 FROM n""")
    )
    assert search("pay", aggregations="sum(amount)").data == [{"sum_amount": 30_002_100}]
    assert search("doubled", aggregations="count", filters="twice > 300").data == [{"count": 30_000}]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ({"ordres": {"require_filter": True}}, "targets.ordres: There is no table"),
        ({"orders": {"fields": ["customer.regoin"]}}, "no field 'customer.regoin'"),
        ({"orders": {"fields": ["id"], "require_filter": ["status"]}}, "no field 'status'"),
        ({"orders": {"measures": {"m": "sum(price)"}}}, "m uses a column"),
        ({"orders": {"measures": {"m": "amount"}}}, "m cannot be read"),
    ],
)
async def test_a_target_that_does_not_fit_the_database_is_named(small_shop, targets, words):
    config = Config.model_validate({"databases": {"shop": {"url": small_shop.url, "targets": targets}}})
    async with Gateway(config=config) as gateway:
        with pytest.raises(Refusal, match=words):
            await gateway.validate()
