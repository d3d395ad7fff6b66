"""Starts and stops OpenTelemetry, as the OTEL_* variables say."""

import contextlib
import importlib
import logging
import os
from collections.abc import Iterator
from importlib.metadata import version

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.metrics import set_meter_provider
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter
from opentelemetry.sdk.trace.sampling import Sampler
from opentelemetry.util.re import parse_env_headers
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from bridge.telemetry import audit, metrics
from bridge.telemetry.export import Batching, Outbox
from bridge.telemetry.spans import recorder

# For the audit log and for the spans each. The Lease has been handed over by then.
FLUSH_SECONDS = 2.0


class TelemetryError(Exception):
    """An OTEL_* variable is wrong. The message names it."""


@contextlib.contextmanager
def telemetry(instance: str, identity: str) -> Iterator[None]:
    ours = {
        "service.name": metrics.SCOPE,
        "service.version": version("keycloak-rbac-bridge"),
        "service.instance.id": identity,
        "bridge.instance": instance,
    }
    resource = Resource.create(ours).merge(OTELResourceDetector().detect())
    outbox = None
    if exporter := span_exporter():
        _load_propagators()
        outbox = Outbox(exporter, resource, batching())
        recorder.send_to((_sampler(resource), outbox.add))
    reader = PrometheusMetricReader(scope_info_enabled=False)
    set_meter_provider(MeterProvider([reader], resource, AlwaysOffExemplarFilter(), shutdown_on_exit=False))
    try:
        yield
    finally:
        audit.flush(FLUSH_SECONDS)
        recorder.send_to(None)
        if outbox:
            outbox.close(FLUSH_SECONDS)


def scrape() -> tuple[bytes, str]:
    """The body and content type of /metrics."""
    return generate_latest(), CONTENT_TYPE_PLAIN_0_0_4


def span_exporter() -> SpanExporter | None:
    """The exporters read the endpoint, headers, TLS, compression and timeout by themselves."""
    if _text("OTEL_SDK_DISABLED").lower() == "true" or _choice("OTEL_TRACES_EXPORTER", "otlp", "none") == "none":
        return None
    if not _text(_specific("ENDPOINT")):
        return None
    _check_headers()
    try:
        if _choice(_specific("PROTOCOL"), "http/protobuf", "grpc") == "grpc":
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc

            return grpc.OTLPSpanExporter()
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as http

        if not _text(name := _specific("ENDPOINT")).lower().startswith(("http://", "https://")):
            raise TelemetryError(f"{name}: must start with http:// or https://")
        return http.OTLPSpanExporter()
    except TelemetryError:
        raise
    except Exception as error:  # The exporters share no base class for a bad setting.
        raise TelemetryError(f"OTEL_EXPORTER_OTLP_*: {error}") from error


def batching() -> Batching:
    return Batching(
        _number("OTEL_BSP_SCHEDULE_DELAY", 5000) / 1000,
        # The specification's 2,048 would drop most of a revocation across a few thousand namespaces.
        _number("OTEL_BSP_MAX_QUEUE_SIZE", 16384),
        _number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512),
    )


def _sampler(resource: Resource) -> Sampler:
    try:
        return TracerProvider(resource=resource, shutdown_on_exit=False).sampler
    except ValueError as error:
        raise TelemetryError(str(error)) from error


def _load_propagators() -> None:
    try:
        importlib.import_module("opentelemetry.propagate")
    except ValueError as error:
        raise TelemetryError("OTEL_PROPAGATORS: must list tracecontext, baggage or none") from error


def _check_headers() -> None:
    # The SDK logs a header that it cannot parse, and these hold API keys.
    logging.getLogger(parse_env_headers.__module__).disabled = True
    name = _specific("HEADERS")
    if not all(parse_env_headers(header, liberal=True) for header in _text(name).split(",") if header.strip()):
        raise TelemetryError(f"{name}: must be name=value pairs with commas between them")


def _specific(option: str) -> str:
    """The name of the variable that decides this option for traces."""
    return name if _text(name := f"OTEL_EXPORTER_OTLP_TRACES_{option}") else f"OTEL_EXPORTER_OTLP_{option}"


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _choice(name: str, default: str, other: str) -> str:
    if (value := _text(name).lower() or default) not in (default, other):
        raise TelemetryError(f"{name}: must be {default} or {other}")
    return value


def _number(name: str, default: int) -> int:
    if not (value := _text(name) or str(default)).isdecimal() or not 0 < int(value) < 2**31:
        raise TelemetryError(f"{name}: must be a whole number from 1 to {2**31 - 1}")
    return int(value)
