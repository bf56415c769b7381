"""A small company for the console to show, and a stand-in for the language model."""

import json
import random
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.serving import SQLWARD, HttpServer, write_config

MARKUP = "<img src=x onerror=alert(1)>"
ODD_TEXTS = [MARKUP, "=1+1", " @SUM(A1)", "-5", "-x", "＝1", 'a,"b"', "two\nlines", "华东", "", None]
SALES = 3_000

_SCHEMA = f"""
CREATE TABLE customers (id integer PRIMARY KEY, name text, tier text, email text);
CREATE TABLE sales (
    id integer PRIMARY KEY, region text, product_line text, amount numeric(10, 2), sold_on date,
    customer_id integer REFERENCES customers
);
CREATE TABLE remarks (id integer PRIMARY KEY, "{MARKUP}" text);
CREATE TABLE events (id integer PRIMARY KEY, device integer, reading real);
CREATE VIEW slow AS WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT n FROM t;
"""
_PACK = {
    "version": 1,
    "tools": {
        "largest_sales": {
            "description": "The largest sales of a region.",
            "parameters": {
                "region": {"required": True, "choices": ["华东", "华北", "华南"]},
                "most": {"type": "integer", "default": 5, "description": "How many"},
            },
            "sql": "SELECT id, region, amount FROM sales WHERE region = :region ORDER BY amount DESC LIMIT :most",
        }
    },
}
_MANAGER = {
    "tables": ["sales", "customers"],
    "rows": {"sales": "region = :region"},
    "mask": {"customers.email": "redact"},
    "write": ["sales"],
}
_CALLERS = {
    "root": {"role": "director", "admin": True, "token": "root-token"},
    "ana": {"role": "manager", "attributes": {"region": "华东"}, "token": "ana-token"},
    "bo": {"role": "clerk", "token": "bo-token"},
}


def build_database(path):
    chance = random.Random(1)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        customers = [(n, f"Customer {n}", ["gold", "silver"][n % 2], f"c{n}@example.com") for n in range(40)]
        database.executemany("INSERT INTO customers VALUES (?, ?, ?, ?)", customers)
        for number in range(1, SALES + 1):
            [region] = chance.choices(["华东", "华北", "华南"], [5, 3, 2])
            day = date(2024, 1, 1) + timedelta(int(chance.triangular(0, 366, 366)))
            line, amount = chance.choice(["Laptops", "Phones", "Audio"]), chance.randrange(2_000, 90_000) / 100
            row = number, region, line, amount, str(day), chance.randrange(40)
            database.execute("INSERT INTO sales VALUES (?, ?, ?, ?, ?, ?)", row)
        database.executemany("INSERT INTO remarks VALUES (?, ?)", enumerate(ODD_TEXTS))
        database.executemany("INSERT INTO events VALUES (?, ?, ?)", [(n, n % 9_999, n / 7) for n in range(100_000)])
        database.execute("ANALYZE")
    return path


@contextmanager
def company(folder, **sections):
    roles = {"director": {"write": ["sales"]}, "manager": _MANAGER, "clerk": {"sql": False, "tables": ["sales"]}}
    shop = {"url": str(build_database(folder / "shop.db")), "roles": roles, "limits": {"scan_rows": 50_000}}
    settings = {
        "databases": {"shop": shop},
        "callers": _CALLERS,
        "packs": [str(write_config(folder / "pack.yaml", _PACK))],
        "state_dir": str(folder / "state"),
        "audit": {"path": str(folder / "audit.jsonl")},
        "health": {"breaker": {"min_calls": 2, "retry_seconds": 600}},
    }
    config = write_config(folder / "sqlward.yaml", settings | sections)
    subprocess.run([*SQLWARD, "journal", "init", "--config", config], check=True, capture_output=True)
    with HttpServer("--config", config) as server:
        server.folder = folder
        yield server


@contextmanager
def scripted_model():
    """An OpenAI-compatible endpoint with answers from a list. Yields its URL, that list, and the prompts."""
    answers, prompts = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            prompts.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]["content"])
            message = {"role": "assistant", "content": json.dumps(answers.pop(0))}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", answers, prompts
        finally:
            server.shutdown()
