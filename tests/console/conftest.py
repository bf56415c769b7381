import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.console.deployment import company
from tests.support.browser import chromium, watched_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with company(tmp_path_factory.mktemp("company")) as server:
        yield server


@pytest.fixture
def console(browser, server):
    """`console(name)` is a page on which that caller is signed in."""
    with ExitStack() as stack:

        def open_as(name, place="", at=server, **options):
            page = stack.enter_context(watched_page(browser, at.root, **options))
            page.goto(f"{at.root}/console/" + (f"#token={name}-token" if name else ""))
            if place:
                page.get_by_role("navigation", name="Pages").wait_for()
                page.goto(f"{at.root}/console/#/{place}")
            return page

        yield open_as


@pytest.fixture
def call(server):
    def send(name, path, body=None, **headers):
        headers = {"authorization": f"Bearer {name}-token", **{k.replace("_", "-"): v for k, v in headers.items()}}
        return server.http.request("GET" if body is None else "POST", server.root + path, json=body, headers=headers)

    return send


@pytest.fixture
def truth(server):
    """Rows straight from the database's file."""

    def read(sql):
        with closing(sqlite3.connect(server.folder / "shop.db")) as database:
            return database.execute(sql).fetchall()

    return read
