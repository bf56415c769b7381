"""How often `search_schema` has every table that a question needs among its first five.

The questions are Spider's development set (Yu et al., CC BY-SA 4.0) and Defog's (Apache-2.0). The tables that a
question needs are those that the engine read when it ran the question's published SQL. Spider's tables are empty, so
only names and keys help there. The ranking's weights were chosen with these questions in view.
"""

import gzip
import itertools
import json
import statistics
from contextlib import closing
from pathlib import Path

from benchmarks.support.report import table
from sqlward import Gateway
from tests.support import samples
from tests.support.servers import server_class

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TYPES = {"number": "integer", "time": "timestamp", "boolean": "boolean"}


def spider_schemas():
    return json.loads(gzip.decompress((DATA / "spider/tables.json.gz").read_bytes()))


def definitions(schema, name_of, keys=True, inline=False):
    """CREATE TABLE statements. A foreign key that does not lead to a unique column of its type is made to."""
    names, columns = schema["table_names_original"], schema["column_names_original"]
    links = schema["foreign_keys"] if keys else []
    joined = {column for link in links for column in link}
    references = {one: f'REFERENCES {name_of(names[columns[to][0]])} ("{columns[to][1]}")' for one, to in links}
    later = []
    for number, name in enumerate(names):
        parts = []
        for at, (owner, column) in enumerate(columns):
            if owner == number:
                kind = "integer" if at in joined else TYPES.get(schema["column_types"][at], "text")
                is_key = keys and at in schema["primary_keys"]
                key = "PRIMARY KEY" if is_key else "UNIQUE" if any(to == at for _, to in links) else ""
                parts.append(f'"{column}" {kind} {key} {references.get(at, "") if inline else ""}')
                if at in references and not inline:
                    later.append(f'ALTER TABLE {name_of(name)} ADD FOREIGN KEY ("{column}") {references[at]};')
        yield f"CREATE TABLE {name_of(name)} ({', '.join(parts)});"
    yield from later


def in_schemas(postgres, schemas, keys=True):
    database = postgres.create_database()
    for schema in schemas:
        own = schema["db_id"]
        tables = definitions(schema, lambda name, own=own: f'"{own}"."{name}"', keys)
        database.execute(f'CREATE SCHEMA "{own}"; {"".join(tables)}')
    return database


def with_prefixes(sqlite, schemas):
    parts = [definitions(s, lambda name, s=s: f'"{s["db_id"]}_{name}"', inline=True) for s in schemas]
    return sqlite.create_database(f"BEGIN; {''.join(itertools.chain(*parts))} COMMIT;")


def found_all(url, lines, label):
    """For each question: whether the first 3, and the first 5, hold every table that it needs."""
    with Gateway(url) as gateway:
        for line in lines:
            ranked = [entry["table"].lower() for entry in gateway.call("search_schema", question=line["question"]).data]
            needed = {label(line["db"], name).lower() for name in line["tables"]}
            yield needed <= set(ranked[:3]), needed <= set(ranked)


def recall_rows(postgres, sqlite):
    spider = samples.statements(DATA, "spider", "sqlite")
    everything = spider_schemas()
    asked = [schema for schema in everything if schema["db_id"] in {line["db"] for line in spider}]
    dotted, prefixed = "{}.{}".format, "{}_{}".format
    yield "Spider, its 20 schemas in one catalogue", found_all(in_schemas(postgres, asked).url, spider, dotted)
    yield "The same, with no key declared", found_all(in_schemas(postgres, asked, keys=False).url, spider, dotted)
    yield "The same, as `schema_table` on SQLite", found_all(with_prefixes(sqlite, asked).url, spider, prefixed)
    yield "Spider, among all 876 tables", found_all(in_schemas(postgres, everything).url, spider, dotted)

    defog = list({line["question_id"]: line for line in samples.statements(DATA, "defog", "postgres")}.values())
    alone, together = [], postgres.create_database()
    for name in sorted({line["db"] for line in defog}):
        lines = [line for line in defog if line["db"] == name]
        alone += found_all(samples.defog_postgres(DATA, postgres, name).url, lines, lambda _, table: table)
        together.psql((DATA / f"defog/postgres/{name}.sql").read_text(encoding="utf-8"))
        together.execute(f"ALTER SCHEMA public RENAME TO {name}; CREATE SCHEMA public")
    yield "Defog, each database alone", alone
    yield "Defog, its 8 databases in one catalogue", found_all(together.url, defog, dotted)


def main():
    with closing(server_class("postgresql")()) as postgres, closing(server_class("sqlite")()) as sqlite:
        rows = []
        for name, outcomes in recall_rows(postgres, sqlite):
            columns = list(zip(*outcomes, strict=True))
            rows.append([name, len(columns[0]), *(f"{statistics.mean(column):.1%}" for column in columns)])
        table(["Catalogue", "Questions", "All in the top 3", "All in the top 5"], rows)


if __name__ == "__main__":
    main()
