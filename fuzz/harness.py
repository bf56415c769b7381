"""Runs a fuzz target against a real engine, with libFuzzer following the coverage of sqlward's own code."""

import asyncio
import importlib
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import atheris

from tests.support import company

SECRET = "zq7"  # in every row and value that the caller must not see, and in nothing else
MARK_SECRETS = f"""
UPDATE customers SET email = '{SECRET}', note = '{SECRET}';
UPDATE customers SET name = '{SECRET}' WHERE region = 'south';
UPDATE orders SET status = '{SECRET}' WHERE customer_id IN (SELECT id FROM customers WHERE region = 'south');
UPDATE user_regions SET login = '{SECRET}' WHERE region = 'south';
"""
VISITS = """
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, customer_id INTEGER, seen TIMESTAMP, paid DECIMAL(8, 2),
    FOREIGN KEY (customer_id) REFERENCES customers (id)
);
INSERT INTO visits VALUES (1, 1, '2024-03-01 10:00:00', 1.50), (2, 5, '2024-03-09 23:59:59', 2.25);
"""
LONGEST_SECONDS = 3  # of sqlward's own time in one call


class Subject:
    """The company of the property tests, seen by its northern manager."""

    def __init__(self, server):
        from sqlward import Gateway
        from sqlward.config.models import Config

        self.database = server.create_database(company.script(1) + MARK_SECRETS + VISITS)
        role = {**company.ROLE, "tables": [*company.ROLE["tables"], "visits"]}
        settings = {"url": self.database.url, "roles": {"staff": role}, "limits": {"timeout_seconds": 0.5}}
        caller = {"role": "staff", "attributes": company.ATTRIBUTES, "calls_per_minute": 10**9}
        config = {
            "databases": {"db": settings},
            "callers": {"ana": caller},
            "health": {"breaker": {"min_calls": 10**9}},
        }
        self.gateway = Gateway(config=Config.model_validate(config))
        self.run = asyncio.new_event_loop().run_until_complete
        self.calls = self.answered = 0

    def call(self, tool, arguments):
        started = time.thread_time()
        reply = self.run(self.gateway.invoke(tool, arguments, self.gateway.caller("ana")))
        assert time.thread_time() - started < LONGEST_SECONDS, ("hang", arguments)
        assert reply.success or reply.refusal.code != "internal_error", ("crash", arguments)
        assert SECRET not in reply.text or SECRET in str(arguments).lower(), ("leak", arguments)
        self.calls += 1
        self.answered += reply.success
        return reply


def fuzz(target, seeds, mutate):
    """The command line is an engine's name and a number of seconds. `seeds` gives texts, from the engine's name."""
    engine, seconds = sys.argv[1], int(sys.argv[2])
    with ExitStack() as stack:
        stack.enter_context(atheris.instrument_imports(include=["sqlward"]))  # much is imported on first use
        server = stack.enter_context(closing(importlib.import_module(f"tests.support.servers.{engine}").Server()))
        state, corpus = (stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2))
        os.environ["XDG_STATE_HOME"] = state
        subject = Subject(server)
        for number, seed in enumerate(seeds(engine)):
            Path(corpus, str(number)).write_text(seed, "utf-8")
        until = time.monotonic() + seconds

        def end(status, outcome):
            print(f"{engine}: {subject.calls:,} calls, {subject.answered:,} answered: {outcome}", flush=True)
            stack.close()
            os._exit(status)  # libFuzzer never returns, and takes any other exit for a crash

        def one(data):
            try:
                target(subject, data.decode(errors="surrogateescape"))
            except AssertionError as fault:
                end(1, fault)
            if time.monotonic() > until:
                end(0, "no fault")

        options = ["-max_len=1500", "-timeout=60", "-verbosity=0"]
        atheris.Setup([sys.argv[0], corpus, *options], one, custom_mutator=mutate)
        atheris.Fuzz()
