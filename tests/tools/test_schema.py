import pytest

both_forms = pytest.mark.parametrize("form", ["text", "json"])

THEATRE = """
CREATE TABLE seat (hall INT NOT NULL, num INT NOT NULL, PRIMARY KEY (hall, num));
CREATE TABLE ticket (
    id INTEGER PRIMARY KEY, h INT, s INT, code VARCHAR(8) NOT NULL UNIQUE, price INT DEFAULT 5 CHECK (price > 0),
    password TEXT, FOREIGN KEY (h, s) REFERENCES seat (hall, num)
);
CREATE INDEX by_price ON ticket (price);
CREATE VIEW cheap AS SELECT id FROM ticket WHERE price < 3;
"""


def wide(name, count):
    return f"CREATE TABLE {name} ({', '.join(f'column_{n} INT' for n in range(count))});"


@pytest.mark.needs("keys")
def test_one_table(make_database, open_gateway):
    gateway = open_gateway(make_database(THEATRE).url)
    reply = gateway.call("get_table_schema", table_name="TICKET")
    for said in [
        " primary key\nh int",
        " not null",
        "default 5",
        " [masked: redact]\n(h, s)",
        " > 0",
        "\n(h, s) -> seat(hall, num)\n",
        "\nindex by_price (price)",
    ]:
        assert said in reply.text.lower()
    assert reply.data["table_name"] == "ticket"
    assert [key["type"] for key in reply.data["constraints"]] == ["primary_key", "foreign_key", "unique", "check"]
    assert "primary key (hall, num)" in gateway.call("get_table_schema", table_name="seat").text
    assert " < 3" in gateway.call("get_table_schema", table_name="cheap").data["definition"]
    bare = gateway.call("get_table_schema", table_name="ticket", include_constraints=False, include_indexes="false")
    assert not bare.data.keys() & {"constraints", "indexes", "statistics"}
    assert "->" not in bare.text and "index" not in bare.text


def test_several_tables_with_one_missing(make_database, open_gateway):
    reply = open_gateway(make_database(THEATRE).url).call("get_multiple_table_schemas", table_names=["tiket", "seat"])
    assert [(item["table_name"], "error" in item) for item in reply.data] == [("tiket", True), ("seat", False)]
    assert reply.envelope["metadata"] == {
        "requested_tables": ["tiket", "seat"],
        "found_tables": ["seat"],
        "missing_tables": ["tiket"],
    }
    assert reply.text.startswith("table seat")
    assert "ticket" in reply.text.partition("-- unknown_table:")[2]


@both_forms
def test_a_role_sees_only_its_own_picture(make_database, open_gateway, form):
    role = {"tables": ["ticket"], "hide": ["ticket.price"], "rows": {"ticket": "id < 3"}}
    gateway = open_gateway(make_database(THEATRE).url, role)
    asked = [{}, {"table_name": "*"}, {"table_name": "ticket", "include_statistics": True}, {"table_name": "ticket.*"}]
    text = "".join(
        gateway.call("get_table_schema", format=form, **arguments).raise_for_refusal().text for arguments in asked
    )
    assert "no_statistics" in text
    assert not [word for word in ("seat", "price", "cheap", "size_bytes", "row_estimate", "~") if word in text]


def test_postgres_details(postgres, open_gateway):
    database = postgres.create_database("""
        CREATE TYPE ripeness AS ENUM ('green', 'ripe');
        CREATE TABLE fruit (id INT, "Ripe" ripeness, "order" INT); COMMENT ON COLUMN fruit.id IS E'two\\nlines';
        CREATE TABLE hit (y INT) PARTITION BY LIST (y);
        CREATE TABLE hit_1 PARTITION OF hit FOR VALUES IN (1); CREATE TABLE hit_2 PARTITION OF hit FOR VALUES IN (2);
        CREATE VIEW early AS SELECT id FROM fruit WHERE id < 3; COMMENT ON VIEW early IS 'first harvest';
        CREATE SCHEMA depot; CREATE TABLE depot.fruit (crate INT);
        INSERT INTO fruit VALUES (1), (2); ANALYZE fruit;
    """)
    gateway = open_gateway(database.url)

    def describe(name=None, **more):
        return gateway.call("get_table_schema", table_name=name, **more)

    def listed(pattern=None):
        return [(table["table_name"], table["kind"]) for table in describe(pattern).data["tables"]]

    assert describe().data["schema_name"] == "public"
    assert listed() == [
        ("early", "view"),
        ("public.fruit", "table"),
        ("hit", "partitioned table"),
        ("depot.fruit", "table"),
    ]
    assert listed("depot.*") == [("depot.fruit", "table")]
    assert [name for name, _ in listed("HIT_*")] == ["hit_1", "hit_2"]
    assert "parts: hit_1, hit_2" in describe("hit").text
    assert describe("early").text.startswith("view early -- first harvest\n")
    assert [column["name"] for column in describe("depot.fruit").data["columns"]] == ["crate"]
    assert describe("fruit").text.split("\n") == [
        "table fruit (~2 rows)",
        "id integer -- two lines",
        "\"Ripe\" ripeness enum('green','ripe')",
        '"order" integer',
    ]
    assert describe("fruit", include_statistics=True).data["statistics"].keys() >= {"size_bytes", "dead_rows"}


@both_forms
def test_five_thousand_tables(sqlite, open_gateway, form):
    script = "".join(f"CREATE TABLE {('sales', 'hr')[n % 100 == 0]}_{n} (id INT);" for n in range(5_000))
    gateway = open_gateway(sqlite.create_database(f"BEGIN; {script} COMMIT;").url)
    everything = gateway.call("get_table_schema", format=form)
    assert 7_500 < len(everything.text) <= 8_000
    assert everything.envelope["truncated"]
    assert "sales_* (4950), hr_* (50)" in everything.text
    assert len(gateway.call("get_table_schema", table_name="hr_*", format=form).data["tables"]) == 50


@both_forms
def test_wide_tables(sqlite, open_gateway, form):
    names = [f"t{n}" for n in range(19)]
    script = wide("widest", 1_600) + wide("narrow", 3) + "".join(wide(name, 200) for name in names)
    gateway = open_gateway(sqlite.create_database(script).url)
    one = gateway.call("get_table_schema", table_name="widest", format=form)
    many = gateway.call("get_multiple_table_schemas", table_names=[*names, "narrow"], format=form)
    for reply in one, many:
        assert 7_500 < len(reply.text) <= 8_000
        assert reply.envelope["truncated"] and "TABLE.prefix*" in reply.text
    assert len(one.data["columns"]) + one.data["columns_left_out"] == 1_600
    assert [bool(table["columns"]) for table in many.data] == [True] * 20
    assert len(many.data[-1]["columns"]) == 3
    assert len(gateway.call("get_table_schema", table_name="widest.column_159*", format=form).data["columns"]) == 11


def test_a_long_definition_is_clipped_before_any_column_goes(sqlite, open_gateway):
    gateway = open_gateway(sqlite.create_database(f"CREATE VIEW v AS SELECT '{'x' * 20_000}' AS a, 1 AS b").url)
    reply = gateway.call("get_table_schema", table_name="v")
    assert len(reply.text) <= 8_000
    assert (len(reply.data["columns"]), reply.data["definition"][-2:]) == (2, "x…")
