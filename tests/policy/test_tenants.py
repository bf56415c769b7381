"""Many tenants at once on a small pool."""

import asyncio
import random
from collections import Counter

import pytest

from sqlward import Gateway
from sqlward.config.models import Config

TENANTS, CALLS_EACH = 50, 200
SCRIPT = f"""
CREATE TABLE ruled AS SELECT n AS id, n % {TENANTS} AS tenant FROM generate_series(1, 1000) n;
CREATE TABLE secured AS TABLE ruled;
ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON secured USING (tenant = current_setting('app.tenant')::int);
DO $$ BEGIN CREATE ROLE tenant_reader; EXCEPTION WHEN duplicate_object THEN END $$;
GRANT SELECT ON ruled, secured TO tenant_reader;
"""


def config(url, version):
    role = {"rows": {"ruled": "tenant = :tenant"}, "settings": {"app.tenant": ":tenant"}, "db_role": "tenant_reader"}
    callers = {f"t{n}": {"role": "tenant", "attributes": {"tenant": n}} for n in range(TENANTS)}
    # A new description keeps the pool; a new time zone replaces it.
    database = {"url": url, "description": str(version), "time_zone": ["UTC", "Asia/Tokyo"][version // 3 % 2]}
    return Config.model_validate({"databases": {"db": {**database, "roles": {"tenant": role}}}, "callers": callers})


@pytest.mark.anyio
async def test_no_row_crosses_over(postgres):
    url = postgres.create_database(SCRIPT).url
    outcomes = Counter()

    async def tenant(gateway, number):
        rng = random.Random(number)
        for _ in range(CALLS_EACH):
            sql = f"SELECT tenant FROM {rng.choice(['ruled', 'secured'])} WHERE id > {rng.randrange(900)}"
            call = asyncio.ensure_future(gateway.invoke("execute_sql", {"sql": sql}, gateway.caller(f"t{number}")))
            if rng.random() < 0.1:
                await asyncio.wait([call], timeout=rng.random() / 25)
                call.cancel()
            try:
                assert {row["tenant"] for row in (await call).data} == {number}
                outcomes["answered"] += 1
            except asyncio.CancelledError:
                outcomes["cancelled"] += 1

    async def reload(gateway):
        while True:
            await asyncio.sleep(0.2)
            outcomes["reloads"] += 1
            await gateway.reload(config(url, outcomes["reloads"]))

    async with Gateway(config=config(url, 0)) as gateway:
        reloading = asyncio.ensure_future(reload(gateway))
        await asyncio.gather(*(tenant(gateway, number) for number in range(TENANTS)))
        assert not reloading.done()
        reloading.cancel()
    assert outcomes["answered"] + outcomes["cancelled"] == TENANTS * CALLS_EACH
    assert outcomes["cancelled"]
    assert outcomes["reloads"]
