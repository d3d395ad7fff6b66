"""Ways for concurrent readers to share calls."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Any, TypeVar

from bridge.keycloak.errors import Unreadable

_T = TypeVar("_T")
# More reads in flight than this do not make Keycloak faster, and would take connections from its logins.
IN_FLIGHT = 4
_MAX_GAP_SECONDS = 0.5


async def together(calls: Iterable[Awaitable[_T]]) -> list[_T]:
    """Like `asyncio.gather`, but no call is left running when another fails."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results  # type: ignore[return-value]  # the loop above has ruled out exceptions


async def each(items: Iterable[_T], call: Callable[[_T], Awaitable[object]]) -> None:
    """Makes the call for every item, a few at a time, and starts no more once one has failed."""
    waiting = list(items)

    async def work() -> None:
        try:
            while waiting:
                await call(waiting.pop())
        finally:
            waiting.clear()

    await together(work() for _ in range(IN_FLIGHT))


async def explore(tops: Iterable[_T], below: Callable[[_T], Awaitable[Iterable[_T]]]) -> None:
    """As `each`, and then again for all that those calls return, level by level."""
    found = list(tops)

    async def visit(item: _T) -> None:
        found.extend(await below(item))

    while found:
        level, found[:] = found[:], []
        await each(level, visit)


class Memo:
    """Makes each call once, and gives its answer or its failure to everyone who asks."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, asyncio.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    async def once(self, key: Hashable, call: Callable[[], Awaitable[_T]]) -> _T:
        if key not in self._results:
            async with self._locks.setdefault(key, asyncio.Lock()):
                if key not in self._results:
                    try:
                        self._results[key] = await call()
                    except Unreadable as error:
                        self._results[key] = error
            self._locks.pop(key, None)
        result: _T = self._results[key]
        if isinstance(result, Unreadable):
            raise type(result)(str(result))
        return result


class NextCall:
    """Gives each caller the outcome of a call that began after they asked.

    The pause between calls grows by `gap` seconds each time, so a short pass ends soon and a long one makes few calls.
    """

    def __init__(self, call: Callable[[], Awaitable[object]], gap: float) -> None:
        self._call = call
        self._gap = gap
        self._memo = Memo()
        self._turn = asyncio.Lock()
        self._begun = 0

    async def __call__(self) -> None:
        await self._memo.once(self._begun, self._make)

    async def _make(self) -> None:
        async with self._turn:
            await asyncio.sleep(min(self._gap * self._begun, _MAX_GAP_SECONDS))
            self._begun += 1
            await self._call()
