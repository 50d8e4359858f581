"""What Prometheus reads. No label holds a slot or an arm, of which there may be millions."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from estimator.serving import Allocations


class RouteCounts:
    def __init__(self) -> None:
        self.statuses: defaultdict[int, int] = defaultdict(int)
        self.seconds = 0.0


class Metrics(Collector):
    """Only the event loop counts, so plain numbers do the work of the library's locked ones."""

    def __init__(self, allocations: Allocations) -> None:
        self._allocations = allocations
        self._routes: dict[str, RouteCounts] = {}
        self.choices = dict.fromkeys(("served", "unfilled", "unknown_slot"), 0)
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def route(self, name: str) -> RouteCounts:
        return self._routes.setdefault(name, RouteCounts())

    def collect(self) -> Iterator[Metric]:
        def counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
            return CounterMetricFamily(f"estimator_{name}", meaning, labels=labels)

        requests = counter("requests", "Requests answered.", "route", "status")
        seconds = counter("request_seconds", "Time spent answering.", "route")
        choices = counter("choices", "Slots asked for, by what came of it.", "result")
        for route, counts in self._routes.items():
            seconds.add_metric([route], counts.seconds)
            for status, count in counts.statuses.items():
                requests.add_metric([route, str(status)], count)
        for result, count in self.choices.items():
            choices.add_metric([result], count)
        yield from (requests, seconds, choices)
        client = self._allocations
        for name, meaning, level in (
            ("run_id", "The run being served.", client.run_id),
            ("slots", "Slots in that run.", len(client.slots)),
            ("refresh_failing", "1 if the last refresh failed.", client.last_error is not None),
        ):
            yield GaugeMetricFamily(f"estimator_{name}", meaning, value=level)
