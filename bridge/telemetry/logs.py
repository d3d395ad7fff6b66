"""The service's log: one JSON object a line on stderr."""

import logging
from datetime import UTC, datetime

import orjson

from bridge.telemetry import metrics
from bridge.telemetry.outlet import Outlet

_MAX_WAITING_BYTES = 1024 * 1024
_STANDARD = vars(logging.makeLogRecord({})).keys() | {"message"}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str, option=orjson.OPT_UTC_Z).decode()


class _Stderr(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._outlet = Outlet(2, _MAX_WAITING_BYTES, lambda: metrics.lost.add(1, "log"))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._outlet.write(f"{self.format(record)}\n".encode())
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        self._outlet.flush(0.5)


def start_logging(level: str) -> None:
    """The level applies to the bridge alone: libraries' debug output can hold tokens."""
    handler = _Stderr()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("bridge").setLevel(level)
