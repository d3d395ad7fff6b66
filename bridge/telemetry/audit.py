"""The audit log: one JSON line on stdout for each binding write, whatever the log level or trace sampling."""

import functools
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import orjson
from opentelemetry.trace import format_span_id, format_trace_id

from bridge.access.change import Change
from bridge.telemetry import metrics
from bridge.telemetry.cause import Cause
from bridge.telemetry.outlet import Outlet
from bridge.telemetry.spans import Span

# About 70,000 lines. Waiting for the reader instead would hold revocations back.
MAX_WAITING_BYTES = 32 * 1024 * 1024

log = logging.getLogger(__name__)


def record_write(change: Change, causes: Sequence[Cause], call: Span | None, *, confirmed: bool = True) -> None:
    """`causes` are those of the people concerned. A write is unconfirmed when its answer never came."""
    cause = min(causes, key=lambda cause: cause.at)
    administrators = {cause.administrator for cause in causes}
    now = time.time()
    line = {
        "audit": 1,
        "time": datetime.fromtimestamp(now, UTC),
        "userAccess": change.binding.grant,
        "action": change.action,
        "confirmed": confirmed,
        "binding": change.binding.name,
        "role": change.binding.role,
        "namespace": change.binding.namespace or None,
        "added": sorted(change.added),
        "removed": sorted(change.removed),
        "cause": cause.trigger,
        "event": cause.event or None,
        "changedAt": datetime.fromtimestamp(cause.at, UTC),
        "administrator": (cause.administrator or None) if len(administrators) == 1 else None,
        "traceId": format_trace_id(call.root.trace_id) if call and call.root else None,
        "spanId": format_span_id(call.id) if call and call.root else None,
    }
    _stdout.write(orjson.dumps(line, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE))
    if confirmed:
        metrics.record_change(len(change.added), len(change.removed), cause.trigger, max(0, now - cause.at))


def flush(seconds: float) -> None:
    if left := _stdout.flush(seconds):
        log.error("%d audit lines are lost, since nothing reads stdout", left)


def _lost() -> None:
    metrics.lost.add(1, "audit")
    _warn_once()


@functools.cache
def _warn_once() -> None:
    log.error("audit lines are being lost, since stdout is blocked or closed")


_stdout = Outlet(1, MAX_WAITING_BYTES, _lost)
