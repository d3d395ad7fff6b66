"""Reads batches of sources, and lets an answer change anything only once it is shown to be complete."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from bridge.access.membership import Source
from bridge.access.site import Site
from bridge.keycloak.api import Api
from bridge.keycloak.errors import Gone, Unreachable, Unreadable
from bridge.keycloak.pace import Pace
from bridge.keycloak.realm import Federation, Realm, read_realm
from bridge.keycloak.roster import Merge, Roster
from bridge.keycloak.sharing import NextCall
from bridge.keycloak.survey import Found, Survey
from bridge.telemetry import metrics, traces
from bridge.telemetry.cause import Cause

_MANY = 20

log = logging.getLogger(__name__)


class Surveyor:
    def __init__(self, api: Api, site: Site, roster: Roster, apply: Callable[[Merge, Cause], None]) -> None:
        self._api = api
        self._site = site
        self._roster = roster
        self._apply = apply
        self._federation = Federation(api)
        self._complaint = ""
        self._passed = False
        self.realm: Realm | None = None
        self.slow: set[Source] = set()

    async def checked_realm(self) -> Realm:
        """Asks Keycloak only if the last check did not pass."""
        return self.realm if self.realm and self._passed else await self.check_realm()

    async def check_realm(self) -> Realm:
        try:
            realm = await read_realm(self._api, self._site.claim)
        except Unreadable:
            self._passed = False
            raise
        self._passed = True
        if not realm.saves_admin_events and (self.realm is None or self.realm.saves_admin_events):
            log.warning("the realm does not save admin events, so polling finds nothing; turn them on in its settings")
        if self.realm and self.realm.emails_as_usernames:
            realm = replace(realm, stored_usernames=self.realm.stored_usernames)
        self.realm = realm
        return realm

    async def read(self, batch: dict[Source, Cause], only_slow_left: Callable[[], None]) -> dict[Source, Cause]:
        """Returns the part of the batch that could not be read."""
        began = self._roster.begin_survey()
        try:
            errors = await self._read(batch, began, only_slow_left)
        finally:
            self._roster.end_survey(began)
        metrics.reads.add(len(batch) - len(errors), "source", "ok")
        metrics.reads.add(len(errors), "source", "error")
        complaint = min(errors.values(), default="")
        if complaint and complaint != self._complaint:
            log.warning("nobody is added or removed through unreadable sources (%d): %s", len(errors), complaint)
        elif self._complaint and not complaint:
            log.info("Keycloak is readable again")
        self._complaint = complaint
        return {source: batch[source] for source in errors}

    async def _read(
        self, batch: dict[Source, Cause], began: int, only_slow_left: Callable[[], None]
    ) -> dict[Source, str]:
        errors: dict[Source, str] = {}
        outage = ""

        def fail(source: Source, error: str, unproven: Found | None = None) -> Merge:
            errors[source] = error
            return self._roster.merge_failure(source, error, began, unproven)

        read = traces.Read("realm", next(iter(batch.values())))
        try:
            with read.calls():
                realm = await self.check_realm()
        except Unreadable as error:
            if str(error) != self._complaint:
                read.keep(failed=True)
            for source, cause in batch.items():
                self._apply(fail(source, str(error)), cause)
            return errors
        try:
            await self._federation.check(realm)
            directory_down = ""
        except Unreadable as error:
            directory_down = str(error)

        many = len(batch) > _MANY
        survey = Survey(self._api, realm, self._site, many=many)
        recheck = NextCall(self.check_realm, 0.04 if many else 0)
        reprobe = NextCall(lambda: self._federation.check(self.realm or realm), 0.04 if many else 0)
        pace = Pace(self.slow)

        async def fetch(source: Source) -> Found:
            nonlocal outage
            try:
                if not outage:
                    return await survey.read(source)
            except Gone:
                # A group or role was deleted between two calls. A fresh pass no longer lists it.
                return await Survey(self._api, realm, self._site, many=False).read(source)
            except Unreachable:
                try:
                    await recheck()
                except Unreadable as error:
                    outage = str(error)
                else:
                    raise
            raise Unreachable(outage)

        async def settle(source: Source) -> Merge:
            try:
                with pace.turn(source):
                    found = await fetch(source)
                if self._roster.agrees(source, found):
                    return self._roster.merge_source(source, found, began)
                await recheck()
            except Unreadable as error:
                return fail(source, str(error))
            try:
                if directory_down:
                    raise Unreadable(directory_down)
                if self.realm and self.realm.providers:
                    await reprobe()
            except Unreadable as error:
                return fail(source, str(error), found)
            return self._roster.merge_source(source, found, began)

        async def read_one(source: Source, cause: Cause) -> None:
            read = traces.Read(source.kind, cause)
            with read.calls():
                merge = await settle(source)
            if merge.changes:
                cause = read.keep(failed=source in errors)
            self._apply(merge, cause)

        async with asyncio.TaskGroup() as tasks:
            for source, cause in batch.items():
                await pace.next_turn()
                tasks.create_task(read_one(source, cause))
            await pace.finish(only_slow_left)
        return errors
