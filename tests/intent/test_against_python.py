"""Generated intents give what plain Python works out from the same rows. Nothing here imports the compiler."""

import operator
import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import pytest

from tests.intent.shop import REGIONS, ROWS, STATUSES

# For each table and relation: the related table, the column here and the column there.
RELATIONS = {
    "customers": {"orders": ("orders", "id", "customer_id"), "reviews": ("reviews", "id", "customer_id")},
    "orders": {"customer": ("customers", "customer_id", "id"), "parcels": ("parcels", "id", "order_id")},
    "parcels": {"order": ("orders", "order_id", "id")},
}
PATHS = {
    "customers": {"": "customers", "orders.": "orders", "reviews.": "reviews", "orders.parcels.": "parcels"},
    "orders": {"": "orders", "customer.": "customers", "parcels.": "parcels", "customer.reviews.": "reviews"},
    "parcels": {"": "parcels", "order.": "orders", "order.customer.": "customers"},
}
TO_ONE = ("", "customer.", "order.", "order.customer.")
NUMBERS = ("id", "credit", "amount", "quantity", "grams", "stars")
DATES = ("joined", "placed_at")
COMPARE = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
BUCKETS = {
    "year": lambda day: f"{day:%Y}",
    "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    "month": lambda day: f"{day:%Y-%m}",
    "week": lambda day: f"{day - timedelta(days=day.weekday()):%Y-%m-%d}",
    "day": lambda day: f"{day:%Y-%m-%d}",
    "weekday": lambda day: day.isoweekday(),
    "hour": lambda moment: f"{moment:%Y-%m-%d %H}:00",
    "hour_of_day": lambda moment: moment.hour,
}


def pick_field(random, target, columns=None, prefixes=None):
    choices = [
        prefix + column
        for prefix, table in PATHS[target].items()
        for column in ROWS[table][0]
        if (columns is None or column in columns) and (prefixes is None or prefix in prefixes)
    ]
    own = [name for name in choices if "." not in name]
    return random.choice(own if own and random.random() < 0.5 else choices)


def pick_filter(random, target):
    field = pick_field(random, target)
    prefix, dot, column = field.rpartition(".")
    held = [row[column] for row in ROWS[PATHS[target][prefix + dot]] if row[column] is not None]
    length = random.choice([7, 10, 10, 19]) if column == "placed_at" else random.choice([7, 10, 10])

    def value():
        chosen = random.choice(held)
        if isinstance(chosen, date):
            return chosen.isoformat()[:length]
        return random.choice([str, float])(chosen) if isinstance(chosen, Decimal) else chosen

    ops = ["=", "!=", "IN", "NOT_IN", "is_null", "is_not_null"]
    ops += ["<", "<=", ">", ">=", "BETWEEN"] * 2 if column in NUMBERS + DATES else []
    ops += ["LIKE", "contains"] if column in ("name", "region", "status") else []
    op = random.choice(ops)
    if op.startswith("is_"):
        return {"field": field, "op": op, "value": None}
    if op in ("LIKE", "contains"):
        word = random.choice([*REGIONS, *STATUSES, "c01"])
        return {"field": field, "op": op, "value": f"_{word[1]}%" if op == "LIKE" else word[1:3].upper()}
    if op == "BETWEEN":
        ends = sorted([value(), value()], key=None if column in DATES else float)
        return {"field": field, "op": op, "value": ends}
    return {"field": field, "op": op, "value": [value(), value()] if op.endswith("IN") else value()}


def pick_intent(random):
    target = random.choice(list(PATHS))
    intent = {"target": target, "filters": [pick_filter(random, target) for _ in range(random.choice([0, 1, 1, 2]))]}
    if random.random() < 0.3:
        columns = (*NUMBERS, "name", "region", "status", "vip")
        intent["fields"] = list({pick_field(random, target, columns, TO_ONE): 0 for _ in range(3)} | {"id": 0})
        sortable = [pick_field(random, target, None, TO_ONE) for _ in range(random.randrange(3))]
    else:
        groups = [pick_field(random, target, ("region", "status", "vip", "stars", *DATES)) for _ in range(2)]
        groups = list(dict.fromkeys(groups))[: random.randrange(3)]
        intent["group_by"] = [
            f"{name}:{random.choice(list(BUCKETS)[: 8 if name.endswith('at') else 6])}"
            if name.endswith(DATES)
            else name
            for name in groups
        ]
        intent["aggregations"] = [{"func": "count", "alias": "a0"}]
        for at in range(1, random.randint(1, 4)):
            func = random.choice(["sum", "sum", "avg", "min", "max", "count", "count_distinct", "group_concat"])
            columns = {"group_concat": ("name", "quantity"), "min": (*NUMBERS, "joined")}.get(func, NUMBERS)
            columns = None if func.startswith("count") else columns
            intent["aggregations"].append(
                {"func": func, "field": pick_field(random, target, columns), "alias": f"a{at}"}
            )
        exact = [each["alias"] for each in intent["aggregations"] if each["func"] in ("count", "sum", "max")]
        if random.random() < 0.3:
            test = {
                "field": random.choice(exact),
                "op": random.choice(list(COMPARE)),
                "value": random.choice([1, 3, 0.6]),
            }
            intent["filters"].append(test)
        sortable = random.sample(exact + intent["group_by"], random.randrange(2))
    intent["order_by"] = [f"{name} {random.choice(['asc', 'desc'])}" for name in dict.fromkeys(sortable)]
    return intent | {"limit": random.choice([7, 50, 200])}


def pick_intent_without_keys(random):
    while re.search(r"[a-z]\.[a-z]|'id (asc|desc)", str(intent := pick_intent(random))):
        pass
    return intent | {"order_by": [*intent["order_by"], "id asc"]} if "fields" in intent else intent


