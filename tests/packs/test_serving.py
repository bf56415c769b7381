"""Packs through the real command and a real client."""

import json
import subprocess

import anyio
import pytest
from mcp import MCPError
from mcp_types import PromptReference, ResourceTemplateReference

from sqlward.demos.tickets import DEMO
from tests.packs.test_tickets import TICKETS
from tests.support.demos import fill
from tests.support.serving import ERAS, SQLWARD, StdioServer, connect, request, wait_until, write_config

SHOPS = """
resources:
  shop:
    uri: shop://{shop}/orders
    description: A shop's orders.
    parameters: {shop: &shop {required: true, choices_from: SELECT DISTINCT shop FROM orders}}
    sql: SELECT id FROM orders WHERE shop = :shop ORDER BY id
    shape: list
prompts:
  review:
    description: Review a shop.
    parameters: {shop: *shop, since: {type: date, default: 2026-01-01}}
    text: Review {shop} since {since}.
"""


@pytest.fixture(scope="module")
def desk(sqlite):
    return fill(sqlite.create_database(), DEMO.schema, {"tickets": TICKETS}).url


def tool_names(server):
    server.send(request("list", "tools/list"))
    while "id" not in (message := server.receive()):
        pass
    return [tool["name"] for tool in message["result"]["tools"]]


@pytest.mark.anyio
@pytest.mark.parametrize(("transport", "era"), [("stdio", ERAS[0]), ("http", ERAS[1])])
async def test_the_tickets_pack(desk, transport, era):
    async with connect(desk, "--pack", "tickets", transport=transport, era=era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        status = tools["query_tickets_by_status"].input_schema["properties"]["status"]
        assert status["description"] == "One of: open, in_progress, resolved, closed, on_hold."
        assert "退款申请" in (await client.call_tool("get_ticket_statistics", {})).content[0].text
        assert {"tickets://list", "tickets://report"} <= {
            item.uri for item in (await client.list_resources()).resources
        }
        assert len(json.loads((await client.read_resource("tickets://list")).contents[0].text)) == len(TICKETS)
        assert (await client.read_resource("tickets://report")).contents[0].mime_type == "text/markdown"
        prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
        assert prompts == ["analyze_priority_tickets", "customer_satisfaction_analysis"]
        assert "query_tickets_by_status" in (await client.get_prompt(prompts[0])).messages[0].content.text


@pytest.mark.anyio
async def test_templates_and_prompts_follow_the_callers_rules(orders, tmp_path):
    (tmp_path / "shops.yaml").write_text(SHOPS)
    role = {"rows": {"orders": "shop = 'north'"}}
    config = {
        "databases": {"shop": {"url": orders, "packs": ["shops.yaml"], "roles": {"staff": role}}},
        "callers": {"ana": {"role": "staff"}},
        "audit": {"path": "audit.jsonl"},
    }
    async with connect("--config", write_config(tmp_path / "sqlward.yaml", config), "--as", "ana") as client:
        assert (await client.read_resource("shop://north/orders")).contents[0].text == "[1,2]"
        for uri in "shop://south/orders", "shop://nothing":
            with pytest.raises(MCPError) as caught:
                await client.read_resource(uri)
            assert caught.value.code == -32602
        for subject in ResourceTemplateReference(uri="shop://{shop}/orders"), PromptReference(name="review"):
            assert (await client.complete(subject, {"name": "shop", "value": "th"})).completion.values == ["north"]
        prompt = await client.get_prompt("review", {"shop": "north", "since": ""})
        assert prompt.messages[0].content.text == "Review north since 2026-01-01."
    assert '"resources/read"' in await anyio.Path(tmp_path / "audit.jsonl").read_text()


def test_a_pack_reloads_and_a_bad_save_changes_nothing(orders, tmp_path):
    path = tmp_path / "pack.yaml"
    path.write_text("tools: {first: {description: x, sql: SELECT 1}}")
    with StdioServer(orders, "--pack", path, "--tools", "minimal") as server:
        assert tool_names(server.open()) == ["execute_sql", "get_table_schema", "first"]
        path.write_text("tools: {second: {description: x, sql: SELECT nothing FROM orders}}")
        server.wait_for_log("not reloaded.*line 1")
        assert tool_names(server)[-1] == "first"
        path.write_text("tools: {second: {description: x, sql: SELECT id FROM orders}}")
        assert server.receive()["method"] == "notifications/tools/list_changed"
        wait_until(lambda: tool_names(server)[-1] == "second")


def test_the_minimal_list_is_short(orders):
    with StdioServer(orders, "--tools", "minimal") as server:
        listed = server.open().ask(request(1, "tools/list"))["result"]["tools"]
    assert len(json.dumps(listed)) <= 1_500


def run(*arguments):
    return subprocess.run([*SQLWARD, *map(str, arguments)], capture_output=True, encoding="utf-8")


def test_a_python_file_is_a_pack(orders, tmp_path):
    source = 'import sqlward\n\n@sqlward.tool\ndef double(n: int):\n    "Twice n."\n    return 2 * n\n'
    (path := tmp_path / "mine.py").write_text(source)
    assert run("call", "double", '{"n": 4}', "--db", orders, "--pack", path).stdout == "8\n"
    settings = json.loads(run("connect", "claude", orders, "--pack", path, "--tools", "double").stdout)
    assert settings["mcpServers"]["sqlward"]["args"][-4:] == ["--pack", str(path), "--tools", "double"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pack", "retial"], "Did you mean `retail`?"),
        (["--pack", "tickets"], "There is no table tickets"),
        (["--tools", "execute_sql,schema"], "no such tool"),
    ],
)
def test_a_wrong_option_says_why(orders, options, message):
    done = run("call", "execute_sql", '{"sql": "SELECT 1"}', "--db", orders, *options)
    assert (done.returncode, message in done.stderr) == (1, True)
