"""What the controller remembers about one UserAccess between reconciles. All of it can be lost at a restart."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from bridge.access.change import Change, Key, Plan
from bridge.access.membership import NOBODY
from bridge.access.report import Status
from bridge.access.retire import REPLACEMENT_SECONDS
from bridge.access.status import Outcome
from bridge.controller.dispatch import Batch
from bridge.telemetry.causes import Causes

# A timer is rechecked this often, so that it follows the wall clock through corrections and suspends.
_CLOCK_CHECK_SECONDS = 10


@dataclass(slots=True)
class Work:
    """Exists from a trigger until the UserAccess is settled."""

    causes: Causes = field(default_factory=Causes)
    outcome: Outcome = field(default_factory=Outcome)
    added: frozenset[str] = NOBODY
    removed: frozenset[str] = NOBODY
    blocked: set[Key] = field(default_factory=set)
    """Bindings whose write is under way or has failed. They are tried again at the next trigger or retry."""
    flying: Counter[Key] = field(default_factory=Counter)
    tampered: set[Key] = field(default_factory=set)
    vanished: set[Key] = field(default_factory=set)
    """Bindings that someone else has deleted."""
    waiting_since: dict[Key, float] = field(default_factory=dict)
    unsaved: Status | None = None
    batch: Batch | None = None
    widened_at: int = 0
    """When the cluster last changed in a way that may add access, until membership is known to be as recent."""
    asked_for: int = 0
    pause: asyncio.Future[None] | None = None
    interrupted: bool = False
    reporting: bool = False
    retries: int = 0

    def moved(self, change: Change) -> None:
        self.added, self.removed = _union(self.added, change.added), _union(self.removed, change.removed)

    def go_on(self) -> None:
        if self.pause and not self.pause.done():
            self.pause.set_result(None)

    def overdue(self, now: float) -> set[Key]:
        return {key for key, since in self.waiting_since.items() if now >= since + REPLACEMENT_SECONDS}

    def note(self, plan: Plan, now: float) -> None:
        planned = {change.binding.key for change in plan.changes}
        self.waiting_since = {key: since for key, since in self.waiting_since.items() if key in planned} | {
            key: self.waiting_since.get(key, now) for key in plan.waiting
        }
        self.outcome.failures = {key: why for key, why in self.outcome.failures.items() if key in planned}
        self.outcome.gaps |= plan.gaps
        self.outcome.unadopted = plan.unadopted

    def due(self, plan: Plan, put_off: Collection[tuple[bool, str]]) -> list[Change]:
        """The revocations if there are any; otherwise the grants in namespaces where no write is under way."""
        changes = [
            c
            for c in plan.changes
            if c.binding.key not in self.blocked and (c.revokes, c.binding.namespace) not in put_off
        ]
        busy = {namespace for namespace, _ in self.flying}
        revocations = [c.without_additions() if self.widened_at else c for c in changes if c.revokes]
        return revocations or [c for c in changes if c.binding.namespace not in busy]


def _union(known: frozenset[str], more: frozenset[str]) -> frozenset[str]:
    """Makes no copy in the usual case, where each namespace gains or loses the same people."""
    return known if more <= known else known | more if known else more


class Alarms:
    """One wall-clock timer for each name."""

    def __init__(self, ring: Callable[[str, float], None]) -> None:
        self._ring = ring
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def set(self, name: str, when: float | None) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()
        if when is not None:
            wait = min(when - time.time() + 0.001, _CLOCK_CHECK_SECONDS)
            self._timers[name] = asyncio.get_running_loop().call_later(wait, self._check, name, when)

    def _check(self, name: str, when: float) -> None:
        if time.time() >= when:
            del self._timers[name]
            self._ring(name, when)
        else:
            self.set(name, when)
