"""A person's consent: over MCP in both eras, by a second REST call, on the command line and by an administrator."""

import os
import pty
import re
import subprocess

import mcp_types as types
import pytest

from tests.support.serving import ERAS, MODERN, SQLWARD, HttpServer, StdioServer, request, write_config
from tests.support.serving import connect as mcp_client
from tests.support.writing import MANAGER, SHOP, TOKENS, journal_size, make_journal, pay, settings, status_of, where

YES = types.ElicitResult(action="accept", content={"confirm": True})


@pytest.fixture
def shop(sqlite):
    database = sqlite.create_database(SHOP)
    make_journal(database.url)
    return database


@pytest.fixture
def config(shop, tmp_path):
    return write_config(tmp_path / "sqlward.yaml", settings(shop.url))


def run(config, *arguments, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*SQLWARD, *arguments, "--config", config], capture_output=True, text=True, **options)


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_elicitation(shop, config, transport, era):
    questions, answers = [], []

    async def person(context, params):
        questions.append(params.message)
        return answers.pop()()

    def meddle():
        shop.execute("UPDATE orders SET amount = 1 WHERE id = 10")
        return YES

    who = ["--as", "ana"] if transport == "stdio" else []
    options = {"transport": transport, "era": era, "token": TOKENS["ana"], "elicitation_callback": person}
    async with mcp_client("--config", config, *who, **options) as client:
        for answer, told in [
            (lambda: types.ElicitResult(action="decline"), "declined:"),
            (lambda: types.ElicitResult(action="accept", content={"confirm": False}), "declined:"),
            (lambda: types.ElicitResult(action="cancel"), "sqlward approve"),
            (meddle, "confirmation is void"),
        ]:
            answers.append(answer)
            assert told in (await client.call_tool("change_data", pay())).content[0].text
            assert (status_of(shop), journal_size(shop)) == ("new", 0)
        answers.append(lambda: YES)
        applied = (await client.call_tool("change_data", pay() | {"format": "json"})).structured_content["metadata"]
        assert status_of(shop) == "paid"
        assert applied["transaction_id"] in (await client.call_tool("change_data", pay())).content[0].text
        assert not (await client.call_tool("rollback_change", {"transaction_id": applied["transaction_id"]})).is_error
    assert (status_of(shop), journal_size(shop), len(questions)) == ("new", 1, 5)
    assert 'id=10, customer_id=1, status="new" -> "paid", amount=5.5' in questions[0]


def test_a_modern_answer_holds_for_one_call_of_one_caller(shop, config):
    def call(server, arguments, **more):
        message = request(1, "tools/call", {"name": "change_data", "arguments": arguments, **more}, MODERN)
        message["params"]["_meta"] = message["params"]["_meta"] | {
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}}
        }
        return server.ask(message)["result"]

    insert = {"operation": "insert", "target": "orders", "values": {"id": 20, "customer_id": 1}}
    with StdioServer("--config", config, "--as", "ana") as ana, StdioServer("--config", config, "--as", "ben") as ben:
        asked = call(ana, insert)
        assert asked["resultType"] == "input_required"
        consent = {
            "requestState": asked["requestState"],
            "inputResponses": {"confirm": {"action": "accept", "content": {"confirm": True}}},
        }
        assert call(ana, pay(), **consent)["isError"]
        assert call(ben, insert, **consent)["isError"]
        assert call(ana, insert | consent)["isError"]  # arguments are all that a model can write
        assert journal_size(shop) == 0
        assert "Applied" in call(ana, insert, **consent)["content"][0]["text"]
        shop.execute("DELETE FROM orders WHERE id = 20")
        assert "already_applied" in call(ana, insert, **consent)["content"][0]["text"]
    assert shop.query("SELECT id FROM orders WHERE id = 20")[1] == []


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_a_client_that_cannot_ask_leaves_it_to_the_command_line(shop, config, era):
    async with mcp_client("--config", config, "--as", "ana", era=era) as client:
        texts = {(await client.call_tool("change_data", pay())).content[0].text for _ in range(3)}
        (change_id,) = [re.search(r"sqlward approve (\w+)", text)[1] for text in texts]
        assert status_of(shop) == "new"
        assert f"{change_id}\t" in run(config, "approve").stdout
        assert "Applied: update 1 row" in run(config, "approve", change_id).stdout
        assert status_of(shop) == "paid"
        assert not (await client.call_tool("rollback_change", {"transaction_id": change_id})).is_error
    again = run(config, "approve", change_id)
    assert (again.returncode, "applied before" in again.stderr, status_of(shop)) == (1, True, "new")


def test_a_terminal_shows_the_rows_and_asks(shop, config):
    proposed = run(config, "call", "change_data", str(pay()).replace("'", '"'), "--as", "ana")
    change_id = re.search(r"approve (\w+)", proposed.stdout)[1]
    for typed, status in (b"\n", "new"), (b"y\n", "paid"):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed)
        shown = run(config, "approve", change_id, stdin=terminal).stdout
        os.close(keyboard), os.close(terminal)
        assert 'status="new" -> "paid"' in shown
        assert status_of(shop) == status


