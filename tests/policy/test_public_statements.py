"""Real analysts' statements, compared with a direct run in the same test."""

import itertools
import sqlite3
from contextlib import closing, suppress

import psycopg
import pymysql
import pytest

from tests.support import samples


def by_database(data, collection, dialect):
    lines = sorted(samples.statements(data, collection, dialect), key=lambda line: line["db"])
    return [
        (name, [line["sql"] for line in group]) for name, group in itertools.groupby(lines, lambda line: line["db"])
    ]


def direct(database, sql):
    """Names and cells, in the engine's own text where it sends text."""
    if database.engine == "sqlite":
        with closing(sqlite3.connect(database.url)) as connection:
            cursor = connection.execute(sql)
            return [column[0] for column in cursor.description], cursor.fetchall()
    if database.engine in ("mysql", "mariadb"):
        return database.texts(sql)
    with psycopg.connect(database.url) as connection:
        result = connection.execute(sql.encode()).pgresult
        cells = [[result.get_value(row, column) for column in range(result.nfields)] for row in range(result.ntuples)]
        names = [result.fname(column).decode() for column in range(result.nfields)]
        return names, [tuple(None if cell is None else cell.decode() for cell in row) for row in cells]


def differences(gateway, database, statements):
    for sql in statements:
        before = direct(database, sql)
        reply = gateway.call("execute_sql", sql=sql, limit=1_000)
        if not reply.success:
            yield sql, reply.text
            continue
        answer = [column.name for column in reply.result.columns], sorted(map(repr, map(tuple, reply.result.rows)))
        expected = [(names, sorted(map(repr, rows))) for names, rows in (before, direct(database, sql))]
        reads_the_clock = expected[0] != expected[1]
        if answer[0] != before[0] or not (answer in expected or reads_the_clock):
            yield sql, answer, expected[0]


@pytest.fixture(params=["sqlite", "postgres"])
def defog(request, shared_data):
    server, load = request.getfixturevalue(request.param), getattr(samples, f"defog_{request.param}")
    groups = by_database(shared_data, "defog", request.param)
    return [(lambda name=name: load(shared_data, server, name), statements) for name, statements in groups]


def test_spider(shared_data, sqlite, guarded):
    for name, statements in by_database(shared_data, "spider", "sqlite"):
        database = samples.spider_sqlite(shared_data, sqlite, name)
        assert list(differences(guarded(database, None), database, statements)) == []


def test_defog(defog, guarded):
    for load, statements in defog:
        database = load()
        assert list(differences(guarded(database, None), database, statements)) == []


def test_defog_under_a_rule_on_every_table(defog, guarded):
    for load, statements in defog:
        whole, copy = load(), load()
        tables = guarded(whole, None).call("get_table_schema").data["tables"]
        rules = {}
        for name in (table["table_name"] for table in tables):
            columns, rows = whole.query(f"SELECT * FROM {name}")
            first = f'CAST("{columns[0]}" AS TEXT)'
            [[dropped]] = whole.query(f"SELECT max({first}) FROM {name}")[1]
            rules[name] = f"{first} <> '{dropped}' AND :kept = 'yes'"
            unchecked = "SET session_replication_role = replica;" if copy.engine == "postgresql" else ""
            copy.execute(f"{unchecked} DELETE FROM {name} WHERE {first} IS NULL OR {first} = '{dropped}'")
            assert not rows or len(copy.query(f"SELECT * FROM {name}")[1]) < len(rows)
        assert list(differences(guarded(whole, {"rows": rules}, kept="yes"), copy, statements)) == []


def accepted(database, statements):
    for sql in statements:
        with suppress(pymysql.Error):
            database.query(sql)
            yield sql


def under_rules(guarded, whole, copy):
    """A gateway to `whole` with a rule on every table, once the rows that those hide have left `copy`."""
    rules = {}
    for (name,) in whole.query("SHOW TABLES")[1]:
        first = f"CAST(`{whole.query(f'SELECT * FROM `{name}` LIMIT 0')[0][0]}` AS CHAR)"
        [[dropped]] = whole.query(f"SELECT max({first}) FROM `{name}`")[1]
        rules[name] = f"{first} <> '{dropped}' AND :kept = 'yes'"
        copy.execute(f"SET foreign_key_checks = 0; DELETE FROM `{name}` WHERE {first} IS NULL OR {first} = '{dropped}'")
    return guarded(whole, {"rows": rules}, kept="yes")


def test_defog_on_mysql(shared_data, family, guarded):
    compared = 0
    for name, statements in by_database(shared_data, "defog", "mysql"):
        whole, copy = (samples.defog_mysql(shared_data, family, name) for _ in range(2))
        statements = list(accepted(whole, statements))
        assert list(differences(guarded(whole, None), whole, statements)) == []
        assert list(differences(under_rules(guarded, whole, copy), copy, statements)) == []
        compared += len(statements)
    assert compared > 250


CHINOOK = [
    "SELECT c.Country, count(*), sum(i.Total) FROM Invoice i JOIN Customer c USING (CustomerId) GROUP BY 1",
    "SELECT DATE_FORMAT(InvoiceDate, '%Y-%m') m, sum(Total) FROM Invoice GROUP BY m HAVING sum(Total) > 38",
    "SELECT Name, (SELECT count(*) FROM Album a WHERE a.ArtistId = r.ArtistId) FROM Artist r WHERE Name LIKE '%ã%'",
    "SELECT e.LastName, b.LastName, e.BirthDate FROM Employee e LEFT JOIN Employee b ON b.EmployeeId = e.ReportsTo",
    """WITH sold AS (SELECT GenreId, sum(l.UnitPrice * Quantity) AS total FROM InvoiceLine l JOIN Track USING (TrackId)
    GROUP BY GenreId) SELECT Name, total, rank() OVER (ORDER BY total DESC) FROM sold JOIN Genre USING (GenreId)""",
]


def test_chinook_on_mysql(shared_data, family, guarded):
    whole, copy = (samples.chinook_mysql(shared_data, family) for _ in range(2))
    tables = [name for (name,) in whole.query("SHOW TABLES")[1]]
    statements = CHINOOK + [f"SELECT * FROM {name} ORDER BY 1 DESC, 2 LIMIT 200" for name in tables]
    gateway = guarded(whole, None)
    assert list(differences(gateway, whole, statements)) == []
    assert "(ArtistId) -> Artist(ArtistId)" in gateway.call("get_table_schema", table_name="album").text
    assert list(differences(under_rules(guarded, whole, copy), copy, statements)) == []
