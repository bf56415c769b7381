"""A small shop with NULLs, ties and rows without relatives, both as Python values and as a database."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

SCHEMA = """
CREATE TABLE customers (
    id integer PRIMARY KEY, name varchar(40) NOT NULL, region varchar(10), credit decimal(10,2),
    vip boolean, joined date);
CREATE TABLE orders (
    id integer PRIMARY KEY, customer_id integer, status varchar(10), amount decimal(10,2), quantity integer,
    placed_at timestamp, FOREIGN KEY (customer_id) REFERENCES customers (id));
CREATE TABLE parcels (
    id integer PRIMARY KEY, order_id integer NOT NULL, grams integer, FOREIGN KEY (order_id) REFERENCES orders (id));
CREATE TABLE reviews (
    id integer PRIMARY KEY, customer_id integer, stars integer, FOREIGN KEY (customer_id) REFERENCES customers (id));
"""
REGIONS = ["east", "north", "west"]
STATUSES = ["new", "paid", "sent"]


def _rows():
    random = Random(7)

    def maybe(value):
        return None if random.random() < 0.12 else value

    def moment():
        day = datetime(2023, 12, 25) + timedelta(days=random.randrange(110))
        return day + timedelta(seconds=random.choice([0, 86_399, random.randrange(86_400)]))

    def money():
        return Decimal(random.choice([10, 20, 30, random.randrange(-500, 90_000)])) / 100

    customers = [
        {"id": id, "name": f"c{random.randrange(15):02}", "region": maybe(random.choice(REGIONS))}
        | {"credit": maybe(money()), "vip": maybe(random.random() < 0.4), "joined": maybe(moment().date())}
        for id in range(1, 21)
    ]
    orders = [
        {"id": id, "customer_id": maybe(random.randint(1, 16)), "status": maybe(random.choice(STATUSES))}
        | {"amount": maybe(money()), "quantity": maybe(random.randint(1, 5)), "placed_at": maybe(moment())}
        for id in range(1, 121)
    ]
    parcels = [
        {"id": id, "order_id": random.randint(1, 90), "grams": maybe(random.randrange(9))} for id in range(1, 101)
    ]
    reviews = [{"id": id, "customer_id": random.randint(5, 18), "stars": random.randint(1, 5)} for id in range(1, 31)]
    return {"customers": customers, "orders": orders, "parcels": parcels, "reviews": reviews}


ROWS = _rows()


def _literal(value):
    if isinstance(value, date):
        return f"CAST('{value}' AS {'timestamp' if isinstance(value, datetime) else 'date'})"
    return "NULL" if value is None else f"'{value}'" if isinstance(value, str) else str(value)


def _as_people_store_it(value, id):
    if not isinstance(value, date):
        return _literal(value)
    if not isinstance(value, datetime):
        return f"'{[value, f'{value} 00:00:00', format(value, '%Y/%m/%d')][id % 3]}'"
    epoch = (value - datetime(1970, 1, 1)) // timedelta(seconds=1)
    abroad = f"{(value + timedelta(hours=9)).isoformat()}+09:00"
    spellings = [str(value), value.isoformat(), f"{value.isoformat()}Z", abroad, epoch, f"{value:%Y/%m/%d %H:%M:%S}"]
    return repr(spellings[id % len(spellings)])


def build(server):
    database = server.create_database()
    run = database.execute if database.engine == "sqlite" else database.define  # translation would make decimals REAL
    spell = _as_people_store_it if database.engine == "sqlite" else lambda value, _: _literal(value)
    run(SCHEMA)
    for table, rows in ROWS.items():
        values = ", ".join(f"({', '.join(spell(value, row['id']) for value in row.values())})" for row in rows)
        run(f"INSERT INTO {table} VALUES {values};")
    return database
