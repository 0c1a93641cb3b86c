"""Figures for Prometheus. No label holds anything that a request chose."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from recs.results import Recommendation
    from recs.serving.live import Served

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    """Counts are summed over all workers, through files in PROMETHEUS_MULTIPROC_DIR if it is set.

    What is being served is read at the scrape, so a retired version leaves no series behind.
    """

    def __init__(self, current: "Callable[[], Served]") -> None:
        self._current = current
        self._counts = own = CollectorRegistry()
        requests = Counter("recs_requests", "Requests.", ["route", "status"], registry=own)
        seconds = Histogram(
            "recs_request_seconds", "Time to answer.", ["route"], buckets=BUCKETS, registry=own
        )
        items = Counter("recs_items", "Items offered.", ["source"], registry=own)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._from_model, self._from_fallback = items.labels("model"), items.labels("fallback")
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._counts = CollectorRegistry()
            MultiProcessCollector(self._counts)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_items(self, items: "list[Recommendation]") -> None:
        fallback = sum(entry.source == "fallback" for entry in items)
        self._from_model.inc(len(items) - fallback)
        if fallback:
            self._from_fallback.inc(fallback)

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        counts = list(self._counts.collect())
        yield from counts
        offered = {
            sample.labels["source"]: sample.value
            for family in counts
            for sample in family.samples
            if sample.name == "recs_items_total"
        }
        share = offered.get("fallback", 0) / max(sum(offered.values()), 1)
        yield GaugeMetricFamily("recs_fallback_ratio", "Share of fallback since the start.", share)

        served = self._current()
        info = GaugeMetricFamily("recs_model_info", "The version in force.", labels=["version"])
        info.add_metric([served.version], 1)
        yield info
        yield GaugeMetricFamily("recs_model_age_seconds", "Since the fit.", served.model_age())
        if (age := served.data_age()) is not None:
            yield GaugeMetricFamily("recs_data_age_seconds", "Since the last event.", age)
        problems = GaugeMetricFamily("recs_problem", "1 while /health names it.", labels=["part"])
        for part in ("registry", "model", "catalog"):
            problems.add_metric([part], part in served.problems)
        yield problems
