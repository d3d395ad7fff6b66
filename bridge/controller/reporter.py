"""Writes a UserAccess's status if it has changed, and the Events that go with it."""

import contextlib
import logging

from bridge.access.news import News
from bridge.access.report import Status
from bridge.access.useraccess import UserAccess
from bridge.controller.dispatch import Dispatcher, Lane
from bridge.controller.progress import Work
from bridge.kube.api import ApiError
from bridge.kube.writes import NotSent, Writes
from bridge.telemetry import traces
from bridge.telemetry.spans import Span

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, writes: Writes, dispatcher: Dispatcher) -> None:
        self._writes = writes
        self._dispatcher = dispatcher
        self._pruned: dict[str, tuple[int, Status]] = {}

    def is_saved(self, grant: UserAccess, status: Status) -> bool:
        return status == grant.status or self._pruned.get(grant.name) == (grant.version, status)

    def forget(self, name: str) -> None:
        self._pruned.pop(name, None)

    async def report(self, grant: UserAccess, status: Status, items: list[News], work: Work, span: Span) -> bool:
        """True if the status is saved. An Event that cannot be written is dropped; the audit log has the record."""
        work.reporting = True
        saved = False
        try:
            with traces.calls_under(span):
                if not self.is_saved(grant, status):
                    version = await self._writes.save_status(grant, status)
                    self.forget(grant.name)
                    if work.outcome.old_crd:
                        # An old CRD prunes fields, so what comes back would never equal what was sent.
                        self._pruned[grant.name] = (version, status)
                saved = True
                for item in items:
                    await self._writes.announce(grant, item.reason, item.message, warning=item.warning)
        except NotSent:
            pass
        except ApiError as error:
            if error.retry_after and not saved:
                self._dispatcher.pause(Lane.REPORT, error.retry_after)
            if error.code not in (404, 409) and not work.retries:
                log.warning("cannot write the %s of %s: %s", "Event" if saved else "status", grant.name, error)
                if error.code == 422 and not saved:
                    await self._warn(grant, items)
        finally:
            work.reporting = False
        return saved

    async def _warn(self, grant: UserAccess, items: list[News]) -> None:
        """Before Kubernetes 1.33, an object that breaks a rule of the CRD cannot get a status. It can get Events."""
        with contextlib.suppress(ApiError, NotSent):
            for item in items:
                if item.warning:
                    await self._writes.announce(grant, item.reason, item.message, warning=True)
