"""Callers that the config lists, with their bearer tokens."""

import httpx2
import pytest

from sqlward import Gateway
from sqlward.serve.app import CurrentCaller
from sqlward.serve.front import Front
from tests.support.serving import MODERN, HttpServer, message_in, query, request, write_config

ANA, BEN = "ana-0123456789abcdef", "ben-0123456789abcdef"
LABELS = "SELECT label FROM fruit"


@pytest.fixture
def path(config, tmp_path):
    return write_config(tmp_path / "sqlward.yaml", config)


@pytest.fixture
def server(path):
    with HttpServer("--config", path) as server:
        yield server


def labels_for(server, token, era=MODERN, headers=None):
    response = server.post(query(1, LABELS, era), token=token, headers=headers)
    return message_in(response)["result"]["content"][0]["text"].splitlines()[1:]


def test_each_caller_gets_their_own_rows(server):
    assert [labels_for(server, token) for token in (ANA, BEN, ANA, BEN)] == [["fig"], ["kiwi"], ["fig"], ["kiwi"]]
    assert labels_for(server, None, headers={"authorization": f"bearer  {ANA}"}) == ["fig"]


def test_anyone_else_is_challenged(server):
    labels_for(server, ANA)
    metadata = f'resource_metadata="{server.root}/.well-known/oauth-protected-resource/mcp"'
    for authorization in ["", "Bearer", ANA, f"Basic {ANA}"]:
        response = server.post(query(1, LABELS, MODERN), headers={"authorization": authorization})
        assert (response.status_code, response.headers["www-authenticate"]) == (401, f"Bearer {metadata}")
    for token in ["ana", ANA[:-1], ANA + "0", ANA.upper()]:
        response = server.post(query(1, LABELS, MODERN), token=token)
        assert response.headers["www-authenticate"] == f'Bearer error="invalid_token", {metadata}'
        assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthenticated")
    assert [server.http.request(method, server.url).status_code for method in ("GET", "DELETE")] == [401, 401]
    assert ANA not in server.log


def test_a_session_belongs_to_the_caller_who_opened_it(server):
    session = server.open(token=ANA)
    assert [labels_for(server, ANA, "legacy", session) for _ in range(2)] == [["fig"], ["fig"]]
    assert server.post(query(1, LABELS), token=BEN, headers=session).status_code == 404
    assert server.http.delete(server.url, headers=session | {"authorization": f"Bearer {BEN}"}).status_code == 404
    assert labels_for(server, ANA, "legacy", session) == ["fig"]


def test_tool_lists_differ_by_caller(server, config, path):
    config["databases"]["shop"]["roles"]["browser"] = {"tools": ["get_table_schema"]}
    config["callers"]["ben"]["role"] = "browser"
    server.reload(path, config)
    ana, ben = (server.post(request(1, "tools/list", era=MODERN), token=t).json()["result"] for t in (ANA, BEN))
    assert [tool["name"] for tool in ben["tools"]] == ["get_table_schema"]
    assert len(ana["tools"]) > 1
    assert ana["cacheScope"] == "private"
    assert labels_for(server, ANA) == ["fig"]
    assert server.post(query(1, LABELS, MODERN), token=BEN).json()["error"]["code"] == -32602


def test_a_revoked_token_stops_at_once_and_its_stream_ends(server, config, path):
    session = server.open(token=ANA)
    assert labels_for(server, ANA, "legacy", session) == ["fig"]
    with server.http.stream("GET", server.url, headers=session | {"authorization": f"Bearer {ANA}"}) as stream:
        config["callers"]["ana"]["token"] = "new-0123456789abcdef"
        server.reload(path, config)
        assert b"result" not in stream.read()
    assert server.post(query(1, LABELS), token=ANA, headers=session).status_code == 401
    assert labels_for(server, "new-0123456789abcdef", "legacy", session) == ["fig"]


def test_a_reload_can_close_an_open_server_but_never_open_it(config, tmp_path):
    open_config = {"databases": {"shop": {"url": config["databases"]["shop"]["url"]}}}
    path = write_config(tmp_path / "sqlward.yaml", open_config)
    with HttpServer("--config", path) as server:
        assert len(labels_for(server, None)) == 5
        for next_config in config, open_config:
            server.reload(path, next_config)
            assert server.post(query(1, LABELS, MODERN)).status_code == 401


@pytest.mark.anyio
async def test_a_route_of_the_application_gets_the_same_caller(path):
    async with Gateway(config=path) as gateway:
        front = Front(gateway, "127.0.0.1")

        @front.app.get("/me")
        async def me(caller: CurrentCaller):
            return caller.name

        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(front), base_url="http://localhost") as client:
            assert (await client.get("/me", headers={"authorization": f"Bearer {BEN}"})).json() == "ben"
            refused = await client.get("/me")
            assert (refused.status_code, refused.json()["error"]["code"]) == (401, "unauthenticated")
            assert refused.headers["www-authenticate"].startswith("Bearer ")
