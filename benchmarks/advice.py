"""How often a hint's first suggestion is right, how many correct statements get a note, and what advice costs.

Hints. Each of Defog's statements (Apache-2.0) gets one seeded slip in a table name, one in a column name and, where it
compares a column with text, one in that literal. The slips are of the kinds that models make: number, letter case and
separators, a typing slip, a word added, dropped or cut short. A slip counts where the statement then fails, or where
it had rows and now has none (or counts zero). It is mended if the first suggestion is the original name or value.

Notes. The unchanged statements are run, and every note is printed with `--notes`, to be read.

Cost. The median time of a correct statement through `Gateway.invoke` on SQLite, with and without advice in turn.
"""

import asyncio
import itertools
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import sqlglot
from sqlglot import exp

from benchmarks.support.report import table
from sqlward import Gateway
from sqlward.policy.callers import LOCAL
from sqlward.tools.query import EXECUTE_SQL
from tests.support import samples
from tests.support.servers import server_class

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def typo(text, draw):
    at = draw.randrange(1, max(len(text) - 1, 2))
    swapped = text[:at] + text[at + 1 : at + 2] + text[at : at + 1] + text[at + 2 :]
    return draw.choice([text[:at] + text[at + 1 :], swapped, text[: at + 1] + text[at:]])


def name_slips(name, owner, draw):
    parts = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name)
    yield name[:-1] if name.endswith("s") else name[:-1] + "ies" if name.endswith("y") else name + "s"
    yield typo(name, draw)
    yield f"{owner.removesuffix('s')}_{name}" if owner else draw.choice([f"{name}_info", f"tbl_{name}"])
    if len(parts) > 1:
        yield parts[0] + "".join(part.title() for part in parts[1:]) if "_" in name else "_".join(parts).lower()
        yield "_".join(reversed(parts))
        yield "_".join(parts[1:])
        yield "_".join(part[:4] for part in parts)


def value_slips(value, draw):
    yield from (value.lower(), value.upper(), value.title(), typo(value, draw), value + "s")
    if " " in value:
        yield from (value.replace(" ", "_"), value.replace(" ", ""))


def mutations(sql, grammar, columns, draw):
    """The kind of slip, the statement with it, and the right name or value."""
    tree = sqlglot.parse_one(sql, read=grammar)
    tables = [node for node in tree.find_all(exp.Table) if node.name.lower() in columns]
    owners = {node.alias_or_name.lower(): node.name.lower() for node in tables}
    names = [
        (node.this, owner)
        for node in tree.find_all(exp.Column)
        for owner in sorted({owners.get(node.table.lower())} - {None} if node.table else set(owners.values()))
        if node.name.lower() in columns[owner]
    ]
    texts = [
        node
        for node in tree.find_all(exp.Literal)
        if node.is_string and isinstance(node.parent, exp.EQ | exp.In) and re.search("[A-Za-z]{2}", node.name)
    ]
    taken = {*columns, *(name for owner in owners.values() for name in columns[owner])}
    for kind, places in (("table", [(t.this, "") for t in tables]), ("column", names), ("literal", zip(texts, texts))):  # noqa: B905
        if places := list(places):
            node, owner = draw.choice(places)
            if kind == "literal":
                slips = ["'" + slip.replace("'", "''") + "'" for slip in value_slips(node.name, draw)]
            else:
                slips = [s for s in name_slips(node.name, owner, draw) if s.lower() not in taken and s.isidentifier()]
            start, end = node.meta["start"], node.meta["end"] + 1
            if slips := [slip for slip in slips if slip != sql[start:end]]:
                yield kind, sql[:start] + draw.choice(slips) + sql[end:], node.name


def first_suggestion(kind, reply, original):
    """None where the slip did no visible harm."""
    if kind != "literal":
        if reply.success or reply.refusal.code == "syntax_error":  # the slip was a keyword
            return None
        return next(iter(reply.refusal.details.get("suggestions", ())), "").rpartition(".")[2].strip('"`').lower()
    if not reply.success or reply.data == original.data:
        return None
    if not all(cell in (0, None) for row in reply.data for cell in row.values()):
        return None
    found = re.search(r"Nearest: '((?:[^']|'')*)'", reply.text)
    return found[1].replace("''", "'").lower() if found else ""


