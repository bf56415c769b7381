"""A shop whose sales are more than the tests' cost limit, and whose other tables are fewer."""

SALES = 300_000
LIMIT = 200_000

_NUMBER = "a.n + b.n * 10 + c.n * 100 + d.n * 1000"
SCRIPT = f"""
CREATE TABLE digits (n INT);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TABLE customers (id INT PRIMARY KEY, tier INT, points INT);
INSERT INTO customers SELECT n, n % 3, n * 7 % 10000
    FROM (SELECT {_NUMBER} AS n FROM digits a CROSS JOIN digits b CROSS JOIN digits c CROSS JOIN digits d) numbers;
CREATE TABLE sales (id INT PRIMARY KEY, customer_id INT, shop INT, status VARCHAR(8), receipt INT, amount INT);
INSERT INTO sales SELECT n, n % 10000, n % 10, CASE WHEN n % 4 = 0 THEN 'open' ELSE 'paid' END, n * 3, n % 977
    FROM (SELECT a.id * 10000 + b.id AS n FROM customers a CROSS JOIN customers b WHERE a.id < 30) numbers ORDER BY n;
CREATE INDEX sales_customer ON sales (customer_id);
CREATE VIEW receipts AS SELECT id, receipt AS code, amount FROM sales;
CREATE VIEW takings AS SELECT sum(amount) AS total FROM sales;
"""


def build(server):
    database = server.create_database(SCRIPT)
    analyse(database, "sales", "customers", "digits")
    return database


def analyse(database, *tables):
    for table in tables:
        database.execute(f"ANALYZE {'TABLE ' if database.engine in ('mysql', 'mariadb') else ''}{table}")


def outcome(gateway, sql, **arguments):
    refusal = gateway.call("execute_sql", sql=sql, **arguments).refusal
    return refusal.code if refusal else "answered"
