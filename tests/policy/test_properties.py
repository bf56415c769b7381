"""Generated statements. SQLWARD_EXAMPLES sets how many."""

import random
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sqlward.errors import Refusal
from sqlward.policy.access import Access
from sqlward.policy.rulebook import Rulebook
from sqlward.stages import Statement
from tests.support import company
from tests.support.approval import verdict

pytestmark = pytest.mark.timeout(3_000)


@pytest.fixture(scope="module")
def manager(each_server, guarded):
    """`manager(seed)` is the manager's gateway to a company whose hidden part comes from the seed."""
    return lambda seed: guarded(each_server.create_database(company.script(seed)), company.ROLE, **company.ATTRIBUTES)


def statements(engine, prying=False):
    for seed in range(company.EXAMPLES):
        yield company.Statements(random.Random(seed), engine, prying).statement()


def in_order(rows):
    return sorted([str(cell) for cell in row] for row in rows)


def test_an_answer_equals_a_direct_run_on_only_the_callers_rows(each_server, manager):
    gateway, copy = manager(1), each_server.create_database(company.script())
    compared = 0
    for sql in statements(copy.engine):
        try:
            names, rows = copy.query(sql)
        except Exception:  # not valid on this engine
            assert not gateway.call("execute_sql", sql=sql).success, sql
            continue
        reply = gateway.call("execute_sql", sql=sql, limit=1_000)
        assert reply.success, (sql, reply.text)
        if not reply.result.truncated:
            assert [column.name for column in reply.result.columns] == list(names), sql
            assert in_order(reply.result.rows) == in_order(rows), sql
            compared += bool(rows)
    assert compared > company.EXAMPLES / 3


def test_hidden_rows_and_masked_values_change_no_answer_note_or_error(each_server, manager):
    one, other = manager(1), manager(2)
    outcomes = set()
    for sql in statements(each_server.create_database().engine, prying=True):
        replies = [gateway.call("execute_sql", sql=sql, limit=1_000) for gateway in (one, other)]
        if not (replies[0].success and replies[0].result.truncated):
            assert sorted(replies[0].text.splitlines()) == sorted(replies[1].text.splitlines()), sql
        outcomes.add(replies[0].refusal.code if replies[0].refusal else "answered")
    assert outcomes >= {"answered", "masked_column", "unknown_column"}
    assert "internal_error" not in outcomes


LITERALS = st.one_of(
    st.integers(0, 10**20).map(str),
    st.sampled_from(
        ["1.5", "1.", "1e3", "0x1F", "-1", "'note'", "'email'", "'\\'", "'a' 'b'", "'" + "x" * 2_000 + "'"]
    ),
    st.text("'\"\\$-/*;:e1 \n\0", max_size=6).map(lambda text: f"'{text}'"),
)
TRAPS = [
    "SELECT id FROM orders WHERE id = 1 -- '5'\n AND amount > 2",
    "SELECT name /* '1' */ FROM customers WHERE name LIKE 'ab' ORDER BY 1 LIMIT 2",
    "SELECT id AS \"1\", (SELECT count(*) FROM orders WHERE amount = 3) FROM products WHERE name = 'ab'",
    "SELECT email, id FROM customers WHERE id IN (1, 2) ORDER BY 2",
]


@pytest.mark.anyio
async def test_a_cached_verdict_equals_a_fresh_one(each_server, manager):
    gateway = manager(1)
    cached = (await verdict(gateway, "SELECT 1", "ana")).access
    book, caller = cached.book, gateway.caller("ana")
    role = book.database.roles["staff"]
    shapes = [*TRAPS * 10, *list(statements(each_server.create_database().engine, prying=True))[:60]]

    def judged(access, sql, who):
        try:
            prepared = access.approve(Statement(sql), who)
        except Refusal as refusal:
            return refusal.code, refusal.message
        return prepared.approved.sql, prepared.approved.values, prepared.approved.names, prepared.own_limit

    @settings(max_examples=company.EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(shapes), st.sampled_from(["north", "south", ["north", "east"]]), st.data())
    def check(shape, region, data):
        for _ in range(2):  # a shape is kept once it recurs
            judged(cached, shape, caller)
        sql = re.sub(r"'\w*'|\b\d+\b", lambda old: data.draw(st.just(old[0]) | st.just("7") | LITERALS), shape)
        other = type(caller)("bo", "staff", {"login": "bo", "region": region})
        fresh = Access(Rulebook(book.names, book.dialect, book.database, role, ()), role, str)
        assert judged(cached, sql, other) == judged(fresh, sql, other)

    check()
    one, other = (cached.approve(Statement(TRAPS[3].replace("(1", f"({n}")), caller).plan for n in (8, 9))
    assert one is other
