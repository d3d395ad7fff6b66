"""Rereads the people whom events are about. That costs the same whatever the size of their groups."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from bridge.access.site import Site
from bridge.keycloak.accounts import Accounts
from bridge.keycloak.api import Api
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.rights import check_nothing_is_filtered
from bridge.keycloak.roster import Merge, Roster
from bridge.keycloak.surveyor import Surveyor
from bridge.telemetry import metrics, traces
from bridge.telemetry.cause import Cause

# Past this many waiting users, one pass over everything in use is the quicker way.
MAX_WAITING = 5000
_ATTEMPTS = 8
# Two readers serve removals alone, so that a bulk import or a rush of logins never stands in their way.
_READERS = (1, 1, 3, 3)

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Request:
    cause: Cause
    rank: int
    """0 for a removal, 1 for any other event about a present member, 2 for the rest."""
    explains: frozenset[str] = frozenset()
    attempt: int = 0


class People:
    def __init__(
        self,
        api: Api,
        site: Site,
        roster: Roster,
        surveyor: Surveyor,
        apply: Callable[[Merge, Cause], None],
        reread_everything: Callable[[Cause], None],
    ) -> None:
        self._api = api
        self._site = site
        self._roster = roster
        self._surveyor = surveyor
        self._apply = apply
        self._reread_everything = reread_everything
        self._waiting: tuple[OrderedDict[str, Request], ...] = (OrderedDict(), OrderedDict(), OrderedDict())
        self._reading: set[str] = set()
        self._work = asyncio.Event()

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    @property
    def busy(self) -> bool:
        return bool(self._reading or any(self._waiting))

    def add(self, user_id: str, request: Request) -> None:
        for rank, waiting in enumerate(self._waiting):
            if earlier := waiting.get(user_id):
                earlier.explains = request.explains = earlier.explains | request.explains
                if rank <= request.rank:
                    return
                del waiting[user_id]
        if len(self._waiting[request.rank]) >= MAX_WAITING:
            self._reread_everything(request.cause)
        else:
            self._waiting[request.rank][user_id] = request
            self._work.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for ranks in _READERS:
                tasks.create_task(self._serve(ranks), name="keycloak user reader")

    async def _serve(self, ranks: int) -> None:
        while True:
            free = ((user, queue) for queue in self._waiting[:ranks] for user in queue if user not in self._reading)
            if (found := next(free, None)) is None:
                self._work.clear()
                await self._work.wait()
                continue
            user_id, queue = found
            self._reading.add(user_id)
            try:
                await self._reread(user_id, queue.pop(user_id))
            finally:
                self._reading.remove(user_id)
                self._work.set()

    async def _reread(self, user_id: str, request: Request) -> None:
        read = traces.Read("user", request.cause)
        try:
            await self._read(user_id, request, read)
        except Unreadable as error:
            metrics.reads.add(1, "user", "error")
            log.debug("cannot read a user: %s", error)
            if request.attempt == 0:
                self._reread_everything(read.keep(failed=True))
            request.attempt += 1
            if request.attempt < _ATTEMPTS:
                asyncio.get_running_loop().call_later(0.1 * 2**request.attempt, self.add, user_id, request)
            # This bounds the rate at which a failing Keycloak is asked, however many users are waiting.
            await asyncio.sleep(0.1)
        else:
            metrics.reads.add(1, "user", "ok")

    async def _read(self, user_id: str, request: Request, read: traces.Read) -> None:
        with read.calls():
            realm = await self._surveyor.checked_realm()
            began = self._roster.tick()
            accounts = Accounts(self._api, realm, self._site.claim)
            person = await accounts.person(user_id, roles=bool(self._roster.index.role_sources))
            if realm.fine_grained:
                await check_nothing_is_filtered(self._api)
        merge = self._roster.merge_person(person, began, explains=request.explains, federated=bool(realm.providers))
        if user_id in merge.users:
            merge.users.remove(user_id)
            self.add(user_id, request)
        self._apply(merge, read.keep() if merge.changes else request.cause)
