"""Random changes, rolled back, leave every stored value as it was; and what is particular to one engine."""

import random
from dataclasses import replace

import pytest

from tests.support.writing import make_journal, where

ALL = {"write": ["*"]}

# For each type: values as SQL that only the database could have written, and values that a caller sends.
POSTGRES = {
    "smallint": (["-32768"], [7, "8"]),
    "bigint": (["9223372036854775807"], [9007199254740993, "-9223372036854775808"]),
    "numeric": (["'NaN'", "1.500", "1e-40"], ["12345678901234567890.123456789", 0.1]),
    "real": (["'-0'", "1.1", "'1e-45'"], [1.5, "NaN"]),
    "double precision": (["'Infinity'", "0.1::float8 + 0.2", "'5e-324'"], [1e300, "-Infinity"]),
    "money": (["'-92233720368547758.08'"], ["12.34"]),
    "boolean": (["true"], [False, "yes"]),
    "text": (["''", "'NULL'", r"E'a\\b\n\t'' \U0001F600'", "'4111 1111 1111 1111'"], ["华东 %s $1 :x ?", "", "'; --"]),
    "char(5)": (["'a'"], ["ab "]),
    "bytea": ([r"'\x00ff5c'", "''"], [r"\x0001"]),
    "date": (["'0044-03-15 BC'", "'infinity'"], ["2024-02-29"]),
    "time": (["'24:00'", "'01:02:03.000004'"], ["09:30"]),
    "timetz": (["'01:02+05:45'"], ["09:30:00+02:00"]),
    "timestamp": (["'294276-12-31 23:59:59.999999'"], ["2024-03-31T02:30:00.000001"]),
    "timestamptz": (["'1883-01-01 00:00+00'", "'2024-10-27 00:30+00'"], ["2024-10-27T01:30:00Z", "2024-01-01 10:00"]),
    "interval": (["'-1 day +2 hours'", "'1 month -1 second'", "'24 hours'"], ["1 day"]),
    "uuid": (["gen_random_uuid()"], ["00000000-0000-4000-8000-0000000000ab"]),
    "json": (["""'{ "a":1,  "a":2.50 }'""", "'null'"], [{"a": [1, None]}, "text", 3]),
    "jsonb": (["""'{"n": 1.10}'""", "'null'"], [[1, {"b": "é"}], '{"a": 1}', True]),
    "xml": (["'text <b/>'"], ["<a>1</a>"]),
    "integer[]": (["'[0:1]={1,NULL}'", "'{}'"], [[1, None], [[1, 2], [3, 4]], []]),
    "text[]": ([r"""ARRAY['NULL', '', 'a,"\', NULL]"""], [["x y", '"', None], '["a"]']),
    "mood": (["'sad'"], ["OK"]),
    "pair": (["ROW(NULL, NULL)", "ROW(1, '')"], ["(2,b)"]),
    "int4range": (["'empty'"], ["[1,5)"]),
    "inet": (["'::1/64'"], ["192.0.2.1"]),
    "bit varying": (["B'0010'"], ["101"]),
    "point": (["point(0.1::float8 + 0.2, 1)"], ["(1,2)"]),
    "tsvector": (["'a:1 b:2A'"], ["c"]),
}
_ANYTHING = ["1", "1.0", "-0.0", "9e999", "0.1 + 0.2", "'1'", "x'00ff'", "x''", "''", "CAST(x'ff00c3' AS TEXT)"]
SQLITE = {
    "": ([*_ANYTHING, "'a' || char(0) || 'b'"], [1, 1.0, "1", True]),
    "INTEGER": ([*_ANYTHING, "-9223372036854775808"], [9007199254740993, "8"]),
    "REAL": ([*_ANYTHING, "5e-324"], [1e300, 0.1]),
    "NUMERIC": (_ANYTHING, ["1.25", 3]),
    "TEXT": (_ANYTHING, ["华东 %s ?1 :x", "", "007"]),
    "BLOB": (_ANYTHING, [r"\x0001"]),
    "BOOLEAN": (["2", "'yes'"], [True, "no"]),
    "DATE": (["'31/12/2024'"], ["2024-02-29"]),
    "DATETIME": (["1700000000", "2460000.5"], ["2024-03-01T09:30:00Z"]),
    "JSON": (["""'{ "a":1 }'"""], [{"a": [1]}]),
}
MYSQL = {
    "TINYINT(1)": (["2"], [1]),
    "BIGINT UNSIGNED": (["18446744073709551615"], [9007199254740993]),
    "DECIMAL(40, 10)": (["1.5"], ["12345678901234567890.123456789"]),
    "FLOAT": (["1.2345678", "1e-40"], [1.5]),
    "DOUBLE": (["0.1e0 + 0.2e0"], [1e300]),
    "BIT(9)": (["b'100000001'"], []),
    "VARCHAR(40)": (["''", "'a '", r"'a\\b\0'"], ["华东 😀 %s ? :x", "'; --"]),
    "VARCHAR(9) CHARACTER SET latin1": (["x'e9'"], ["é"]),
    "BLOB": (["x'00ff5c'", "''"], [r"\x0001"]),
    "DATE": (["'1000-01-01'"], ["2024-02-29"]),
    "TIME(6)": (["'-838:59:59'"], ["09:30"]),
    "DATETIME(6)": (["'9999-12-31 23:59:59.999999'"], ["2024-03-31T02:30:00.000001"]),
    "TIMESTAMP(6) NULL ON UPDATE CURRENT_TIMESTAMP(6)": (["'2024-10-27 00:30'"], ["2024-01-01 10:00"]),
    "YEAR": (["1901"], [2024]),
    "ENUM('sad', 'ok')": (["'sad'"], ["ok"]),
    "SET('a', 'b')": (["'a,b'", "''"], []),
    "JSON": (["""'{"n": 1.10}'""", "'null'"], [{"a": [1, None]}]),
}
# The types, what they need, and an expression that shows a stored value whole.
ENGINES = {
    "postgresql": (
        POSTGRES,
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (n int, s text);",
        "{0}::text",
    ),
    "sqlite": (SQLITE, "", "typeof({0}) || hex({0}) || iif(typeof({0}) = 'real', printf('%!.20e', {0}), '')"),
    "mysql": (MYSQL, "", "CONCAT(HEX(CAST({0} AS BINARY)), IF({1}, {0} * 1e0, ''))"),
}


