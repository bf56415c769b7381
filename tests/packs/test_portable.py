"""SQL that is written once means the same on every engine."""

from datetime import date, datetime

import pytest

from sqlward import Gateway
from sqlward.packs.dates import read_argument, read_rule
from tests.support.demos import fill

SCHEMA = "CREATE TABLE one (n INTEGER, price NUMERIC(10, 2), word TEXT, gap TEXT, d DATE, ts TIMESTAMP);"
ROW = {"n": 7, "price": 10, "word": "Fig", "gap": None, "d": date(2024, 1, 31), "ts": datetime(2024, 8, 18, 23, 30)}
FORMS = {
    "n / 2": 3.5,
    "price / 4": 2.5,
    "round(100 * n / 3, 2)": 233.33,
    "round(CAST(n / 4 AS NUMERIC), 1)": 1.8,
    "word || '-' || n": "Fig-7",
    "concat(word, gap, 's')": "Figs",
    "left(word, 2)": "Fi",
    "CASE WHEN word ILIKE 'f%' THEN 1 ELSE 0 END": 1,
    "count(*) FILTER (WHERE n > 7)": 0,
    "count(DISTINCT n) FILTER (WHERE n = 7)": 1,
    "CAST(ts AS DATE)": "2024-08-18",
    "to_char(ts, 'YYYY-MM')": "2024-08",
    "EXTRACT(YEAR FROM ts)": 2024,
    "EXTRACT(QUARTER FROM ts)": 3,
    "date_part('month', ts)": 8,
    "EXTRACT(DAY FROM ts)": 18,
    "EXTRACT(DOW FROM ts)": 0,
    "EXTRACT(DOY FROM ts)": 231,
    "EXTRACT(HOUR FROM ts)": 23,
    "date_trunc('day', ts)": "2024-08-18",
    "date_trunc('week', ts)": "2024-08-12",
    "date_trunc('month', ts)": "2024-08-01",
    "date_trunc('quarter', ts)": "2024-07-01",
    "date_trunc('year', ts)": "2024-01-01",
    "CAST(d + INTERVAL '1 month' AS DATE)": "2024-02-29",
    "CAST(d - INTERVAL '2 weeks' AS DATE)": "2024-01-17",
    "CAST(ts + INTERVAL '1 hour' AS DATE)": "2024-08-19",
    "seconds_between(ts, ts + INTERVAL '2 days')": 172_800,
    "days_between(d, ts)": 200,
    "days_between(:day, d)": 30,
    "CASE WHEN :unset IS NULL AND :day IS NOT NULL THEN 1 ELSE 0 END": 1,
    "CASE WHEN :unset IS NULL OR word = :unset THEN ':day' END": ":day",
}


@pytest.fixture(scope="module")
def gateway(each_server, tmp_path_factory):
    database = fill(each_server.create_database(), SCHEMA, {"one": [ROW]})
    lines = ["tools:"]
    for number, form in enumerate(FORMS):
        lines += [
            f"  t{number}:",
            "    description: x",
            "    shape: value",
            f"    sql: >\n      SELECT {form} FROM one",
        ]
        lines.append("    parameters: {unset: {}, day: {type: date, default: 2024-01-01}}")
    path = tmp_path_factory.mktemp("pack") / "forms.yaml"
    path.write_text("\n".join(lines))
    with Gateway(database.url, packs=[path]) as gateway:
        yield gateway


@pytest.mark.parametrize("form", FORMS)
def test_a_form(gateway, form):
    assert gateway.call(f"t{list(FORMS).index(form)}").data == FORMS[form]


def test_an_engine_can_have_its_own_statement(with_pack, make_database):
    database = make_database()
    pack = "tools: {which: {description: x, shape: value, sql: {default: SELECT 1, sqlite: SELECT 2, mysql: SELECT 3}}}"
    expected = {"sqlite": 2, "mysql": 3, "mariadb": 3}.get(database.engine, 1)
    assert with_pack(database.url, pack).call("which").data == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-01", "2026-03-01"),
        (" 2026/3/1 ", "2026-03-01"),
        ("2026-03-01T10:00:00Z", "2026-03-01"),
        ("Today", "2024-03-31"),
        ("yesterday", "2024-03-30"),
        ("today-29d", "2024-03-02"),
        ("-1 month", "2024-02-29"),
        ("2 weeks ago", "2024-03-17"),
        ("start of week", "2024-03-25"),
        ("start of month - 1 day", "2024-02-29"),
        ("start of quarter + 1 year", "2025-01-01"),
        ("until + count days", "2020-01-04"),
        ("9999-12-31 + 1 day", "9999-12-31"),
    ],
)
def test_dates(text, expected):
    assert str(read_rule(text).on(date(2024, 3, 31), {"until": date(2020, 1, 1), "count": 3})) == expected


@pytest.mark.parametrize("text", ["", "03/04/2026", "2026-13-01", "soon", "today - 3", "today - x days", 20260301])
def test_what_is_no_date(text):
    with pytest.raises(ValueError, match="is not a da"):
        read_argument(text)
