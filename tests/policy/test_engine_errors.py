"""What the engine says of a failure names nothing that a rule or a view brought in."""

RULE = {"tables": ["sales"], "rows": {"sales": "region IN (SELECT region FROM user_regions WHERE person = :person)"}}


def test_a_missing_grant_does_not_name_the_rules_table(postgres, guarded):
    database = postgres.create_database(
        "CREATE TABLE sales (id int, region text); CREATE TABLE user_regions (person text, region text)"
    )
    login, url = database.create_login()
    database.execute(f"GRANT SELECT ON sales TO {login}")
    reply = guarded(database, RULE, {"url": url}, person="ana").call("execute_sql", sql="SELECT id FROM sales")
    assert reply.refusal.code == "permission_denied"
    assert "user_regions" not in reply.text


def test_a_broken_view_does_not_name_what_it_lacks(sqlite, guarded):
    database = sqlite.create_database("CREATE TABLE t (id int); CREATE VIEW v AS SELECT secret_score(id) AS s FROM t")
    reply = guarded(database, {"tables": ["v"]}).call("execute_sql", sql="SELECT * FROM v")
    assert not reply.success
    assert "secret_score" not in reply.text


def test_the_callers_own_mistake_is_named(sqlite, guarded):
    database = sqlite.create_database("CREATE TABLE t (id int); CREATE TABLE u (id int)")
    reply = guarded(database, {"tables": ["t"]}).call("execute_sql", sql="SELECT Totl FROM t")
    assert "Totl" in reply.refusal.message
