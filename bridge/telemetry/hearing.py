"""Tells whether webhooks are working. Silence proves nothing, but an event that only the poll has seen does."""

import math
import time

from bridge.telemetry import metrics
from bridge.telemetry.cause import Cause

# A sender that gives no time is dated on arrival, and so is an event from a clock that runs ahead.
_SLACK_SECONDS = 5
_LAG_SECONDS = 0.1


class Hearing:
    def __init__(self) -> None:
        self._newest = {"webhook": 0.0, "poll": 0.0}
        self._least_delay = math.inf
        self._lagging_until = 0.0

    def heard(self, cause: Cause) -> None:
        metrics.events.add(1, cause.trigger)
        if cause.event:
            self._newest[cause.trigger] = max(self._newest[cause.trigger], cause.at)
        if cause.trigger == "webhook":
            # The least delay ever seen is mostly the difference between the two clocks.
            self._least_delay = min(self._least_delay, delay := time.time() - cause.at)
            if delay > self._least_delay + _LAG_SECONDS:
                self._lagging_until = time.monotonic() + 1

    @property
    def webhooks_lag(self) -> bool:
        """Their sender has a backlog, as it does in a bulk import, and a removal's would wait at the end of it."""
        return time.monotonic() < self._lagging_until

    @property
    def webhooks_work(self) -> bool:
        """False until the first one arrives."""
        return self._newest["webhook"] > max(0, self._newest["poll"] - _SLACK_SECONDS)
