"""Workbooks, JSON, Parquet and folders."""

import io
from datetime import date, datetime

import duckdb
import xlsxwriter

from sqlward import Gateway
from sqlward.config.loading import load_config


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name == "Hidden":
                sheet.hide()
    return content.getvalue()


def write_parquet(path, query, options=""):
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet{options})")


def test_each_visible_sheet_is_a_table(serve):
    plan = [
        ["Budget 2024"],
        [],
        ["zip", "day", "at", "amount", "rate", "paid"],
        ["01234", date(2024, 2, 1), datetime(2024, 2, 1, 10, 30), 10.5, 1.234, True],
        [],
        ["98765", date(2024, 2, 2), datetime(2024, 2, 2), 20, "1,5", False],
        ["Total", None, None, 30.5],
    ]
    files = serve({"budget.xlsx": workbook(Plan=plan, Staff=[["n"], [1]], Empty=[], Hidden=[["n"], [2]])})
    assert files.rows("FROM budget_plan") == [
        ("01234", "2024-02-01", "2024-02-01T10:30:00", 10.5, "1.234", True),
        ("98765", "2024-02-02", "2024-02-02T00:00:00", 20, "1,5", False),
    ]
    assert files.rows("SHOW TABLES") == [("budget_Plan",), ("budget_Staff",)]


def test_a_stray_cell_in_a_far_corner_takes_nothing_else_down(serve):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1])
        sheet.write(1_048_575, 16_383, "x")
    files = serve({"far.xlsx": content.getvalue(), "one.xlsx": workbook(Sheet1=[["n"], [1]])})
    assert (files.ask("FROM far").refusal.code, files.rows("FROM one")) == ("unreadable_file", [(1,)])


def test_json_keeps_every_digit_and_guesses_no_date(serve):
    lines = """\ufeff{"id": 9007199254740993, "n": 12345678901234567.89, "zip": "123", "day": "2024-01-02", \
"at": {"on": "01-02-2024"}}
{"id": 2, "n": 0.1, "zip": "456", "tags": ["a", "b"], "note": ""}
"""
    files = serve({"t.jsonl": lines, "u.json": '[{"price": 0.1}, {"price": 0.2}]'})
    assert files.rows('SELECT id, n, zip, day + 1, "at"."on", tags, note FROM t') == [
        ("9007199254740993", "12345678901234567.89", "123", "2024-01-03", "01-02-2024", None, None),
        (2, 0.1, "456", None, None, ["a", "b"], ""),
    ]
    assert files.rows("SELECT sum(price) FROM u") == [(0.3,)]


def test_a_folders_tables(serve, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.csv"
    outside.write_text("n\n1\n")
    (tmp_path / "link.csv").symlink_to(outside)
    write_parquet(tmp_path / "events", "SELECT range AS n, range % 2 AS side FROM range(4)", ", PARTITION_BY side")
    write_parquet(tmp_path / "both.parquet", "SELECT 1 AS n")
    write_parquet(tmp_path / "odd [1].parquet", "SELECT 7 AS n")
    names = ["both.csv", "Q1 sales (2).CSV", "2024/may.tsv", ".hidden.csv", "~$lock.xlsx", "notes.txt", ".git/a.csv"]
    files = serve(dict.fromkeys(names, "n\n1\n"))
    tables = {name for (name,) in files.rows("SHOW TABLES")}
    assert tables == {"both_csv", "both_parquet", "Q1_sales_2", "2024_may", "events", "odd_1"}
    assert files.rows("SELECT side, sum(n) FROM events GROUP BY ALL ORDER BY ALL") == [(0, 2), (1, 4)]
    assert files.rows("FROM odd_1") == [(7,)]


def test_files_given_together_are_one_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").mkdir()
    (tmp_path / "sales.csv").write_text("id,n\n1,5\n")
    (tmp_path / "more/shops.json").write_text('[{"id": 1, "city": "Oslo"}]')
    (tmp_path / "budget.xlsx").write_bytes(workbook(Sheet1=[["id", "goal"], [1, 9]]))
    write_parquet("events.parquet", "SELECT 1 AS id")
    (tmp_path / "sqlward.yaml").write_text(
        "databases: {d: {url: sales.csv, files: {paths: [budget.xlsx, events.parquet, more]}}}"
    )
    configs = [load_config(None, ["sales.csv", "budget.xlsx", "events.parquet", "more/"]), load_config()]
    monkeypatch.chdir("more")
    for config in configs:
        with Gateway(config=config) as gateway:
            reply = gateway.call(
                "execute_sql", sql="FROM sales NATURAL JOIN budget NATURAL JOIN events NATURAL JOIN shops"
            )
        assert reply.data == [{"id": 1, "n": 5, "goal": 9, "city": "Oslo"}]


def test_later_changes_are_seen(serve, any_size, tmp_path):
    files = serve({"t.csv": "n\n1\n"})
    assert files.rows("FROM t") == [(1,)]
    (tmp_path / "t.csv").write_text("n\n2\n")
    assert files.rows("FROM t") == [(2,)]
    (tmp_path / "t.csv").write_text("n,password\n03,hunter2\n")
    assert files.rows("FROM t") == [("03", "[REDACTED]")]
    write_parquet(tmp_path / "u.parquet", "SELECT 1 AS n")
    assert files.rows("FROM u") == [(1,)]
    write_parquet(tmp_path / "u.parquet", "SELECT 2 AS n, 'x' AS api_key")
    assert files.rows("FROM u") == [(2, "[REDACTED]")]
    (tmp_path / "t.csv").unlink()
    assert files.ask("FROM t").refusal.code == "unknown_table"


def test_a_large_file_in_steady_use_is_converted_and_answers_alike(serve, in_place):
    files = serve({"t.csv": "k,v\n" + "a,1.50\n" * 2000})
    plans = set()
    while not any("parquet" in plan for plan in plans):
        assert files.rows("SELECT sum(v) FROM t") == [(3000,)]
        plans.add(files.ask("EXPLAIN SELECT sum(v) FROM t").text.lower())


def test_rules_and_masks_hold_on_files(serve, any_size):
    role = {"rows": {"staff": "region = 'north'"}, "mask": {"staff.pay": "redact"}, "hide": ["staff.born"]}
    content = "name,region,pay,born\nAnn,north,10,01/02/1990\n7x,south,20,03/04/1990\n"
    files = serve({"staff.csv": content}, role)
    assert files.rows("FROM staff") == [("Ann", "north", "[REDACTED]")]
    assert files.rows("SELECT count(*) FROM staff WHERE if(name = 'Ann', 1, name::INT) = 1") == [(1,)]
    assert "born" not in files.gateway.call("get_table_schema", table_name="staff").text