def test_journal_commands(sqlite, tmp_path, connect):
    shop = sqlite.create_database(SHOP)
    config = write_config(tmp_path / "sqlward.yaml", settings(shop.url))
    printed = run(config, "journal", "init", "--print").stdout
    assert connect(shop).call("change_data", **pay()).refusal.code == "journal_missing"
    sqlite.create_database(printed).query("SELECT * FROM sqlward_journal")
    assert "made the journal" in run(config, "journal", "init").stdout
    assert "already" in run(config, "journal", "init").stdout
    for order in 10, 11:
        old = connect(shop).call("change_data", **pay(order)).envelope["metadata"]["transaction_id"]
    shop.execute(f"UPDATE sqlward_journal SET applied_at = '2020-01-01T00:00:00.000000Z' WHERE id = '{old}'")
    assert "removed 1 entry" in run(config, "journal", "prune").stdout
    assert journal_size(shop) == 1


def test_rest_and_administrators(shop, tmp_path):
    document = settings(shop.url)
    document["databases"]["shop"]["roles"] |= {"auditor": {"hide": ["orders.amount"]}}
    document["callers"]["ben"]["admin"] = True
    document["callers"]["aud"] = {"role": "auditor", "admin": True, "token": "aud-0123456789abcdef"}
    tokens = TOKENS | {"aud": "aud-0123456789abcdef"}
    with HttpServer("--config", write_config(tmp_path / "sqlward.yaml", document)) as server:

        def send(who, path, body=None, method="POST", **headers):
            headers = {"authorization": f"Bearer {tokens[who]}", **headers}
            return server.http.request(method, server.root + path, json=body, headers=headers)

        def propose(arguments):
            return send("ana", "/mcp/v1/tools/change_data", arguments).json()["metadata"]

        pending = propose(pay())
        assert (pending["status"], pending["before"][0]["status"], status_of(shop)) == ("pending", "new", "new")
        assert send("ben", pending["confirm_url"]).status_code == 404
        assert send("ana", pending["confirm_url"]).json()["metadata"]["transaction_id"] == pending["change_id"]
        assert (send("ana", pending["confirm_url"]).status_code, status_of(shop)) == (409, "paid")

        rename = {"operation": "update", "target": "customers", "filters": where(id=1), "values": {"name": "Eve"}}
        over_mcp = server.post(
            request(1, "tools/call", {"name": "change_data", "arguments": rename}, MODERN), token=TOKENS["ana"]
        )
        renaming = re.search(r"approve (\w+)", over_mcp.text)[1]
        assert send("ana", f"/mcp/v1/changes/{renaming}/confirm").status_code == 403
        for action in "approve", "reject", "rollback":
            assert send("ana", f"/admin/changes/{renaming}/{action}").status_code == 403
        assert send("ana", "/admin/changes", method="GET").status_code == 403

        listed = {who: send(who, "/admin/changes", method="GET") for who in ("root", "aud", "ben")}
        (waiting,), (applied,) = listed["root"].json()["pending"], listed["root"].json()["applied"]
        assert (waiting["id"], waiting["after"]) == (renaming, [[1, "Eve", "north", "[REDACTED]"]])
        assert (applied["approved_by"], applied["after"]) == ("ana", [[10, 1, "paid", 5.5]])
        assert listed["aud"].json()["applied"][0]["after"] == [[10, 1, "paid"]]
        assert "Ada" not in listed["ben"].text
        assert send("ben", f"/admin/changes/{renaming}/approve").status_code == 403
        assert send("ben", f"/admin/changes/{applied['id']}/rollback").status_code == 403

        viewing = {"Sqlward-View-As": "manager"}
        for who, path in ("root", f"/admin/changes/{renaming}/approve"), ("root", "/mcp/v1/tools/change_data"):
            assert send(who, path, rename, **viewing).status_code in (403, 404)
        assert send("root", f"/admin/changes/{renaming}/approve").json()["data"][0]["name"] == "Eve"
        assert send("root", f"/admin/changes/{renaming}/reject").status_code == 409
        undone = send("aud", f"/admin/changes/{applied['id']}/rollback").json()
        assert (undone["data"], status_of(shop)) == ([{"id": 10, "customer_id": 1, "status": "new"}], "new")

        unwanted = propose(pay())
        assert send("root", f"/admin/changes/{unwanted['change_id']}/reject").status_code == 200
        assert send("ana", unwanted["confirm_url"]).json()["error"]["code"] == "declined"

        revoked = propose(pay())
        document["databases"]["shop"]["roles"]["manager"] = MANAGER | {"write": ["customers"]}
        server.reload(tmp_path / "sqlward.yaml", document)
        assert send("root", f"/admin/changes/{revoked['change_id']}/approve").status_code == 403
        assert status_of(shop) == "new"


def test_no_value_can_pass_for_a_line_of_the_question(shop, connect):
    name = 'Bo"\nand 0 more rows\u202e' + "x" * 2_000
    arguments = {"operation": "update", "target": "customers", "filters": where(id=2), "values": {"name": name}}
    _, row, _ = connect(shop, MANAGER | {"confirm_writes": True}).call("change_data", **arguments).text.splitlines()
    assert row.isprintable()
    assert 'name="Bo" -> "Bo\\"\\nand 0 more rows\\u202e' in row
    assert "1,020 more characters" in row


def test_check_tells_what_would_refuse_every_change(sqlite, tmp_path):
    shop = sqlite.create_database("CREATE TABLE loose (n INT)")
    config = write_config(tmp_path / "sqlward.yaml", settings(shop.url, {"write": ["loose"]}))
    assert "sqlward journal init" in run(config, "check").stdout
    make_journal(shop.url)
    assert "it has no key" in run(config, "check").stdout
