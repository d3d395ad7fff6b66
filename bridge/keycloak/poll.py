"""Polls the saved admin events, so that a Keycloak with no extension works and lost webhooks are made up for."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from bridge.keycloak.api import Api
from bridge.keycloak.directory import Directory
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.events import Event, Hint, parse_event
from bridge.telemetry.cause import Cause

# Events are stamped before their transaction commits, so one can turn up behind a later one.
OVERLAP_SECONDS = 10
PAGE = 500
_MAX_BACKOFF_SECONDS = 10
_GLANCE_SECONDS = 0.05
_FIRST_POLL_SECONDS = 1
# A poll takes a few milliseconds. Whoever waits longer than this has better ways to find out.
_PATIENCE_SECONDS = 0.25

log = logging.getLogger(__name__)


class Poller:
    """Compares Keycloak's times only with each other, so the two clocks need not agree."""

    def __init__(self, api: Api, directory: Directory, seconds: float) -> None:
        self._api = api
        self._directory = directory
        self._seconds = seconds
        self._seen: dict[str, int] | None = None
        self._newest = 0
        self._overlap_until = 0.0
        self._answering: bool | None = None
        self._covered = self._wanted = 0
        self._changed = asyncio.Condition()

    @property
    def working(self) -> bool:
        realm = self._directory.realm
        return bool(self._answering and realm and realm.saves_admin_events)

    def covers(self, moment: int) -> bool:
        """Whether the directory has heard of every admin event up to this `time.monotonic_ns`."""
        return self.working and self._covered > moment

    async def catch_up(self, moment: int) -> bool:
        """Polls at once if that is needed to cover the moment. False if it does not help."""
        if self.working:
            self._wanted = max(self._wanted, moment)
            await self._tell()
            await self._until(lambda: self._covered > moment, _PATIENCE_SECONDS)
        return self.covers(moment)

    async def run(self) -> None:
        pause = self._seconds
        while True:
            started = time.monotonic_ns()
            try:
                await self._poll(OVERLAP_SECONDS if time.monotonic() < self._overlap_until else 0)
            except Unreadable as error:
                if self._answering is not False:
                    log.warning("cannot poll admin events: %s", error)
                    # The reread finds out whether membership is unreadable too, and freezes it if so.
                    self._directory.schedule.reread_everything(Cause("poll"))
                self._answering, pause = False, min(pause * 2, max(self._seconds, _MAX_BACKOFF_SECONDS))
            else:
                if not self._answering:
                    log.info("polling admin events every %g s", self._seconds)
                self._answering, self._covered, pause = True, started, self._seconds
            await self._rest(max(pause / 4, pause - (time.monotonic_ns() - started) / 1e9))

    async def _rest(self, seconds: float) -> None:
        """Ends early if a poll is wanted. While webhooks lag, it keeps glancing at the newest events in their place."""

        def wanted() -> bool:
            return self.working and self._wanted >= self._covered

        end = time.monotonic() + seconds
        await self._tell()
        while not wanted() and (left := end - time.monotonic()) > 0:
            if self.working and self._directory.hearing.webhooks_lag:
                with contextlib.suppress(Unreadable):
                    await self._poll(_GLANCE_SECONDS)
            await self._until(wanted, min(left, _GLANCE_SECONDS))

    async def _tell(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with self._changed, asyncio.timeout(seconds):
                await self._changed.wait_for(condition)

    async def _poll(self, overlap: float) -> None:
        began = time.monotonic()
        since = {"dateFrom": str(self._newest - int(overlap * 1000))} if self._newest else {}
        rows = await self._api.rows("/admin-events", need="time", long=False, max=str(PAGE), **since)
        times = {str(row.get("id") or row): row["time"] for row in rows}
        if not all(isinstance(value, int) for value in times.values()):
            raise Unreadable("an admin event has no time")
        first = self._seen is None
        seen = self._seen or {}
        new = [row for row in reversed(rows) if str(row.get("id") or row) not in seen]
        if new:
            self._newest = max(self._newest, *times.values())
            self._overlap_until = time.monotonic() + OVERLAP_SECONDS
        self._seen = {key: at for key, at in (seen | times).items() if at >= self._newest - OVERLAP_SECONDS * 1000}
        if first:
            # The first reads of the realm cover what came before, unless they may have overtaken this poll.
            if self._answering is False or time.monotonic() > began + _FIRST_POLL_SECONDS:
                self._directory.schedule.reread_everything(Cause("poll"))
            return
        if len(rows) == PAGE and new and new[0] is rows[-1]:
            self._directory.notice(Event(Hint("everything"), Cause("poll")))
        for row in new:
            try:
                event = parse_event(row, "poll", self._api.realm, None)
            except ValueError:
                event = Event(Hint("everything"), Cause("poll"))
            if event:
                self._directory.notice(event)
