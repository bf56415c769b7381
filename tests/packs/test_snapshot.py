import threading

import pytest

from sqlward.engines.base import Engine

ACCOUNTS = "CREATE TABLE accounts (id INTEGER, balance INTEGER); INSERT INTO accounts VALUES (1, 0), (2, 0);"
BOTH_SIDES = """
tools:
  sides:
    description: x
    parts:
      first: {shape: value, sql: SELECT balance FROM accounts WHERE id = 1}
      pause:
        shape: value
        sql: >
          WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
          SELECT count(*) FROM n a, n b
      second: {shape: value, sql: SELECT balance FROM accounts WHERE id = 2}
"""


@pytest.mark.needs("writes")
def test_parts_agree_while_the_data_changes(with_pack, make_database):
    database = make_database().define(ACCOUNTS)
    if database.engine == "sqlite":
        database.execute("PRAGMA journal_mode = WAL")
    gateway, done = with_pack(database.url, BOTH_SIDES), threading.Event()

    def keep_changing():
        while not done.is_set():
            database.execute("UPDATE accounts SET balance = balance + 1")

    writer = threading.Thread(target=keep_changing)
    writer.start()
    try:
        seen = set()
        while len(seen) < 15:
            answer = gateway.call("sides").data
            assert answer["first"] == answer["second"]
            seen.add(answer["first"])
    finally:
        done.set()
        writer.join()


def test_an_engine_without_snapshots_reads_again(with_pack, sqlite, monkeypatch):
    database = sqlite.create_database(ACCOUNTS)
    gateway = with_pack(database.url, BOTH_SIDES)
    engine = type(gateway.databases["shop"].engine)
    run, changes = engine.run, [1]

    async def run_then_change(self, admitted):
        rows = await run(self, admitted)
        if changes and "balance" in admitted.statement.sql and not admitted.statement.is_explain:
            database.execute(f"UPDATE accounts SET balance = balance + {changes.pop()}")
        return rows

    monkeypatch.setattr(engine, "run_together", Engine.run_together)
    monkeypatch.setattr(engine, "run", run_then_change)
    assert gateway.call("sides").data == {"first": 1, "pause": 40_000, "second": 1}
    changes += [1] * 20
    assert gateway.call("sides").refusal.code == "database_unavailable"


def test_a_long_part_is_cut_and_the_next_still_runs(with_pack, make_database):
    digits = ", ".join(f"({n})" for n in range(12))
    database = make_database().define(f"CREATE TABLE d (n INTEGER); INSERT INTO d VALUES {digits};")
    if database.engine == "postgresql":
        database.execute("ANALYZE")
    pack = """
    tools:
      both:
        description: x
        parts:
          many: {shape: list, sql: 'SELECT a.n FROM d a, d b, d c ORDER BY 1 DESC'}
          total: {shape: value, sql: SELECT count(*) FROM d}
    """
    envelope = with_pack(database.url, pack).call("both").raise_for_refusal().envelope
    assert (envelope["truncated"], envelope["data"]["total"]) == (True, 12)
    assert envelope["data"]["many"] == [11 - n // 144 for n in range(1000)]
