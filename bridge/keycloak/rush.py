"""Tells when events about people come so fast that rereading everything is cheaper than rereading each of them."""

import time

# Reading this many people a second loads Keycloak about as much as one pass after another does.
PER_SECOND = 200


class Rush:
    def __init__(self) -> None:
        self._level = 0.0
        self._at = time.monotonic()

    def includes_next(self, sources: int) -> bool:
        """Counts one event. The more sources a pass has to read, the longer a burst is put up with."""
        now, burst = time.monotonic(), 100 + sources / 10
        drained = max(0, self._level - (now - self._at) * PER_SECOND)
        # The cap ends a rush within a second of its last event.
        self._level, self._at = min(drained + 1, burst + PER_SECOND), now
        return self._level > burst
