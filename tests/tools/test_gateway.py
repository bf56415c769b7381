import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from datetime import UTC, datetime

import pytest

from sqlward import Gateway, Refusal
from sqlward.health.rates import RateLimiter
from sqlward.policy.callers import LOCAL, Caller
from sqlward.results.answer import Answer
from sqlward.serve.calls import list_tools
from sqlward.tools.builtin import BUILT_IN
from sqlward.tools.model import Tool
from sqlward.tools.params import Param

COUNT = "SELECT count(*) AS n FROM fruit"


async def done(call):
    return Answer({"done": True})


def waiting_tool():
    """A tool that queries only once the event is set."""
    go = asyncio.Event()

    async def run(call):
        await go.wait()
        return await call.query(COUNT)

    return go, (*BUILT_IN, Tool("wait", "", "query", run))


def names(gateway):
    return [spec.name for spec in gateway.tools()]


def test_both_forms(fruit):
    with Gateway(fruit.url) as gateway:
        sql = "SELECT a.label, b.label FROM fruit a JOIN fruit b ON b.id = a.id + 1 WHERE a.id = 1"
        assert gateway.call("execute_sql", sql=sql).text == "label\tlabel_2\nfig\tkiwi"
        envelope = json.loads(gateway.call("execute_sql", sql=sql, format="json").text)
    assert envelope["data"] == [{"label": "fig", "label_2": "kiwi"}]
    assert " ".join(envelope) == "success columns data row_count truncated notes execution_time_ms metadata"


@pytest.mark.parametrize("form", ["text", "json"])
def test_following_the_offsets_gives_every_row_once(make_database, open_gateway, form):
    values = ",".join(f"({n}, '{'x' * 150}')" for n in range(130))
    gateway = open_gateway(make_database(f"CREATE TABLE t (n INT, s TEXT); INSERT INTO t VALUES {values}").url)
    seen, offset = [], 0
    while offset is not None:
        reply = gateway.call("execute_sql", sql="SELECT * FROM t ORDER BY n", offset=offset, format=form)
        assert len(reply.text) <= 8_000
        seen += reply.data
        offset = reply.envelope["metadata"].get("next_offset")
    assert seen == [{"n": n, "s": "x" * 150} for n in range(130)]


def test_values_from_postgres(postgres, open_gateway):
    sql = """SELECT 12345678901234567.89::numeric AS n, decode('00ff','hex') AS b, ARRAY[1,NULL] AS a, true AS y,
        '{"k": [9007199254740993]}'::jsonb AS j, TIMESTAMP '2024-01-01 09:00' AS t, ARRAY['a b', 'NULL', ''] AS s"""
    assert open_gateway(postgres.create_database().url).call("execute_sql", sql=sql).data == [
        {
            "n": "12345678901234567.89",
            "b": r"\x00ff",
            "a": [1, None],
            "y": True,
            "j": {"k": ["9007199254740993"]},
            "t": "2024-01-01T09:00:00",
            "s": ["a b", "NULL", ""],
        }
    ]


def test_the_date(fruit_url, open_gateway):
    gateway = open_gateway(fruit_url)
    now = datetime.fromisoformat(gateway.call("get_current_utc_date").data["current_utc_datetime"])
    assert abs((now - datetime.now(UTC)).total_seconds()) < 60
    assert abs(gateway.call("get_current_utc_date", format="epoch").data["current_utc_epoch"] - time.time()) < 60
    assert len(json.loads(gateway.call("get_current_utc_date", format="date_only").text)["current_date"]) == 10


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "said"),
    [
        ("execute_sq", {}, "unknown_tool", "Did you mean execute_sql?"),
        ("execute_sql", {}, "invalid_argument", "sql is required"),
        ("execute_sql", {"sql": COUNT, "format": "xml"}, "invalid_argument", "text, json"),
        ("execute_sql", {"sql": COUNT, "database": "other"}, "unknown_database", "shop"),
        ("execute_sql", {"sql": "DELETE FROM fruit", "format": "json"}, "write_not_allowed", '"risk":'),
        ("get_current_utc_date", {"format": "json"}, "invalid_argument", "iso, epoch"),
    ],
)
def test_refusals(fruit_url, open_gateway, tool, arguments, code, said):
    reply = open_gateway(fruit_url).call(tool, **arguments)
    assert (reply.success, reply.refusal.code) == (False, code)
    assert said in reply.text


