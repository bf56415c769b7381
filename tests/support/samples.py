"""Public sample databases and analysts' statements. `data` is the `shared_data` fixture."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

FRUIT = """
CREATE TABLE fruit (id INTEGER PRIMARY KEY, label VARCHAR(40));
INSERT INTO fruit VALUES (1, 'fig'), (2, 'kiwi'), (3, 'lime'), (4, 'pear'), (5, 'plum');
"""


_MYSQL_TYPES = {"integer": "bigint", "timestamp": "datetime"}


def statements(data, collection, dialect):
    """The lines of `defog` or `spider`, each with `id`, `db`, `question` and `sql`."""
    lines = (data / collection / f"queries.{dialect}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def _unzip(path):
    return gzip.decompress(path.read_bytes()).decode("utf-8-sig")


def _from_file(sqlite, path):
    database = sqlite.create_database()
    shutil.copyfile(path, database.url)
    return database


def _from_dump(postgres, dump):
    database = postgres.create_database()
    database.psql(dump)
    return database


def chinook_sqlite(data, sqlite):
    return _from_file(sqlite, data / "chinook/chinook.sqlite")


def chinook_postgres(data, postgres):
    # The dump opens by making a database of its own and connecting to it.
    return _from_dump(postgres, _unzip(data / "chinook/chinook.postgres.sql.gz").split("\\c chinook;", 1)[1])


def pagila(data, postgres):
    schema = (data / "pagila/pagila-schema.sql").read_text(encoding="utf-8")
    return _from_dump(postgres, schema + _unzip(data / "pagila/pagila-data.sql.gz"))


def defog_sqlite(data, sqlite, name):
    return _from_file(sqlite, data / f"defog/sqlite/{name}.sqlite")


def defog_postgres(data, postgres, name):
    return _from_dump(postgres, (data / f"defog/postgres/{name}.sql").read_text(encoding="utf-8"))


def spider_sqlite(data, sqlite, name):
    return _from_file(sqlite, data / f"spider/schema-only/{name}.sqlite")


def chinook_mysql(data, server):
    database = server.create_database()
    database.execute(_unzip(data / "chinook/chinook.mysql.sql.gz").split("USE `Chinook`;", 1)[1], modes="")
    return database


def defog_mysql(data, server, name):
    """There is no dump for MySQL, so the SQLite file's tables are copied."""
    database = server.create_database()
    source = sqlite3.connect(f"file:{data / 'defog/sqlite' / name}.sqlite?mode=ro", uri=True)
    with closing(source), closing(database.connect(sql_mode="")) as target, target.cursor() as cursor:
        for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = source.execute("SELECT name, type FROM pragma_table_info(?)", [table]).fetchall()
            spelled = [f"`{column}` {_MYSQL_TYPES.get(kind.lower(), kind)}" for column, kind in columns]
            cursor.execute(f"CREATE TABLE `{table}` ({', '.join(spelled)})")
            rows = source.execute(f'SELECT * FROM "{table}"').fetchall()
            cursor.executemany(f"INSERT INTO `{table}` VALUES ({', '.join(['%s'] * len(columns))})", rows)
    return database
