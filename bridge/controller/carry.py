"""Carries out one change, and deals with what the API server makes of it."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from bridge.access.change import Change
from bridge.access.spec import ServiceAccountRef
from bridge.controller.dispatch import Dispatcher, Lane
from bridge.controller.progress import Work
from bridge.kube.api import ApiError
from bridge.kube.writes import NotSent, Writes, is_namespace_closed, is_refusal
from bridge.telemetry import audit, metrics, traces
from bridge.telemetry.spans import Span
from bridge.telemetry.traces import Trace

log = logging.getLogger(__name__)


class Carrier:
    def __init__(self, writes: Writes, dispatcher: Dispatcher) -> None:
        self._writes = writes
        self._dispatcher = dispatcher

    async def carry_out(
        self,
        change: Change,
        work: Work,
        account: ServiceAccountRef | None,
        may_add: Callable[[], bool],
        trace: Trace,
        step: Span,
    ) -> None:
        key = change.binding.key
        work.blocked.add(key)
        work.flying[key] += 1
        try:
            with traces.calls_under(step):
                if change.added and work.vanished:
                    # The garbage collector may know of the UserAccess's deletion before our watch does.
                    await self._writes.refresh_grant(change.binding.grant)
                await self._attempt(change, work, account, may_add, trace)
            work.blocked.discard(key)
        except NotSent:
            work.blocked.discard(key)
        except ApiError as error:
            if error.retry_after:
                self._dispatcher.pause(Lane.REVOKE if change.revokes else Lane.GRANT, error.retry_after)
            if change.action != "create" or not is_namespace_closed(error):
                if work.outcome.failures.get(key) != str(error):
                    log.warning("cannot %s binding %s/%s: %s", change.action, *key, error)
                work.outcome.failures[key] = str(error)
        finally:
            work.flying[key] -= 1
            if not work.flying[key]:
                del work.flying[key]

    async def _attempt(
        self, change: Change, work: Work, account: ServiceAccountRef | None, may_add: Callable[[], bool], trace: Trace
    ) -> None:
        # Taken now, since a later trigger cannot have caused a write that is already on its way.
        causes, key = work.causes.of(change), change.binding.key
        try:
            await self._writes.apply(
                change, account, may_add if change.added else lambda: True, again=key in work.outcome.failures
            )
        except asyncio.CancelledError:
            audit.record_write(change, causes, traces.last_call(), confirmed=False)
            raise
        except ApiError as error:
            stale = error.code in (404, 409) and not is_namespace_closed(error)
            metrics.writes.add(1, change.action, "conflict" if stale else "error")
            if stale:
                await self._writes.refresh(change.binding)
            elif is_refusal(error) and (lesser := _lesser(change)):
                await self._attempt(lesser, work, account, may_add, trace)
            else:
                if error.code in (0, 500, 502, 504) and not is_refusal(error):
                    audit.record_write(change, causes, traces.last_call(), confirmed=False)
                    # It may have been stored. Unless the cache learns of it, it could not be revoked.
                    with contextlib.suppress(ApiError):
                        await self._writes.refresh(change.binding)
                raise
            return
        metrics.writes.add(1, change.action, "ok")
        audit.record_write(change, causes, traces.last_call())
        trace.wrote(causes, len(change.added), len(change.removed))
        work.vanished.discard(key)
        work.outcome.failures.pop(key, None)
        work.outcome.wrote = True
        if key in work.tampered:
            work.tampered.remove(key)
            work.outcome.drifted.add(change.binding.namespace)
            metrics.drift.add(1)
        else:
            work.moved(change)


def _lesser(change: Change) -> Change | None:
    """What still revokes when an update is refused: the update without its additions, or else deleting the binding."""
    before = change.binding
    if change.action != "update" or not change.removed or before.terminating:
        return None
    return change.without_additions() if change.added else Change.delete(before)
