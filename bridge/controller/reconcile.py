"""One reconcile: plan from the caches, write, and plan again until nothing is left; then report.

It is given a name, never an event. No revocation waits for a read over the network, so it revokes with Keycloak down.
"""

import asyncio
import functools
import logging
import time
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Literal

from bridge.access.change import Change, Plan
from bridge.access.intent import Intent, resolve
from bridge.access.news import news
from bridge.access.plan import plan
from bridge.access.report import Status
from bridge.access.retire import REPLACEMENT_SECONDS
from bridge.access.site import Site
from bridge.access.status import Outcome, status_of
from bridge.access.target import Target, aim
from bridge.access.useraccess import UserAccess
from bridge.controller.agenda import Agenda
from bridge.controller.carry import Carrier
from bridge.controller.dispatch import Batch, Dispatcher, Lane, Write
from bridge.controller.progress import Work
from bridge.controller.reporter import Reporter
from bridge.controller.router import Router
from bridge.keycloak.confirm import Confirmer
from bridge.keycloak.directory import Directory
from bridge.kube.cluster import Cluster
from bridge.kube.lease import Leadership
from bridge.telemetry import metrics
from bridge.telemetry.cause import Cause
from bridge.telemetry.traces import Trace

# Revoke, pin, grant, retire and empty take a round each. Any more than this means that writes keep conflicting.
MAX_ROUNDS = 10

