"""Public sample databases and analysts' statements. `data` is the `shared_data` fixture."""

import gzip
import json
import shutil

FRUIT = """
CREATE TABLE fruit (id INTEGER PRIMARY KEY, label VARCHAR(40));
INSERT INTO fruit VALUES (1, 'fig'), (2, 'kiwi'), (3, 'lime'), (4, 'pear'), (5, 'plum');
"""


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
