"""Health and Prometheus metrics."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cladon.protocol.status import Phase
from cladon.server.coordinator import Coordinator
from cladon.server.database import StoreError
from cladon.server.http.door import respond
from cladon.server.http.routing import COORDINATOR, route
from cladon.server.store import Store

_PROCESS = ProcessCollector(registry=None)


@route("GET", "/healthz", dict[str, str | list[str]])
async def health(request: web.Request) -> web.Response:
    """Needs no token. 503 while the coordinator stops, or while its store takes no writes."""
    coordinator, store = request.app[COORDINATOR], request.app[COORDINATOR].store
    if store.trouble:
        with suppress(StoreError):
            await store.call(Store.try_writing)
    state = "stopping" if coordinator.stopping else "ok"
    state = f"store {store.trouble}" if store.trouble else state
    causes = {wait["cause"] for study in coordinator.live.values() for wait in study.waits()}
    answer = {"status": state} | ({"waiting": sorted(causes)} if causes else {})
    return respond(answer, status=200 if state == "ok" else 503)


@route("GET", "/metrics", "text/plain")
async def metrics(request: web.Request) -> web.Response:
    """Metrics for Prometheus."""
    text = generate_latest(_Metrics(request.app[COORDINATOR]))
    return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})


class _Metrics(Collector):
    """No label names a study or a worker, so the number of series stays fixed."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator

    def collect(self) -> Iterator[Metric]:
        dispatcher = self._coordinator.dispatcher
        counts: Counter[Phase] = Counter()
        for study in self._coordinator.studies():
            counts.update(study["counts"])
        runs = GaugeMetricFamily("cladon_runs", "Runs, by status", labels=["status"])
        for phase in get_args(Phase):
            runs.add_metric([phase], counts[phase])
        yield runs

        workers = dispatcher.workers()
        oldest = max((worker["oldest_seconds"] or 0 for worker in workers), default=0)
        evaluations = dispatcher.scheduler.replies.evaluations
        queued = sum(order.queued_rows for order in dispatcher.scheduler.orders)
        trouble = self._coordinator.store.trouble
        for name, meaning, value in (
            ("workers", "Connected workers", len(workers)),
            ("worker_processes", "Their processes", sum(w["processes"] for w in workers)),
            ("busy_processes", "Processes that hold a lease", sum(w["busy"] for w in workers)),
            ("queued_evaluations", "Genomes that wait for a worker", queued),
            ("oldest_lease_seconds", "The age of the oldest open lease", oldest),
            ("store_unwritable", "1 while the store takes no writes", bool(trouble)),
        ):
            yield GaugeMetricFamily(f"cladon_{name}", meaning, value)
        for name, meaning, value in (
            ("evaluations", "Evaluations that gave a result", evaluations),
            ("jobs", "Batches sent to workers", dispatcher.counts["jobs"]),
            ("workers_left", "Workers that left or were lost", dispatcher.counts["left"]),
            ("malformed_messages", "Messages that were dropped", dispatcher.counts["malformed"]),
        ):
            yield CounterMetricFamily(f"cladon_{name}", meaning, value)
        seconds = CounterMetricFamily("cladon_worker_seconds", "Workers' time", labels=["kind"])
        for kind, value in dispatcher.scheduler.seconds.items():
            seconds.add_metric([kind], value)
        yield seconds
        yield from _PROCESS.collect()
