import os
from pathlib import Path

import pytest

from sqlward.config.loading import load_config
from sqlward.errors import Refusal

ROLE = "databases:\n  shop:\n    url: shop.db\n    roles:\n      clerk:\n"
CALLERS = ROLE + "        sql: true\ncallers:\n"
BOMB = "a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def url(config, name="shop"):
    return config.databases[name].url.get_secret_value()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            ROLE + "        row: {a: b}",
            "line 6: `databases.shop.roles.clerk.row` is not a setting. Did you mean `rows`?",
        ),
        ("Databases: {shop: a.db}", "line 1: `Databases` is not a setting. Did you mean `databases`?"),
        (
            ROLE + "        rows: {a: b}\n        rows: {c: d}",
            "line 7: `databases.shop.roles.clerk.rows` is already set",
        ),
        (ROLE + "        tables:\n", "line 6: `databases.shop.roles.clerk.tables` has nothing after it"),
        (ROLE + "        tables: null", "tables` has nothing after it"),
        (ROLE + "        hide:\n        # - a.b", "hide` has nothing after it"),
        (
            ROLE + "        rows:\n          description:",
            "line 7: `databases.shop.roles.clerk.rows.description` has noth",
        ),
        (ROLE + "        rows:\n          a: ${UNSET:-}", "rows.a` is empty"),
        (ROLE + "        db_role: ''", "db_role` is empty"),
        (ROLE, "line 5: `databases.shop.roles.clerk` has nothing after it"),
        (ROLE + "        tables: a, b", "tables` should be a list"),
        (ROLE + "        mask: {a.b: blur}", "should be 'redact', 'partial' or 'hash'"),
        (CALLERS, "line 7: `callers` has nothing after it"),
        (
            CALLERS + "  a: {role: clark}",
            "line 8: `callers.a.role` names a role that no database has. Did you mean `clerk`",
        ),
        (CALLERS + "  a: {role: clerk, token: ' '}", "`callers.a.token` is empty"),
        (CALLERS + "  a: {role: clerk, attributes: {b: }}", "`callers.a.attributes.b` has nothing after it"),
        (
            CALLERS + "  a: {role: clerk, token: t}\n  b: {role: clerk, token: t}",
            "line 9: `callers.b.token` is also the",
        ),
        (CALLERS + "  a: {admin: true}", "line 8: `callers.a.role` is required"),
        ("databases:\n  shop: ${UNSET}", "line 2: `databases.shop` needs the variable UNSET"),
        ("databases:\n  shop: ${A-b}", "neither ${NAME} nor"),
        ("databases:\n  shop: ''", "line 2: `databases.shop.url` is empty"),
        ("databases: {shop: ${A}}", "put a variable in quotes"),
        ("databases:\n\tshop: a.db", "Indent with spaces"),
        (
            "databases: {shop: a.db}\nlimits: {timeout_seconds: inf}",
            "line 2: `limits.timeout_seconds` should be a finite",
        ),
        ("databases: {shop: a.db}\n---\ncallers: {}", "second document"),
        ("version: 2\ndatabases: {shop: a.db}", "`version` should be less than or equal to 1"),
        ("databases: !!python/object:os.system {}", "tags are not read"),
        ("databases: &a {shop: *a}", "names no anchor"),
        ("limits: {rows: 5}", "names no database"),
        ("# nothing\n", "is empty"),
        ("- a", "should hold `key: value` pairs"),
        (b"databases: {shop: caf\xe9.db}", "is not UTF-8"),
        pytest.param(BOMB, "over 500,000 values", id="aliases"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "nested more than 32 deep", id="nesting"),
        pytest.param("a: " + "[" * 1_000_000, "nest", id="endless nesting"),
        pytest.param("#" * 8_000_001, "over 8,000,000 bytes", id="size"),
    ],
)
def test_a_fault_is_named(load, content, message):
    with pytest.raises(Refusal) as raised:
        load(content)
    assert raised.value.code == "invalid_config"
    assert "sqlward.yaml" in raised.value.message
    assert message in f"{raised.value.message} {raised.value.hint}"


