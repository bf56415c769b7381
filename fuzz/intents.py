"""Fuzz the intent compiler: `python -m fuzz.intents ENGINE SECONDS`.

A fault is a crash, a hang, a hidden value in an answer, or an intent that becomes anything but one readable query.
"""

import json
import random

import atheris

from fuzz.harness import fuzz

SEEDS = [
    {"target": "orders", "filters": [{"field": "amount", "op": ">=", "value": 3, "type": "integer"}], "limit": 2},
    {"target": "orders", "group_by": ["status"], "aggregations": [{"func": "sum", "field": "amount", "alias": "s"}]},
    {"target": "customers", "fields": ["id", "email"], "order_by": ["name desc"], "scope": {"region": "north"}},
    {"target": "customers", "filters": [{"field": "name", "op": "LIKE", "value": "a%"}], "action": "explain"},
    {"target": "visits", "group_by": ["seen:month", "customer.name"], "aggregations": ["count", "avg(paid)"]},
    {"target": "visits", "filters": [{"field": "seen", "op": "BETWEEN", "value": ["2024-01-01", "last_month"]}]},
    {"target": "totals", "aggregations": ["count"], "filters": [{"field": "count", "op": "IN", "value": [1, 4]}]},
    {"action": "refine", "new_intent": "group_by: id", "drop": ["amount"]},
    {"action": "suggest", "target": "people"},
]
WORDS = """orders customers products totals people visits user_regions id name region score email note contact amount
    status seen paid seen:week seen:hour customer.email customer.region visits.paid orders.amount sum_amount count max
    count_distinct group_concat sum(score) = != < IN NOT_IN is_null LIKE BETWEEN date string number boolean today
    last_30_days last_999999_days 0001-01-01 9999-12-31 2024-02-30 2024-03-01T10:00+14:00 NaN 1e999 query refine explain
    suggest rollback * ' " ` \\ % ; -- :region"""
VALUES = [*WORDS.split(), None, True, 0, -1, 3, 1.5, 1e308, 2**63, "", " ", "\0", "\ud800", "华东", [], {}, "x" * 300]
KEYS = "field op value type func alias fields filters aggregations group_by order_by having cursor limit drop action"
NEVER = ("write_not_allowed", "statement_not_allowed", "multiple_statements", "syntax_error", "function_not_allowed")


def changed(node, rng):
    if isinstance(node, str) and rng.random() < 0.3:
        return atheris.Mutate(node.encode(errors="ignore") or b"a", 300).decode(errors="ignore")
    if not (node and isinstance(node, dict | list)) or rng.random() < 0.05:
        return rng.choice(VALUES)
    place, donor = rng.choice(list(node) if isinstance(node, dict) else range(len(node))), rng.choice(SEEDS)
    node, kind = node.copy(), rng.random()
    if kind < 0.7:
        node[place] = changed(node[place], rng)
    elif kind < 0.8:
        del node[place]
    elif isinstance(node, list):
        node.append(changed(node[place], rng))
    else:
        key = rng.choice([*donor, rng.choice(KEYS.split())])
        node[key] = donor.get(key, rng.choice(VALUES))
    return node


def read(text):
    try:
        return found if isinstance(found := json.loads(text), dict) else {}
    except ValueError:
        return {}


def mutate(data, most, seed):
    rng = random.Random(seed)
    intent = rng.choice([read(data), rng.choice(SEEDS)])
    return json.dumps(changed(intent, rng)).encode()[:most]


def target(subject, text):
    reply = subject.call("search_data", {"session_id": "fuzz", **read(text)})
    assert reply.success or reply.refusal.code not in NEVER, ("not a query", text, reply.text)


if __name__ == "__main__":
    fuzz(target, lambda engine: map(json.dumps, SEEDS), mutate)
