from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sqlward.intent.periods import Clock, read_span
from sqlward.intent.words import span_in_words

CLOCK = Clock(datetime(2024, 3, 31, 12, 30, tzinfo=ZoneInfo("Europe/Berlin")))  # a Sunday, and the clocks went forward


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *[(text, "2024-03-01") for text in ["2024-03-01", "2024/3/1", "20240301", "2024年3月1日", "1 Mar 2024"]],
        *[(text, "2024-03-25") for text in ["25.03.2024", "3/25/2024", "March 25th, 2024", "6_days_ago"]],
        *[(text, "2024-02-01 to 2024-02-29") for text in ["2024-02", "february 2024", "Last Month", "上个月"]],
        *[(text, "2023-10-01 to 2023-12-31") for text in ["2023-Q4", "q4 2023", "last_quarter"]],
        *[(text, "2024-03-25 to 2024-03-31") for text in ["2024-W13", "this_week", "last_7_days", "最近7天"]],
        ("yesterday", "2024-03-30"),
        ("last_30_days", "2024-03-02 to 2024-03-31"),
        ("last_1_month", "2024-03-01 to 2024-03-31"),
        ("next_2_days", "2024-03-31 to 2024-04-01"),
        ("ytd", "2024-01-01 to 2024-03-31"),
        ("last_year", "2023-01-01 to 2023-12-31"),
        ("last_24_hours", "2024-03-30 11:30:00 to 2024-03-31 12:30:00"),
        ("2024-03-01 9:05", "2024-03-01 09:05:00"),
        ("2024-03-01T23:30:00Z", "2024-03-02 00:30:00"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_what_a_date_means(text, meaning):
    assert span_in_words(read_span(text, CLOCK).on_wall(CLOCK.zone)) == meaning


def as_known_to(database, zone):
    """A new MySQL server knows no zone by name."""
    return datetime.now(ZoneInfo(zone)).isoformat()[-6:] if database.engine in ("mysql", "mariadb") else zone


def ids(search, *filters, target="events"):
    return [row["id"] for row in search(target, fields=["id"], order_by="id", filters=list(filters)).data]


@pytest.mark.parametrize("zone", ["Pacific/Tongatapu", "Pacific/Pago_Pago"])
def test_today_is_that_of_the_configured_zone(make_database, searcher, zone):
    today = datetime.now(ZoneInfo(zone)).date()
    rows = ", ".join(f"({days}, CAST('{today + timedelta(days)}' AS date))" for days in (-30, -29, -1, 0, 1))
    database = make_database().define(f"CREATE TABLE events (id int, day date); INSERT INTO events VALUES {rows}")
    search = searcher(database, time_zone=as_known_to(database, zone))
    assert ids(search, "day = today") == [0]
    assert ids(search, "day in last_30_days") == [-29, -1, 0]
    assert f"today is {today}" in search("events", filters="day = today", format="text").text


def test_with_no_zone_configured_today_is_the_databases_own(make_database, searcher):
    search = searcher(make_database().define("CREATE TABLE events (id int, day date)"))
    (row,) = search.gateway.call("execute_sql", sql="SELECT CURRENT_DATE AS today").data
    assert search("events", filters="day = today").envelope["notes"][0]["message"] == f"today is {row['today']}."


def test_instants_fall_on_the_days_of_the_configured_zone(make_database, searcher):
    database = make_database()
    moments = ["2024-02-29 15:59:59", "2024-02-29 16:00:00", "2024-03-01 15:59:59", "2024-03-01 16:00:00"]
    if database.engine in ("mysql", "mariadb"):
        rows = ", ".join(f"({id}, '{moment}')" for id, moment in enumerate(moments))
        database.execute("SET time_zone = '+00:00'; CREATE TABLE events (id int, seen timestamp NULL);")
        database.execute(f"SET time_zone = '+00:00'; INSERT INTO events VALUES {rows};")
    else:
        cast = "'{}+00:00'" if database.engine == "sqlite" else "CAST('{}+00:00' AS timestamptz)"
        rows = ", ".join(f"({id}, {cast.format(moment)})" for id, moment in enumerate(moments))
        database.define(f"CREATE TABLE events (id int, seen timestamptz); INSERT INTO events VALUES {rows}")
    search = searcher(database, time_zone=as_known_to(database, "Asia/Shanghai"))
    assert ids(search, "seen = 2024-03-01") == [1, 2]
    assert ids(search, "seen >= 2024-03-01T15:59:59Z") == [2, 3]
    days = [tuple(row.values()) for row in search("events", group_by="seen:day").data]
    assert days == [("2024-02-29", 1), ("2024-03-01", 2), ("2024-03-02", 1)]


def test_the_last_day_of_the_calendar_is_a_day_like_any_other(make_database, searcher):
    script = "CREATE TABLE events (id int, ends date); INSERT INTO events VALUES (1, CAST('9999-12-31' AS date))"
    search = searcher(make_database().define(script))
    assert [ids(search, f"ends {op} 9999-12-31") for op in ("=", "<=", "<", ">")] == [[1], [1], [], []]


def test_sqlite_reads_dates_in_text_and_integer_columns(sqlite, searcher):
    evening = int(datetime(2024, 3, 31, 23, tzinfo=UTC).timestamp())
    search = searcher(
        sqlite.create_database(f"""
        CREATE TABLE events (id INTEGER PRIMARY KEY, seen TEXT, created_at INTEGER, title TEXT, typed DATE);
        INSERT INTO events VALUES (1, '2024-03-31T23:00:00.250', {evening}, 'today', '03/04/2024'),
                                  (2, '2024-04-01', {(evening + 3600) * 1000}, '2024-03-31', ''),
                                  (3, '', NULL, '', NULL);
        """)
    )
    assert ids(search, "seen <= 2024-03-31") == ids(search, "created_at = 2024-03") == [1]
    assert ids(search, "seen > 2024-03-31 23:00:00.25") == [2]
    assert ids(search, "title = today") == [1]
    assert [row["seen_month"] for row in search("events", group_by="seen:month").data] == ["2024-03", "2024-04", None]
    assert "not clearly one" in search("events", filters="typed = 2024").refusal.message