@pytest.mark.parametrize(
    "content",
    [
        "databases:\n  shop: {url: a.db, password: [hunter2]}",
        "databases:\n  shop: {url: a.db, password: abc,hunter2}",
        "databases:\n  shop: {url: a.db, password:hunter2}",
        "databases:\n  shop: {url: a.db, pasword: hunter2}",
        "databases:\n  shop: {url: a.db, password: *hunter2}",
        "databases:\n  shop: {url: a.db, password: !hunter2 }",
        "databases:\n  shop: {url: a.db, password: 'hunter2}",
        "databases:\n  shop:\n    password: hunter2: x",
        "databases:\n  shop:\n    password: hunter2",
        "databases: postgresql://a:hunter2@127.0.0.1/b",
        "databases: {postgresql://a:hunter2@127.0.0.1/b}",
        "databases:\n  shop: postgresql://a:hunter2${@127.0.0.1/b",
        CALLERS + "  a: {role: clerk, token: hunter2}\n  b: {role: clerk, token: hunter2}",
    ],
)
def test_a_fault_shows_no_secret(load, content):
    with pytest.raises(Refusal) as raised:
        load(content)
    assert "hunter2" not in raised.value.message + raised.value.hint


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *((text, text) for text in ["no", "on", "007", "12:30", "2026-01-31", "1.50", "1e3", "0x1F", "1_000", "-0"]),
        *[("7", 7), ("'7'", "7"), ("1.5", 1.5), ("true", True), ("'null'", "null"), ("[1, 02, NO]", [1, "02", "NO"])],
    ],
)
def test_an_attribute_stays_as_typed(load, typed, value):
    config = load(CALLERS + f"  a:\n    role: clerk\n    attributes:\n      x: {typed}")
    assert repr(config.callers["a"].attributes["x"]) == repr(value)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_reads_the_same_however_it_was_saved(load, encoding, newline):
    text = CALLERS + "  zoë: {role: clerk}\n"
    assert load(f"---\n{text}".replace("\n", newline).encode(encoding)) == load(text)


@pytest.mark.parametrize(
    ("written", "variable", "expected"),
    [
        ("${V}", "a: b\nc: #d", "a: b\nc: #d"),
        ("${V:-other}", "", "other"),
        ("${V}", "${HOME}", "${HOME}"),
        ("$${V} $V $$", "x", "${V} $V $$"),
        ("postgresql://app:${V}@db/shop", "a@b#c/d%", "postgresql://app:a%40b%23c%2Fd%25@db/shop"),
        ("postgresql://db/shop?sslpassword=${V}", "a&b", "postgresql://db/shop?sslpassword=a%26b"),
        ("postgresql://app:${V}@db/shop", "a%40b", "postgresql://app:a%40b@db/shop"),
    ],
)
def test_variables(load, monkeypatch, written, variable, expected):
    monkeypatch.setenv("V", variable)
    assert (
        load(f"databases:\n  shop:\n    url: a.db\n    description: {written}").databases["shop"].description
        == expected
    )


def test_env_file_gives_way_to_the_environment(load, monkeypatch):
    Path("etc/.env").write_bytes("\ufeffHOST_=file\r\nexport NAME_=shop\r\nSQLWARD_SHOP_PASSWORD='a@b #c'\r\n".encode())
    monkeypatch.setenv("HOST_", "real")
    config = load("databases:\n  shop: postgresql://${HOST_}/${NAME_}")
    assert url(config) == "postgresql://real/shop"
    assert config.databases["shop"].password.get_secret_value() == "a@b #c"
    assert "NAME_" not in os.environ


def test_an_argument_uses_the_env_file_of_the_current_folder(load):
    Path(".env").write_text("SHOP_URL=postgresql://db/shop")
    assert url(load_config(databases=["${SHOP_URL}"])) == "postgresql://db/shop"


def test_paths_start_at_the_config_and_arguments_at_the_current_folder(load, tmp_path):
    config = load("databases: {shop: a.db, b: 'sqlite:///b.db'}\nstate_dir: state\naudit: {path: log}", "shop.db")
    etc = tmp_path / "etc"
    assert [url(config, name) for name in config.databases] == [
        f"{etc}/a.db",
        f"{etc}/b.db",
        f"{tmp_path}/shop.db",
    ]
    assert list(config.databases) == ["shop", "b", "shop_2"]
    assert (config.state_dir, config.audit.path) == (etc / "state", etc / "log")


@pytest.mark.parametrize(
    ("top", "own", "expected"),
    [
        ("{rows: 7, timeout_seconds: 5}", "{rows: 9}", (9, 1000, 5)),
        ("", "{max_rows: 20}", (20, 20, 30)),
        ("{rows: 5000}", "", (5000, 5000, 30)),
        ("{max_rows: 50}", "{rows: 200}", (50, 50, 30)),
    ],
)
def test_top_level_limits_are_defaults(load, top, own, expected):
    limits = load(f"limits: {top}\ndatabases:\n  shop:\n    url: a.db\n    limits: {own}").databases["shop"].limits
    assert (limits.rows, limits.max_rows, limits.timeout_seconds) == expected


def test_roles_can_share_settings(load):
    config = load(ROLE + "        &c {tables: [a], sql: no}\n      boss: {sql: yes, <<: *c}")
    boss = config.databases["shop"].roles["boss"]
    assert (boss.tables, boss.sql) == (["a"], True)


def test_the_default_file_is_used_only_when_nothing_is_named(load):
    with pytest.raises(Refusal, match="No database was named"):
        load_config()
    Path("sqlward.yaml").write_text("databases: {shop: a.db}")
    assert list(load_config().databases) == ["shop"]
    assert list(load_config(databases=["other.db"]).databases) == ["other"]


@pytest.mark.parametrize(("argument", "message"), [("", "is empty"), ("a.yaml", "is a config"), ("${UNSET}", "UNSET")])
def test_a_bad_argument(load, argument, message):
    with pytest.raises(Refusal, match=message):
        load_config(databases=[argument])
