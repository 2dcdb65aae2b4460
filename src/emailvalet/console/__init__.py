"""Serves the console: static files that use only the public REST API."""

from hashlib import sha256
from importlib.resources import files

from fastapi import APIRouter, Request, Response

# Not `mimetypes`, which asks the host: browsers refuse a module that has the wrong type.
TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",  # so a form can't put a token in a URL, even if the scripts fail
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # with no policy allowed, no string can become markup
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",  # ask each time, so that an upgrade never mixes old files with new
}


def add(routes: APIRouter) -> None:
    """Each file has a route of its own, so no part of a request ever names a path on disk."""
    for file in (files(__name__) / "static").iterdir():
        if media_type := TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/console/{file.name}"
            _offer(routes, path, file.read_bytes(), media_type)


def _offer(routes: APIRouter, path: str, content: bytes, media_type: str) -> None:
    tag = f'"{sha256(content).hexdigest()[:16]}"'
    headers = {**HEADERS, "ETag": tag}

    @routes.api_route(path, methods=["GET", "HEAD"], include_in_schema=False)
    async def static_file(request: Request) -> Response:
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(content, headers=headers, media_type=media_type)