Result = Literal["settled", "waiting", "interrupted", "failed"]
Report = tuple[UserAccess, Status]
"""The bindings are written, and this status is still to be saved."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reconciler:
    site: Site
    cluster: Cluster
    directory: Directory
    confirmer: Confirmer
    leadership: Leadership
    agenda: Agenda
    router: Router
    dispatcher: Dispatcher
    carrier: Carrier
    reporter: Reporter

    async def reconcile(self, name: str) -> None:
        work = self.agenda.work_on(name)
        work.interrupted = False
        if not self.leadership.leading:
            # A standby follows the same sources as the leader, so that it is warm when it takes over.
            self._resolve(name, work, time.time())
            if not work.flying:
                del self.agenda.work[name]
            return
        started = time.monotonic()
        trace = Trace(*work.causes.take_triggers())
        try:
            # In a fill, thousands of statuses wait for their turn, so none of them may keep its plan in memory.
            end = await self._settle(name, work, trace)
            result = end if isinstance(end, str) else await self._save(*end, work, trace)
        except Exception as error:
            # One object that trips a bug must not stop revocation for all the others.
            log.exception("cannot reconcile %s", name)
            result, trace.span.error = "failed", type(error).__name__
            self.agenda.retry_later(name, work, revoking=False)
        if result == "settled" and not work.interrupted:
            del self.agenda.work[name]
            self.agenda.retries.set(name, None)
        trace.end(result, len(work.outcome.failures))
        metrics.reconcile_duration.record(time.monotonic() - started, {"outcome": result})

    async def _settle(self, name: str, work: Work, trace: Trace) -> Result | Report:
        put_off: set[tuple[bool, str]] = set()
        intent = None
        for _ in range(MAX_ROUNDS):
            # The intent holds for every round, since whatever would change it interrupts the reconcile.
            grant, target, planned = self._plan(name, work, intent, trace)
            intent = target.intent
            if due := work.due(planned, put_off):
                if work.widened_at and not due[0].revokes:
                    await self._confirm(work, target.intent)
                if not work.interrupted:
                    put_off |= {(due[0].revokes, place) for place in await self._write(name, work, target, due, trace)}
            elif grant and target.must_pin and self._may_grant() and not work.reporting:
                if not await self._pin(grant, target, work, trace) and not work.interrupted:
                    break
            else:
                return self._finish(name, grant, target, planned, work, trace, bool(put_off))
            if work.interrupted or not self.leadership.leading:
                return "interrupted"
        self.agenda.retry_later(name, work, revoking=True)
        return "failed"

    def _may_grant(self) -> bool:
        return self.cluster.current and self.cluster.crd_is_current

    def _resolve(self, name: str, work: Work, now: float) -> Intent:
        intent = resolve(name, self.cluster.grant(name), self.cluster.role, self.cluster.namespaces, self.site, now)
        used, unused = self.router.follow(intent, self.cluster.namespaces)
        for source in used:
            self.directory.use(source, work.causes.general or Cause("useraccess"))
        for source in unused:
            self.directory.drop(source)
        return intent

    def _plan(
        self, name: str, work: Work, intent: Intent | None, trace: Trace
    ) -> tuple[UserAccess | None, Target, Plan]:
        now = time.time()
        grant = self.cluster.grant(name)
        reading = trace.step("read")
        if intent is None or (intent.changes_at and now >= intent.changes_at):
            intent = self._resolve(name, work, now)
        target = aim(intent, self.directory.reading, _prior(grant, work), self.site, now)
        planning = trace.step("plan")
        planned = plan(target, self.cluster.bindings(name), may_grant=self._may_grant(), overdue=work.overdue(now))
        trace.planned(grant.uid if grant else "", len(planned.changes), reading, planning)
        work.note(planned, now)
        if not self.cluster.current:
            self.agenda.held.add(name)
        moments = [target.intent.changes_at, target.stale_at]
        moments += [since + REPLACEMENT_SECONDS for since in work.waiting_since.values()]
        self.agenda.deadlines.set(name, min((moment for moment in moments if moment and moment > now), default=None))
        if enforced := sorted({str(scope) for part in target.intent.parts for scope in part.enforced}):
            trace.span.set({"bridge.enforced_scopes": enforced})
        return (grant if target.intent.state not in ("gone", "foreign") else None), target, planned

    async def _confirm(self, work: Work, intent: Intent) -> None:
        """Returns once membership is as recent as the change in the cluster, or the plan is out of date."""
        since = work.widened_at

        def confirmed() -> None:
            if work.widened_at == since:
                work.widened_at = 0
                work.go_on()

        work.pause = asyncio.get_running_loop().create_future()
        if work.asked_for != since:
            work.asked_for = since
            self.confirmer.ask(intent.all_sources, since, confirmed)
        await work.pause

    async def _write(self, name: str, work: Work, target: Target, changes: list[Change], trace: Trace) -> set[str]:
        """Returns the namespaces that the dispatcher put off."""
        account = target.intent.spec.service_account_ref if target.intent.spec else None
        # A replacement has two seconds, so it cannot queue behind other grants.
        lane = Lane.REVOKE if changes[0].revokes or work.waiting_since else Lane.GRANT

        def may_add() -> bool:
            return self._may_grant() and not work.interrupted and work.batch is batch

        # Not a partial: each of a fill's thousands of writes would get its own copy of the other arguments.
        def carry_out(change: Change) -> Awaitable[None]:
            return self.carrier.carry_out(change, work, account, may_add, trace, step)

        with trace.step("write") as step:
            step.set({"bridge.changes": len(changes), "bridge.lane": lane.name.lower()})
            batch = self._batch(name, lane, ((c.binding.namespace, functools.partial(carry_out, c)) for c in changes))
            await self._await(work, batch)
        return batch.put_off

    async def _pin(self, grant: UserAccess, target: Target, work: Work, trace: Trace) -> bool:
        status = grant.status.model_copy(update={"pinned_account": target.pin})
        return await self._report(grant, status, work, trace, Lane.GRANT)

    def _finish(
        self,
        name: str,
        grant: UserAccess | None,
        target: Target,
        planned: Plan,
        work: Work,
        trace: Trace,
        put_off: bool,
    ) -> Result | Report:
        outcome = work.outcome
        if outcome.failures:
            revoking = any(change.revokes and change.binding.key in outcome.failures for change in planned.changes)
            self.agenda.retry_later(name, work, revoking=revoking)
        elif not work.flying and any(change.binding.key in work.blocked for change in planned.changes):
            # The server calls a namespace closed that the cache has as open. Either of the two may be behind.
            self.agenda.retry_later(name, work, revoking=False)
            return "waiting"
        # Each of these ends with another reconcile. A status written now would only have to be taken back.
        unfinished = work.flying or put_off or planned.waiting or not self.cluster.current
        if work.reporting or target.pending or (unfinished and not outcome.failures):
            return "waiting"
        work.causes.keep_for(planned.changes)
        work.tampered &= {change.binding.key for change in planned.changes}
        if grant is None:
            self.reporter.forget(name)
            return "failed" if outcome.failures else "settled"
        outcome.old_crd = not self.cluster.crd_is_current
        status = status_of(grant, target, self.cluster.bindings(name), outcome, _prior(grant, work), time.time())
        trace.span.set({"bridge.subjects": status.subjects, "bridge.bindings": status.rolebindings_created})
        if work.added or work.removed or outcome.drifted or not self.reporter.is_saved(grant, status):
            work.unsaved = status
            return grant, status
        return "failed" if outcome.failures else "settled"

    async def _save(self, grant: UserAccess, status: Status, work: Work, trace: Trace) -> Result:
        if await self._report(grant, status, work, trace, Lane.REPORT):
            return "failed" if work.outcome.failures else "settled"
        if work.interrupted or work.reporting:
            return "interrupted"
        self.agenda.retry_later(grant.name, work, revoking=False)
        return "failed"

    async def _report(self, grant: UserAccess, status: Status, work: Work, trace: Trace, lane: Lane) -> bool:
        saved = False

        async def report() -> None:
            nonlocal saved
            final = lane is Lane.REPORT
            added, removed = work.added, work.removed
            items = news(grant.status, status, work.outcome, added, removed) if final else []
            saved = await self.reporter.report(grant, status, items, work, trace.span)
            if saved and final:
                work.added -= added
                work.removed -= removed
                work.unsaved = None
                work.outcome = Outcome(work.outcome.failures, old_crd=work.outcome.old_crd)

        await self._await(work, self._batch(grant.name, lane, [(f"status of {grant.name}", report)]))
        return saved

    def _batch(self, name: str, lane: Lane, writes: Iterable[Write]) -> Batch:
        return Batch(lane, writes, functools.partial(self.agenda.resume, name))

    async def _await(self, work: Work, batch: Batch) -> None:
        work.batch = batch
        self.dispatcher.submit(batch)
        await batch.over.wait()
        work.batch = None


def _prior(grant: UserAccess | None, work: Work) -> Status:
    """The last status. Its times count even if it could not be saved, but a pin counts only once it is."""
    saved = grant.status if grant else Status()
    if grant and work.unsaved and work.unsaved.observed_generation == grant.generation:
        return work.unsaved.model_copy(update={"pinned_account": saved.pinned_account})
    return saved
