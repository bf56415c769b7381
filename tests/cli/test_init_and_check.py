import json
import re
from pathlib import Path

import pytest

PEOPLE = """
CREATE TABLE people (id INT, "emailAddress" TEXT, api_key TEXT, email_sent_at TEXT, city TEXT);
INSERT INTO people VALUES (1, 'ana@example.com', 'k', 'today', 'Oslo');
CREATE TABLE "odd: #name
x" ("home.phone" TEXT);
"""


def test_a_draft_works_as_it_stands_and_with_its_settings_turned_on(sqlward, make_database):
    assert sqlward("init", make_database().define(PEOPLE).url).returncode == 0
    draft = Path("sqlward.yaml").read_text()
    assert "Masked already, as a secret: people.api_key" in draft
    assert draft.count("likely sensitive") == 2
    assert sqlward("call", "get_table_schema").returncode == 0

    Path("sqlward.yaml").write_text(re.sub(r"(?m)^( *)# ", r"\1", draft))
    done = sqlward("call", "execute_sql", '{"sql": "SELECT * FROM people", "format": "json"}', "--as", "assistant")
    (row,) = json.loads(done.stdout)["data"]
    assert row["city"] == "Oslo"
    assert "ana@example.com" not in done.stdout


def test_a_draft_holds_no_password(sqlward, postgres, monkeypatch):
    url = postgres.create_database().url
    done = sqlward("init", f"{url}{'&' if '?' in url else '?'}sslpassword=hunter2")
    assert done.returncode == 0
    assert "hunter2" not in Path("sqlward.yaml").read_text() + done.stderr
    (variable,) = re.findall(r"\$\{(\w+_SSLPASSWORD)\}", Path("sqlward.yaml").read_text())
    monkeypatch.setenv(variable, "hunter2")
    settings = sqlward("connect", "claude").stdout
    assert variable in settings and "hunter2" not in settings


def test_init_replaces_nothing(sqlward):
    before = Path("rules.yaml").read_text()
    assert "exists" in sqlward("init", "shop.db", "-o", "rules.yaml").stderr
    assert Path("rules.yaml").read_text() == before


def test_check_shows_what_a_caller_sees(sqlward):
    done = sqlward("check", "--config", "rules.yaml", "--as", "ana")
    assert done.returncode == 0
    assert "sees 1 of 2 tables" in done.stdout
    assert "customers: some rows, email masked (redact), password_hash masked (redact), note hidden" in done.stdout
    assert "payroll" not in done.stdout


@pytest.mark.parametrize(
    ("old", "new", "status", "finding"),
    [
        ("region = :region", "regoin = :region", 1, "error: .*regoin"),
        ("customers.email", "customers.mail", 1, "error: .*mail"),
        ("{region: north}", "{area: north}", 1, "error: shop: ana cannot read customers.*region"),
        ("shop.db", "absent.db", 1, "error: shop: "),
        (
            "north}",
            "north}, token: hunter2",
            0,
            "(?s)spells out the secret in `callers.ana.token`.*token of ana is short",
        ),
        ("callers:", "limits: {timeout_seconds: 600}\ncallers:", 0, "warning: The timeout on shop is long"),
        ("callers:\n  ana", "# ", 0, "warning: The roles of shop apply to nobody"),
    ],
)
def test_check_finds(sqlward, old, new, status, finding):
    Path("sqlward.yaml").write_text(Path("rules.yaml").read_text().replace(old, new))
    done = sqlward("check")
    assert done.returncode == status
    assert re.search(finding, done.stdout)
    assert "hunter2" not in done.stdout


@pytest.mark.parametrize(("mode", "is_found"), [(0o644, True), (0o600, False)])
def test_check_finds_a_readable_env_file(sqlward, mode, is_found):
    Path(".env").touch()
    Path(".env").chmod(mode)
    assert ("Other users can read .env" in sqlward("check", "shop.db").stdout) == is_found


def test_check_finds_a_superuser(sqlward, postgres):
    assert "superuser" in sqlward("check", postgres.create_database().url).stdout
