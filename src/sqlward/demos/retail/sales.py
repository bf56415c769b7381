"""A store's trade, day by day.

On a line, total_price is quantity x unit_price less its discount. On a receipt, subtotal is before discounts, and
total_amount is subtotal - discount_amount + tax_amount. Returns and exchanges repeat a line of an earlier sale, with
positive amounts.
"""

from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import accumulate
from random import Random

from sqlward.demos.retail.shop import Row, Store
from sqlward.demos.retail.values import money, new_id

DAYS = 365
TAX_RATE = Decimal("0.08")

_BY_WEEKDAY = (0.8, 0.8, 0.85, 0.95, 1.15, 1.45, 1.1)
_BY_MONTH = (0.85, 0.75, 0.85, 0.9, 1.0, 1.05, 1.1, 1.05, 0.9, 0.95, 1.3, 1.6)
_YEARLY_GROWTH = 0.15
_PEAK_MONTHS = {
    "all": (),
    "gifts": (11, 12),
    "new_year": (1, 2),
    "school": (8, 9),
    "spring": (3, 4, 5),
    "summer": (6, 7, 8),
    "wet": (10, 11, 12, 1, 2, 3),
    "winter": (11, 12, 1, 2),
}
_VISITS_BY_TIER = {"bronze": 1, "silver": 2, "gold": 4, "platinum": 8}
_DISCOUNTS = Decimal("0.1"), Decimal("0.15"), Decimal("0.25")
_OPENS, _CLOSES = 9 * 3600, 21 * 3600
_REASONS = "Wrong size or color", "Arrived damaged", "Did not work as expected", "Unwanted gift"


class Till:
    """Rings up one store's receipts. It keeps only its customers' keys and its latest sales."""

    def __init__(self, random: Random, store: Store, products: Sequence[Row]) -> None:
        self._random = random
        self._store = store
        self._is_online = store.store_type == "ecommerce"
        self._products = products
        appeal = [random.lognormvariate(0, 0.4) / float(product["price"]) ** 0.5 for product in products]
        self._demand = {
            month: list(accumulate(base * _in_season(row, month) for base, row in zip(appeal, products, strict=True)))
            for month in range(1, 13)
        }
        self._customers: list[str] = []
        self._joined: list[date] = []
        self._visits = [0]
        self._recent: deque[tuple[Row, Row]] = deque(maxlen=60)
        self._receipts = 0

    def enroll(self, customers: Sequence[Row]) -> None:
        for customer in customers:
            self._customers.append(customer["customer_id"])
            self._joined.append(customer["customer_since"])
            self._visits.append(self._visits[-1] + _VISITS_BY_TIER[customer["loyalty_tier"]])

    def trade(self, count: int, now: datetime) -> Iterator[tuple[Row, list[Row]]]:
        """Receipts with their lines, over the year that ends now. The last is of today."""
        today = now.replace(hour=0, minute=0, second=0)
        days = [today - timedelta(days=ago) for ago in reversed(range(DAYS))]
        traffic = [
            _BY_WEEKDAY[day.weekday()] * _BY_MONTH[day.month - 1] * (1 + _YEARLY_GROWTH * number / DAYS)
            for number, day in enumerate(days)
        ]
        due = list(accumulate(usual * self._random.uniform(0.7, 1.3) for usual in traffic))
        for day, so_far in zip(days, due, strict=True):
            last = count if day == today else min(count - 1, int(count * so_far / due[-1]))
            opens, closes = (0, 86_399) if self._is_online else (_OPENS, _CLOSES)
            closes = min(closes, int((now - day).total_seconds()))
            seconds = [
                self._random.randint(opens if opens < closes else 0, closes) for _ in range(self._receipts, last)
            ]
            for second in sorted(seconds):
                yield self._ring_up(day + timedelta(seconds=second))

    def _ring_up(self, moment: datetime) -> tuple[Row, list[Row]]:
        random = self._random
        self._receipts += 1
        kind = random.choices(["sale", "return", "exchange"], [90, 7, 3])[0] if len(self._recent) > 5 else "sale"
        if kind == "sale":
            customer, lines, notes = self._pick_customer(moment), self._fill_basket(moment), None
            cash = 0 if self._is_online else 20
            payment = random.choices(["credit_card", "debit_card", "cash", "digital_wallet"], [45, 25, cash, 10])[0]
        else:
            sale, line = self._recent.popleft()
            customer, lines, payment = sale["customer_id"], [line], sale["payment_method"]
            notes = f"{random.choice(_REASONS)}; see receipt {sale['receipt_number']}."
        key = new_id(random, moment)
        net, discount, tax = (
            sum(line[name] for line in lines) for name in ("total_price", "discount_amount", "tax_amount")
        )
        prefix = self._store.store_id[:3].upper()
        receipt = {
            "transaction_id": key,
            "store_id": self._store.store_id,
            "customer_id": customer,
            "transaction_date": moment,
            "transaction_type": kind,
            "payment_method": payment,
            "subtotal": net + discount,
            "tax_amount": tax,
            "discount_amount": discount,
            "total_amount": net + tax,
            "cashier_id": None if self._is_online else f"{prefix}-C{random.randint(1, 8)}",
            "register_id": None if self._is_online else f"{prefix}-R{random.randint(1, 4)}",
            "receipt_number": f"{prefix}-{self._receipts:07}",
            "notes": notes,
            "created_at": moment,
        }
        if kind == "sale":
            self._recent.append((receipt, lines[0]))
        return receipt, [
            {"item_id": new_id(random, moment), "transaction_id": key, **line, "created_at": moment} for line in lines
        ]

    def _pick_customer(self, moment: datetime) -> str | None:
        members = bisect(self._joined, moment.date())
        if not members or (not self._is_online and self._random.random() < 0.12):
            return None  # a passer-by
        return self._customers[bisect(self._visits, self._random.randrange(self._visits[members])) - 1]

    def _fill_basket(self, moment: datetime) -> list[Row]:
        random = self._random
        size = random.choices([1, 2, 3, 4, 5], [35, 30, 18, 11, 6])[0]
        chosen = random.choices(self._products, cum_weights=self._demand[moment.month], k=size)
        lines = []
        for key, price in {product["product_id"]: product["price"] for product in chosen}.items():
            quantity = random.choices([1, 2, 3], [70, 22, 8])[0] if price < 40 else 1
            discount = money(price * quantity * random.choice(_DISCOUNTS) if random.random() < 0.2 else 0)
            total = price * quantity - discount
            lines.append(
                {
                    "product_id": key,
                    "quantity": quantity,
                    "unit_price": price,
                    "total_price": total,
                    "discount_amount": discount,
                    "tax_amount": money(total * TAX_RATE),
                }
            )
        return lines


def _in_season(product: Row, month: int) -> float:
    peak = _PEAK_MONTHS[product["metadata"]["season"]]
    return 1 if not peak else 2.5 if month in peak else 0.4
