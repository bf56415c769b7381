"""The retail pack's search and recommendations, with a real model."""

import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from sqlward import Gateway
from sqlward.cli.embed import update_indexes
from sqlward.config.embeddings import EmbeddingsConfig
from sqlward.config.models import Config
from sqlward.demos.retail import DEMO
from sqlward.semantic.embedders import SMALL_ENGLISH_MODEL, open_embedder
from tests.packs.test_retail import DAY, PRODUCTS, TABLES, TODAY, grouped, lines_of, sales_between, total
from tests.support.demos import fill

OWN = {key: row for key, row in PRODUCTS.items() if row["store_id"] == "seattle"}
SALES = sales_between(TODAY - 89 * DAY, TODAY)
LINES = lines_of(SALES)
POPULAR = Counter(line["product_id"] for line in LINES).most_common(1)[0][0]


def text_of(row):
    return " | ".join([row["product_name"], row["brand"], row["product_description"], ", ".join(row["tags"])])


@pytest.fixture(scope="module", params=["sqlite", "pgvector"])
def gateway(request, tmp_path_factory):
    database = request.getfixturevalue(request.param).create_database()
    if request.param == "pgvector":
        database.execute("CREATE EXTENSION vector")
    fill(database, DEMO.schema, TABLES)
    config = Config(databases={"shop": {"url": database.url}}, state_dir=tmp_path_factory.mktemp("s"))
    with Gateway(config=config, packs=["retail"]) as gateway:
        gateway._home.wait(update_indexes(gateway, SMALL_ENGLISH_MODEL))
        yield gateway


@pytest.fixture(scope="module")
def vectors(gateway):
    embedder = open_embedder(gateway.deployment.kept, EmbeddingsConfig(), SMALL_ENGLISH_MODEL)
    return dict(zip(OWN, gateway._home.wait(embedder.documents(list(map(text_of, OWN.values())))), strict=True))


def ask(gateway, tool, **arguments):
    return gateway.call(tool, **{"store_id": "seattle"} | arguments)


@pytest.mark.parametrize(
    ("query", "product"),
    [("something to keep rain off", "Umbrella"), ("insomnia", "Weighted Blanket"), ("barista gadget", "Espresso")],
)
def test_a_product_is_found_with_no_shared_word(gateway, query, product):
    rows = ask(gateway, "semantic_search_products", query=query, limit=4).data
    row = next(row for row in rows if product in row["product_name"])
    assert row["embedding_text"] == text_of(OWN[row["product_id"]])
    assert not (set(query.split()) - {"to", "off"}) & set(re.findall(r"\w+", row["embedding_text"].lower()))


def test_nonsense_finds_nothing_and_says_why(gateway):
    envelope = ask(gateway, "semantic_search_products", query="constitutional monarchy of Belgium").envelope
    assert (envelope["data"], envelope["notes"][0]["code"]) == ([], "below_threshold")


def test_hybrid_search_adds_its_two_scores(gateway):
    rows = ask(gateway, "hybrid_product_search", query="fjellora umbrella").data
    assert (rows[0]["product_name"], rows[0]["weighted_keyword_score"]) == ("Fjellora Folding Umbrella", 0.3)
    for row in rows:
        assert row["combined_score"] == pytest.approx(
            row["weighted_keyword_score"] + row["weighted_semantic_score"], abs=2e-4
        )
        assert row["product_id"] in OWN


def nearest(vectors, examples, count):
    aim = sum(vectors[key] for key in examples)
    scores = {key: float(vector @ aim / np.linalg.norm(aim)) for key, vector in vectors.items() if key not in examples}
    return {key: pytest.approx(scores[key], abs=1e-3) for key in sorted(scores, key=scores.get, reverse=True)[:count]}


def recommended(gateway, kind, score, **arguments):
    rows = ask(gateway, "get_product_recommendations", type=kind, limit=3, **arguments).data
    return {row["product_id"]: row[score] for row in rows}


def test_similar_products(gateway, vectors):
    found = recommended(gateway, "similar_products", "similarity_score", product_id=POPULAR)
    assert found == nearest(vectors, {POPULAR}, 3)


def test_customer_based(gateway, vectors):
    customer = next(sale["customer_id"] for sale in SALES if sale["customer_id"])
    bought = {line["product_id"] for line in lines_of([sale for sale in SALES if sale["customer_id"] == customer])}
    assert recommended(gateway, "customer_based", "preference_score", customer_id=customer) == nearest(
        vectors, bought, 3
    )


def best_three(counts):
    return {key: counts[key] for key in sorted(counts, key=lambda key: (-counts[key], OWN[key]["product_name"]))[:3]}


def test_trending_and_cross_sell(gateway):
    sold = {key: total(lines, "quantity") for key, lines in grouped(LINES, "product_id").items()}
    assert recommended(gateway, "trending", "quantity_sold") == best_three(sold)
    baskets = [{line["product_id"] for line in lines} for lines in grouped(LINES, "transaction_id").values()]
    together = Counter(key for basket in baskets if POPULAR in basket for key in basket - {POPULAR})
    assert recommended(gateway, "cross_sell", "times_bought_together", product_id=POPULAR) == best_three(together)


def test_an_empty_store_and_another_stores_product(gateway):
    for tool in "semantic_search_products", "hybrid_product_search":
        assert ask(gateway, tool, query="rain", store_id="empty").data == []
    assert ask(gateway, "get_product_recommendations", type="trending", store_id="empty").data == []
    for kind in "similar_products", "cross_sell":
        reply = ask(gateway, "get_product_recommendations", type=kind, store_id="redmond", product_id=POPULAR)
        assert reply.refusal.code == "not_found"


def test_without_the_extra_the_demo_says_what_to_install():
    without = "import sys; sys.modules.update(numpy=None, fastembed=None); from sqlward.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", without, "demo", "--scale", "0.1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("pip install 'sqlward[semantic]'") == 2
