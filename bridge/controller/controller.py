"""Wires the caches, the directory, the queue and the dispatcher together, and runs them."""

import asyncio
import collections
import contextlib
import logging
import time
import typing

import orjson

from bridge.access.report import Phase
from bridge.access.site import Site
from bridge.controller.agenda import Agenda
from bridge.controller.carry import Carrier
from bridge.controller.dispatch import Dispatcher
from bridge.controller.reconcile import Reconciler
from bridge.controller.reporter import Reporter
from bridge.controller.router import Router
from bridge.keycloak.api import Api as KeycloakApi
from bridge.keycloak.confirm import Confirmer
from bridge.keycloak.directory import Directory
from bridge.keycloak.poll import Poller
from bridge.kube.api import Api as KubeApi
from bridge.kube.cluster import Cluster
from bridge.kube.lease import Leadership
from bridge.kube.writes import Writes
from bridge.telemetry import metrics
from bridge.telemetry.cause import Cause

# A planned handover should take under a second, and a write normally ends in a few milliseconds.
_DRAIN_SECONDS = 2.0
# If a new leader's lists take longer than this, it revokes by what it has.
_CATCH_UP_SECONDS = 5.0

log = logging.getLogger(__name__)


class Controller:
    def __init__(
        self, site: Site, kube: KubeApi, keycloak: KeycloakApi, leadership: Leadership, resync: float, poll: float
    ) -> None:
        self._site = site
        self._leadership = leadership
        self._agenda = Agenda()
        self._catch_up_until = 0.0
        self._dispatcher = Dispatcher()
        self._router = router = Router(self._agenda, lambda: leadership.leading, self._wake_all)
        self.cluster = Cluster(kube, site.instance, router)
        self.directory = Directory(keycloak, site, resync, router.source_changed, router.companions)
        self.poller = Poller(keycloak, self.directory, poll)
        self._confirmer = Confirmer(self.directory, self.poller)
        writes = Writes(kube, self.cluster, leadership)
        self._reconciler = Reconciler(
            site,
            self.cluster,
            self.directory,
            self._confirmer,
            leadership,
            self._agenda,
            router,
            self._dispatcher,
            Carrier(writes, self._dispatcher),
            Reporter(writes, self._dispatcher),
        )
        self._observe()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.cluster.run(), name="cluster")
            tasks.create_task(self.directory.run(), name="directory")
            tasks.create_task(self._confirmer.run(), name="confirmer")
            tasks.create_task(self._dispatcher.run(), name="dispatcher")
            # With a list missing, everything would look deleted. Nor should such a replica take the Lease.
            await self.cluster.filled()
            log.info("caches are filled")
            tasks.create_task(self._leadership.run(self._elected), name="leadership")
            while True:
                name, waited = await self._agenda.queue.get()
                await self._catch_up()
                metrics.queue_wait.record(waited)
                tasks.create_task(self._reconcile(name), name=f"reconcile {name}")
                # One plan for each turn of the event loop, so that a long queue delays no webhook or answer.
                await asyncio.sleep(0)

    async def stop(self) -> None:
        """Call it after cancelling `run`. The Lease is handed over only if no write can still be under way."""
        self._leadership.step_down()
        if await self._dispatcher.drain(_DRAIN_SECONDS):
            await self._leadership.release()

    async def _reconcile(self, name: str) -> None:
        try:
            await self._reconciler.reconcile(name)
        finally:
            self._agenda.queue.done(name)

    async def _catch_up(self) -> None:
        """A standby's watches may have lagged, and then what the last leader granted would look unwanted."""
        if (left := self._catch_up_until - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.cluster.until_current(), left)
            self._catch_up_until = 0.0

    def _elected(self, after_another: bool) -> None:
        cause = Cause("start")
        if after_another:
            self.cluster.relist()
            self._catch_up_until = time.monotonic() + _CATCH_UP_SECONDS
            self.directory.doubt(cause)
        self._router.take_over()
        self._wake_all(cause)

    def _wake_all(self, cause: Cause) -> None:
        for name in self.cluster.names():
            self._agenda.wake(name, cause)

    def _observe(self) -> None:
        directory = self.directory
        metrics.gauge("rbac_bridge.leader", "1 on the replica that writes", lambda: int(self._leadership.leading))
        metrics.gauge(
            "rbac_bridge.membership.age",
            "Time since all sources were last read",
            lambda: time.time() - directory.schedule.complete_at,
            "s",
        )
        metrics.gauge("rbac_bridge.sources.unreadable", "Sources that cannot be read", lambda: directory.unreadable)
        metrics.gauge("rbac_bridge.watches.current", "1 while no watch is broken", lambda: int(self.cluster.current))
        metrics.gauge_by("queue", "rbac_bridge.queue.depth", "Work that is waiting", self._depths)
        metrics.gauge_by("phase", "rbac_bridge.useraccesses", "UserAccess objects of this instance", self._phases)

    def _depths(self) -> dict[str, int]:
        return {"read": self.directory.waiting, "reconcile": len(self._agenda.queue), **self._dispatcher.depth()}

    def _phases(self) -> dict[str, int]:
        ours = [grant for grant in self.cluster.grants.items.values() if grant.instance == self._site.instance]
        counts = collections.Counter(orjson.loads(grant.status_json).get("phase") or "Pending" for grant in ours)
        return {phase: counts[phase] for phase in typing.get_args(Phase)}
