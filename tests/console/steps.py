"""What a person does in the console."""

from playwright.sync_api import expect


def field(page, label):
    return page.get_by_label(label, exact=True)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def run_sql(page, sql):
    page.get_by_role("tab", name="SQL").click()
    field(page, "SQL statement").fill(sql)
    click(page, "Run")


def rows_shown(page, count):
    """The text of each cell, once the result has that many rows."""
    rows = page.get_by_role("region", name="Result").locator("tbody tr")
    expect(rows).to_have_count(count)
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
