"""What Prometheus reads. No label holds a slot or an arm, of which there may be millions."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from estimator.serving import Allocations


class Metrics(Collector):
    """Only the event loop counts, so plain numbers do the work of the library's locked ones."""

    def __init__(self, allocations: Allocations) -> None:
        self._allocations = allocations
        self.requests: Counter[tuple[str, int]] = Counter()
        self.seconds: dict[str, float] = {}
        self.choices = dict.fromkeys(("served", "unfilled", "unknown_slot"), 0)
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        for name, meaning, labels, values in (
            ("requests", "Requests answered.", ["route", "status"], self.requests),
            ("request_seconds", "Time spent answering.", ["route"], self.seconds),
            ("choices", "Slots asked for, by what came of it.", ["result"], self.choices),
        ):
            family = CounterMetricFamily(f"estimator_{name}", meaning, labels=labels)
            for key, value in values.items():
                family.add_metric(list(map(str, key if isinstance(key, tuple) else [key])), value)
            yield family
        client = self._allocations
        for name, meaning, level in (
            ("run_id", "The run being served.", client.run_id),
            ("slots", "Slots in that run.", len(client.slots)),
            ("refresh_failing", "1 if the last refresh failed.", client.last_error is not None),
        ):
            yield GaugeMetricFamily(f"estimator_{name}", meaning, value=level)
