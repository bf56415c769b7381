import json
import os
import re

import anyio
import pytest
from mcp import Client, StdioServerParameters


def select(sql, **more):
    return "call", "execute_sql", json.dumps({"sql": sql, **more})


def test_a_pipe_gets_the_tools_own_text(sqlward, make_database):
    database = make_database("CREATE TABLE fruit (id INT, label TEXT); INSERT INTO fruit VALUES (1, '无花果');")
    done = sqlward(*select("SELECT * FROM fruit"), "--db", database.url)
    assert (done.returncode, done.stdout) == (0, "id\tlabel\n1\t无花果\n")


def test_arguments_from_stdin_and_a_callers_rules(sqlward):
    arguments = '\ufeff{"sql": "SELECT id, email\nFROM customers", "format": "json"}'
    done = sqlward("call", "execute_sql", "-", "--config", "rules.yaml", "--as", "ana", input=arguments)
    assert json.loads(done.stdout)["data"] == [{"id": 1, "email": "[REDACTED]"}]


def test_a_refusal_exits_with_1(sqlward):
    done = sqlward(*select("DELETE FROM customers", format="json"), "--db", "shop.db")
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (1, "write_not_allowed")


@pytest.mark.parametrize("columns", [1, 30])
def test_a_terminal_gets_a_table_in_which_text_stays_text(sqlward, columns):
    cells = ", ".join(["'[red]a:dog:' || char(27) || ']0;' || char(155) AS \"[b]x\""] * columns)
    shown = sqlward.on_terminal(*select(f"SELECT {cells}"), "--db", "shop.db")
    assert shown.count(r"[red]a:dog:\u001b]0;\u009b") == columns
    assert "[b]x" in shown
    assert re.search(r"1 row in [\d.]+ ms", shown)


@pytest.mark.anyio
async def test_serve_follows_its_config(sqlward):
    command, *arguments = *sqlward.argv, "serve", "--config", "rules.yaml", "--as", "ana"
    async with Client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ))) as client:

        async def regions():
            return (await client.call_tool("execute_sql", {"sql": "SELECT region FROM customers"})).content[0].text

        assert await regions() == "region\nnorth"
        rules = anyio.Path("rules.yaml")
        await rules.write_text((await rules.read_text()).replace("north", "south"))
        with anyio.fail_after(20):
            while (answer := await regions()) == "region\nnorth":  # noqa: ASYNC110
                await anyio.sleep(0.1)
        assert answer == "region\nsouth"
