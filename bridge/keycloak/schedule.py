"""When sources are read: as they come into use, as events point to them, after a failure, and all at each resync."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from bridge.access.membership import Source
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.roster import Roster
from bridge.keycloak.surveyor import Surveyor
from bridge.telemetry.cause import Cause

MAX_RETRY_SECONDS = 5.0


class Lane:
    """Sources that wait to be read as one batch. Lanes are separate so that a long pass delays no short one."""

    def __init__(self) -> None:
        self.waiting: dict[Source, Cause] = {}
        self.reading = False
        self._work = asyncio.Event()

    def add(self, sources: Iterable[Source], cause: Cause) -> None:
        for source in sources:
            self.waiting.setdefault(source, cause)
            self._work.set()

    async def take(self) -> dict[Source, Cause]:
        self.reading = False
        await self._work.wait()
        self._work.clear()
        batch, self.waiting, self.reading = self.waiting, {}, True
        return batch


class Schedule:
    def __init__(self, roster: Roster, surveyor: Surveyor, resync_seconds: float) -> None:
        self._roster = roster
        self._surveyor = surveyor
        self._resync_seconds = resync_seconds
        self._tasks = asyncio.TaskGroup()
        self.hinted, self.new, self._failed = Lane(), Lane(), Lane()
        self.named: dict[Source, Cause] = {}
        """The next pass blames these causes, and not its own, for what it finds in these sources."""
        self._everything: Cause | None = None
        self._everything_asked = asyncio.Event()
        self._reading_everything = False
        self._left_behind: set[object] = set()
        self._owed: dict[Source, Cause] = {}
        """Sources that were asked for while a slow read of them was under way."""
        self.resync_works = True
        self.complete_at = time.time()
        """The last moment at which every source in use had been read, or else the start."""

    @property
    def busy(self) -> bool:
        """Some read that an event asked for may still be to come."""
        hinted = self.hinted.waiting or self.hinted.reading
        return bool(hinted or self._everything or self._reading_everything or self._left_behind)

    def reread_everything(self, cause: Cause) -> None:
        # Such a pass also finds what others changed, or LDAP, so it blames no administrator.
        self._everything = self._everything or replace(cause, administrator="")
        self._everything_asked.set()

    async def run(self) -> None:
        async with self._tasks as tasks:
            tasks.create_task(self._serve(self.hinted), name="keycloak hinted sources")
            tasks.create_task(self._serve(self.new), name="keycloak new sources")
            tasks.create_task(self._retry(), name="keycloak retries")
            tasks.create_task(self._resync(), name="keycloak resync")

    async def read(self, batch: dict[Source, Cause], done: Callable[[int], None] = lambda _: None) -> int:
        """Returns the number of failures, but waits for no slow source. `done` gets that number when all is read."""
        slow = {source: batch[source] for source in self._surveyor.slow if source in batch}
        self._owed |= slow
        due = {
            source: cause for source, cause in batch.items() if source in self._roster.sources and source not in slow
        }
        failed: dict[Source, Cause] = {}
        enough = asyncio.Event()

        def leave_behind() -> None:
            self._left_behind.add(enough)
            enough.set()

        async def read() -> None:
            failed.update(await self._surveyor.read(due, leave_behind) if due else {})
            for source, cause in failed.items():
                self._failed.add([source], cause)
            for source in self._owed.keys() - self._surveyor.slow:
                self.hinted.add([source], self._owed.pop(source))
            self._left_behind.discard(enough)
            enough.set()
            if not slow:
                done(len(failed))

        self._tasks.create_task(read(), name="keycloak sources")
        await enough.wait()
        return len(failed)

    async def _serve(self, lane: Lane) -> None:
        while True:
            if await self.read(await lane.take()):
                await asyncio.sleep(0.25)

    async def _retry(self) -> None:
        pause = 0.25
        while True:
            batch = await self._failed.take()
            await asyncio.sleep(pause)
            started = time.monotonic()
            if await self.read(batch | self._failed.waiting):
                # The second term keeps a Keycloak that fails slowly, source by source, idle most of the time.
                pause = max(
                    min(pause * 2, MAX_RETRY_SECONDS), min(4 * (time.monotonic() - started), self._resync_seconds)
                )
            else:
                pause = 0.25
            waiting = self._failed.waiting.items()
            self._failed.waiting = {s: cause for s, cause in waiting if self._roster.reading(s).state == "unreadable"}

    async def _resync(self) -> None:
        await self._check_realm()
        started = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._everything_asked.wait(), started + self._resync_seconds - time.monotonic())
            self._reading_everything = self._everything is not None
            cause, self._everything = self._everything or Cause("resync"), None
            self._everything_asked.clear()
            started, resynced = time.monotonic(), functools.partial(self._resynced, time.time())
            named, self.named = self.named, {}
            if self._roster.sources:
                failed = await self.read(dict.fromkeys(self._roster.sources, cause) | named, resynced)
            else:
                resynced(failed := await self._check_realm())
            self._reading_everything = False
            # However many events ask for a pass, Keycloak gets a rest between two.
            await asyncio.sleep(
                min(max(1.0 if failed else 0.1, (time.monotonic() - started) / 2), self._resync_seconds)
            )

    async def _check_realm(self) -> int:
        """The number of failures."""
        try:
            await self._surveyor.check_realm()
        except Unreadable:
            return 1
        return 0

    def _resynced(self, began: float, failed: int) -> None:
        self.resync_works = not failed
        if not failed:
            self.complete_at = max(self.complete_at, began)
