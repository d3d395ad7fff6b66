"""Exports spans from a thread. It waits for a quiet moment, as encoding a span costs more than all the rest."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status, StatusCode

from bridge.telemetry import metrics
from bridge.telemetry.spans import Span

_QUIET_SECONDS = 0.1
_MAX_WAIT_SECONDS = 30
_SCOPE = InstrumentationScope(metrics.SCOPE)
_ERROR, _UNSET = Status(StatusCode.ERROR), Status(StatusCode.UNSET)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batching:
    delay_seconds: float
    queue_size: int
    batch_size: int


class Outbox:
    """Holds `queue_size` spans at most, and drops the oldest."""

    def __init__(self, exporter: SpanExporter, resource: Resource, batching: Batching) -> None:
        self._exporter, self._resource, self._batching = exporter, resource, batching
        self._spans: deque[Span] = deque(maxlen=batching.queue_size)
        self._added_at = 0.0
        self._closing = False
        self._due = threading.Event()
        self._failing = False
        self._thread = threading.Thread(target=self._run, name="span export", daemon=True)
        self._thread.start()

    def add(self, spans: Sequence[Span]) -> None:
        if (excess := len(self._spans) + len(spans) - self._batching.queue_size) > 0:
            metrics.lost.add(excess, "span")
        self._spans.extend(spans)
        self._added_at = time.monotonic()
        if self._pressed():
            self._due.set()

    def close(self, seconds: float) -> None:
        """Sends what is left, unless that takes longer than `seconds`."""
        self._closing = True
        self._due.set()
        self._thread.join(seconds)

    def _pressed(self) -> bool:
        return self._closing or len(self._spans) * 4 > self._batching.queue_size

    def _run(self) -> None:
        while self._spans or not self._closing:
            if not self._pressed():
                self._due.wait(self._batching.delay_seconds)
            self._due.clear()
            deadline = time.monotonic() + _MAX_WAIT_SECONDS
            left = len(self._spans)
            while left > 0:
                while not self._pressed() and time.monotonic() < min(self._added_at + _QUIET_SECONDS, deadline):
                    self._due.wait(_QUIET_SECONDS)
                    self._due.clear()
                size = min(left, self._batching.batch_size)
                self._send([self._spans.popleft() for _ in range(size)])
                left -= size
        self._exporter.shutdown()

    def _send(self, spans: list[Span]) -> None:
        try:
            sent = self._exporter.export(_Batch(spans, self._resource)) is SpanExportResult.SUCCESS
        except Exception:
            log.exception("the span exporter failed")
            sent = False
        if not sent:
            metrics.lost.add(len(spans), "span")
        if sent == self._failing:
            self._failing = not sent
            log.log(logging.INFO if sent else logging.WARNING, "spans are %s", "exported again" if sent else "lost")


class _Batch(Sequence[ReadableSpan]):
    def __init__(self, spans: list[Span], resource: Resource) -> None:
        self._spans, self._resource = spans, resource

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> ReadableSpan:  # type: ignore[override]  # exporters take no slices
        span = self._spans[index]
        assert span.root
        name, attributes = span.described()
        return ReadableSpan(
            name,
            span.context,
            span.root.context_of(span.parent_id) if span.parent_id else None,
            self._resource,
            attributes | {"error.type": span.error} if span.error else attributes,
            links=[Link(context) for context in span.links],
            kind=span.kind,
            status=_ERROR if span.error else _UNSET,
            start_time=span.start_ns,
            end_time=span.end_ns,
            instrumentation_scope=_SCOPE,
        )

    def __iter__(self) -> Iterator[ReadableSpan]:
        for index in range(len(self)):
            # Hands over the interpreter's lock. Otherwise each step of a revocation would wait 5 ms for it.
            time.sleep(0)
            yield self[index]
