"""Prometheus metrics. Each worker counts in a mapped file, and any worker reports the sum of all."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Summary,
    generate_latest,
    multiprocess,
    values,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from classmark.mappings.binding.shapes import ShapeStatus

_SHAPE_FIGURES = {
    "kept": "Share of the plain top 10 that a shape's plan keeps.",
    "speed": "Plain time over the time of a shape's plan.",
    "compared": "Searches of a shape that were run both ways.",
}
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, directory: Path) -> None:
        # The library reads its mode from the environment when imported, which is before we have a directory.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(directory)
        values.ValueClass = values.MultiProcessValue()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"classmark_{name}", meaning, labels, registry=None)

        seconds = Histogram(
            "classmark_request_seconds", "Time to a reply, the cluster's included.", ["kind"],
            buckets=_SECONDS, registry=None,
        )  # fmt: skip
        # Each is called with its label values. Finding a labelled series is slow enough to be worth caching.
        self.seconds = cache(seconds.labels)
        self.requests = cache(counter("requests", "Requests answered.", "kind", "code").labels)
        self.documents = cache(counter("documents", "Documents annotated on their way in.", "status").labels)
        self.searches = cache(counter("searches", "Searches, by how they were run.", "outcome").labels)
        self.faults = cache(counter("faults", "Writes and searches that went on without us.", "cause").labels)
        share = Summary("classmark_route_share", "Share of the index on a route.", ["mode"], registry=None)
        self.share = cache(share.labels)
        self.kept = Summary(
            "classmark_shadow_kept", "Share of the top 10 that routing would keep.", registry=None
        )

    def report(self, shapes: Mapping[tuple[str, str], ShapeStatus]) -> bytes:
        """`shapes` are by opaque ids of their index and themselves, since anyone may read the metrics."""
        return generate_latest(self._registry) + generate_latest(_ShapeGauges(shapes))


class _ShapeGauges(Collector):
    def __init__(self, shapes: Mapping[tuple[str, str], ShapeStatus]) -> None:
        self._shapes = shapes

    def collect(self) -> Iterator[GaugeMetricFamily]:
        labels = ["index", "shape", "state", "plan"]
        states = GaugeMetricFamily("classmark_shape_state", "1 for a search shape's state.", labels=labels)
        for name, shape in self._shapes.items():
            states.add_metric([*name, shape.state, shape.plan or ""], 1)
        yield states
        for figure, meaning in _SHAPE_FIGURES.items():
            gauge = GaugeMetricFamily(f"classmark_shape_{figure}", meaning, labels=labels[:2])
            for name, shape in self._shapes.items():
                if (value := getattr(shape, figure)) is not None:
                    gauge.add_metric(name, value)
            yield gauge
