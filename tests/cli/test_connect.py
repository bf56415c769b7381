import json
import os
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from sqlward.config.loading import load_config


def server_of(done):
    settings = json.loads(done.stdout)
    return (settings.get("mcpServers") or settings["servers"])["sqlward"]


@pytest.mark.anyio
@pytest.mark.parametrize("source", [["shop.db"], ["--config", "rules.yaml", "--as", "ana"]])
async def test_the_settings_work_from_another_folder_with_no_path(sqlward, source):
    server = server_of(sqlward("connect", "claude", *source))
    environment = {"PATH": "", "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}
    async with Client(StdioServerParameters(**server, cwd="/", env=environment)) as client:
        result = await client.call_tool("execute_sql", {"sql": "SELECT region FROM customers WHERE id = 1"})
    assert result.content[0].text == "region\nnorth"


@pytest.mark.parametrize(
    ("client", "address", "reference"),
    [
        ("claude", "postgresql://app:hunter2@127.0.0.1/shop", "${SQLWARD_SHOP_PASSWORD}"),
        ("cursor", "postgresql://127.0.0.1/shop?password=hunter2&sslpassword=hunter2", "${env:SQLWARD_SHOP_PASSWORD}"),
        ("vscode", "host=127.0.0.1 password='x hunter2' dbname=shop", "${input:SQLWARD_SHOP_PASSWORD}"),
    ],
)
def test_a_variable_takes_the_passwords_place(sqlward, monkeypatch, client, address, reference):
    done = sqlward("connect", client, address)
    server = server_of(done)
    assert "hunter2" not in done.stdout + done.stderr
    assert server["env"]["SQLWARD_SHOP_PASSWORD"] == reference
    for name in server["env"]:
        monkeypatch.setenv(name, "a@b#c/d%")
    assert load_config(databases=server["args"][-1:]).databases["shop"].password.get_secret_value() == "a@b#c/d%"


def test_only_variables_that_the_server_would_lack_are_passed_on(sqlward, monkeypatch):
    Path("sqlward.yaml").write_text("databases:\n  a: ${FROM_SHELL}\n  b: ${FROM_FILE}")
    Path(".env").write_text("FROM_FILE=shop.db")
    monkeypatch.setenv("FROM_SHELL", "shop.db")
    assert list(server_of(sqlward("connect", "cursor"))["env"]) == ["FROM_SHELL"]


def test_a_missing_file_is_noticed(sqlward):
    assert "There is no file" in sqlward("connect", "claude", "shpo.db").stderr
