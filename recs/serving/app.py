"""The routes of the API."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response

from recs import __version__
from recs.errors import RecsError
from recs.serving import page
from recs.serving.access import Access
from recs.serving.gate import Gate, limited_body
from recs.serving.lists import Lane, Lists
from recs.serving.live import Served
from recs.serving.messages import Answer, ListQuestion, RecommendQuestion, Refusal, SimilarQuestion
from recs.serving.metrics import CONTENT_TYPE, Metrics

LIGHT_BYTES = 16_384  # a longer body is parsed off the event loop


def create_app(current: Callable[[], Served], access: Access) -> FastAPI:
    """The app. `current` is called for each request, and must return at once."""
    app = FastAPI(
        title="recs",
        version=__version__,
        summary="Recommendations with reasons. Call this from a backend, never from a browser.",
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "Refused"}},
        # Traces would carry URLs, and so users' ids, to wherever the environment points.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics, lane = Metrics(current), Lane()
    lists = Lists(current, metrics, lane)

    async def parsed[Q: ListQuestion](kind: type[Q], request: Request) -> Q:
        query = request.scope["query_string"]
        if request.method == "GET":
            asked = kind.from_query(query)
            asked.split_commas(current().model.items)
            return asked
        if query:
            raise RecsError("query: a POST takes its fields in the body, not in the URL.")
        body = await limited_body(request)
        if len(body) > LIGHT_BYTES:
            return await lane.run(kind.from_json, body)
        return kind.from_json(body)

    async def recommend(request: Request) -> Response:
        """The best items for a stored user, for a visit's history, or for both."""
        asked = await parsed(RecommendQuestion, request)
        if asked.explain and asked.user is not None:
            access.demand_token(request.scope, "explain: a stored user's reasons need the token")
        return Response(await lists.recommend(asked), media_type="application/json")

    async def similar(request: Request) -> Response:
        """The items most like one item."""
        asked = await parsed(SimilarQuestion, request)
        return Response(await lists.similar(asked), media_type="application/json")

    _add_list_route(app, "/recommend", recommend, RecommendQuestion)
    _add_list_route(app, "/similar", similar, SimilarQuestion)
    direct = {"/recommend": recommend, "/similar": similar}
    app.add_middleware(Gate, access=access, metrics=metrics, direct=direct)

    @app.get("/health")
    async def health(request: Request) -> dict[str, Any]:
        """200 whenever lists are served. `degraded` means that something newer could not be."""
        served = current()
        status = {"status": "degraded" if served.problems else "ok"}
        if access.is_guarded() and not access.has_token(request.scope):
            return status
        return status | {
            "version": served.version,
            "model": served.model.settings.to_dict()["model"],
            "users": len(served.model.users),
            "items": len(served.model.items),
            "available_items": int(served.shelf.available.sum()),
            "model_age_seconds": served.model_age(),
            "data_age_seconds": served.data_age(),
            "problems": dict(served.problems),
        }

    app.head("/health", include_in_schema=False)(health)

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def prometheus() -> Response:
        """Requests, latency, the share of fallback, and the model's version and age."""
        return Response(metrics.text(), media_type=CONTENT_TYPE)

    page.add_routes(app, current, access)
    _declare_token(app)
    return app


def _add_list_route[Q: ListQuestion](
    app: FastAPI, path: str, answer: Callable[..., Any], kind: type[Q]
) -> None:
    """Describe a route that parses its own arguments and writes its own JSON."""
    for method, arguments in [("POST", kind.as_body()), ("GET", kind.as_parameters())]:
        app.add_api_route(
            path,
            answer,
            methods=[method],
            responses={200: {"model": Answer, "description": "The list"}},
            openapi_extra=arguments,
        )


def _declare_token(app: FastAPI) -> None:
    """Give the OpenAPI page its Authorize button."""
    describe = app.openapi

    def with_token() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{}, {"token": []}]
        return schema

    app.openapi = with_token  # type: ignore[method-assign]
