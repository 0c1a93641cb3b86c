"""What every request passes through: the guards, the body's limit, and the count."""

import time

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recs.serving.access import Access
from recs.serving.messages import MAX_BODY
from recs.serving.metrics import Metrics

COUNTED_ROUTES = {"/recommend", "/similar", "/health", "/metrics"}
HEADERS = [
    (b"cache-control", b"no-store"),  # answers are personal, and pages carry the token
    (b"x-content-type-options", b"nosniff"),
]


class Gate:
    """Plain ASGI middleware, which costs microseconds."""

    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics) -> None:
        self._app, self._access, self._metrics = app, access, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        try:
            self._access.admit(scope)
            await self._app(scope, receive, watched)
        except HTTPException as error:
            refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            await refusal(scope, receive, watched)
        finally:
            route = scope["path"] if scope["path"] in COUNTED_ROUTES else "other"
            self._metrics.count_request(route, status, time.perf_counter() - started)


async def limited_body(request: Request) -> bytes:
    """The body, refused as soon as its header or its bytes pass the limit."""
    declared = request.headers.get("content-length", "")
    size = 0
    pieces = []
    if not declared.isdecimal() or int(declared) <= MAX_BODY:
        try:
            async for piece in request.stream():
                size += len(piece)
                if size > MAX_BODY:
                    break
                pieces.append(piece)
            else:
                return b"".join(pieces)
        except ClientDisconnect:
            raise HTTPException(400, "body: the connection closed before its end.") from None
    raise HTTPException(413, f"body: at most {MAX_BODY:,} bytes are allowed. Send fewer ids.")
