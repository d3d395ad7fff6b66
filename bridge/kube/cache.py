"""One kind of object, kept up to date by one ordered watch and cut down to the fields in use.

A list is published only when whole, as the changes from what was held before. The answers to the bridge's own
writes go in at once, and the watch's older events for those objects are then passed over, so no object goes back
in time. After any break the cache lists again instead of resuming: a restored etcd may have gone back in time itself.
"""

import asyncio
import logging
import sys
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from bridge.kube.api import Api, ApiError, Json
from bridge.kube.resources import Resource

T = TypeVar("T")
Key = tuple[str, str]
_MAX_BACKOFF_SECONDS = 2.0

log = logging.getLogger(__name__)


def key_of(raw: Json) -> Key:
    return sys.intern(raw["metadata"].get("namespace", "")), sys.intern(raw["metadata"]["name"])


class Cache(Generic[T]):
    def __init__(
        self,
        api: Api,
        resource: Resource,
        parse: Callable[[Json], T | None],
        on_change: Callable[[T | None, T | None], None],
        on_current: Callable[[], None] = lambda: None,
        *,
        namespace: str = "",
        name: str = "",
    ) -> None:
        """`parse` returns None for an object of no interest. `name` narrows the cache to one object."""
        self.resource = resource
        self.items: dict[Key, T] = {}
        self.filled = asyncio.Event()
        self.current = False
        """As far as can be told, nothing has been missed."""
        self._api = api
        self._parse = parse
        self._on_change = on_change
        self._on_current = on_current
        self._namespace = namespace
        self._query = {"fieldSelector": f"metadata.name={name}"} if name else {}
        self._version = 0
        self._ahead: dict[Key, int] = {}
        self._deleted: set[str] = set()
        self._session: asyncio.Timeout | None = None

    def record(self, raw: Json) -> None:
        """Takes in an object that a request returned, unless the watch is already past it."""
        key, version = key_of(raw), int(raw["metadata"]["resourceVersion"])
        if version > max(self._version, self._ahead.get(key, 0)) and raw["metadata"]["uid"] not in self._deleted:
            self._ahead[key] = version
            self._put(key, self._parse(raw))

    def record_deleted(self, key: Key, uid: str) -> None:
        if getattr(self.items.get(key), "uid", None) == uid:
            self._deleted.add(uid)
            self._put(key, None)

    async def refresh(self, key: Key, uid: str) -> None:
        """Reads one object now. `uid` is that of the copy to drop if there is none."""
        try:
            self.record(await self._api.request("GET", self.resource, *key))
        except ApiError as error:
            if error.code != 404:
                raise
            self.record_deleted(key, uid)

    def relist(self) -> None:
        self.current = False
        if self._session and not self._session.expired():
            self._session.reschedule(0)

    async def run(self) -> None:
        pause, complaint = 0.0, ""
        while True:
            started = time.monotonic()
            try:
                async with asyncio.timeout(None) as self._session:
                    await self._list()
                    await self._watch()
            except TimeoutError:
                continue
            except ApiError as error:
                self.current = False
                if time.monotonic() - started > 5:
                    pause, complaint = 0, ""
                if str(error) != complaint:
                    log.log(
                        logging.INFO if error.code == 410 else logging.WARNING,
                        "listing %s again: %s",
                        self.resource.plural,
                        error,
                    )
                wait, complaint = max(pause, error.retry_after), str(error)
            finally:
                self._session = None
            await asyncio.sleep(wait)
            pause = min(max(pause * 2, 0.1), _MAX_BACKOFF_SECONDS)

    async def _list(self) -> None:
        self._version = 0
        self._ahead.clear()
        listed: dict[Key, T] = {}
        uids: dict[str, Key] = {}
        async for page in self._api.pages(self.resource, self._namespace, **self._query):
            version = int(page["metadata"]["resourceVersion"])
            for raw in page["items"] or ():
                if (item := self._parse(raw)) is not None:
                    key = key_of(raw)
                    # Keeping the held copy of an unchanged object lets a relist run in little more memory.
                    listed[key] = held if (held := self.items.get(key)) == item else item
                    uids[raw["metadata"]["uid"]] = key
        self._version = version
        self._ahead = {key: ahead for key, ahead in self._ahead.items() if ahead > version}
        self._deleted &= uids.keys()
        for uid in self._deleted:
            del listed[uids[uid]]
        for key in (self.items.keys() | listed.keys()) - self._ahead.keys():
            self._put(key, listed.get(key))
        self.current = not (self._session and self._session.when() is not None)
        self.filled.set()
        self._on_current()

    async def _watch(self) -> None:
        while True:
            started = time.monotonic()
            await self._api.watch(self.resource, self._namespace, self._version, self._on_event, **self._query)
            await asyncio.sleep(started + 0.2 - time.monotonic())

    def _on_event(self, kind: str, raw: Json) -> None:
        self._version = version = int(raw["metadata"]["resourceVersion"])
        if kind == "BOOKMARK":
            return
        key, uid = key_of(raw), raw["metadata"]["uid"]
        ahead = self._ahead.get(key, 0)
        if ahead and version >= ahead:
            del self._ahead[key]
        if uid in self._deleted:
            if kind == "DELETED":
                self._deleted.remove(uid)
        elif version > ahead or (kind == "DELETED" and version == ahead):
            self._put(key, None if kind == "DELETED" else self._parse(raw))

    def _put(self, key: Key, new: T | None) -> None:
        old = self.items.get(key)
        if old is new or old == new:
            return
        if new is None:
            del self.items[key]
        else:
            self.items[key] = new
        self._on_change(old, new)
