"""Keeps the sources in use up to date: decides what each event rereads.

Events only make a read happen sooner. Without any, the resync reads everything. A source that fails is retried
by itself, and until then its reading says that it is unreadable.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace

from bridge.access.membership import Reading, Source
from bridge.access.site import Site
from bridge.keycloak.api import Api
from bridge.keycloak.events import Event, Hint
from bridge.keycloak.people import MAX_WAITING, People, Request
from bridge.keycloak.realm import Realm
from bridge.keycloak.roster import Companions, Merge, Roster
from bridge.keycloak.rush import Rush
from bridge.keycloak.schedule import Schedule
from bridge.keycloak.surveyor import Surveyor
from bridge.telemetry.cause import Cause
from bridge.telemetry.hearing import Hearing

# Each hint is read again after these pauses, because a sender may call before Keycloak has committed,
# and because another Keycloak node may still have the old answer cached.
ECHO_SECONDS = (1.0,)
EARLY_ECHO_SECONDS = (0.1, 0.3, 0.6, 1.0, 3.0)
# How long a source that is in doubt may hold a removal back while it is read again.
DOUBT_SECONDS = 5.0

OnChange = Callable[[Source, frozenset[str], Cause], None]


class Directory:
    def __init__(
        self, api: Api, site: Site, resync_seconds: float, on_change: OnChange, companions: Companions = lambda _: ()
    ) -> None:
        self._on_change = on_change
        self._roster = Roster(site, companions)
        self._surveyor = Surveyor(api, site, self._roster, self._apply)
        self.schedule = Schedule(self._roster, self._surveyor, resync_seconds)
        self._people = People(api, site, self._roster, self._surveyor, self._apply, self.schedule.reread_everything)
        self._rush = Rush()
        self._echoes: dict[Hint, tuple[Event, asyncio.TimerHandle]] = {}
        self._unreadable: set[Source] = set()
        self.hearing = Hearing()

    @property
    def realm(self) -> Realm | None:
        return self._surveyor.realm

    @property
    def unreadable(self) -> int:
        return len(self._unreadable)

    @property
    def waiting(self) -> int:
        return len(self._people) + len(self.schedule.hinted.waiting) + len(self.schedule.new.waiting)

    @property
    def quiet(self) -> bool:
        """Every event that was noticed has been followed up."""
        return not (self._people.busy or self.schedule.busy)

    def reading(self, source: Source) -> Reading:
        return self._roster.reading(source)

    def behind(self, sources: Iterable[Source], moment: int) -> list[Source]:
        return self._roster.behind(sources, moment)

    def use(self, source: Source, cause: Cause) -> None:
        self._roster.add(source)
        self.schedule.new.add([source], cause)

    def drop(self, source: Source) -> None:
        self._roster.remove(source)
        self._unreadable.discard(source)

    def doubt(self, cause: Cause) -> None:
        """Rereads every source, and adds nobody through one until that is done."""
        self._roster.doubt()
        self.schedule.new.add(self._roster.sources, cause)
        self._limit_doubt(set(self._roster.sources), cause)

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
            self.schedule.reread_everything(event.cause)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._people.run(), name="keycloak users")
            tasks.create_task(self.schedule.run(), name="keycloak schedule")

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
            self.schedule.hinted.add(touched := self._roster.index.touching_group(subject_id), event.cause)
            self.schedule.named |= dict.fromkeys(touched, event.cause)
        if kind == "roles":
            self.schedule.hinted.add(self._roster.index.role_sources, event.cause)
        else:
            self.schedule.reread_everything(event.cause)

    def _apply(self, merge: Merge, cause: Cause) -> None:
        for source, subjects in merge.changes:
            if self.reading(source).state == "unreadable":
                self._unreadable.add(source)
            else:
                self._unreadable.discard(source)
            self._on_change(source, subjects, cause)
        for user_id in merge.users:
            self._people.add(user_id, Request(cause, 1))
        self.schedule.hinted.add(merge.sources, cause)
        self._limit_doubt(merge.doubted, cause)

    def _limit_doubt(self, sources: set[Source], cause: Cause) -> None:
        if sources:
            loop = asyncio.get_running_loop()
            loop.call_later(DOUBT_SECONDS, lambda: self._apply(self._roster.stop_waiting(sources), cause))


def _repeats(polled: Event, heard: Event) -> bool:
    """Whether the poll has only found what a webhook brought after the commit."""
    same = (polled.cause.at, polled.cause.event) == (heard.cause.at, heard.cause.event)
    return polled.cause.trigger == "poll" and same and not heard.early and polled.explains <= heard.explains
