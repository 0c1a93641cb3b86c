"""What every request passes through: the guards, the body's limit, and the count."""

import time
from collections.abc import Awaitable, Callable, Mapping

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recs.errors import RecsError
from recs.serving.access import Access
from recs.serving.messages import MAX_BODY
from recs.serving.metrics import Metrics

Route = Callable[[Request], Awaitable[Response]]

COUNTED_ROUTES = {"/recommend", "/similar", "/health", "/metrics"}
HEADERS = [
    (b"cache-control", b"no-store"),  # answers are personal, and pages carry the token
    (b"x-content-type-options", b"nosniff"),
]


class Gate:
    """Plain ASGI middleware, which costs microseconds.

    It calls the `direct` routes itself: FastAPI's routing and injection of parameters would cost
    as much as the ranking does.
    """

    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, direct: Mapping[str, Route]
    ) -> None:
        self._app, self._access, self._metrics, self._direct = app, access, metrics, direct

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
            app = self._app
            if scope["path"] in self._direct and scope["method"] in ("GET", "POST"):
                app = await self._direct[scope["path"]](Request(scope, receive))
            await app(scope, receive, watched)
        except RecsError as error:
            await JSONResponse({"detail": str(error)}, 422)(scope, receive, watched)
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
