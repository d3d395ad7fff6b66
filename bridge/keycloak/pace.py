"""Paces the reads of a batch of sources: a few at a time, and none held up by one that is slow."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from bridge.access.membership import Source
from bridge.keycloak.sharing import IN_FLIGHT

SLOW_SECONDS = 2.0
# With more than this, it is Keycloak that is slow, and further reads would only take the connections that people need.
_MAX_SLOW = 8


class Pace:
    """Serves one batch. `slow` is shared by all batches, and holds the sources whose read has given up its turn."""

    def __init__(self, slow: set[Source]) -> None:
        self._slow = slow
        self._turns = asyncio.Semaphore(IN_FLIGHT)
        self._left_behind = 0

    async def next_turn(self) -> None:
        await self._turns.acquire()

    @contextlib.contextmanager
    def turn(self, source: Source) -> Iterator[None]:
        """Uses the turn that `next_turn` has waited for."""
        gave_up = False

        def give_up() -> None:
            nonlocal gave_up
            if gave_up := len(self._slow) < _MAX_SLOW:
                self._slow.add(source)
                self._left_behind += 1
                self._turns.release()

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, give_up)
        try:
            yield
        finally:
            timer.cancel()
            if gave_up:
                self._slow.discard(source)
                self._left_behind -= 1
            else:
                self._turns.release()

    async def finish(self, only_slow_left: Callable[[], None]) -> None:
        for _ in range(IN_FLIGHT):
            await self.next_turn()
        if self._left_behind:
            only_slow_left()
