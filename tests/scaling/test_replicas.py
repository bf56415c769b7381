"""Several servers behind a plain load balancer, which share nothing but Redis and the database."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import mcp_types as types
import pytest

from sqlward import Gateway
from sqlward.config.models import Config
from tests.support.balancer import balancer
from tests.support.redis import redis_server
from tests.support.serving import (
    ERAS,
    MODERN,
    HttpServer,
    cancellation,
    http_client,
    query,
    wait_until,
    write_config,
)
from tests.support.standby import standby_of
from tests.support.writing import MANAGER, SHOP, TOKENS, journal_size, make_journal, pay, settings, status_of

ENDLESS = "SELECT count(*) AS endless FROM generate_series(1, 100000) a, generate_series(1, 1000000) b"
ACTIVE = (
    "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query ~ '[e]ndless' AND datname = current_database()"
)


class Cluster:
    def __init__(self, stack, postgres, folder):
        self._stack, self._folder = stack, folder
        self.shop = postgres.create_database(SHOP)
        make_journal(self.shop.url)
        self._config = settings(self.shop.url) | {"state": stack.enter_context(redis_server())}
        self._config["callers"]["ben"]["calls_per_minute"] = 25
        self.servers = []

    def start(self):
        name = f"server{len(self.servers)}"
        config = write_config(self._folder / f"{name}.yaml", self._config | {"state_dir": name})
        self.servers.append(self._stack.enter_context(HttpServer("--config", config)))
        return self.servers[-1]

    def two(self):
        while len(living := [server for server in self.servers if server.process.poll() is None]) < 2:
            self.start()
        return living


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, postgres, tmp_path_factory.mktemp("cluster"))


def rest(server, path, body=None, who="ana"):
    return server.http.post(server.root + path, json=body, headers={"authorization": f"Bearer {TOKENS[who]}"})


def test_the_rate_limit_is_one_for_all(cluster):
    servers = cluster.two()

    def call(number):
        return rest(servers[number % 2], "/mcp/v1/tools/get_current_utc_date", {}, "ben")

    with ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(call, range(40)))
    assert sorted(response.status_code for response in responses) == [200] * 25 + [429] * 15
    assert 40 < int(responses[-1].headers["retry-after"]) <= 65


def test_a_confirmation_sent_to_all_at_once_is_applied_once(cluster):
    servers, before = cluster.two(), journal_size(cluster.shop)
    url = rest(servers[0], "/mcp/v1/tools/change_data", pay(11) | {"values": {"amount": 1}}).json()["metadata"][
        "confirm_url"
    ]
    with ThreadPoolExecutor(6) as threads:
        statuses = sorted(threads.map(lambda server: rest(server, url).status_code, servers * 3))
    assert (statuses, journal_size(cluster.shop)) == ([200] + [409] * 5, before + 1)


def test_a_call_is_cancelled_and_a_session_ended_through_another_server(cluster):
    first, second = cluster.two()
    headers = first.open(token=TOKENS["root"]) | {"authorization": f"Bearer {TOKENS['root']}"}
    for end in (
        lambda: second.post(cancellation(7), headers=headers),
        lambda: second.http.delete(second.url, headers=headers),
    ):
        with ThreadPoolExecutor() as threads:
            call = threads.submit(first.post, query(7, ENDLESS), headers=headers)
            wait_until(lambda: cluster.shop.query(ACTIVE)[1])
            end()
            assert "Request cancelled" in call.result().text
        wait_until(lambda: not cluster.shop.query(ACTIVE)[1])
    assert first.post(query(8, "SELECT 1"), headers=headers).status_code == 404


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_a_conversation_outlives_a_server(cluster, era):
    servers, questions = cluster.two(), []

    async def person(context, params):
        questions.append(params.message)
        if era == MODERN:  # between the question and its answer
            servers[0].process.kill()
        return types.ElicitResult(action="accept", content={"confirm": True})

    async with (
        balancer([server.url for server in servers]) as url,
        http_client(url, era, TOKENS["ana"], elicitation_callback=person) as client,
    ):

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments | {"format": "json"})
            assert not result.is_error, result.content
            return result.structured_content

        session_id = (await call("search_data", target="orders", fields=["id"], order_by=["id"]))["metadata"][
            "session_id"
        ]
        transaction_id = (await call("change_data", **pay()))["metadata"]["transaction_id"]
        assert (status_of(cluster.shop), len(questions)) == ("paid", 1)
        servers[0].process.kill()
        servers[0].process.wait()
        refined = await call("search_data", action="refine", session_id=session_id, filters=["id > 10"])
        assert refined["data"] == [{"id": 11}]
        await call("rollback_change", transaction_id=transaction_id)
    assert status_of(cluster.shop) == "new"


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_without_its_store_a_server_reads_on_and_confirms_nothing(sqlite, silent_port, caplog):
    shop = sqlite.create_database(SHOP)
    make_journal(shop.url)
    config = settings(shop.url) | {"state": f"redis://127.0.0.1:{silent_port}"}
    config["callers"]["ana"]["calls_per_minute"] = 3
    with Gateway(config=Config.model_validate(config), caller="ana") as ana:
        assert ana.call("change_data", **pay()).refusal.code == "state_unavailable"
        assert [ana.call("execute_sql", sql="SELECT 1").success for _ in range(3)] == [True, True, False]
    assert caplog.text.count("until the store is back") == 1
    assert status_of(shop) == "new"


def test_hash_masks_need_one_key_for_all_servers():
    config = settings("shop.db", {"mask": {"customers.email": "hash"}}) | {"state": "redis://127.0.0.1"}
    with pytest.raises(ValueError, match="hash_key"):
        Config.model_validate(config)
    Config.model_validate(config | {"hash_key": "0123456789abcdef0123456789abcdef"})


def test_reads_go_to_a_standby_and_changes_to_the_primary(postgres):
    shop = postgres.create_database(SHOP)
    make_journal(shop.url)
    with standby_of(shop) as standby:
        config = settings(shop.url, MANAGER | {"confirm_writes": False}, replica_url=standby.url)
        with Gateway(config=Config.model_validate(config), caller="ana") as ana:

            def read():
                return ana.call("execute_sql", sql="SELECT status FROM orders WHERE id = 10").data[0]["status"]

            standby.query("SELECT pg_wal_replay_pause()")
            wait_until(lambda: standby.query("SELECT pg_get_wal_replay_pause_state()")[1] == [("paused",)])
            shop.execute("UPDATE orders SET status = 'sent' WHERE id = 10")
            changed = ana.call("change_data", **pay())
            assert 'status="sent" -> "paid"' in changed.text
            assert "replica_lag" in changed.text
            assert (status_of(shop), read()) == ("paid", "new")
            standby.query("SELECT pg_wal_replay_resume()")
            wait_until(lambda: read() == "paid")
            assert ana.call("rollback_change", transaction_id=changed.envelope["metadata"]["transaction_id"]).success
            wait_until(lambda: read() == "sent")
