"""The two pages, and the look-ups that the first of them needs. Neither loads from outside."""

import hashlib
from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pyarrow.compute as pc
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from recs.serving.access import Access
from recs.serving.live import Served
from recs.serving.messages import HistoryQuestion, SearchQuestion

SWAGGER_FILES = {
    "swagger-ui-bundle.js": "text/javascript",
    "swagger-ui.css": "text/css",
    "favicon.png": "image/png",
}
POLICY = (
    "default-src 'none'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; script-src {}; style-src {}"
)


def add_routes(app: FastAPI, current: Callable[[], Served], access: Access) -> None:
    """None of these routes is async, so FastAPI runs them in threads."""

    @app.get("/", include_in_schema=False)
    def home() -> Response:
        # One document, so that a guarded server needs the token in one URL only.
        html, script, style = (
            (files(__name__) / name).read_text("utf-8")
            for name in ("index.html", "page.js", "page.css")
        )
        html = html.replace("<style></style>", f"<style>{style}</style>")
        html = html.replace("<script></script>", f"<script>{script}</script>")
        return HTMLResponse(html, headers=_headers(_hashed(script), _hashed(style)))

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> Response:
        query = f"?{urlencode({'token': access.token})}" if access.has_token(request.scope) else ""
        script, style, icon = (f"docs/{name}{query}" for name in SWAGGER_FILES)
        response = get_swagger_ui_html(
            openapi_url=f"openapi.json{query}",
            title="recs API",
            swagger_js_url=script,
            swagger_css_url=style,
            swagger_favicon_url=icon,
        )
        response.headers.update(_headers("'self' 'unsafe-inline'", "'self' 'unsafe-inline'"))
        return response

    @app.get("/docs/{name}", include_in_schema=False)
    def swagger_file(name: str) -> Response:
        if name not in SWAGGER_FILES:
            raise HTTPException(404)
        content = (files("fastapi_offline") / "static" / name).read_bytes()
        return Response(content, media_type=SWAGGER_FILES[name])

    @app.get("/items", openapi_extra=SearchQuestion.as_parameters())
    def items(request: Request) -> dict[str, Any]:
        """Search the model's items by id and title. Also lists the values to filter on."""
        asked, served = SearchQuestion.from_query(request.scope["query_string"]), current()
        found = served.shelf.search(asked.q, asked.n)
        return {"items": _titled(served, found), "filters": served.shelf.choices}

    @app.get("/users", openapi_extra=SearchQuestion.as_parameters())
    def users(request: Request) -> dict[str, Any]:
        """Stored users whose id starts with `q`. Needs the token."""
        access.demand_token(request.scope, "The list of users needs the token")
        asked, ids = SearchQuestion.from_query(request.scope["query_string"]), current().model.users
        found = pc.starts_with(ids.to_arrow(), asked.q).to_numpy(zero_copy_only=False)
        return {"users": [ids[code] for code in np.flatnonzero(found)[: asked.n]]}

    @app.get("/history", openapi_extra=HistoryQuestion.as_parameters())
    def history(request: Request) -> dict[str, Any]:
        """A stored user's latest items, oldest first. Needs the token."""
        access.demand_token(request.scope, "A stored history needs the token")
        asked, served = HistoryQuestion.from_query(request.scope["query_string"]), current()
        stored = served.model.history(asked.user)
        return {"length": len(stored), "items": _titled(served, stored[-asked.n :])}


def _titled(served: Served, items: list[str]) -> list[dict[str, Any]]:
    return [{"item": item, "title": served.shelf.title(item)} for item in items]


def _hashed(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _headers(scripts: str, styles: str) -> dict[str, str]:
    policy = POLICY.format(scripts, styles)
    return {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
