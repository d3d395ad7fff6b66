"""Which UserAccess objects need a reconcile, and why."""

import time
from collections.abc import Collection

from bridge.controller.dispatch import Lane
from bridge.controller.progress import Alarms, Work
from bridge.controller.queue import KeyQueue
from bridge.telemetry.cause import Cause

# Writes in flight normally end well within this. Waiting for them spares the next plan their conflicts.
_GRACE_SECONDS = 0.05
_MAY_WIDEN = frozenset({"useraccess", "namespace", "clusterrole", "schedule"})


class Agenda:
    def __init__(self) -> None:
        self.queue = KeyQueue()
        self.work: dict[str, Work] = {}
        self.held: set[str] = set()
        """Those that were planned while a watch was broken, and so could not grant."""
        self.deadlines = Alarms(lambda name, when: self.wake(name, Cause("schedule", when), urgent=True))
        self.retries = Alarms(lambda name, when: self.wake(name, Cause("retry", when)))

    def work_on(self, name: str) -> Work:
        if name not in self.work:
            self.work[name] = Work()
        return self.work[name]

    def wake(self, name: str, cause: Cause, subjects: Collection[str] = (), *, urgent: bool = False) -> None:
        work = self.work_on(name)
        work.causes.add(cause, subjects)
        work.blocked.clear()
        if cause.trigger in _MAY_WIDEN:
            work.widened_at = time.monotonic_ns()
        self.resume(name, urgent=urgent)

    def resume(self, name: str, *, urgent: bool = True) -> None:
        """Plans again. From this moment, no write of the last plan starts, as it may grant what was just revoked."""
        work = self.work_on(name)
        work.interrupted = True
        work.go_on()
        if work.batch:
            work.batch.abandon(0 if work.batch.lane is Lane.REPORT else _GRACE_SECONDS)
        self.queue.add(name, urgent=urgent)

    def retry_later(self, name: str, work: Work, *, revoking: bool) -> None:
        """A failing revocation is tried every two seconds at the slowest, anything else every thirty."""
        self.retries.set(name, time.time() + min(0.1 * 2 ** min(work.retries, 10), 2 if revoking else 30))
        work.retries += 1
