"""Tells whether webhooks are working. Silence proves nothing, but an event that only the poll has seen does."""

from bridge.telemetry import metrics
from bridge.telemetry.cause import Cause

# A sender that gives no time is dated on arrival, and so is an event from a clock that runs ahead.
_SLACK_SECONDS = 5


class Hearing:
    def __init__(self) -> None:
        self._newest = {"webhook": 0.0, "poll": 0.0}

    def heard(self, cause: Cause) -> None:
        metrics.events.add(1, cause.trigger)
        if cause.event:
            self._newest[cause.trigger] = max(self._newest[cause.trigger], cause.at)

    @property
    def webhooks_work(self) -> bool:
        """False until the first one arrives."""
        return self._newest["webhook"] > max(0, self._newest["poll"] - _SLACK_SECONDS)
