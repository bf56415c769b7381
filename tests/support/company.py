"""A small company whose northern manager sees some rows and columns, and generated statements over it."""

import os
import random

TABLES = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, region VARCHAR(10), name VARCHAR(20), score INTEGER{secrets});
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, amount INTEGER, status VARCHAR(10));
CREATE TABLE products (id INTEGER PRIMARY KEY, name VARCHAR(20), amount INTEGER);
CREATE VIEW totals AS SELECT customer_id, count(*) AS n, max(amount) AS amount FROM orders GROUP BY customer_id;
CREATE VIEW people AS SELECT id, name, email AS contact FROM customers;
"""
ROLE = {
    "tables": ["customers", "orders", "products", "totals", "people"],
    "rows": {
        "customers": "region IN (SELECT region FROM user_regions WHERE login = :login)",
        "orders": "customer_id IN (SELECT id FROM customers WHERE region = :region)",
    },
    "mask": {"customers.email": "redact"},
    "hide": ["customers.note"],
}
ATTRIBUTES = {"login": "ana", "region": "north"}
EXAMPLES = int(os.environ.get("SQLWARD_EXAMPLES", "300"))

# Whole numbers first, then text.
COLUMNS = {
    "customers": (["id", "score"], ["name", "region"]),
    "orders": (["id", "customer_id", "amount"], ["status"]),
    "products": (["id", "amount"], ["name"]),
    "totals": (["customer_id", "n", "amount"], []),
    "people": (["id"], ["name"]),
}


def _insert(table, rows):
    spelled = [", ".join("NULL" if cell is None else repr(cell) for cell in row) for row in rows]
    return f"INSERT INTO {table} VALUES ({'), ('.join(spelled)});"


def _rows(seed, ids):
    rng = random.Random(seed)
    customers = [(n, rng.choice(["ab", "cd", "ef", None]), rng.choice([*range(10), None])) for n in ids]
    orders = [(n * 3 + k, n, rng.choice([*range(10), None]), rng.choice(["ab", "new"])) for n in ids for k in range(2)]
    return customers, orders


def script(hidden_seed=None):
    """The company. The seed decides all that the manager must not see; with none, that is left out."""
    customers, orders = _rows(0, [1, 3, 4, 7])
    products = _insert("products", [(n, ["ab", "cd", "gh"][n % 3], n * 2) for n in range(1, 5)])
    if hidden_seed is None:
        seen = [(n, "north", name, score, "[REDACTED]") for n, name, score in customers]
        tables = TABLES.format(secrets=", email VARCHAR(40)")
        return tables + _insert("customers", seen) + _insert("orders", orders) + products
    others, their_orders = _rows(hidden_seed, [2, 5, 6, 8, 9][hidden_seed % 3 :])
    everyone = [(n, "north", *rest) for n, *rest in customers] + [(n, "south", *rest) for n, *rest in others]
    everyone = [(*row, f"{row[0] * hidden_seed}@example.com", str(hidden_seed)) for row in sorted(everyone)]
    return "".join(
        [
            TABLES.format(secrets=", email VARCHAR(40), note VARCHAR(40)"),
            "CREATE TABLE user_regions (login VARCHAR(10), region VARCHAR(10));",
            _insert("user_regions", [("ana", "north"), ("bo", "south")]),
            _insert("customers", everyone),
            _insert("orders", sorted(orders + their_orders)),
            products,
        ]
    )


class Statements:
    """Random reads. `prying` ones also name what is masked or hidden, and raise errors on certain values."""

    def __init__(self, rng, engine, prying=False):
        self.rng, self.engine, self.prying = rng, engine, prying
        self.aliases = 0

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def spell(self, name):
        if self.engine in ("mysql", "mariadb"):
            return self.pick(name, f"`{name}`", f"/* x */ {name}")
        return self.pick(name, name, name.upper(), name.title(), f'"{name}"', f"/* x */ {name}")

    def statement(self):
        return self.pick(self.query, self.query, self.query, self.star, self.by_key)

    def query(self, depth=2, tables=COLUMNS, outer=()):
        """Has two whole-number columns, `id` and `amount`."""
        kind = self.rng.random() if depth else 1
        if kind < 0.2:
            name = self.pick("orders", "customers", "recent", "user_regions")
            # Some engines would take the name inside to mean the CTE itself.
            inside = {key: value for key, value in tables.items() if key != name or self.engine == "postgresql"}
            body = self.query(depth - 1, inside)
            rest = self.select(depth - 1, {**tables, name: (["id", "amount"], [])}, outer)
            return f"WITH {self.spell(name)} AS ({body}) {rest}"
        if kind < 0.35:
            operator = self.pick("UNION", "UNION ALL", "EXCEPT", "INTERSECT")
            return f"{self.select(depth - 1, tables, outer)} {operator} {self.select(depth - 1, tables, outer)}"
        return self.select(depth, tables, outer)

    def select(self, depth, tables, outer):
        sources, scope = self.sources(depth, tables)
        where = self.pick(
            "",
            lambda: f" WHERE {self.condition(depth, tables, [*scope, *outer])}",
            lambda: f" WHERE {self.condition(depth, tables, scope)}",
        )
        first, second = self.number(scope), self.number(scope)
        tail = ""
        kind = self.rng.random()
        if kind < 0.2:
            second = self.pick("count(*)", f"sum({second})", f"max({second})", f"count(DISTINCT {second})")
            tail = f" GROUP BY {first}" + self.pick("", " HAVING count(*) > 1")
        elif kind < 0.3:
            second = f"{self.pick('rank()', 'count(*)')} OVER (PARTITION BY {first} ORDER BY {second})"
        elif kind < 0.4 and depth:
            second = f"(SELECT max(amount) FROM ({self.query(depth - 1, tables)}) q WHERE q.id = {second})"
        elif kind < 0.5:
            second = self.pick(f"{second} + {first}", f"coalesce({second}, 0)", lambda: self.risky(scope))
        return f"SELECT {self.pick('', '', 'DISTINCT ')}{first} AS id, {second} AS amount FROM {sources}{where}{tail}"

    def sources(self, depth, tables):
        text, scope = "", []
        for _ in range(self.pick(1, 1, 2, 2, 3) if depth else self.pick(1, 1, 2)):
            self.aliases += 1
            alias, name = f"t{self.aliases}", self.pick(*tables)
            source, columns = self.spell(name), tables[name]
            lateral = False
            if depth and self.rng.random() < 0.2:
                lateral = self.engine == "postgresql" and self.rng.random() < 0.5
                body = self.query(depth - 1, tables, scope if lateral else ())
                source, columns = f"{'LATERAL ' * lateral}({body})", (["id", "amount"], [])
            new = (alias, *columns)
            source += f" {self.pick('', 'AS ')}{alias}"
            if scope:
                outer_joins = ["RIGHT JOIN", "FULL JOIN"][: 1 if self.engine in ("mysql", "mariadb") else 2]
                join = self.pick("JOIN", "JOIN", "LEFT JOIN", *([] if lateral else outer_joins))
                source = f" {join} {source} ON {self.number(scope)} = {self.number([new])}"
            text += source
            scope.append(new)
        return text, scope

    def number(self, scope):
        alias, numbers, _ = self.pick(*scope)
        names = [*numbers * 12, "email", "note", "contact"] if self.prying else numbers
        return f"{alias}.{self.spell(self.pick(*names))}"

    def risky(self, scope):
        number, value = self.number(scope), self.rng.randrange(10)
        if not self.prying:
            return f"abs({number} - {value})"
        if self.engine == "sqlite":
            return f"abs(-9223372036854775807 - ({number} = {value}))"
        return self.pick(f"1 / ({number} - {value})", f"(SELECT id FROM products WHERE {number} = {value})")

    def condition(self, depth, tables, scope):
        number, value = self.number(scope), self.rng.randrange(10)
        alias, _, texts = self.pick(*scope)
        inner = lambda: self.query(depth - 1, tables, scope)  # noqa: E731
        other = lambda: self.condition(max(depth - 1, 0), tables, scope)  # noqa: E731
        return self.pick(
            f"{number} {self.pick('=', '<', '>=', '<>')} {value}",
            f"{value} {self.pick('=', '<')} {number}",
            f"{number} {self.pick('', 'NOT ')}BETWEEN {value} AND {value + 4}",
            f"{number} {self.pick('', 'NOT ')}IN ({value}, 3, 4)",
            f"{number} > {value} - 3",
            f"{number} IS {self.pick('', 'NOT ')}NULL",
            f"{alias}.{self.pick(*texts)} {self.pick('=', 'LIKE', 'NOT LIKE')} 'ab'" if texts else "1 = 1",
            lambda: f"{self.risky(scope)} > 0",
            lambda: f"{number} = {value} AND {self.risky(scope)} >= 0",
            lambda: f"{other()} {self.pick('AND', 'AND', 'OR')} {other()}",
            lambda: f"NOT ({other()})",
            *[lambda: f"{self.pick('', 'NOT ')}EXISTS ({inner()})"] * bool(depth),
            *[lambda: f"{number} {self.pick('', 'NOT ')}IN (SELECT id FROM ({self.query(depth - 1, tables)}) q)"]
            * bool(depth),
        )

    def star(self):
        sources, scope = self.sources(1, COLUMNS)
        return f"SELECT {self.pick('*', scope[0][0] + '.*')} FROM {sources} WHERE {self.condition(1, COLUMNS, scope)}"

    def by_key(self):
        scope = [("c", *COLUMNS["customers"]), ("o", *COLUMNS["orders"])]
        return (
            f"SELECT c.id, {self.pick('c.name', 'c.email', 'c.score + 1 AS s')}, count(o.id) AS n "
            f"FROM {self.spell('customers')} c LEFT JOIN orders o ON o.customer_id = c.id "
            f"WHERE {self.condition(1, COLUMNS, scope)} GROUP BY {self.pick('c.id', '1')}"
        )
