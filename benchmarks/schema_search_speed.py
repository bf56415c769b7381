"""How fast `search_schema` is on 10,000 tables, through the Python API on PostgreSQL.

The catalogue is Spider's 876 tables (Yu et al., CC BY-SA 4.0), repeated in schemas of their own. Each warm search asks
a new question, so it includes sampling the tables that it leads to. "First answer" is a new gateway's first
`execute_sql`, most of which is loading the catalogue: alone, and sent together with the first search.
"""

import asyncio
import itertools
import statistics
import time
from contextlib import closing

from benchmarks.schema_search import DATA, in_schemas, spider_schemas
from benchmarks.support.report import elapsed_ms, percentile, table
from sqlward import Gateway
from tests.support import samples
from tests.support.servers import server_class


def ten_thousand():
    count = 0
    for copy in itertools.count():
        for schema in spider_schemas():
            if count >= 10_000:
                return
            count += len(schema["table_names"])
            yield schema | {"db_id": f"{schema['db_id']}{copy}"}


async def first_answer_ms(url, while_indexing):
    async with Gateway(url) as gateway:
        started = time.perf_counter()
        search = while_indexing and asyncio.ensure_future(gateway.acall("search_schema", question="singers"))
        (await gateway.acall("execute_sql", sql="SELECT 1")).raise_for_refusal()
        elapsed = (time.perf_counter() - started) * 1000
        if search:
            await search
    return elapsed


def speed_row(url):
    questions = [line["question"] for line in samples.statements(DATA, "spider", "sqlite")[::10]]
    with Gateway(url) as gateway:
        gateway.call("execute_sql", sql="SELECT 1")
        first, *warm = [
            elapsed_ms(lambda asked=asked: gateway.call("search_schema", question=asked).raise_for_refusal())
            for asked in questions
        ]
    answers = [asyncio.run(first_answer_ms(url, while_indexing)) for while_indexing in (False, True)]
    return statistics.median(warm), percentile(warm, 0.95), first, *answers


def main():
    header = [
        "Warm search, median ms",
        "95th percentile",
        "First search",
        "First answer",
        "While indexing",
    ]
    with closing(server_class("postgresql")()) as postgres:
        table(header, [speed_row(in_schemas(postgres, ten_thousand()).url)])


if __name__ == "__main__":
    main()
