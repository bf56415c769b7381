import pytest

from sqlward.policy.secrets import is_secret_name

SCRIPT = """
CREATE TABLE users (id INTEGER PRIMARY KEY, name VARCHAR(20), password VARCHAR(20), password_changed_at VARCHAR(20));
INSERT INTO users VALUES (1, 'ana', 'hunter2', '2024'), (2, 'bo', NULL, '2025');
CREATE VIEW renamed AS SELECT id, password AS word, upper(password) AS loud FROM users;
CREATE VIEW stacked AS SELECT * FROM renamed;
"""
MASKED = "[REDACTED]"


@pytest.fixture(scope="module")
def accounts(each_server, guarded):
    return guarded(each_server.create_database(SCRIPT), None)


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "PasswordHash",
        "hashed_password",
        "user_passwd",
        "pwd",
        "secret",
        "client_secret",
        "api_key",
        "apiKey",
        "APIKey",
        "accessToken",
        "token",
        "refresh_token_hash",
        "private_key",
        "card_number",
        "CreditCardNo",
        "cvv",
        "ssn",
        "national_id",
        "passport_number",
        "密码",
        "身份证号",
    ],
)
def test_secret_names(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "password_changed_at",
        "has_password",
        "password_reset_required",
        "token_count",
        "tokens",
        "api_key_id",
        "secretary",
        "passenger",
        "bypass",
        "public_key",
        "key",
        "gift_card_number",
        "card_type",
        "card_last4",
        "session_id",
        "token_type",
        "pass",
        "order_number",
    ],
)
def test_plain_names(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("SELECT * FROM users WHERE id = 1", [1, "ana", MASKED, "2024"]),
        ("SELECT (u.PASSWORD) AS p FROM users u WHERE id = 2", [MASKED]),
        ("WITH c(a, b) AS (SELECT id, password FROM users) SELECT b FROM c WHERE a = 1", [MASKED]),
        ("SELECT password FROM users UNION ALL SELECT 'x' WHERE 1 = 0", [MASKED]),
        ("SELECT (SELECT password FROM users WHERE id = 1) AS p", [MASKED]),
        pytest.param(
            "SELECT DISTINCT * FROM users ORDER BY id", [1, "ana", MASKED, "2024"], marks=pytest.mark.needs("keys")
        ),
        ("SELECT word, loud FROM stacked", [MASKED, MASKED]),
        ("SELECT count(*) FROM users WHERE EXISTS (SELECT * FROM users)", [2]),
    ],
)
def test_selected_secrets_are_masked(accounts, sql, row):
    assert list(accounts.call("execute_sql", sql=sql).data[0].values()) == row


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM users WHERE password = 'hunter2'",
        "SELECT id FROM users WHERE password IS NULL",
        "SELECT length(password) FROM users",
        "SELECT count(password) FROM users",
        "SELECT password AS p FROM users ORDER BY p",
        "SELECT * FROM users ORDER BY 3",
        "SELECT password, count(*) FROM users GROUP BY 1",
        "SELECT DISTINCT password FROM users",
        "SELECT password FROM users INTERSECT SELECT 'hunter2'",
        "SELECT 1 FROM users a JOIN users b USING (password)",
        "SELECT 1 FROM users NATURAL JOIN (SELECT 'hunter2' AS password) g",
        "SELECT 1 FROM (SELECT password AS p FROM users) s WHERE p LIKE 'h%'",
        "SELECT 1 WHERE 'hunter2' IN (SELECT password FROM users)",
        "SELECT id FROM stacked WHERE word > 'h'",
    ],
)
def test_nothing_is_computed_from_a_mask(accounts, sql):
    assert accounts.call("execute_sql", sql=sql).refusal.code == "masked_column"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT u FROM users u",
        "SELECT users::text FROM public.users",
        "SELECT to_jsonb(u.*) FROM users u",
        "SELECT json_agg(u ORDER BY id) FROM users u",
        "SELECT u.to_json FROM users u",
        "SELECT (u).password FROM users u",
        "SELECT c FROM users u(a, b, c)",
        "SELECT j FROM (users u JOIN (SELECT 1) x ON true) j",
        "SELECT (SELECT row_to_json(u)) FROM users u",
        "SELECT public.users.password FROM ONLY public.users",
        "SELECT * FROM (TABLE users) t",
        "SELECT u.* FROM users u GROUP BY u.id",
        "SELECT l.* FROM users u, LATERAL (SELECT u.*) l",
    ],
)
def test_whole_rows_are_masked(postgres, guarded, sql):
    reply = guarded(postgres.create_database(SCRIPT), None).call("execute_sql", sql=sql)
    assert reply.success, reply.text
    assert MASKED in reply.text
    assert "hunter2" not in reply.text


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT u.'password' FROM 'users' u",
        "SELECT [password], 'users'.password FROM main.users",
        "SELECT name FROM users JOIN (SELECT 'hunter2' AS 'password') USING ('password')",
        "SELECT 'ana' WHERE (1, 'ana', 'hunter2', '2024') IN users",
        "SELECT * FROM notes_content",
        "SELECT * FROM notes('hunter2')",
        "SELECT name FROM notes WHERE notes MATCH 'hunter2'",
        "SELECT name FROM notes WHERE notes = 'hunter2'",
        "SELECT * FROM words",
        "SELECT short FROM keys",
    ],
)
def test_sqlites_other_ways_to_a_secret(sqlite, guarded, sql):
    more = """
    CREATE VIRTUAL TABLE notes USING fts5(name, secret); INSERT INTO notes VALUES ('ana', 'hunter2');
    CREATE VIRTUAL TABLE words USING fts5vocab(notes, 'row');
    CREATE TABLE keys (api_key, short AS (substr(api_key, 1, 7))); INSERT INTO keys VALUES ('hunter2');"""
    reply = guarded(sqlite.create_database(SCRIPT + more), None).call("execute_sql", sql=sql)
    assert reply.success or reply.refusal.code != "internal_error"
    assert not reply.success or not {"ana", "hunter2"} & {cell for row in reply.result.rows for cell in row}


def test_config_can_unmask(make_database, guarded):
    gateway = guarded(make_database(SCRIPT), None, {"unmask": ["Users.Password"]})
    assert gateway.call("execute_sql", sql="SELECT word FROM stacked WHERE word > 'a'").data == [{"word": "hunter2"}]


def test_a_change_is_masked_from_the_next_call(make_database, guarded):
    database = make_database("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT id FROM t")
    gateway = guarded(database, None)

    def first_row(table):
        return gateway.call("execute_sql", sql=f"SELECT * FROM {table}").data[0]

    assert first_row("t") == first_row("v") == {"id": 1}
    database.execute("ALTER TABLE t ADD COLUMN api_key VARCHAR(9) DEFAULT 'hunter2'")
    assert first_row("t") == {"id": 1, "api_key": MASKED}
    database.execute("DROP VIEW v; CREATE VIEW v AS SELECT api_key AS id FROM t")
    assert first_row("v") == {"id": MASKED}
    database.execute("CREATE TABLE fresh AS SELECT api_key FROM t")
    assert first_row("fresh") == {"api_key": MASKED}
