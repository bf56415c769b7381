"""Every figure of the retail pack, against the same figure worked out in Python from the rows."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from sqlward.demos import postgres as postgres_loader
from sqlward.demos.retail import DEMO, batches
from tests.support.demos import fill, tables_of

NOW = datetime.now(UTC)
TODAY = NOW.date()
DAY = timedelta(days=1)
START, END = TODAY - 100 * DAY, TODAY - 10 * DAY
REPORTS = ["daily_sales", "top_products", "customer_analysis", "category_performance", "sales_trends"]
ANALYSES = ["summary", "customer_segmentation", "product_performance", "seasonal_trends"]


def make_tables():
    tables = tables_of(batches(NOW, 0.2))
    first = tables["stores"][0]
    tables["stores"] = [store | {"is_active": True} for store in tables["stores"]]
    tables["stores"] += [first | {"store_id": name, "is_active": name == "empty"} for name in ("empty", "shut")]
    tables["products"] = [product | {"is_active": True} for product in tables["products"]]
    sales = [row for row in tables["sales_transactions"] if row["transaction_type"] == "sale"]
    edges = [(START, time.min), (START - DAY, time(23, 59, 59)), (END, time(23, 59, 59)), (END + DAY, time.min)]
    for sale, (day, moment) in zip(sales, edges, strict=False):
        sale["transaction_date"] = datetime.combine(day, moment, UTC)
    line = next(row for row in tables["sales_transaction_items"] if row["transaction_id"] == sales[0]["transaction_id"])
    tables["sales_transaction_items"].append(line | {"item_id": "again"})  # one product twice on a receipt
    next(row for row in tables["products"] if row["product_id"] == line["product_id"])["category_id"] = None
    return tables


TABLES = make_tables()
PRODUCTS = {row["product_id"]: row for row in TABLES["products"]}
CUSTOMERS = {row["customer_id"]: row for row in TABLES["customers"]}
CATEGORIES = {row["category_id"]: row["category_name"] for row in TABLES["product_categories"]}


def sales_between(start, end):
    return [
        row | {"day": row["transaction_date"].date()}
        for row in TABLES["sales_transactions"]
        if (row["store_id"], row["transaction_type"]) == ("seattle", "sale")
        and start <= row["transaction_date"].date() <= end
    ]


def lines_of(sales):
    keys = {sale["transaction_id"] for sale in sales}
    return [row for row in TABLES["sales_transaction_items"] if row["transaction_id"] in keys]


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key] if isinstance(key, str) else key(row)].append(row)
    return groups


def total(rows, key="total_amount"):
    return sum(row[key] for row in rows)


def distinct(rows, key):
    return len({row[key] for row in rows} - {None})


def category_of(line):
    return CATEGORIES.get(PRODUCTS[line["product_id"]]["category_id"], "Uncategorized")


def close(expected):
    """Equal once rounded to cents, where half a cent may go either way."""
    if isinstance(expected, dict):
        return {key: close(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(close, expected))
    if isinstance(expected, Decimal | float):
        return pytest.approx(float(expected), abs=0.00501)
    return str(expected) if isinstance(expected, date) else expected


@pytest.fixture(scope="module")
def database(each_server):
    return fill(each_server.create_database(), DEMO.schema, TABLES)


@pytest.fixture(scope="module")
def gateway(database):
    with Gateway(database.url, packs=["retail"]) as gateway:
        yield gateway


def report(gateway, kind, **arguments):
    usual = {"store_id": "seattle", "start_date": str(START), "end_date": str(END), "limit": 1000}
    return gateway.call("execute_sales_query", query_type=kind, **usual | arguments).data


def insights(gateway, kind, days=90, store_id="seattle"):
    return gateway.call("generate_business_insights", store_id=store_id, analysis_type=kind, days=days).data


def test_the_pack_fits(gateway):
    gateway._home.wait(gateway.validate())
    assert {"execute_sales_query", "generate_business_insights"} <= {tool.name for tool in gateway.tools()}


def test_daily_sales(gateway):
    expected = [
        {
            "sales_date": day,
            "transaction_count": len(rows),
            "total_revenue": total(rows),
            "avg_transaction_value": total(rows) / len(rows),
            "unique_customers": distinct(rows, "customer_id"),
        }
        for day, rows in sorted(grouped(sales_between(START, END), "day").items(), reverse=True)
    ]
    assert (expected[0]["sales_date"], expected[-1]["sales_date"]) == (END, START)
    assert report(gateway, "daily_sales") == close(expected)


def line_figures(lines):
    return {
        "total_quantity_sold": total(lines, "quantity"),
        "total_revenue": total(lines, "total_price"),
        "transaction_count": distinct(lines, "transaction_id"),
        "avg_price": total(lines, "unit_price") / len(lines),
    }


def test_top_products(gateway):
    expected = [
        {"product_name": PRODUCTS[key]["product_name"], "brand": PRODUCTS[key]["brand"], **line_figures(lines)}
        for key, lines in grouped(lines_of(sales_between(START, END)), "product_id").items()
    ]
    expected.sort(key=lambda row: (-row["total_revenue"], row["product_name"]))
    assert report(gateway, "top_products") == close(expected)
    assert report(gateway, "top_products", limit=3) == close(expected[:3])


def test_category_performance(gateway):
    expected = [
        {"category_name": name, "unique_products": distinct(lines, "product_id"), **line_figures(lines)}
        for name, lines in grouped(lines_of(sales_between(START, END)), category_of).items()
    ]
    assert report(gateway, "category_performance") == close(sorted(expected, key=lambda row: -row["total_revenue"]))


def test_customer_analysis(gateway):
    expected = [
        {
            "customer_id": key,
            "customer_name": "{first_name} {last_name}".format(**CUSTOMERS[key]),
            "loyalty_tier": CUSTOMERS[key]["loyalty_tier"],
            "transaction_count": len(rows),
            "total_spent": total(rows),
            "avg_transaction_value": total(rows) / len(rows),
            "last_purchase_date": (last := max(row["day"] for row in rows)),
            "days_since_last_purchase": (TODAY - last).days,
        }
        for key, rows in grouped(sales_between(START, END), "customer_id").items()
        if key
    ]
    expected.sort(key=lambda row: (-row["total_spent"], row["customer_id"]))
    assert report(gateway, "customer_analysis") == close(expected)


def test_sales_trends_go_by_calendar_days(gateway):
    days = grouped(sales_between(date.min, END), "day")
    revenue = defaultdict(Decimal, {day: total(rows) for day, rows in days.items()})

    def growth(day, before):
        return 100 * (revenue[day] / revenue[before] - 1) if revenue[before] else None

    expected = [
        {
            "sales_date": day,
            "daily_revenue": revenue[day],
            "daily_transactions": len(days[day]),
            "rolling_7day_avg": sum(revenue[day - n * DAY] for n in range(7)) / 7,
            "day_over_day_growth_pct": growth(day, day - DAY),
            "week_over_week_growth_pct": growth(day, day - 7 * DAY),
        }
        for day in sorted(days, reverse=True)
        if day >= START
    ]
    assert len(expected) < (END - START).days, "some days must be without sales"
    assert report(gateway, "sales_trends") == close(expected)


@pytest.mark.parametrize("days", [30, 90])
def test_summary(gateway, days):
    sales = sales_between(TODAY - (days - 1) * DAY, TODAY)
    earlier = sales_between(TODAY - (2 * days - 1) * DAY, TODAY - days * DAY)
    lines, revenue, active_days = lines_of(sales), total(sales), distinct(sales, "day")
    top_revenue, top = max((total(rows, "total_price"), name) for name, rows in grouped(lines, category_of).items())
    change = 100 * (revenue / total(earlier) - 1)
    before = {sale["customer_id"] for sale in earlier} - {None}
    returned = len(before & {sale["customer_id"] for sale in sales})
    expected = {
        "total_transactions": len(sales),
        "unique_customers": distinct(sales, "customer_id"),
        "total_revenue": revenue,
        "avg_transaction_value": revenue / len(sales),
        "active_days": active_days,
        "avg_daily_revenue": revenue / active_days,
        "products_sold": distinct(lines, "product_id"),
        "total_items_sold": total(lines, "quantity"),
        "top_category": top,
        "top_category_revenue": top_revenue,
        "insights": {
            "revenue_trend": "increasing" if change > 2 else "decreasing" if change < -2 else "stable",
            "revenue_change_pct": change,
            "previous_period_revenue": total(earlier),
            "customer_retention": {
                "previous_customers": len(before),
                "returned": returned,
                "rate_pct": 100 * returned / len(before),
            },
            "performance_indicators": {
                "transactions_per_day": len(sales) / active_days,
                "revenue_per_customer": revenue / distinct(sales, "customer_id"),
                "items_per_transaction": total(lines, "quantity") / len(sales),
            },
        },
    }
    assert insights(gateway, "summary", days) == close(expected)


def test_customer_segmentation(gateway):
    sales = sales_between(TODAY - 89 * DAY, TODAY)
    visits = {key: len(rows) for key, rows in grouped(sales, "customer_id").items()}

    def figures(rows):
        return {"customers": distinct(rows, "customer_id"), "transactions": len(rows), "revenue": total(rows)}

    def segment(sale):
        count = visits[sale["customer_id"]]
        name = "1 purchase" if count == 1 else "2-3 purchases" if count < 4 else "4+ purchases"
        return name if sale["customer_id"] else "anonymous"

    tiers = grouped(sales, lambda sale: CUSTOMERS.get(sale["customer_id"], {}).get("loyalty_tier", "anonymous"))
    by_tier = [
        {"loyalty_tier": tier, **figures(rows), "avg_transaction_value": total(rows) / len(rows)}
        for tier, rows in sorted(tiers.items(), key=lambda pair: -total(pair[1]))
    ]
    by_frequency = [{"segment": name, **figures(rows)} for name, rows in sorted(grouped(sales, segment).items())]
    assert insights(gateway, "customer_segmentation") == close(
        {"by_loyalty_tier": by_tier, "by_frequency": by_frequency}
    )


def test_product_performance(gateway):
    lines = lines_of(sales_between(TODAY - 89 * DAY, TODAY))
    sold = grouped(lines, "product_id")
    products = [
        row
        | {"quantity_sold": (quantity := total(sold[key], "quantity")), "revenue": total(sold[key], "total_price")}
        | {"gross_profit": total(sold[key], "total_price") - quantity * row["cost"]}
        for key, row in PRODUCTS.items()
        if row["store_id"] == "seattle"
    ]

    def first_ten(rows, order, *keys):
        rows = sorted(rows, key=lambda row: (order(row), row["product_name"]))[:10]
        return [{key: row[key] for key in ("product_name", *keys)} for row in rows]

    low = [row for row in products if row["current_stock"] <= row["reorder_point"]]
    by_category = [
        {"category_name": name, "quantity_sold": total(rows, "quantity"), "revenue": total(rows, "total_price")}
        for name, rows in grouped(lines, category_of).items()
    ]
    assert insights(gateway, "product_performance") == close(
        {
            "top_products": first_ten(
                products, lambda row: -row["revenue"], "quantity_sold", "revenue", "gross_profit"
            ),
            "slow_movers": first_ten(
                products, lambda row: (row["quantity_sold"], -row["current_stock"]), "quantity_sold", "current_stock"
            ),
            "by_category": sorted(by_category, key=lambda row: -row["revenue"]),
            "lowest_stock": first_ten(low, lambda row: row["current_stock"], "current_stock", "reorder_point"),
        }
    )


def test_seasonal_trends(gateway):
    sales = sales_between(TODAY - 364 * DAY, TODAY)

    def by(name, order, label):
        return [
            {
                name: f"{rows[0]['day']:{label}}",
                "active_days": distinct(rows, "day"),
                "transactions": len(rows),
                "revenue": total(rows),
                "avg_daily_revenue": total(rows) / distinct(rows, "day"),
            }
            for _, rows in sorted(grouped(sales, lambda sale: f"{sale['day']:{order}}").items())
        ]

    expected = {"by_month": by("month", "%Y-%m", "%Y-%m"), "by_weekday": by("weekday", "%w", "%A")}
    assert insights(gateway, "seasonal_trends", 365) == close(expected)


def test_an_empty_store_is_a_normal_answer(gateway):
    assert [report(gateway, kind, store_id="empty") for kind in REPORTS] == [[]] * len(REPORTS)
    for kind in ANALYSES[1:]:
        assert not any(insights(gateway, kind, store_id="empty").values())
    summary = insights(gateway, "summary", store_id="empty")
    assert summary.pop("insights")["revenue_trend"] == "no sales"
    assert summary == dict.fromkeys(summary, 0) | {"top_category": None}


def test_the_defaults_are_thirty_days_and_a_cut_says_so(gateway):
    envelope = gateway.call("execute_sales_query", store_id="Seattle", limit=2).envelope
    assert envelope["truncated"]
    assert envelope["metadata"] == {
        "query_type": "daily_sales",
        "analysis_type": "daily_sales",
        "store_id": "seattle",
        "date_range": f"{TODAY - 29 * DAY} to {TODAY}",
    }


@pytest.mark.parametrize("table", ["stores", "customers", "products", "sales_transactions", "sales_transaction_items"])
def test_custom_sql_sees_one_store(gateway, table):
    own = {row["transaction_id"] for row in TABLES["sales_transactions"] if row["store_id"] == "redmond"}
    expected = sum(row.get("store_id") == "redmond" or row.get("transaction_id") in own for row in TABLES[table])
    query = f"SELECT count(*) AS n FROM {table} WHERE 1 = 1 OR 2 = 2"
    assert report(gateway, "custom", store_id="redmond", query=query) == [{"n": expected}]


@pytest.mark.parametrize(
    ("arguments", "code", "hint"),
    [
        ({"store_id": "shut"}, "invalid_argument", "bellevue, empty, online, redmond, seattle"),
        ({"store_id": "seatle"}, "invalid_argument", "Did you mean seattle?"),
        ({"store_id": "x' OR '1'='1"}, "invalid_argument", "must match"),
        ({"query_type": "best"}, "invalid_argument", "top_products"),
        ({"query_type": "custom"}, "invalid_argument", "One SELECT"),
        ({"query": "SELECT 1"}, "invalid_argument", "Set query_type to custom"),
        ({"query_type": "custom", "query": "DELETE FROM customers"}, "write_not_allowed", ""),
        ({"start_date": "2026-02-30"}, "invalid_argument", "YYYY-MM-DD"),
        ({"start_date": "tomorrow"}, "invalid_argument", "Swap"),
    ],
)
def test_refusals(gateway, arguments, code, hint):
    refusal = gateway.call("execute_sales_query", **{"store_id": "seattle"} | arguments).refusal
    assert (refusal.code, hint in refusal.hint) == (code, True)


def as_manager(url, role, attributes):
    callers = {"ana": {"role": "manager", "attributes": attributes}}
    settings = {
        "databases": {"shop": {"url": url, "packs": ["retail"], "roles": {"manager": role}}},
        "callers": callers,
    }
    return Gateway(config=Config.model_validate(settings), caller="ana")


def test_a_manager_gets_the_same_figures_for_their_own_stores_alone(gateway, database):
    with as_manager(database.url, DEMO.roles["manager"], {"store_id": ["seattle", "empty"]}) as manager:
        for kind in REPORTS:
            assert report(manager, kind) == close(report(gateway, kind))
        for kind in ANALYSES:
            assert insights(manager, kind) == close(insights(gateway, kind))
        assert manager.call("execute_sales_query", store_id="redmond").refusal.code == "forbidden"


@pytest.fixture(scope="module")
def secured(postgres):
    """The demo on PostgreSQL, and the URL of a login under its row security that has no search path to it."""
    database = postgres.create_database()
    postgres_loader.load(DEMO, "retail", database.url, None, batches(NOW, 0.05))
    database.execute(f"ALTER DATABASE {database.name} RESET search_path")
    return database, database.create_login("IN ROLE retail_reader")[1]


def test_the_scope_opens_native_row_security_for_one_call(secured):
    database, url = secured
    count = "SELECT count(*) AS n FROM retail.sales_transactions"
    ((expected,),) = database.query(f"{count} WHERE store_id = 'seattle'")[1]
    with Gateway(url, packs=["retail"]) as login, Gateway(database.url, packs=["retail"]) as owner:
        assert report(login, "custom", query=count) == [{"n": expected}]
        assert insights(login, "summary") == insights(owner, "summary")
        assert report(login, "top_products") == report(owner, "top_products") != []
        assert login.call("execute_sql", sql=count).data == [{"n": 0}]


@pytest.mark.parametrize("held", ["redmond", ":shops"])
def test_the_scope_cannot_replace_a_roles_own_setting(secured, held):
    with as_manager(
        secured[1], {"settings": {"app.current_store_id": held}}, {"shops": ["redmond", "online"]}
    ) as manager:
        assert report(manager, "daily_sales", store_id="redmond", start_date="1 year ago")
        assert manager.call("execute_sales_query", store_id="seattle").refusal.code == "forbidden"
