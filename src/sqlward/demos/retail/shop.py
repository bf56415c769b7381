"""The stores, their products and their customers. Every name is made up."""

import csv
from collections.abc import Iterator
from datetime import datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any, NamedTuple

from sqlward.demos.retail.values import money, new_id

Row = dict[str, Any]


class Store(NamedTuple):
    store_id: str
    store_name: str
    store_location: str
    store_type: str
    region: str


# Each store's share of the customers and of the trade.
STORES = {
    Store("seattle", "Seattle Flagship", "Seattle, WA", "flagship", "west"): 0.35,
    Store("redmond", "Redmond Store", "Redmond, WA", "standard", "west"): 0.15,
    Store("bellevue", "Bellevue Store", "Bellevue, WA", "standard", "west"): 0.2,
    Store("online", "Online Store", "Online", "ecommerce", "global"): 0.3,
}
# Each category's description, and its everyday and premium brands.
CATEGORIES = {
    "Electronics": ("Audio, computing and smart devices", "Voltling", "Aurowave"),
    "Clothing": ("Outerwear, footwear and accessories", "Mossway", "Fjellora"),
    "Home & Garden": ("Kitchen, cleaning, tools and garden", "Hearthly", "Oakenmere"),
    "Sports & Outdoors": ("Camping, cycling and fitness", "Trailwick", "Cragspire"),
    "Books & Media": ("Books, music and games", "Inkpenny", "Quillharbor"),
    "Health & Beauty": ("Skin care, grooming and wellness", "Dewkind", "Solvena"),
    "Automotive": ("Car care, safety and accessories", "Roadwren", "Torquevale"),
}
TIER_SHARES = {"bronze": 50, "silver": 30, "gold": 15, "platinum": 5}

_GRADES = ("Everyday", 1.0, "A dependable choice at a fair price."), ("Premium", 1.45, "Our top-of-the-range version.")
_COLORS = ["Black", "Navy", "Forest Green", "Slate", "Red", "Sand"]
_FIRST_NAMES = "Ada Ben Chloe Dev Elena Femi Grace Hiro Ines Jamal Kira Luis Mei Noah Omar Priya Rosa Sam Tara Yusuf"
_LAST_NAMES = "Example Sample Placeholder Testwell Mockford Demoson Fakeley Specimen Standin Dummond"


def category_rows() -> list[Row]:
    return [
        {"category_id": number, "category_name": name, "description": description}
        for number, (name, (description, *_)) in enumerate(CATEGORIES.items(), 1)
    ]


def product_rows(random: Random, store: Store, opened: datetime) -> Iterator[Row]:
    """Every store stocks the same range, under keys of its own."""
    goods = csv.DictReader((files(__package__) / "goods.csv").read_text("utf-8").splitlines())
    for number, good in enumerate(goods, 1):
        category = good["category"]
        for brand, (grade, markup, remark) in zip(CATEGORIES[category][1:], _GRADES, strict=True):
            price = round(int(good["price"]) * markup) - 0.01
            sku = f"{category[:3].upper()}-{number:03}{grade[0]}"
            of_this_sku = Random(sku)
            is_colored = category in ("Clothing", "Electronics", "Sports & Outdoors")
            yield {
                "product_id": new_id(random, opened),
                "store_id": store.store_id,
                "sku": sku,
                "product_name": f"{brand} {good['name']}",
                "product_description": f"{good['description']} {remark}",
                "category_id": list(CATEGORIES).index(category) + 1,
                "brand": brand,
                "model": grade,
                "color": of_this_sku.choice(_COLORS) if is_colored else None,
                "weight_kg": money(float(good["weight_kg"])),
                "price": money(price),
                "cost": money(price * of_this_sku.uniform(0.45, 0.68)),
                "current_stock": max(0, round(random.gauss(60, 35))),
                "minimum_stock": 5,
                "maximum_stock": 250,
                "reorder_point": 15,
                "supplier_name": f"{brand} Supply",
                "supplier_sku": f"{brand[:2].upper()}{of_this_sku.randrange(10_000, 100_000)}",
                "is_featured": random.random() < 0.08,
                "rating_average": money(min(5.0, random.gauss(3.2 + 0.8 * markup, 0.3))),
                "rating_count": random.randrange(3, 400),
                "tags": good["tags"].split(),
                "metadata": {"season": good["season"]},
                "created_at": opened,
                "updated_at": opened,
            }


def customer_rows(random: Random, store: Store, count: int, opened: datetime, now: datetime) -> Iterator[Row]:
    """In the order in which they joined."""
    first_names, last_names = _FIRST_NAMES.split(), _LAST_NAMES.split()
    for number in range(count):
        first, last = random.choice(first_names), random.choice(last_names)
        joined = opened + timedelta(days=(now - opened).days * number // count)
        yield {
            "customer_id": new_id(random, joined),
            "store_id": store.store_id,
            "first_name": first,
            "last_name": last,
            "email": f"{first}.{last}.{store.store_id[0]}{number + 1}@example.com".lower(),
            "phone": f"206-555-01{random.randrange(100):02}",  # numbers set aside for fiction
            "date_of_birth": (joined - timedelta(days=random.randrange(19 * 365, 72 * 365))).date(),
            "gender": random.choices(["female", "male", "non-binary", None], [46, 44, 2, 8])[0],
            "customer_since": joined.date(),
            "loyalty_tier": random.choices(list(TIER_SHARES), list(TIER_SHARES.values()))[0],
            "created_at": joined,
            "updated_at": joined,
        }
