import pytest
from mcp import types

from tests.support.serving import connect, write_config

pytestmark = pytest.mark.anyio

SCRIPT = 'CREATE TABLE orders (id INTEGER PRIMARY KEY); CREATE TABLE "order lines/旧" (n INTEGER); CREATE TABLE pay (n)'


async def test_tables_are_resources_with_completion(sqlite, tmp_path):
    database = {"url": sqlite.create_database(SCRIPT).url, "roles": {"clerk": {"tables": ["order*"]}}}
    config = {"databases": {"shop": database}, "callers": {"ana": {"role": "clerk"}}}
    write_config(tmp_path / "sqlward.yaml", config)
    async with connect("--config", str(tmp_path / "sqlward.yaml"), "--as", "ana") as client:
        uris = [str(found.uri) for found in (await client.list_resources()).resources if "/tables/" in str(found.uri)]
        texts = [(await client.read_resource(uri)).contents[0].text for uri in uris]
        assert [text.splitlines()[1] for text in texts] == ["n INTEGER", "id INTEGER primary key"]
        template = types.ResourceTemplateReference(type="ref/resource", uri="sqlward://{database}/tables/{table}")
        completed = await client.complete(template, {"name": "table", "value": "orders"}, {"database": "shop"})
        assert completed.completion.values[0] == "orders"
        assert "pay" not in (await client.complete(template, {"name": "table", "value": ""})).completion.values
        with pytest.raises(Exception, match="There is no table pay"):
            await client.read_resource("sqlward://shop/tables/pay")