def test_a_bug_shows_no_value_to_the_caller_or_the_log(fruit_url, open_gateway, caplog):
    async def broken(call, word):
        raise KeyError(word)

    reply = open_gateway(fruit_url, tools=[Tool("broken", "", "query", broken, (Param("word"),))]).call(
        "broken", word="hush"
    )
    assert reply.refusal.code == "internal_error"
    assert "KeyError" in caplog.text and "in broken" in caplog.text
    assert "hush" not in reply.text + caplog.text


@pytest.mark.parametrize(
    ("role", "caller", "listed"),
    [
        ({"tools": ["get_table_*", "stats"]}, {}, ["get_table_schema"]),
        ({"tools": ["stats"]}, {"admin": True}, ["stats"]),
        ({"tools": ["execute_sql", "guided"]}, {}, ["execute_sql"]),
        ({"tools": ["execute_sql", "guided"], "sql": False}, {}, ["guided"]),
    ],
)
def test_a_role_can_call_just_what_is_listed_for_it(fruit_url, open_gateway, role, caller, listed):
    tools = [
        Tool("stats", "", "administrative", done),
        Tool("guided", "", "query", done, listed=lambda _, role: not role.sql),
    ]
    gateway = open_gateway(fruit_url, role, caller, tools=tools)
    assert names(gateway) == listed
    for name in {tool.name for tool in (*BUILT_IN, *tools)} - set(listed):
        assert gateway.call(name).refusal.code == "unknown_tool"


def test_several_databases(fruit_url, open_gateway):
    roles = {"a": {"staff": {}}, "b": {"staff": {}}, "c": {"staff": {"sql": False}}, "secret": {}}
    gateway = open_gateway(fruit_url, {}, databases={name: {"url": fruit_url, "roles": roles[name]} for name in roles})
    replies = {
        name: gateway.call("execute_sql", sql=COUNT, database=name) for name in ("b", "c", "secret", "secrez", None)
    }
    assert gateway.tools()[0].input_schema["properties"]["database"]["enum"] == ["a", "b"]
    assert replies["b"].data == [{"n": 5}]
    assert (replies["c"].refusal.code, replies[None].refusal.code) == ("forbidden", "invalid_argument")
    assert replies["secret"].text == replies["secrez"].text.replace("secrez", "secret")


def test_the_tool_list_is_short_and_names_the_dialect(fruit_url, open_gateway):
    gateway = open_gateway(fruit_url)
    specs = gateway.tools()
    assert "SQLite" in specs[0].description
    assert "database" not in specs[0].input_schema["properties"]
    sizes = [len(json.dumps(tool, separators=(",", ":"))) + 1 for tool in list_tools(gateway, LOCAL)]
    assert sum(sizes[:2]) <= 1_500 and sum(sizes) <= 4_500


def test_there_is_no_anonymous_access_once_callers_exist(fruit_url, configure):
    with Gateway(config=configure(fruit_url, {})) as gateway:
        assert gateway.call("execute_sql", sql=COUNT).refusal.code == "unauthenticated"
    with pytest.raises(Refusal, match="no caller 'bob'"):
        Gateway(config=configure(fruit_url, {}), caller="bob")


def test_calls_from_threads(fruit, open_gateway):
    gateway = open_gateway(fruit.url)
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda n: gateway.call("execute_sql", sql=f"SELECT {n} AS n").data, range(80))
    assert list(answers) == [[{"n": n}] for n in range(80)]


def test_calls_from_running_loops(fruit, open_gateway):
    gateway = open_gateway(fruit.url)

    async def notebook_cell():
        replies = [await gateway.acall("execute_sql", sql=COUNT), gateway.call("execute_sql", sql=COUNT)]
        return [reply.data for reply in replies], [len(b.rows) async for b in gateway.export(COUNT) if b.rows]

    assert asyncio.run(notebook_cell()) == asyncio.run(notebook_cell()) == ([[{"n": 5}]] * 2, [1])


