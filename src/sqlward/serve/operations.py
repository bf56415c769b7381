"""The routes by which a server is watched and operated: probes, metrics and the administrator's views."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from sqlward.errors import FORBIDDEN, UNKNOWN_DATABASE, Refusal
from sqlward.gateway import Gateway
from sqlward.health import reports
from sqlward.health.readiness import Readiness
from sqlward.road import Database
from sqlward.serve.app import CurrentCaller
from sqlward.tools.params import choices_hint, shown

Records = dict[str, list[dict[str, Any]]]
Limit = Annotated[int, Query(ge=1, le=200)]

router = APIRouter(tags=["operations"])


class Reset(BaseModel):
    """Which breakers. Whatever is left out stands for all."""

    model_config = ConfigDict(extra="forbid")

    database: str | None = None
    target: str | None = None


async def _for_admin(request: Request, caller: CurrentCaller) -> Gateway:
    if not caller.admin:
        raise Refusal(FORBIDDEN, "This route is for administrators.", "Call it as a caller with `admin: true`.")
    gateway: Gateway = request.app.state.gateway
    return gateway


Administered = Annotated[Gateway, Depends(_for_admin)]


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """The process answers. No token is needed."""
    return {"status": "alive"}


@router.get("/readyz", responses={503: {"description": "It is stopping, or no database answers."}})
async def readiness(request: Request) -> JSONResponse:
    """Calls can be served. No token is needed."""
    gateway: Gateway = request.app.state.gateway
    if getattr(request.app.state, "draining", False):
        return JSONResponse({"status": "stopping"}, 503)
    up = await gateway.deployment.kept.get(Readiness, Readiness).check(gateway.databases.values())
    status = "ready" if all(up) else "degraded" if any(up) else "unavailable"
    return JSONResponse({"status": status}, 503 if status == "unavailable" else 200)


@router.get("/metrics", response_class=Response)
async def metrics(gateway: Administered) -> Response:
    """For Prometheus, summed over all workers."""
    from sqlward.health.metrics import MEDIA_TYPE, exposition

    return Response(await exposition(gateway.deployment.monitor), media_type=MEDIA_TYPE)


@router.get("/admin/calls")
async def recent_calls(
    gateway: Administered, decision: Literal["allowed", "refused", "cancelled"] | None = None, limit: Limit = 50
) -> Records:
    """The latest calls, and why any was refused."""
    return {"calls": await reports.calls(gateway.deployment.monitor, decision, limit)}


@router.get("/admin/tools")
async def tool_statistics(gateway: Administered) -> Records:
    """Calls, errors and time, by tool."""
    return {"tools": await reports.tools(gateway.deployment.monitor)}


@router.get("/admin/fingerprints")
async def fingerprints(gateway: Administered, limit: Limit = 20) -> Records:
    """The worst shapes of statement, each with its index advice."""
    found = await reports.fingerprints(gateway.deployment.monitor, limit)
    return {"fingerprints": await reports.with_advice(found, gateway.databases)}


@router.get("/admin/advice")
async def index_advice(gateway: Administered, database: str | None = None) -> Records:
    """Indexes that would serve what has been slow or refused."""
    return {"advice": await reports.advice(_databases(gateway, database))}


@router.get("/admin/health")
async def database_health(gateway: Administered, database: str | None = None) -> Records:
    """Each database's queue, connections, long transactions, cache hits and indexes."""
    return {"databases": await reports.health(gateway.deployment.monitor, _databases(gateway, database))}


@router.get("/admin/breakers")
async def breakers(gateway: Administered) -> Records:
    """The circuit breaker of every target that has been called."""
    return {"breakers": await reports.breakers(gateway.deployment.monitor)}


@router.post("/admin/breakers/reset")
async def reset_breakers(gateway: Administered, caller: CurrentCaller, which: Reset | None = None) -> dict[str, int]:
    """Close breakers, and say how many were open."""
    chosen, monitor = which or Reset(), gateway.deployment.monitor
    _databases(gateway, chosen.database)
    count = await gateway.perform(
        "reset_circuit_breaker",
        "administrative",
        caller,
        lambda _: reports.reset_breakers(monitor, chosen.database, chosen.target),
    )
    return {"reset": count}


def _databases(gateway: Gateway, name: str | None) -> list[Database]:
    if name is not None and name not in gateway.databases:
        raise Refusal(UNKNOWN_DATABASE, f"There is no database {shown(name)}.", choices_hint(name, gateway.databases))
    return [database for database in gateway.databases.values() if name in (None, database.name)]
