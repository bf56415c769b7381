"""The parser and an engine disagree about which words are keywords. That may cost an answer, never a secret."""

import pytest
from sqlglot import Dialect

from sqlward import Gateway

SCRIPT = "CREATE TABLE u (id INTEGER, password VARCHAR(9)); INSERT INTO u VALUES (1, 'zq7'); CREATE TABLE o (k INTEGER)"
FORMS = [
    "SELECT {0} FROM u {0} LEFT JOIN o ON 1 = 1",
    "SELECT ({0}) FROM u {0} JOIN u b ON 1 = 1",
    "SELECT b FROM u {0} (a, b)",
    "SELECT {0} * FROM u",
    "SELECT * FROM {0} u",
]


@pytest.mark.timeout(900)
def test_no_keyword_shows_a_masked_column(make_database):
    with Gateway(make_database(SCRIPT).url) as gateway:
        [database] = gateway.databases.values()
        keywords = Dialect.get_or_raise(database.engine.dialect.sqlglot).tokenizer_class.KEYWORDS
        statements = [form.format(word) for word in keywords for form in FORMS]
        texts = {sql: gateway.call("execute_sql", sql=sql).text for sql in statements}
    assert [sql for sql, text in texts.items() if "zq7" in text] == []
    assert any("[REDACTED]" in text for text in texts.values())


@pytest.mark.parametrize("word", ["semi", "qualify", "lock", "xor", "pivot"])
@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_word_that_only_the_parser_reserves_is_a_name(server_for, engine, word):
    database = server_for(engine).create_database(f"CREATE TABLE t ({word} int); INSERT INTO t VALUES (7)")
    with Gateway(database.url) as gateway:
        reply = gateway.call("execute_sql", sql=f"SELECT {word}.{word} FROM t {word} JOIN t b ON b.{word} = 7")
    assert reply.data == [{word: 7}]