@pytest.mark.needs("writes")
@pytest.mark.parametrize("seed", range(2))
def test_random_changes_are_rolled_back_exactly(make_database, connect, seed):
    chance, database = random.Random(seed), make_database()
    types, prelude, whole = ENGINES[database.engine.replace("mariadb", "mysql")]
    columns = {f"c{at}": type_name for at, type_name in enumerate(types)}
    rows = [
        f"({n}, {', '.join([*types[name][0], 'NULL'][n % (len(types[name][0]) + 1)] for name in columns.values())})"
        for n in range(12)
    ]
    declared = ", ".join(f"{column} {name}" for column, name in columns.items())
    database.execute(
        f"{prelude} CREATE TABLE t (id INT PRIMARY KEY, {declared}); INSERT INTO t VALUES {', '.join(rows)}"
    )
    make_journal(database.url)
    ana = connect(database, ALL, **({"time_zone": "Europe/Oslo"} if database.engine == "postgresql" else {}))
    shown = ", ".join(whole.format(column, name == "FLOAT") for column, name in columns.items())

    def stored():
        return database.query(f"SELECT id, {shown} FROM t ORDER BY id")[1]

    history = []
    for number in range(100, 118):
        chosen = chance.sample(list(columns), chance.randint(1, len(columns)))
        values = {column: chance.choice([*types[columns[column]][1], None]) for column in chosen}
        filters = [{"field": "id", "op": "in", "value": chance.sample([row[0] for row in stored()], 2)}]
        arguments = [
            {"operation": "update", "filters": filters, "values": values},
            {"operation": "insert", "values": [values | {"id": number}, {"id": -number}]},
            {"operation": "delete", "filters": filters},
        ][number % 3]
        before = stored()
        reply = ana.call("change_data", target="t", **arguments).raise_for_refusal()
        history.append((before, reply.envelope["metadata"]["transaction_id"]))
    assert stored() != history[0][0]
    for before, transaction_id in reversed(history):
        ana.call("rollback_change", transaction_id=transaction_id).raise_for_refusal()
        assert stored() == before


@pytest.fixture
def attempt(connect):
    def make(server, script, role=ALL):
        database = server.create_database(script)
        make_journal(database.url)
        ana = connect(database, role)

        def change(operation, target="t", values=None, filters=None):
            filters = None if operation == "insert" else filters or where(id=1)
            return ana.call("change_data", operation=operation, target=target, filters=filters, values=values)

        change.database = database
        change.undo = lambda reply: ana.call(
            "rollback_change", transaction_id=reply.envelope["metadata"]["transaction_id"]
        )
        return change

    return make


T = "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 1, 1);"
FIRES = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'; CREATE TRIGGER x AFTER"


@pytest.mark.parametrize(
    ("engine", "script", "refused"),
    [
        ("postgresql", f"{FIRES} UPDATE OF a ON t FOR EACH ROW EXECUTE FUNCTION f()", {"a"}),
        ("postgresql", f"{FIRES} DELETE ON t EXECUTE FUNCTION f()", {"insert", "delete"}),
        ("postgresql", "CREATE RULE r AS ON UPDATE TO t DO INSTEAD NOTHING", {"a", "b"}),
        ("postgresql", "CREATE TABLE u () INHERITS (t)", {"insert", "a", "b", "delete"}),
        ("postgresql", "ALTER TABLE t ADD CHECK (a > 1) NOT VALID", {"a", "delete"}),
        ("sqlite", 'CREATE TRIGGER "on" AFTER UPDATE OF "A" ON T BEGIN SELECT 1; END', {"a"}),
        ("sqlite", "CREATE TRIGGER x /* update */ INSERT ON t BEGIN DELETE FROM t; END", {"insert", "delete"}),
        (
            "sqlite",
            "CREATE UNIQUE INDEX i ON t (a); CREATE TABLE u (a REFERENCES T (A) ON UPDATE SET NULL);"
            "INSERT INTO u VALUES (1)",
            {"a"},
        ),
    ],
)
def test_side_effects_are_refused_beforehand(server_for, attempt, engine, script, refused):
    change = attempt(server_for(engine), T + script)
    tries = {
        "insert": ("insert", "t", {"id": 2, "a": 5}),
        "a": ("update", "t", {"a": 2}),
        "b": ("update", "t", {"b": 2}),
    }
    found = set()
    for name, arguments in (tries | {"delete": ("delete",)}).items():
        if (reply := change(*arguments)).success:
            change.undo(reply).raise_for_refusal()
        elif reply.refusal.code == "not_reversible":
            found.add(name)
    assert found == refused
    assert change.database.query("SELECT * FROM t")[1] == [(1, 1, 1)]


