"""The tool, through the gateway, MCP and REST."""

import base64
import json
import subprocess

import pytest

from sqlward import Gateway
from sqlward.charts import META_KEY, renderer
from sqlward.charts.renderer import RENDERER
from sqlward.config.models import Config
from tests.support.serving import ERAS, SQLWARD, HttpServer, StdioServer, connect, request

PNG = b"\x89PNG"
SALES = """
CREATE TABLE sales (id integer PRIMARY KEY, region varchar(20), amount numeric(10, 2), sold_on date);
INSERT INTO sales VALUES
(1, '华东', 30.25, '2024-01-01'), (2, '华北', 20.5, '2024-01-02'), (3, '华东', 1.5, '2024-01-03');
"""
BY_REGION = "SELECT region, sum(amount) AS total FROM sales GROUP BY region"
SUMMARY = "Bar chart of total by region, 2 values. Highest: 华东: 31.75; 华北: 20.5."


@pytest.fixture(scope="module")
def url(sqlite):
    return sqlite.create_database(SALES).url


def as_role(url, **role):
    settings = {"databases": {"shop": {"url": url, "roles": {"staff": role}}}, "callers": {"ana": {"role": "staff"}}}
    return Gateway(config=Config.model_validate(settings), caller="ana")


def test_on_every_engine(make_database):
    database = make_database()
    database.define(SALES)
    with Gateway(database.url) as gateway:
        reply = gateway.call("visualize", sql=BY_REGION)
        assert reply.text.replace("20.50", "20.5") == SUMMARY
        assert reply.image.content.startswith(PNG)
        assert gateway.call("visualize", sql="SELECT sold_on, amount FROM sales").data["chart_type"] == "line"


def test_it_takes_the_one_road(url):
    with as_role(url, rows={"sales": "region = '华北'"}, mask={"sales.sold_on": "redact"}) as gateway:
        assert gateway.call("visualize", sql=BY_REGION).text == "Single figure (region: 华北): total = 20.5."
        assert "2024" not in json.dumps(gateway.call("visualize", sql="SELECT sold_on, amount FROM sales").result.meta)
        assert gateway.call("visualize", sql="DELETE FROM sales").refusal.code == "write_not_allowed"
        assert gateway.call("visualize").refusal.code == "invalid_argument"
        assert gateway.call("visualize", sql=BY_REGION, session_id="a").refusal.code == "invalid_argument"


def test_a_role_without_sql_charts_its_session(url):
    with as_role(url, sql=False) as gateway:
        assert gateway.call("visualize", sql=BY_REGION).refusal.code == "forbidden"
        intent = {"target": "sales", "group_by": ["region"], "aggregations": [{"func": "sum", "field": "amount"}]}
        session = gateway.call("search_data", **intent).envelope["metadata"]["session_id"]
        reply = gateway.call("visualize", session_id=session, visualization_hint="画饼图")
        assert "Largest: 华东: 31.75 (60.8%); 华北: 20.5 (39.2%)." in reply.text


def test_a_result_past_the_row_cap_says_so(url):
    sql = (
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT n / 2.0 AS x, n AS y FROM t LIMIT 5000"
    )
    with Gateway(url) as gateway:
        reply = gateway.call("visualize", sql=sql)
    assert reply.result.meta[META_KEY]["spec"]["title"]["subtitle"] == [
        "Only the first 1,000 rows: the result has more."
    ]
    assert reply.envelope["truncated"]


def test_without_the_extra_the_answer_still_helps(url, monkeypatch):
    RENDERER.stop()
    monkeypatch.setattr(renderer, "find_spec", lambda name: None)
    with Gateway(url) as gateway:
        reply = gateway.call("visualize", sql=BY_REGION)
    assert reply.image is None
    assert reply.text.startswith(SUMMARY)
    assert "pip install 'sqlward[charts]'" in reply.text


def test_a_renderer_that_died_is_replaced(chart):
    assert chart("a", [(1,)], image=True).image
    RENDERER._process.kill()
    RENDERER._process.wait()
    assert chart("a", [(1,)], image=True).image


def test_a_label_with_no_font_is_reported(chart):
    assert chart("a n", [("华东", 1), ("b", 2)], image=True).notes == []
    unassigned = "\U0010fffd"
    assert [note.code for note in chart("a n", [(unassigned, 1), ("b", 2)], image=True).notes] == ["missing_font"]


def test_its_entry_in_the_tool_list_is_short(url):
    with StdioServer(url) as server:
        tools = server.open().ask(request(1, "tools/list"))["result"]["tools"]
    [entry] = [tool for tool in tools if tool["name"] == "visualize"]
    assert len(json.dumps(entry, separators=(",", ":"), ensure_ascii=False)) <= 450


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_over_mcp(url, era):
    async with connect(url, era=era) as client:
        for _ in range(2):  # the second takes the direct path
            result = await client.call_tool("visualize", {"sql": BY_REGION})
            text, image = result.content
            assert (text.text, image.mime_type, result.structured_content) == (SUMMARY, "image/png", None)
            assert base64.b64decode(image.data).startswith(PNG)
            assert len(result.meta[META_KEY]["spec"]["data"]["values"]) == 2


def test_the_command_line_saves_the_image(url, tmp_path):
    command = [
        *SQLWARD,
        "call",
        "visualize",
        json.dumps({"sql": BY_REGION}),
        "--db",
        url,
        "--image",
        tmp_path / "a.png",
    ]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip() == SUMMARY
    assert (tmp_path / "a.png").read_bytes().startswith(PNG)


def test_over_rest(url):
    intent = {"target": "sales", "group_by": ["region"], "aggregations": [{"func": "sum", "field": "amount"}]}
    with HttpServer(url) as server:

        def post(path, **body):
            return server.http.post(f"{server.root}/mcp/v1/{path}", json=body).json()

        session = post("search", **intent)["session_id"]
        hint = {"chart_type": "bar", "x_axis": "region", "y_axis": "sum_amount"}
        for body in (
            post("search", action="visualize", session_id=session, visualization_hint=hint),
            post("search", action="visualize", **intent),
            post("tools/visualize", sql=BY_REGION),
        ):
            assert body["data"]["chart_type"] == "bar"
            assert {row["x"] for row in body["vega_lite"]["data"]["values"]} == {"华东", "华北"}
            assert body["chart_html"].startswith("<!doctype html>")
            assert base64.b64decode(body["chart_png"]).startswith(PNG)
        lean = post("tools/visualize", sql=BY_REGION, visualization_hint={"spec_only": True})
        assert lean.keys() & {"vega_lite", "chart_html", "chart_png"} == {"vega_lite"}
