import json

import pytest

from sqlward.config.models import Config
from sqlward.errors import Refusal

GLOSSARY = {
    "tickets": {"description": "Calls to the help desk", "synonyms": ["complaint", "投诉"]},
    "customers.credit": {"description": "How much they may owe", "synonyms": "allowance, 额度"},
    "settings": "One row of rates",
}


def tables(gateway, question, **arguments):
    return [entry["table"] for entry in gateway.call("search_schema", question=question, **arguments).data]


@pytest.mark.needs("keys")
class TestInAShop:
    @pytest.mark.parametrize(
        ("question", "first"),
        [
            ("How many customers are there?", "customers"),
            ("which clients have the most credit", "customers"),
            ("cheapest prodcuts", "products"),
            ("orderItems", "order_items"),
            ("Who is in Germany?", "customers"),
            ("anything about green tea", "products"),
            ("每个客户的邮箱", "customers"),
        ],
    )
    def test_the_likeliest_table_is_first(self, shop, question, first):
        assert tables(shop, question)[0] == first

    def test_bridges_joins_and_values(self, shop):
        reply = shop.call("search_schema", question="Which products did customers in 'germany' get?", limit=4)
        assert {entry["table"] for entry in reply.data} == {"products", "customers", "orders", "order_items"}
        assert "join order_items.product_id = products.id\n" in reply.text
        assert "'Germany' is in customers.country" in reply.text
        [customers] = [entry for entry in reply.data if entry["table"] == "customers"]
        assert customers["values"] == [{"column": "country", "value": "Germany"}]

    def test_an_inferred_key_is_marked(self, shop):
        reply = shop.call("search_schema", question="ticket minutes per customer")
        assert "join tickets.customer_id = customers.id (inferred)" in reply.text

    def test_no_match_is_a_success_with_a_next_step(self, shop):
        for question in ("zzz qqq", "", "???", "the of"):
            reply = shop.call("search_schema", question=question)
            assert (reply.data, [note.code for note in reply.result.notes]) == ([], ["no_match"])

    def test_an_answer_keeps_to_the_budget(self, shop_database, open_gateway):
        gateway = open_gateway(shop_database, limits={"characters": 250})
        reply = gateway.call("search_schema", question="customers orders products tickets")
        assert reply.result.truncated
        assert len(reply.text) <= 250

    def test_the_glossary_serves_search_schema_answers_and_hints(self, shop_database, open_gateway):
        gateway = open_gateway(shop_database, glossary=GLOSSARY)
        for question in ("open complaints", "上个月的投诉有多少", "help desk load"):
            assert tables(gateway, question)[0] == "tickets"
        assert tables(gateway, "谁的额度最高")[0] == "customers"
        assert "Calls to the help desk; also called complaint, 投诉" in gateway.call("get_table_schema").text
        credit = gateway.call("get_table_schema", table_name="customers").data["columns"][3]
        assert (credit["comment"], credit["synonyms"]) == ("How much they may owe", ["allowance", "额度"])
        assert "Did you mean tickets?" in gateway.call("execute_sql", sql="SELECT * FROM complaints").text
        assert "did you mean credit?" in gateway.call("execute_sql", sql="SELECT allowance FROM customers").text

    @pytest.mark.anyio
    async def test_a_glossary_entry_for_nothing_fails_the_check(self, shop_database, open_gateway):
        with pytest.raises(Refusal, match=r"`glossary` names custmers\.name"):
            await open_gateway(shop_database, glossary={"custmers.name": "x"}).validate()


def test_chinese_names_and_values(each_server, open_gateway):
    database = each_server.create_database().define(
        """CREATE TABLE "门店" ("门店编号" INTEGER, "城市" VARCHAR(20));
        CREATE TABLE "销售记录" ("门店编号" INTEGER, "销售金额" INTEGER);
        CREATE TABLE "员工" ("姓名" VARCHAR(20), "入职日期" DATE);
        INSERT INTO "门店" VALUES (1, '上海市'), (2, '北京市')"""
    )
    reply = open_gateway(database).call("search_schema", question="上海上个月的销售金额是多少？")
    assert {entry["table"] for entry in reply.data} == {"门店", "销售记录"}
    assert "'上海市' is in 门店.城市" in reply.text
    assert "(inferred)" in reply.text


def test_comments_and_schema_changes(postgres, open_gateway):
    database = postgres.create_database(
        """CREATE TABLE t1 (c1 int); COMMENT ON TABLE t1 IS '供应商合同';
        CREATE TABLE t2 (c1 int); COMMENT ON COLUMN t2.c1 IS 'Hours that the kiln was fired for, on average'"""
    )
    gateway = open_gateway(database)
    assert tables(gateway, "哪些合同快到期了") == ["t1"]
    assert tables(gateway, "kiln firing") == ["t2"]
    database.execute("CREATE TABLE kilns (id int)")
    assert tables(gateway, "list the kilns")[0] == "kilns"


def test_a_value_among_very_many(chinook, open_gateway):
    reply = open_gateway(chinook).call("search_schema", question="Who bought 'Balls to the Wall' in Germany?", limit=8)
    assert "'Balls to the Wall' is in Track.Name" in reply.text
    assert "'Germany' is in Customer.Country" in reply.text or "'Germany' is in Invoice.BillingCountry" in reply.text


def test_its_entry_in_the_tool_list_is_short(sqlite, open_gateway):
    [spec] = [spec for spec in open_gateway(sqlite.create_database()).tools() if spec.name == "search_schema"]
    entry = {"name": spec.name, "description": spec.description, "inputSchema": spec.input_schema}
    assert len(json.dumps(entry | {"annotations": {"readOnlyHint": True}}, separators=(",", ":"))) <= 450


def test_synonyms_are_a_list_or_text():
    config = Config.model_validate({"databases": {"a": {"url": "a.db", "glossary": {"t": {"synonyms": "x，y, z"}}}}})
    assert config.databases["a"].glossary["t"].synonyms == ["x", "y", "z"]


def test_sampling_that_is_cut_short_says_so_and_goes_on(chinook, open_gateway, monkeypatch):
    gateway = open_gateway(chinook)
    with monkeypatch.context() as hurried:
        hurried.setattr("sqlward.advice.search.finder._SAMPLING_SECONDS", -1)
        assert "values_incomplete" in dict(gateway.call("search_schema", question="genre Jazz").result.notes)
    assert gateway.call("search_schema", question="genre Jazz").text.endswith("'Jazz' is in Genre.Name")


def test_a_value_that_has_gone_is_not_shown(sqlite, open_gateway):
    database = sqlite.create_database("CREATE TABLE fruit (label TEXT); INSERT INTO fruit VALUES ('kiwi'), ('fig')")
    gateway = open_gateway(database)
    assert "'kiwi' is in fruit.label" in gateway.call("search_schema", question="fruit like kiwi").text
    database.execute("DELETE FROM fruit WHERE label = 'kiwi'")
    assert "kiwi" not in gateway.call("search_schema", question="fruit like kiwi").text
