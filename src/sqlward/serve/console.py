"""The web console's files, and the route that tells it who is signed in."""

import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from sqlward import __version__
from sqlward.config.models import Config
from sqlward.errors import NOT_FOUND, Refusal
from sqlward.serve.app import CurrentCaller
from sqlward.serve.viewing import role_names

_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_PLACEHOLDER = re.compile(r"'[^']*'|(?<![:\w]):([^\W\d]\w*)")

router = APIRouter()


class Role(BaseModel):
    name: str
    attributes: list[str]
    """Those that its rules need."""
    callers: dict[str, dict[str, Any]]
    """The attributes of each configured caller who has the role."""


class Identity(BaseModel):
    name: str
    role: str | None
    admin: bool
    read_only: bool
    databases: list[str]
    roles: list[Role]
    """For an admin, the roles to view as."""
    version: str


@router.get("/mcp/v1/me", operation_id="me")
async def describe_caller(request: Request, caller: CurrentCaller) -> Identity:
    """Who the token belongs to, and which databases they see."""
    gateway = request.app.state.gateway
    return Identity(
        name=caller.name,
        role=caller.role,
        admin=caller.admin,
        read_only=caller.read_only,
        databases=[name for name, database in gateway.databases.items() if database.role(caller)],
        roles=[_role(name, gateway.config) for name in role_names(gateway.config)] if caller.admin else [],
        version=__version__,
    )


def _role(name: str, config: Config) -> Role:
    roles = [database.roles[name] for database in config.databases.values() if name in database.roles]
    texts = [text for role in roles for text in (*role.rows.values(), *role.settings.values(), role.db_role or "")]
    attributes = {found for text in texts for found in _PLACEHOLDER.findall(text) if found}
    callers = {who: caller.attributes for who, caller in config.callers.items() if caller.role == name}
    return Role(name=name, attributes=sorted(attributes), callers=callers)


@router.get("/", include_in_schema=False)
async def open_from_root() -> Response:
    return RedirectResponse("console/")  # relative, so that it holds behind a proxy's path prefix


router.add_api_route("/console", open_from_root, include_in_schema=False)


@router.get("/console/vega.js", include_in_schema=False)
async def serve_vega(request: Request) -> Response:
    from sqlward.charts.pages import vega_module

    return _file(request, (await vega_module()).encode(), ".js")


@router.get("/console/{name:path}", include_in_schema=False)
async def serve_file(request: Request, name: str) -> Response:
    name = name or "index.html"
    if (content := _contents().get(name)) is None:
        raise Refusal(NOT_FOUND, "The console has no such file.", "Open /console/.")
    return _file(request, content, PurePath(name).suffix)


def _file(request: Request, content: bytes, suffix: str) -> Response:
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[suffix])


@cache
def _contents() -> dict[str, bytes]:
    """Every file that is served, so that a request's path never reaches the file system."""
    package = files("sqlward")
    folders = {f"{name}/".lstrip("/"): package / "console" / name for name in ("", "css", "explore", "operate", "ui")}
    found = {prefix + file.name: file for prefix, folder in folders.items() for file in folder.iterdir()}
    found |= {name: package / "charts" / "static" / name for name in ("viewer.js", "viewer.css")}
    return {name: file.read_bytes() for name, file in found.items() if PurePath(name).suffix in _MEDIA_TYPES}
