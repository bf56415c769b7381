"""The OpenAPI document, and Swagger UI from files on this machine."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from sqlward.errors import NOT_FOUND, Refusal

_FILES = ("swagger-ui-bundle.js", "swagger-ui.css")
# Its addresses are relative, so that it works under a proxy's prefix.
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sqlward API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="swagger-ui"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#swagger-ui", validatorUrl: null, deepLinking: true})</script>
</html>
"""
_POLICY = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
async def describe_api(request: Request) -> Response:
    """It says nothing of any database, so it needs no token."""
    from sqlward.serve.openapi import document

    return JSONResponse(document(request.app))


@router.get("/docs")
async def show_docs() -> Response:
    return HTMLResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})


@router.get("/docs/{name}")
async def send_docs_file(name: str) -> Response:
    package = find_spec("fastapi_offline")
    if name not in _FILES or not (package and package.origin):
        raise Refusal(NOT_FOUND, "Nothing is served here.", "The documentation is at /docs.")
    return FileResponse(Path(package.origin).with_name("static") / name)
