"""Explore and Tools, in Chromium against a real server."""

import io
import sys

import pytest
from playwright.sync_api import expect

from sqlward.catalog.model import Kind
from sqlward.results.export import CsvWriter
from sqlward.results.model import ResultColumn, Rows
from tests.console.deployment import MARKUP, ODD_TEXTS, company, scripted_model
from tests.console.steps import click, field, rows_shown, run_sql
from tests.support.serving import HttpServer, wait_until

ENDLESS = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT max(n) FROM t"


def test_signing_in_and_out(console):
    page = console(None)
    field(page, "Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    field(page, "Token").fill("ana-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation", name="Pages").get_by_role("link")).to_have_text(["Explore", "Tools"])
    expect(page.locator("aside summary span")).to_have_text(["customers", "sales"])
    click(page, "Sign out")
    page.reload()
    expect(field(page, "Token")).to_be_focused()


def test_a_token_in_the_address_is_taken_out_of_it(console):
    page = console("root")
    expect(page.get_by_role("link", name="Operate")).to_be_visible()
    assert "token" not in page.url


def test_searching_the_schema(console):
    page = console("ana")
    field(page, "Search the schema").fill("email tier")
    expect(page.locator("aside summary span").first).to_have_text("customers")
    field(page, "Search the schema").fill("zzzz")
    expect(page.locator("aside")).to_contain_text("No table matches")
    field(page, "Search the schema").fill("")
    page.locator("aside summary", has_text="customers").click()
    expect(page.locator("aside li", has_text="email")).to_contain_text("masked")
    click(page, "Use this table")
    expect(field(page, "Table")).to_have_value("customers")


def test_building_refining_and_charting_an_intent(console, truth):
    page = console("root")
    field(page, "Table").select_option("sales")
    click(page, "Add filter")
    field(page, "Filter field").select_option("customer.tier")
    field(page, "Value").fill("gold")
    click(page, "Add measure")
    field(page, "Function").select_option("count")
    field(page, "Measured field").select_option("*")
    click(page, "Run")
    [(gold,)] = truth("SELECT count(*) FROM sales WHERE customer_id % 2 = 0")
    assert rows_shown(page, 1) == [[str(gold)]]

    field(page, "Split by").select_option("region")
    click(page, "Split")
    rows_shown(page, 3)
    click(page, "Drop: where customer.tier")
    expect(field(page, "Filter field")).to_have_count(0)
    expect(field(page, "Group by field")).to_have_value("region")
    expected = truth("SELECT region, CAST(count(*) AS text) FROM sales GROUP BY 1")
    assert sorted(map(tuple, rows_shown(page, 3))) == sorted(expected)

    page.get_by_role("tab", name="Chart").click()
    expect(page.locator(".chart .mark-rect.role-mark path")).to_have_count(3)
    field(page, "Chart type").select_option("pie")
    expect(page.locator(".chart .mark-arc path")).to_have_count(3)
    click(page, "Switch between light and dark")
    expect(page.locator(".role-title-text text")).to_have_attribute("fill", "#e6ebf2")

    click(page, "Explain")
    expect(page.get_by_role("region", name="Result")).to_contain_text("GROUP BY")


def test_a_role_without_sql_runs_a_suggestion(console):
    page = console("bo")
    field(page, "Table").select_option("sales")
    expect(page.get_by_role("tab")).to_have_text(["Build"])
    page.get_by_role("button", name="by product_line").click()
    assert {row[0] for row in rows_shown(page, 3)} == {"Audio", "Laptops", "Phones"}


def test_more_rows_are_loaded_on_demand(console):
    page = console("root")
    field(page, "Table").select_option("sales")
    click(page, "Add sort")
    field(page, "Sort field").select_option("id")
    field(page, "Direction").select_option("asc")
    field(page, "Limit").fill("7")
    click(page, "Run")
    click(page, "Load more rows")
    assert [row[0] for row in rows_shown(page, 14)] == list(map(str, range(1, 15)))

    run_sql(page, "SELECT id FROM sales WHERE id <= 130 ORDER BY id")
    expect(page.get_by_text("first 100 rows")).to_be_visible()
    click(page, "Load more rows")
    assert [row[0] for row in rows_shown(page, 130)] == list(map(str, range(1, 131)))
    expect(page.get_by_role("button", name="Load more rows")).to_have_count(0)


def test_empty_refused_noted_and_cancelled_statements(console, call):
    page = console("root")
    result = page.get_by_role("region", name="Result")
    run_sql(page, "SELECT id FROM sales WHERE product_line = 'laptops'")
    expect(result).to_contain_text("No rows")
    expect(result.get_by_role("note")).to_contain_text("Laptops")
    run_sql(page, "DELETE FROM sales")
    expect(result.get_by_role("alert")).to_contain_text("write_not_allowed")
    run_sql(page, ENDLESS)
    wait_until(lambda: call("root", "/admin/health").json()["databases"][0]["queue"]["running"])
    click(page, "Cancel")
    expect(result).to_have_text("Cancelled")
    wait_until(lambda: call("root", "/admin/calls?decision=cancelled").json()["calls"])


def test_database_text_stays_text_on_the_page_and_in_the_file(console):
    page = console("root")
    run_sql(page, "SELECT * FROM remarks ORDER BY id")
    assert [row[1] for row in rows_shown(page, len(ODD_TEXTS))] == [*ODD_TEXTS[:-1], "NULL"]
    expect(page.get_by_role("columnheader")).to_have_text(["id", MARKUP])
    page.get_by_role("tab", name="Chart").click()
    field(page, "Y axis").select_option("id")
    expect(page.locator(".chart svg")).to_contain_text("=1+1")
    expect(page.locator("main img")).to_have_count(0)

    with page.expect_download() as download:
        click(page, "Download CSV")
    exported = io.BytesIO()
    columns = [ResultColumn("id", "", Kind.INTEGER), ResultColumn(MARKUP, "", Kind.TEXT)]
    CsvWriter(exported).write(Rows(columns, list(enumerate(ODD_TEXTS))))
    assert download.value.path().read_bytes() == b"\xef\xbb\xbf" + exported.getvalue()
    assert b"\r\n1,'=1+1\r\n" in exported.getvalue()


def test_by_keyboard_alone(console):
    page = console("root")
    field(page, "Table").wait_for()

    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("Tab never reached it")

    tab_to(page.get_by_role("tab", name="Build"))
    page.keyboard.press("ArrowRight")
    tab_to(field(page, "SQL statement"))
    page.keyboard.type("SELECT region, count(*) AS n FROM sales GROUP BY 1")
    page.keyboard.press("Control+Enter")
    rows_shown(page, 3)
    tab_to(page.get_by_role("tab", name="Table"))
    page.keyboard.press("ArrowRight")
    expect(page.locator(".chart svg")).to_contain_text("华东")


def test_the_theme_follows_the_system_until_it_is_chosen(console):
    page = console("root", color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 20, 27)")
    click(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 246, 249)")


def test_a_declared_tool_runs_from_its_form(console, truth):
    page = console("root", "tools")
    page.get_by_role("link", name="largest_sales").click()
    page.get_by_label("region").select_option("华北")
    page.get_by_label("most").fill("2")
    click(page, "Run")
    expected = truth("SELECT id FROM sales WHERE region = '华北' ORDER BY amount DESC LIMIT 2")
    assert [(int(row[0]),) for row in rows_shown(page, 2)] == expected

    page.get_by_role("link", name="get_table_schema").click()
    page.get_by_label("table_name").fill("sales")
    click(page, "Run")
    expect(page.get_by_role("cell", name="product_line")).to_be_visible()


def test_a_change_is_shown_before_it_is_confirmed(console, truth):
    page = console("ana", "tools/change_data")
    page.get_by_label("operation").select_option("update")
    page.get_by_label("target").fill("sales")
    page.get_by_label("filters").fill('[{"field": "id", "op": "=", "value": 1}]')
    page.get_by_label("values").fill('{"product_line": "Cameras"}')
    click(page, "Run")
    assert "Cameras" in rows_shown(page, 1)[0]
    assert truth("SELECT id FROM sales WHERE product_line = 'Cameras'") == []
    click(page, "Confirm the change")
    expect(page.locator(".badge", has_text="applied")).to_be_visible()
    assert truth("SELECT id FROM sales WHERE product_line = 'Cameras'") == [(1,)]


def test_with_no_model_the_ask_box_says_how_to_set_one(console):
    page = console("ana")
    expect(field(page, "Ask a question")).to_be_disabled()
    expect(page.get_by_role("form", name="Ask")).to_contain_text("SQLWARD_ASK_URL")


def test_a_question_and_its_follow_up(console, tmp_path, truth):
    east = {"target": "sales", "filters": [{"field": "region", "op": "=", "value": "华东"}]}
    counted = east | {"aggregations": [{"func": "count"}]}
    with scripted_model() as (url, answers, prompts), company(tmp_path, ask={"url": url}) as server:
        page = console("root", at=server)

        def ask(question, intent):
            answers.append({"intent": intent})
            field(page, "Ask a question").fill(question)
            page.keyboard.press("Enter")

        ask("how many sales in the east", counted)
        assert [(int(rows_shown(page, 1)[0][0]),)] == truth("SELECT count(*) FROM sales WHERE region = '华东'")
        expect(page.locator(".reading")).to_contain_text("region is 华东")
        ask("split by product line", counted | {"group_by": ["product_line"]})
        rows_shown(page, 3)
        assert "Previous intent" in prompts[-1]
        expect(field(page, "Group by field")).to_have_value("product_line")
        ask("what is the weather", None)
        expect(page.get_by_role("alert")).to_contain_text("not_understood")


def test_without_the_charts_extra_the_summary_is_shown(console, server):
    without = "import sys; sys.modules['vl_convert'] = None; from sqlward.cli import main; main()"
    with HttpServer(server.folder / "shop.db", command=[sys.executable, "-c", without]) as bare:
        page = console(None, at=bare)
        run_sql(page, "SELECT region, count(*) AS n FROM sales GROUP BY 1")
        page.get_by_role("tab", name="Chart").click()
        expect(page.locator(".chart p")).to_contain_text(["Highest: 华东", "pip install 'sqlward[charts]'"])


def test_two_databases_and_no_config(console, sqlite):
    urls = [
        sqlite.create_database(f"CREATE TABLE {name} (n integer); INSERT INTO {name} VALUES (1)").url for name in "ab"
    ]
    with HttpServer(*urls) as server:
        page = console(None, at=server)
        expect(page.locator("aside summary span")).to_have_text(["a"])
        field(page, "Database").select_option(index=1)
        field(page, "Table").select_option("b")
        click(page, "Run")
        assert rows_shown(page, 1) == [["1"]]
        page.get_by_role("tab", name="Chart").click()
        expect(page.locator(".chart svg")).to_be_visible()
    run_sql(page, "SELECT 1")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
