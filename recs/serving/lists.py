"""Answering for lists: light requests at once, and heavy ones aside, so that none is held up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from orjson import dumps
from starlette.exceptions import HTTPException

from recs.data.ids import UNKNOWN
from recs.errors import RecsError
from recs.recommender import Recommender
from recs.results import Recommendation
from recs.serving.answers import answer
from recs.serving.live import Served
from recs.serving.messages import MAX_REASONS, ListQuestion, RecommendQuestion, SimilarQuestion
from recs.serving.metrics import Metrics

# Handing a request to a thread costs about as much as a usual one does. So the event loop does
# the work itself, up to about two milliseconds of it, counted here in ids and reasons handled.
LIGHT_WORK = 2_000
WORK_PER_STEP = 4  # a history item's neighbours cost more than an id's look-up
THREADS = 4
MAX_WAITING = 256


class Lane:
    """A few threads for slow work, with a bounded queue. Use it from the event loop."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, thread_name_prefix="heavy")
        self._waiting = 0

    async def run[T](self, job: Callable[..., T], *arguments: Any) -> T:
        if self._waiting >= MAX_WAITING:
            raise HTTPException(
                429, "Too many heavy requests are waiting. Try again.", {"Retry-After": "1"}
            )
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, job, *arguments)
        finally:
            self._waiting -= 1


class Lists:
    """Turns a question into the bytes of its answer, wholly from one `Served`."""

    def __init__(self, current: Callable[[], Served], metrics: Metrics, lane: Lane) -> None:
        self._current, self._metrics, self._lane = current, metrics, lane

    async def recommend(self, asked: RecommendQuestion) -> bytes:
        served = self._current()
        steps = asked.history_length()
        if asked.user is not None:
            steps += _stored_length(served.model, asked.user)
        reasons = asked.n * steps if asked.explain else 0
        # A stored history is not the caller's to shorten, so a list of the usual length passes.
        if reasons > MAX_REASONS and asked.n > 10:
            raise RecsError(
                f"n: with explain, n times the history's length may be at most {MAX_REASONS:,}. "
                f"Ask for {max(10, MAX_REASONS // steps)} items or fewer."
            )

        def find() -> list[Recommendation]:
            return served.model.recommend(
                user=asked.user,
                history=asked.history,
                n=asked.n,
                explain=asked.explain,
                exclude=asked.exclude,
                allow=served.shelf.allowed(asked.where, asked.allow),
                repeats=asked.repeats,
            )

        return await self._answer(served, asked, find, WORK_PER_STEP * steps + reasons)

    async def similar(self, asked: SimilarQuestion) -> bytes:
        served = self._current()

        def find() -> list[Recommendation]:
            allow = served.shelf.allowed(asked.where, asked.allow, asked.exclude)
            return served.model.similar(asked.item, n=asked.n, allow=allow)

        return await self._answer(served, asked, find, 0)

    async def _answer(
        self,
        served: Served,
        asked: ListQuestion,
        find: Callable[[], list[Recommendation]],
        work: int,
    ) -> bytes:
        work += 2 * asked.n + asked.listed()
        if work <= LIGHT_WORK and (not asked.where or served.shelf.remembers(asked.where)):
            found = find()
            self._metrics.count_items(found)
            return dumps(answer(served.model, served.version, found, served.shelf))
        return await self._lane.run(self._piecewise, served, find)

    def _piecewise(self, served: Served, find: Callable[[], list[Recommendation]]) -> bytes:
        """The same JSON an item at a time, since one large `dumps` would keep the GIL."""
        found = find()
        self._metrics.count_items(found)
        pieces = [
            dumps(answer(served.model, served.version, [entry], served.shelf)["items"][0])
            for entry in found
        ]
        return b'{"version":%b,"items":[%b]}' % (dumps(served.version), b",".join(pieces))


def _stored_length(model: Recommender, user: str) -> int:
    code, starts = model.users.code(user), model.histories.indptr
    return 0 if code == UNKNOWN else starts.item(code + 1) - starts.item(code)