def test_postgres_identity_generated_and_partitioned(postgres, attempt):
    change = attempt(
        postgres,
        """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, at timestamptz, a numeric(4, 1),
            twice numeric GENERATED ALWAYS AS (a * 2) STORED, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
        CREATE TABLE t_rest PARTITION OF t DEFAULT""",
    )
    assert change("insert", values={"at": "2024-01-01", "a": 2}).data[0]["twice"] == 4
    assert "would be rounded" in change("update", values={"a": 1.25}).text
    assert "computed" in change("update", values={"twice": 1}).text
    before = change.database.query("SELECT * FROM t")
    change.undo(change("delete")).raise_for_refusal()
    assert change.database.query("SELECT * FROM t") == before
    change.database.execute(f"{FIRES} UPDATE ON t_rest FOR EACH ROW EXECUTE FUNCTION f()")
    assert change("update", values={"a": 1}).refusal.code == "not_reversible"


def test_postgres_row_security_holds_and_the_journal_stays_the_logins(postgres, connect):
    database = postgres.create_database("CREATE TABLE t (id int PRIMARY KEY, region text, a int)")
    clerk, _ = database.create_login()
    database.execute(f"""INSERT INTO t VALUES (1, 'north', 0), (2, 'south', 0); GRANT ALL ON t TO {clerk};
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (region = current_setting('app.region'))""")
    make_journal(database.url)
    ana = connect(database, ALL | {"db_role": clerk, "settings": {"app.region": ":region"}})
    update = {"operation": "update", "target": "t", "filters": "a = 0"}
    assert not ana.call("change_data", **update, values={"region": "south"}).success
    metadata = ana.call("change_data", **update, values={"a": 1}).envelope["metadata"]
    assert database.query("SELECT a FROM t ORDER BY id")[1] == [(1,), (0,)]
    ana.call("rollback_change", transaction_id=metadata["transaction_id"]).raise_for_refusal()
    database.execute(f"REVOKE INSERT ON t FROM {clerk}")
    assert ana.call("change_data", operation="delete", target="t", filters="a = 0").refusal.code == "not_reversible"
    assert not ana.call("execute_sql", sql="DELETE FROM t").success


def test_postgres_behind_a_pooler_with_one_connection(postgres, pgbouncer, connect):
    database = postgres.create_database(T)
    make_journal(url := pgbouncer.url(database))
    ana = connect(replace(database, url=url), ALL, pool_size=1)
    metadata = ana.call("change_data", operation="delete", target="t", filters="id = 1").envelope["metadata"]
    ana.call("rollback_change", transaction_id=metadata["transaction_id"]).raise_for_refusal()
    assert database.query("SELECT * FROM t")[1] == [(1, 1, 1)]


def test_sqlite_never_replaces_a_row_or_takes_a_null_key(sqlite, attempt):
    script = "CREATE TABLE t (id TEXT PRIMARY KEY, a UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (1, 1), (2, 2)"
    change = attempt(sqlite, script + "; INSERT INTO t VALUES (NULL, 3)")
    assert change("update", values={"a": 2}).refusal.code == "constraint_violated"
    assert change("insert", values={"a": 9}).refusal.code == "invalid_argument"
    assert change("delete", filters=where(a=3)).refusal.code == "not_reversible"
    assert change.database.query("SELECT count(*) FROM t")[1] == [(3,)]


@pytest.mark.needs("writes")
def test_rows_too_large_for_the_journal_are_refused(make_database, connect):
    database = make_database()
    text = {"sqlite": "hex(zeroblob(1500000))"}.get(database.engine, "repeat('x', 3000000)")
    kind = "LONGTEXT" if database.engine.startswith("m") else "TEXT"
    database.execute(f"CREATE TABLE t (id INT PRIMARY KEY, a {kind})")
    for number in range(7):
        database.execute(f"INSERT INTO t VALUES ({number}, {text})")
    make_journal(database.url)
    ana = connect(database, ALL)
    for filters in "id >= 0", "id < 3":
        assert (
            ana.call("change_data", operation="delete", target="t", filters=filters).refusal.code == "result_too_large"
        )
    deleted = ana.call("change_data", operation="delete", target="t", filters="id = 1")
    assert len(deleted.text) < 1000
    assert ana.call("rollback_change", transaction_id=deleted.envelope["metadata"]["transaction_id"]).success