def joined_rows(target, names):
    """Each combination of a row and its relatives, by path; None where there is no relative."""
    combinations = [{"": row} for row in ROWS[target]]
    for prefix in PATHS[target]:
        if prefix and any(name.startswith(prefix) for name in names):
            parent, dot, relation = prefix[:-1].rpartition(".")
            table, here, there = RELATIONS[PATHS[target][parent + dot]][relation]
            combinations = [
                combination | {prefix: relative}
                for combination in combinations
                for row in [combination[parent + dot]]
                for relative in [other for other in ROWS[table] if row and other[there] == row[here]] or [None]
            ]
    return combinations


def read(combination, name):
    name, _, bucket = name.partition(":")
    prefix, dot, column = name.rpartition(".")
    value = (combination[prefix + dot] or {}).get(column)
    return BUCKETS[bucket](value) if bucket and value else value


def passes(held, op, value):
    if held is None or op.startswith("is_"):
        return (held is None) == (op == "is_null") and op.startswith("is_")
    if op.endswith("IN"):
        return any(passes(held, "=", each) for each in value) == (op == "IN")
    if op == "BETWEEN":
        return passes(held, ">=", value[0]) and passes(held, "<=", value[1])
    if op in ("LIKE", "contains"):
        return held[1] == value[1] if op == "LIKE" else value.lower() in held
    if isinstance(held, date):
        return COMPARE[op](held.isoformat()[: len(value)], value)
    return COMPARE[op](held, value if isinstance(held, str | bool) else Decimal(str(value)))


def aggregate(combinations, func, field="id", alias=None):
    prefix, dot, _ = field.rpartition(".")
    once_each = {id(combination[prefix + dot]): read(combination, field) for combination in combinations}
    values = [value for value in once_each.values() if value is not None]
    if func.startswith("count"):
        return len(values if func == "count" else set(values))
    if not values:
        return None
    if func == "avg":
        return pytest.approx(float(sum(values)) / len(values), rel=1e-12)
    return sorted(map(str, values)) if func == "group_concat" else {"sum": sum, "min": min, "max": max}[func](values)


def evaluate(intent):
    aggregations, groups = intent.get("aggregations", []), intent.get("group_by", [])
    aliases = [each["alias"] for each in aggregations]
    order = [item.split() for item in intent["order_by"]]
    names = [each.get("field", "") for each in intent["filters"] + aggregations]
    names += [*groups, *intent.get("fields", []), *[name for name, _ in order]]
    tests = [(each["field"], each["op"], each["value"]) for each in intent["filters"]]
    kept = [
        combination
        for combination in joined_rows(intent["target"], names)
        if all(passes(read(combination, field), op, value) for field, op, value in tests if field not in aliases)
    ]
    if aggregations:
        grouped = {} if groups else {(): []}
        for combination in kept:
            grouped.setdefault(tuple(read(combination, name) for name in groups), []).append(combination)
        rows = [
            dict(zip(groups, key, strict=True)) | {each["alias"]: aggregate(members, **each) for each in aggregations}
            for key, members in grouped.items()
        ]
        rows = [
            row for row in rows if all(passes(row[name], op, value) for name, op, value in tests if name in aliases)
        ]
        shown, order = groups + aliases, order + [(name, "asc") for name in groups]
    else:
        shown, order = intent["fields"], [*order, ("id", order[-1][1] if order else "asc")]
        needed = shown + [name for name, _ in order]
        rows = list({each[""]["id"]: {name: read(each, name) for name in needed} for each in kept}.values())
    for name, way in reversed(order):
        present = sorted([row for row in rows if row[name] is not None], key=lambda r: r[name], reverse=way == "desc")
        rows = present + [row for row in rows if row[name] is None]
    return [[as_json(row[name]) for name in shown] for row in rows]


def as_json(value):
    if isinstance(value, date | datetime):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


@pytest.mark.parametrize("seed", range(3))
def test_generated_intents_agree_with_plain_python(shop, each_server, searcher, seed):
    search, random, with_rows = searcher(shop, time_zone="UTC"), Random(seed), 0
    for _ in range(80):
        intent = pick_intent(random) if "keys" in each_server.features else pick_intent_without_keys(random)
        reply = search(**intent)
        assert reply.success, (intent, reply.text)
        found = reply.data
        while cursor := reply.envelope["metadata"].get("next_cursor"):
            reply = search(cursor=cursor, limit=40)
            found += reply.data
        lists = [each["alias"] for each in intent.get("aggregations", []) if each["func"] == "group_concat"]
        rows = [[sorted(v.split(",")) if name in lists and v else v for name, v in row.items()] for row in found]
        assert rows == evaluate(intent), intent
        with_rows += bool(rows)
    assert with_rows > 55


def test_every_bucket_and_function_in_one_intent(shop, searcher):
    functions = ["count", "count_distinct", "sum", "avg", "min", "max"]
    intent = {
        "target": "orders",
        "filters": [
            {"field": "placed_at", "op": "BETWEEN", "value": ["2023-12", "2024-03-01T12:00:00"]},
            {"field": "amount", "op": ">", "value": 0.1},
            {"field": "status", "op": "contains", "value": "E"},
        ],
        "group_by": [f"placed_at:{bucket}" for bucket in BUCKETS],
        "aggregations": [{"func": func, "field": "amount", "alias": func} for func in functions],
        "order_by": ["sum desc"],
        "limit": 20,
    }
    search = searcher(shop)
    first = search(**intent)
    rows = first.data + search(cursor=first.envelope["metadata"]["next_cursor"], limit=200).data
    assert [list(row.values()) for row in rows] == evaluate(intent)
