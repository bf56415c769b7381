"""The SDK's own client, over each transport and in each era."""

import json

import anyio
import pytest
from mcp import MCPError
from mcp_types import ToolListChangedNotification

from tests.support.serving import MODERN, connect, write_config

pytestmark = pytest.mark.anyio

TOP_ARTIST = "SELECT Name, count(*) AS n FROM Artist JOIN Album USING (ArtistId) GROUP BY 1 ORDER BY 2 DESC LIMIT 1"


async def text_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert result.structured_content is None
    [block] = result.content
    return block.text


async def test_explores_and_queries_chinook_and_pagila(chinook, pagila, transport, era, tmp_path):
    databases = {"chinook": {"url": chinook.url}, "pagila": {"url": pagila.url}}
    path = write_config(tmp_path / "sqlward.yaml", {"databases": databases})
    async with connect("--config", path, transport=transport, era=era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"execute_sql", "get_table_schema", "get_multiple_table_schemas", "get_current_utc_date"} <= set(tools)
        hints = tools["execute_sql"].annotations
        assert (hints.read_only_hint, hints.destructive_hint, hints.open_world_hint) == (True, False, False)

        assert "Composer" in await text_of(client, "get_table_schema", database="chinook", table_name="Track")
        assert "rental_rate" in await text_of(client, "get_table_schema", database="pagila", table_name="film")
        assert "Iron Maiden\t21" in await text_of(client, "execute_sql", database="chinook", sql=TOP_ARTIST)
        title = "SELECT title FROM film WHERE film_id = 1"
        assert "ACADEMY DINOSAUR" in await text_of(client, "execute_sql", database="pagila", sql=title)

        arguments = {"database": "pagila", "sql": "SELECT count(*) AS n, NULL AS gap FROM film", "format": "json"}
        result = await client.call_tool("execute_sql", arguments)
        assert result.structured_content["data"] == [{"n": 1000, "gap": None}]
        assert json.loads(result.content[0].text) == result.structured_content

        refused = await client.call_tool("execute_sql", {"database": "pagila", "sql": "DELETE FROM film"})
        assert refused.is_error
        assert "write_not_allowed" in refused.content[0].text
        for _ in range(2):
            with pytest.raises(MCPError) as error:
                await client.call_tool("drop_everything", {})
            assert error.value.code == -32602


async def test_is_told_when_a_reload_changes_its_tools(config, transport, era, tmp_path):
    path = write_config(tmp_path / "sqlward.yaml", config)
    told = anyio.Event()

    async def on_message(message):
        if isinstance(message, ToolListChangedNotification):
            told.set()

    async def narrow_the_role():
        config["databases"]["shop"]["roles"]["picker"]["tools"] = ["get_table_schema"]
        await anyio.sleep(1)  # the server has to have read the first file
        write_config(path, config)

    arguments = ["--config", path, *(["--as", "ana"] if transport == "stdio" else [])]
    token = config["callers"]["ana"]["token"]
    async with connect(*arguments, transport=transport, era=era, token=token, message_handler=on_message) as client:
        assert era == MODERN or client.server_capabilities.tools.list_changed
        assert len((await client.list_tools()).tools) > 1
        with anyio.fail_after(60):
            if era == MODERN:
                async with client.listen(tools_list_changed=True) as changes:
                    await narrow_the_role()
                    await anext(changes)
            else:
                await narrow_the_role()
                await told.wait()
        assert [tool.name for tool in (await client.list_tools()).tools] == ["get_table_schema"]
