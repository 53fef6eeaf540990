"""The status, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dsmeans.node.view import Status


def render_metrics(status: Status) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_StatusCollector(status))
    return generate_latest(registry)


class _StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status, rows, sites = self._status, self._status.rows, self._status.sites
        for name, text, value in [
            ("rows_received", "Rows taken in.", rows.received),
            ("rows_released", "Rows in released cells.", rows.released),
            ("rows_expired", "Rows withheld for good.", rows.expired),
            ("rows_skipped", "Lines that were no usable row.", rows.skipped),
            ("rows_too_old", "Rows dated before the window.", rows.too_old),
            ("rows_from_future", "Rows dated ahead of the clock.", rows.from_future),
        ]:
            yield CounterMetricFamily(f"dsmeans_{name}", text, value)
        last_gap = status.gaps[-1].time if status.gaps else 0
        for name, text, level in [
            ("rows_waiting", "Rows withheld so far.", rows.waiting),
            ("clusters", "Clusters in the model.", status.n_clusters),
            ("agreed", "1 if every peer in contact holds this model.", status.agreed),
            ("epoch", "The open epoch.", status.epoch),
            ("problems", "Problems listed in the status.", len(status.problems)),
            ("last_gap_timestamp_seconds", "When a source last had a gap.", last_gap),
        ]:
            yield GaugeMetricFamily(f"dsmeans_{name}", text, level)
        if (age := status.model_age_seconds) is not None:
            yield GaugeMetricFamily("dsmeans_model_age_seconds", "Age of its newest rows.", age)
        if alerts := status.alerts:
            yield CounterMetricFamily("dsmeans_alerts", "Alerts raised.", alerts.raised)
            yield GaugeMetricFamily(
                "dsmeans_alerts_open", "Subjects still alerted on.", alerts.open
            )
        sizes = {str(cluster.id): cluster.size for cluster in status.clusters}
        yield _by("cluster", "rows", "Rows of a cluster.", sizes)
        known: dict[str, float] = {site.name: site.rows for site in sites if site.rows is not None}
        yield _by("site", "rows", "A site's rows in the model, where they are known.", known)
        has_rows = {site.name: float(site.rows != 0) for site in sites}
        yield _by("site", "contributes", "Whether a site has rows in the model.", has_rows)
        in_contact = {site.name: float(site.agrees is not None) for site in sites}
        yield _by("site", "in_contact", "1 if a site is in direct contact.", in_contact)


def _by(label: str, name: str, text: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"dsmeans_{label}_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