@pytest.mark.anyio
async def test_reload_keeps_the_pool_and_refuses_a_bad_config(fruit, configure):
    async with Gateway(config=configure(fruit.url)) as gateway:
        engine = gateway.databases["shop"].engine
        await gateway.reload(configure(fruit.url, {"rows": {"fruit": "id < 3"}}))
        with pytest.raises(Refusal, match="nuts"):
            await gateway.reload(configure(fruit.url, {"rows": {"nuts": "id < 3"}}))
        assert gateway.databases["shop"].engine is engine
        assert (await gateway.invoke("execute_sql", {"sql": COUNT}, gateway.caller("ana"))).data == [{"n": 2}]
        assert (await gateway.invoke("execute_sql", {"sql": COUNT}, LOCAL)).refusal.code == "unauthenticated"


@pytest.mark.anyio
async def test_a_call_outlives_the_removal_of_its_database(postgres, configure):
    go, tools = waiting_tool()
    old, new = (postgres.create_database(f"CREATE TABLE fruit AS SELECT generate_series(1, {n})") for n in (1, 2))
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ 'sqlward'"
    async with Gateway(config=configure(old.url), tools=tools) as gateway:
        under_way = asyncio.create_task(gateway.invoke("wait", {}, LOCAL))
        await asyncio.sleep(0.01)
        await gateway.reload(configure(new.url))
        await gateway.reload(configure(new.url, {}))
        go.set()
        assert (await under_way).data == [{"n": 1}]
        assert (await gateway.invoke("wait", {}, gateway.caller("ana"))).data == [{"n": 2}]
        await asyncio.sleep(0.2)
        assert [int(database.query(others)[1][0][0]) > 0 for database in (old, new)] == [False, True]


@pytest.mark.anyio
async def test_limits_hold_across_a_reload_and_a_cancelled_call_frees_its_place(fruit_url, configure, audited):
    go, tools = waiting_tool()
    config = configure(fruit_url, {}, {"calls_per_minute": 2, "concurrent_calls": 1})
    async with Gateway(config=config, tools=tools) as gateway:
        ana = gateway.caller("ana")
        first = asyncio.create_task(gateway.invoke("wait", {}, ana))
        await asyncio.sleep(0.01)
        await gateway.reload(config)
        assert "under way" in (await gateway.invoke("wait", {}, ana)).text
        first.cancel()
        await asyncio.wait([first])
        go.set()
        assert (await gateway.invoke("wait", {}, ana)).calls_remaining == 0
        assert 50 < (await gateway.invoke("wait", {}, ana)).refusal.retry_after <= 60
    assert [line["code"] for line in audited()] == ["rate_limited", "cancelled", None, "rate_limited"]


def test_the_minute_slides_and_idle_callers_are_forgotten():
    limiter, ana = RateLimiter(), Caller("ana", "staff", calls_per_minute=2)
    for caller, now in [(Caller("bob", "staff", calls_per_minute=2), 0), (ana, 0), (ana, 30), (ana, 61)]:
        limiter.enter(caller, now).running -= 1
    with pytest.raises(Refusal) as caught:
        limiter.enter(ana, 62)
    assert (caught.value.retry_after, list(limiter.usage)) == (28, ["ana"])


@pytest.mark.anyio
async def test_export_obeys_the_role_and_is_audited(fruit, configure, audited):
    async with Gateway(config=configure(fruit.url, {"rows": {"fruit": "id < 3"}}), caller="ana") as gateway:
        assert sum([len(batch.rows) async for batch in gateway.export("SELECT * FROM fruit")]) == 2
        async with aclosing(gateway.export(COUNT)) as abandoned:
            await anext(abandoned)
        await gateway.reload(configure(fruit.url, {"sql": False}))
        with pytest.raises(Refusal, match="no tool"):
            await anext(gateway.export(COUNT))
    assert [(line["tool"], line["decision"]) for line in audited()] == [
        ("export", "allowed"),
        ("export", "cancelled"),
        ("export", "refused"),
    ]
    assert audited()[0]["rows"] == 2