def on_defog(server, grammar, tried, mended, noted):
    lines, draw = samples.statements(DATA, "defog", grammar), random.Random(1)
    for name, group in itertools.groupby(sorted(lines, key=lambda line: line["db"]), lambda line: line["db"]):
        with Gateway(getattr(samples, f"defog_{grammar}")(DATA, server, name).url) as gateway:
            overview = gateway.call("get_table_schema").data["tables"]
            columns = {entry["table_name"].lower(): set(map(str.lower, entry["columns"])) for entry in overview}
            for line in group:
                original = gateway.call("execute_sql", sql=line["sql"]).raise_for_refusal()
                noted.append((line, original.result.notes))
                for kind, sql, right in mutations(line["sql"], grammar, columns, draw):
                    reply = gateway.call("execute_sql", sql=sql)
                    if (first := first_suggestion(kind, reply, original)) is not None:
                        tried[kind] += 1
                        mended[kind] += first == right.lower()
                        if "--misses" in sys.argv and first != right.lower():
                            print(right, reply.text, sep=" | ")


async def cost_rows(sqlite):
    async def unadvised(call, sql, limit, offset):
        return await call.query(sql, limit=limit, offset=offset or 0)

    url = samples.chinook_sqlite(DATA, sqlite).url
    numbers, rows = itertools.count(), []
    joined = "FROM Track t JOIN Album a ON a.AlbumId = t.AlbumId WHERE a.ArtistId = 7"
    shapes = {
        "Key look-up, known shape": lambda n: f"SELECT Name FROM Track WHERE TrackId = {n % 3000 + 1}",
        "Key look-up, new shape": lambda n: f"SELECT Name AS n{n} FROM Track WHERE TrackId = 7",
        "Count, new shape": lambda n: f"SELECT count(*) AS n{n} FROM Genre",
        "Join with a sum, known shape": lambda n: f"SELECT sum(t.Bytes) {joined}",
        "Join with a sum, new shape": lambda n: f"SELECT sum(t.Bytes) AS n{n} {joined}",
    }
    async with Gateway(url, tools=(EXECUTE_SQL, replace(EXECUTE_SQL, name="unadvised", run=unadvised))) as gateway:
        for name, shape in shapes.items():
            times = {"unadvised": [], "execute_sql": []}
            for tool in [*times] * 500:
                arguments, started = {"sql": shape(next(numbers))}, time.perf_counter()
                (await gateway.invoke(tool, arguments, LOCAL)).raise_for_refusal()
                times[tool].append((time.perf_counter() - started) * 1e6)
            rows.append([name, *map(statistics.median, times.values())])
    return rows


def main():
    hints, notes = [], []
    with closing(server_class("postgresql")()) as postgres, closing(server_class("sqlite")()) as sqlite:
        for title, server, grammar in (("PostgreSQL", postgres, "postgres"), ("SQLite", sqlite, "sqlite")):
            tried, mended, noted = Counter(), Counter(), []
            on_defog(server, grammar, tried, mended, noted)
            shares = [f"{mended[kind]} of {tried[kind]}" for kind in ("table", "column", "literal")]
            hints.append([title, *shares, f"{mended.total() / tried.total():.1%}"])
            codes = Counter(code for _, found in noted for code in {note.code for note in found})
            listed = ", ".join(f"{code} {count}" for code, count in codes.most_common())
            notes.append([title, len(noted), sum(bool(found) for _, found in noted), listed])
            for line, found in noted if "--notes" in sys.argv else ():
                if found:
                    print(line["id"], line["question"], line["sql"], *(note.message for note in found), "", sep="\n")
        table(["First suggestion is right", "Table", "Column", "Literal", "All"], hints)
        table(["Unchanged statements", "Run", "With a note", "By code"], notes)
        table(["Time of a call", "Without advice, µs", "With advice, µs"], asyncio.run(cost_rows(sqlite)))


if __name__ == "__main__":
    main()
