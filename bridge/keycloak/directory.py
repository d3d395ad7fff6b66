"""Keeps the sources in use up to date: decides what each trigger rereads, and when.

Events only make a read happen sooner. Without any, the resync reads everything. A source that fails is retried
by itself, and until then its reading says that it is unreadable.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from bridge.access.membership import Reading, Source
from bridge.access.site import Site
from bridge.keycloak.api import Api
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.events import Event, Hint
from bridge.keycloak.people import MAX_WAITING, People, Request
from bridge.keycloak.realm import Realm
from bridge.keycloak.roster import Companions, Merge, Roster
from bridge.keycloak.rush import Rush
from bridge.keycloak.surveyor import Surveyor
from bridge.telemetry.cause import Cause
from bridge.telemetry.hearing import Hearing

# Each hint is read again after these pauses, because a sender may call before Keycloak has committed,
# and because another Keycloak node may still have the old answer cached.
ECHO_SECONDS = (1.0,)
EARLY_ECHO_SECONDS = (0.1, 0.3, 0.6, 1.0, 3.0)
MAX_RETRY_SECONDS = 5.0
# How long a source that is in doubt may hold a removal back while it is read again.
DOUBT_SECONDS = 5.0

OnChange = Callable[[Source, frozenset[str], Cause], None]


class _Lane:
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


class Directory:
    def __init__(
        self, api: Api, site: Site, resync_seconds: float, on_change: OnChange, companions: Companions = lambda _: ()
    ) -> None:
        self._resync_seconds = resync_seconds
        self._on_change = on_change
        self._roster = Roster(site, companions)
        self._surveyor = Surveyor(api, site, self._roster, self._apply)
        self._people = People(api, site, self._roster, self._surveyor, self._apply, self.reread_everything)
        self._hinted, self._new, self._failed = _Lane(), _Lane(), _Lane()
        self._everything: Cause | None = None
        self._everything_asked = asyncio.Event()
        self._reading_everything = False
        self._rush = Rush()
        self._echoes: dict[Hint, tuple[Event, asyncio.TimerHandle]] = {}
        self._unreadable: set[Source] = set()
        self._named: dict[Source, Cause] = {}
        self.hearing = Hearing()
        self.resync_works = True
        self.complete_at = time.time()
        """The last moment at which every source in use had been read, or else the start."""

    @property
    def realm(self) -> Realm | None:
        return self._surveyor.realm

    @property
    def unreadable(self) -> int:
        return len(self._unreadable)

    @property
    def waiting(self) -> int:
        return len(self._people) + len(self._hinted.waiting) + len(self._new.waiting)

    @property
    def quiet(self) -> bool:
        """Every event that was noticed has been followed up."""
        everything = self._everything or self._reading_everything
        return not (everything or self._people.busy or self._hinted.waiting or self._hinted.reading)

    def reading(self, source: Source) -> Reading:
        return self._roster.reading(source)

    def behind(self, sources: Iterable[Source], moment: int) -> list[Source]:
        return self._roster.behind(sources, moment)

    async def read_now(self, sources: Iterable[Source]) -> None:
        await self._read(dict.fromkeys(sources, Cause("resync")))

    def use(self, source: Source, cause: Cause) -> None:
        self._roster.add(source)
        self._new.add([source], cause)

    def drop(self, source: Source) -> None:
        self._roster.remove(source)
        self._unreadable.discard(source)

    def doubt(self, cause: Cause) -> None:
        """Rereads every source, and adds nobody through one until that is done."""
        self._roster.doubt()
        self._new.add(self._roster.sources, cause)
        self._limit_doubt(set(self._roster.sources), cause)

    def reread_everything(self, cause: Cause) -> None:
        # Such a pass also finds what others changed, or LDAP, so it blames no administrator.
        self._everything = self._everything or replace(cause, administrator="")
        self._everything_asked.set()

    def notice(self, event: Event) -> None:
        self.hearing.heard(event.cause)
        echo = self._echoes.get(event.hint)
        if echo and (event.urgency == "login" or _repeats(event, echo[0])):
            return
        if (
            event.hint.kind == "user"
            and event.urgency != "removal"
            and self._rush.includes_next(len(self._roster.sources))
        ):
            event = replace(event, hint=Hint("everything"))
            echo = self._echoes.get(event.hint)
        self._reread(event)
        if echo:
            echo[1].cancel()
            event = replace(event, explains=event.explains | echo[0].explains, early=event.early or echo[0].early)
        if echo or len(self._echoes) < MAX_WAITING:
            self._echo_later(event, EARLY_ECHO_SECONDS if event.early else ECHO_SECONDS)
        else:
            self.reread_everything(event.cause)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._people.run(), name="keycloak users")
            tasks.create_task(self._serve(self._hinted), name="keycloak hinted sources")
            tasks.create_task(self._serve(self._new), name="keycloak new sources")
            tasks.create_task(self._retry(), name="keycloak retries")
            tasks.create_task(self._resync(), name="keycloak resync")

    def _echo_later(self, event: Event, pauses: tuple[float, ...]) -> None:
        def echo() -> None:
            del self._echoes[event.hint]
            self._reread(event, again=True)
            if pauses[1:]:
                self._echo_later(event, pauses[1:])

        self._echoes[event.hint] = (event, asyncio.get_running_loop().call_later(pauses[0], echo))

    def _reread(self, event: Event, *, again: bool = False) -> None:
        kind, subject_id = event.hint
        if kind == "user":
            urgent = event.urgency == "removal" and (event.early or not again)
            rank = 0 if urgent else 1 if subject_id in self._roster.index.members else 2
            self._people.add(subject_id, Request(event.cause, rank, event.explains))
            return
        if kind == "group":
            self._hinted.add(touched := self._roster.index.touching_group(subject_id), event.cause)
            self._named |= dict.fromkeys(touched, event.cause)
        if kind == "roles":
            self._hinted.add(self._roster.index.role_sources, event.cause)
        else:
            self.reread_everything(event.cause)

    def _apply(self, merge: Merge, cause: Cause) -> None:
        for source, subjects in merge.changes:
            if self.reading(source).state == "unreadable":
                self._unreadable.add(source)
            else:
                self._unreadable.discard(source)
            self._on_change(source, subjects, cause)
        for user_id in merge.users:
            self._people.add(user_id, Request(cause, 1))
        self._hinted.add(merge.sources, cause)
        self._limit_doubt(merge.doubted, cause)

    def _limit_doubt(self, sources: set[Source], cause: Cause) -> None:
        if sources:
            loop = asyncio.get_running_loop()
            loop.call_later(DOUBT_SECONDS, lambda: self._apply(self._roster.stop_waiting(sources), cause))

    async def _read(self, batch: dict[Source, Cause]) -> int:
        batch = {source: cause for source, cause in batch.items() if source in self._roster.sources}
        failed = await self._surveyor.read(batch) if batch else {}
        for source, cause in failed.items():
            self._failed.add([source], cause)
        return len(failed)

    async def _serve(self, lane: _Lane) -> None:
        while True:
            if await self._read(await lane.take()):
                await asyncio.sleep(0.25)

    async def _retry(self) -> None:
        pause = 0.25
        while True:
            batch = await self._failed.take()
            await asyncio.sleep(pause)
            started = time.monotonic()
            if await self._read(batch | self._failed.waiting):
                # The second term keeps a Keycloak that fails slowly, source by source, idle most of the time.
                pause = max(
                    min(pause * 2, MAX_RETRY_SECONDS), min(4 * (time.monotonic() - started), self._resync_seconds)
                )
            else:
                pause = 0.25
            self._failed.waiting = {s: cause for s, cause in self._failed.waiting.items() if s in self._unreadable}

    async def _resync(self) -> None:
        with contextlib.suppress(Unreadable):
            await self._surveyor.check_realm()
        started = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._everything_asked.wait(), started + self._resync_seconds - time.monotonic())
            self._reading_everything = self._everything is not None
            cause, self._everything = self._everything or Cause("resync"), None
            self._everything_asked.clear()
            started, wall = time.monotonic(), time.time()
            named, self._named = self._named, {}
            failed = await self._read(dict.fromkeys(self._roster.sources, cause) | named)
            self._reading_everything = False
            if not self._roster.sources:
                try:
                    await self._surveyor.check_realm()
                except Unreadable:
                    failed = 1
            self.resync_works = not failed
            if not failed:
                self.complete_at = wall
            # However many events ask for a pass, Keycloak gets a rest between two.
            await asyncio.sleep(
                min(max(1.0 if failed else 0.1, (time.monotonic() - started) / 2), self._resync_seconds)
            )


def _repeats(polled: Event, heard: Event) -> bool:
    """Whether the poll has only found what a webhook brought after the commit."""
    same = (polled.cause.at, polled.cause.event) == (heard.cause.at, heard.cause.event)
    return polled.cause.trigger == "poll" and same and not heard.early and polled.explains <= heard.explains
