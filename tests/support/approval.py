"""The guard's and the policy's verdict alone, with no statement sent."""

from sqlward.errors import Refusal
from sqlward.road import Trace
from sqlward.stages import Statement


async def verdict(gateway, sql, caller=None):
    """The `Prepared` statement, or the `Refusal`."""
    [database] = gateway.databases.values()
    try:
        return await gateway._home.run(database.prepare(gateway.caller(caller), Statement(sql), Trace()))
    except Refusal as refusal:
        return refusal
