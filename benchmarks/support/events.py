"""A table too large for the cost gate's default limit."""

ROWS = 20_000_000

_COLUMNS = "n, n % 1000003, n % 977"
_NUMBERS = {
    "postgresql": "generate_series(1, {}) n",
    "sqlite": "(WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {}) SELECT n FROM r)",
}


def build(server, rows=ROWS):
    """`events (id, account, amount)`, indexed by its key alone."""
    database = server.create_database()
    fill = f"INSERT INTO events SELECT {_COLUMNS} FROM {_NUMBERS[database.engine].format(rows)}"
    if database.engine == "sqlite":
        database.execute(f"CREATE TABLE events (id INTEGER PRIMARY KEY, account INT, amount INT); {fill}")
    else:
        create = "CREATE UNLOGGED TABLE events (id int, account int, amount int)"
        database.execute(f"{create}; {fill}; ALTER TABLE events ADD PRIMARY KEY (id); ANALYZE events")
    return database
