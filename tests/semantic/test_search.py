"""Search as a kind of declared tool, with each store of vectors."""

from contextlib import ExitStack

import pytest

from sqlward import Gateway, Refusal
from sqlward.cli.embed import update_indexes
from sqlward.config.models import Config

NOTES = """
CREATE TABLE notes (id INTEGER PRIMARY KEY, team VARCHAR(20), title VARCHAR(80), body VARCHAR(200), private VARCHAR(80),
    password VARCHAR(80));
INSERT INTO notes VALUES (1, 'red', 'apple pie', 'sweet baked apple', 'zebra', 'hunter2'),
    (2, 'red', 'pear tart', 'sweet baked pear, card 4111 1111 1111 1111', 'zebra', 'hunter2'),
    (3, 'blue', 'apple', NULL, 'zebra', 'hunter2'), (4, 'red', 'batteries', '雨伞和雨衣', NULL, NULL);
"""
PACK = """
indexes:
  notes: {table: notes, key: id, text: [title, body, private, password]}
tools:
  find:
    description: x
    parameters: &parameters {query: {required: true}, limit: {type: integer, default: 5}}
    search: {index: notes, query: query, threshold: 0.1}
    sql: &rows SELECT id, title FROM notes WHERE id IN (:keys)
  both:
    description: x
    parameters: *parameters
    search: {index: notes, query: query, keyword_weight: 0.5, semantic_weight: 0.5}
    sql: *rows
"""
RED = {"rows": {"notes": "team = 'red'"}}


@pytest.fixture(params=["local", "pgvector"])
def database(request):
    if request.param == "local":
        return request.getfixturevalue("sqlite").create_database(NOTES)
    return request.getfixturevalue("pgvector").create_database(f"CREATE EXTENSION vector; {NOTES}")


@pytest.fixture
def open_gateway(tmp_path, endpoint):
    (path := tmp_path / "pack.yaml").write_text(PACK)
    with ExitStack() as stack:

        def make(database, role=None, **embeddings):
            settings = {
                "databases": {"d": {"url": database.url, "packs": [str(path)], "roles": {"staff": role or {}}}},
                "callers": {"ana": {"role": "staff"}},
                "embeddings": endpoint.settings | embeddings,
            }
            return stack.enter_context(Gateway(config=Config.model_validate(settings), caller="ana"))

        yield make


def embedded(gateway):
    gateway._home.wait(update_indexes(gateway, None))
    return gateway


def found(gateway, query, tool="find", **arguments):
    return [row["id"] for row in gateway.call(tool, query=query, **arguments).data]


def test_on_every_engine(make_database, open_gateway):
    gateway = embedded(open_gateway(make_database().define(NOTES), RED))
    assert found(gateway, "apple") == [1]
    assert found(gateway, "Battery", "both") == found(gateway, "雨衣", "both") == [4]


def test_scores_are_cosines_and_rules_come_first(database, open_gateway, capfd):
    gateway = embedded(open_gateway(database))
    assert ("kept in: pgvector" in capfd.readouterr().out) == (database.engine == "postgresql")
    scores = {row["id"]: row["score"] for row in gateway.call("find", query="apple zebra").data}
    assert (scores[3], scores[1]) == (1, round(3 / (2 * 8) ** 0.5, 4))
    assert found(gateway, "apple zebra", limit=1) == [3]
    assert found(open_gateway(database, RED), "apple zebra", limit=1) == [1]


def test_only_what_changed_is_embedded(database, open_gateway, endpoint, capfd):
    gateway = embedded(open_gateway(database))
    database.execute("UPDATE notes SET title = 'plum' WHERE id = 3; DELETE FROM notes WHERE id = 2")
    database.execute("INSERT INTO notes (id, title) VALUES (5, 'plum jam')")
    assert gateway.call("find", query="plum").envelope["notes"][0]["code"] == "index_behind"
    endpoint.texts.clear()
    embedded(gateway)
    assert sorted(endpoint.texts) == ["plum jam", "plum | zebra"]
    assert "2 embedded, 2 unchanged, 1 removed" in capfd.readouterr().out
    assert sorted(found(gateway, "plum")) == [3, 5]


@pytest.mark.parametrize("role", [{"hide": ["notes.private"]}, {"mask": {"notes.private": "partial"}}])
def test_masked_and_hidden_text_is_never_embedded(database, open_gateway, endpoint, role):
    embedded(open_gateway(database))
    gateway = open_gateway(database, role)
    assert gateway.call("find", query="zebra").refusal.code == "index_not_ready"
    assert found(gateway, "zebra", "both") == []
    assert not {"hunter2", "4111"} & set(" ".join(endpoint.texts).split())
    endpoint.texts.clear()
    embedded(gateway)
    assert "zebra" not in " ".join(endpoint.texts)
    assert found(gateway, "zebra") == []


def test_a_large_table_gives_the_callers_own_nearest(database, open_gateway):
    rows = ", ".join(
        f"({n}, '{'blue' if n > 12 else 'red'}', 'kiwi{' fig' * (n < 13) * (n - 9)}')" for n in range(10, 2200)
    )
    database.execute(f"INSERT INTO notes (id, team, title) VALUES {rows}")
    assert len(found(embedded(open_gateway(database)), "kiwi")) == 5
    assert found(open_gateway(database, RED), "kiwi") == [10, 11, 12]


def test_the_vectors_are_closed_to_sql(pgvector, open_gateway):
    database = pgvector.create_database(f"CREATE EXTENSION vector; {NOTES}")
    gateway = embedded(open_gateway(database, RED))
    assert database.query("SELECT count(*) FROM sqlward_search.sqlward_vectors")[1] == [(4,)]
    assert gateway.call("execute_sql", sql="TABLE sqlward_search.sqlward_vectors").refusal.code == "table_not_allowed"
    assert "sqlward" not in gateway.call("get_table_schema").text


def test_an_index_that_is_missing_or_of_another_model(database, open_gateway):
    gateway = open_gateway(database)
    assert "sqlward embed" in gateway.call("find", query="apple").refusal.hint
    assert gateway.call("both", query="pie").envelope["notes"][0]["code"] == "index_not_ready"
    assert found(gateway, "pie", "both") == [1]
    embedded(gateway)
    assert open_gateway(database, model="other").call("find", query="apple").refusal.code == "index_not_ready"


def test_an_endpoint_that_fails(sqlite, open_gateway, endpoint):
    database = sqlite.create_database(NOTES)
    endpoint.statuses.append(429)
    gateway = embedded(open_gateway(database))
    with pytest.raises(Refusal, match="status 401") as caught:
        embedded(open_gateway(database, model="other", api_key="wrong-key"))
    assert "wrong-key" not in caught.value.message + caught.value.hint
    assert found(gateway, "pear") == [2]
