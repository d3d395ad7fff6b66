"""The metrics. No label holds a name, so their number does not grow with the cluster."""

import itertools
import threading
from collections.abc import Callable, Iterable, Mapping

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation

SCOPE = "keycloak-rbac-bridge"
# A webhook takes milliseconds and a poll about a second, so a revocation past this is one that waited.
LATE_SECONDS = 10

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
_meter = metrics.get_meter(SCOPE)


class Tally:
    """A counter that the SDK reads at each scrape, since its own `add` costs a tenth of a binding's write.

    Every series starts at zero: Prometheus cannot see the first increase of one that it has not scraped before.
    """

    def __init__(self, name: str, description: str, **labels: str) -> None:
        """Each label lists its values, with spaces between them."""
        self._labels = list(labels)
        self._counts = dict.fromkeys(itertools.product(*map(str.split, labels.values())), 0)
        self._lock = threading.Lock()
        _meter.create_observable_counter(name, [self._observe], description=description)

    def add(self, amount: int, *values: str) -> None:
        with self._lock:
            self._counts[values] += amount

    def _observe(self, _: CallbackOptions) -> Iterable[Observation]:
        return [Observation(n, dict(zip(self._labels, values, strict=True))) for values, n in self._counts.items()]


def _histogram(name: str, description: str) -> metrics.Histogram:
    return _meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)


propagation = _histogram("rbac_bridge.propagation.duration", "Time from a change to a binding written for it")
reconcile_duration = _histogram("rbac_bridge.reconcile.duration", "Time that one reconcile took")
queue_wait = _histogram("rbac_bridge.queue.wait", "Time that a UserAccess waited for its reconcile")
access_changes = Tally(
    "rbac_bridge.access.changes", "Subjects added to or removed from bindings", kind="grant revocation"
)
writes = Tally(
    "rbac_bridge.binding.writes",
    "Attempts to write a binding",
    action="create update delete",
    outcome="ok conflict error",
)
drift = Tally("rbac_bridge.drift", "Bindings restored after someone else changed them")
events = Tally("rbac_bridge.keycloak.events", "Keycloak events received", trigger="webhook poll")
webhooks = Tally(
    "rbac_bridge.webhooks", "Webhook requests", outcome="accepted ignored unauthorized malformed oversized closed"
)
reads = Tally("rbac_bridge.keycloak.reads", "Reads of a user or a source", of="user source", outcome="ok error")
late = Tally("rbac_bridge.revocations.late", "Revoking writes that took over ten seconds")
lost = Tally("rbac_bridge.telemetry.lost", "Spans, audit lines and log lines dropped", signal="span audit log")


def record_change(added: int, removed: int, trigger: str, seconds: float) -> None:
    for kind, subjects in (("grant", added), ("revocation", removed)):
        if subjects:
            access_changes.add(subjects, kind)
            propagation.record(seconds, {"kind": kind, "trigger": trigger})
    if removed and seconds > LATE_SECONDS:
        late.add(1)


def gauge(name: str, description: str, read: Callable[[], float], unit: str = "") -> None:
    _meter.create_observable_gauge(name, [lambda _: [Observation(read())]], unit, description)


def gauge_by(label: str, name: str, description: str, read: Callable[[], Mapping[str, float]]) -> None:
    def observe(_: CallbackOptions) -> Iterable[Observation]:
        return [Observation(value, {label: key}) for key, value in read().items()]

    _meter.create_observable_gauge(name, [observe], description=description)
