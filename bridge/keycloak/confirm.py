"""Makes sure that what is known of some sources is no older than a given moment.

A grant that is widened just after someone was removed must not copy that person, however late their event is.
One poll that finds nothing new is proof enough. Failing that, the sources are read again.
"""

import asyncio
from collections.abc import Callable, Collection
from typing import NamedTuple

from bridge.access.membership import Source
from bridge.keycloak.directory import Directory
from bridge.keycloak.poll import Poller
from bridge.telemetry.cause import Cause

# So that one long reread keeps no other grant waiting.
_WORKERS = 4
_AGAIN_SECONDS = 0.05


class _Question(NamedTuple):
    sources: Collection[Source]
    since: int
    confirmed: Callable[[], None]


class Confirmer:
    def __init__(self, directory: Directory, poller: Poller) -> None:
        self._directory = directory
        self._poller = poller
        self._waiting: list[_Question] = []
        self._work = asyncio.Event()

    def ask(self, sources: Collection[Source], since: int, confirmed: Callable[[], None]) -> None:
        """`since` is in `time.monotonic_ns`. Any change that turns up is announced before `confirmed` is called."""
        if self._directory.behind(sources, since) and not (self._poller.covers(since) and self._directory.quiet):
            self._waiting.append(_Question(sources, since, confirmed))
            self._work.set()
        else:
            confirmed()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_WORKERS):
                tasks.create_task(self._serve(), name="keycloak confirmations")

    async def _serve(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            questions, self._waiting = self._waiting, []
            if questions:
                left = await self._answer(questions)
                self._waiting += left
            if self._waiting and not self._work.is_set():
                asyncio.get_running_loop().call_later(_AGAIN_SECONDS, self._work.set)

    async def _answer(self, questions: list[_Question]) -> list[_Question]:
        """Returns those that are left open, as one of their sources is slow or was overtaken by another read."""
        directory, left = self._directory, []
        heard = await self._poller.catch_up(max(question.since for question in questions)) and directory.quiet
        if not heard:
            behind = (source for each in questions for source in directory.behind(each.sources, each.since))
            await directory.schedule.read(dict.fromkeys(behind, Cause("resync")))
        for question in questions:
            if heard or not directory.behind(question.sources, question.since):
                question.confirmed()
            else:
                left.append(question)
        return left
