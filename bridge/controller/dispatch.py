"""Decides which write goes to the API server next.

Revocations have slots of their own, and while any is under way grants are throttled. Within a lane, batches take
turns, so a wide grant delays no small one. A write that hangs gives up its slot and is left to finish by itself,
so one namespace cannot hold up another. Statuses and Events give nobody access, so they only trickle out until the
bindings are written.
"""

import asyncio
import enum
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable

# With this many in flight, the API server and etcd work in batches. More would only lengthen a revocation's wait.
SLOTS = 32
SLOW_SECONDS = 0.5
_TRICKLE_SECONDS = 0.25
_MAX_SLOW = 48
_MAX_SLOW_IN_NAMESPACE = 4

Write = tuple[str, Callable[[], Awaitable[None]]]
"""A namespace, and the call that writes there."""


class Lane(enum.IntEnum):
    REVOKE = 0
    GRANT = 1
    REPORT = 2


class Batch:
    """Writes whose order does not matter. `on_late` is called when one ends, or may start, after the wait is over."""

    def __init__(self, lane: Lane, writes: Iterable[Write], on_late: Callable[[], None]) -> None:
        self.lane = lane
        self.queued = deque(writes)
        self.on_late = on_late
        self.running = 0
        self.started = 0
        self.put_off: set[str] = set()
        """Namespaces that were passed over, as too many writes hang there already."""
        self.over = asyncio.Event()

    def abandon(self, grace: float) -> None:
        """Drops the writes that have not started, and stops waiting for the others after `grace` seconds."""
        self.queued.clear()
        self.check()
        if self.running:
            asyncio.get_running_loop().call_later(grace, self.over.set)

    def check(self) -> None:
        if not self.queued and not self.running:
            self.over.set()


class Dispatcher:
    def __init__(self) -> None:
        self._batches: dict[Lane, deque[Batch]] = {lane: deque() for lane in Lane}
        self._running = [0 for _ in Lane]
        self._slow: Counter[tuple[Lane, str]] = Counter()
        self._slow_in_lane = [0 for _ in Lane]
        self._put_off: dict[tuple[Lane, str], set[Batch]] = {}
        self._paused_until = [0.0 for _ in Lane]
        self._busy_since = 0.0
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def depth(self) -> dict[str, int]:
        return {lane.name.lower(): sum(len(batch.queued) for batch in self._batches[lane]) for lane in Lane}

    def submit(self, batch: Batch) -> None:
        self._batches[batch.lane].appendleft(batch)
        self._pump()

    def pause(self, refused: Lane, seconds: float) -> None:
        """Starts no write of this lane or a lower one for this long, as the API server has asked."""
        for lane in range(refused, len(Lane)):
            self._paused_until[lane] = max(self._paused_until[lane], time.monotonic() + seconds)
        asyncio.get_running_loop().call_later(seconds + 0.01, self._pump)

    async def run(self) -> None:
        """Ends only with the error of a write that crashed."""
        await self._failure

    async def drain(self, seconds: float) -> bool:
        """Starts nothing more, and waits for the writes in flight. True if they all ended."""
        self._paused_until = [float("inf") for _ in Lane]
        pending = (await asyncio.wait(self._tasks, timeout=seconds))[1] if self._tasks else set()
        for task in pending:
            task.cancel()
        return not pending

    def _limit(self, lane: Lane) -> int:
        if self._slow_in_lane[lane] >= _MAX_SLOW:
            return 1
        # The lower lanes keep a slot or two, so that they cannot starve.
        if any(self._running[:lane]):
            return 2 if lane is Lane.GRANT else int(time.monotonic() > self._busy_since + _TRICKLE_SECONDS)
        return SLOTS // 4 if lane is Lane.REPORT else SLOTS

    def _pump(self) -> None:
        now = time.monotonic()
        for lane, batches in self._batches.items():
            while batches and now >= self._paused_until[lane] and self._running[lane] < self._limit(lane):
                batch = batches[0]
                if not batch.queued:
                    batches.popleft()
                    continue
                self._start(batch, *batch.queued.popleft())
                if batch.queued and batch.started % SLOTS == 0:
                    batches.rotate(-1)

    def _start(self, batch: Batch, namespace: str, write: Callable[[], Awaitable[None]]) -> None:
        batch.started += 1
        if self._slow[batch.lane, namespace] >= _MAX_SLOW_IN_NAMESPACE:
            self._put_off.setdefault((batch.lane, namespace), set()).add(batch)
            batch.put_off.add(namespace)
            batch.check()
            return
        if batch.lane is Lane.REPORT or not any(self._running[: Lane.REPORT]):
            self._busy_since = time.monotonic()
        batch.running += 1
        self._running[batch.lane] += 1
        task = asyncio.create_task(self._write(batch, namespace, write), name="write")
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _write(self, batch: Batch, namespace: str, write: Callable[[], Awaitable[None]]) -> None:
        place = (batch.lane, namespace)
        slow = False

        def free_slot() -> None:
            batch.running -= 1
            self._running[batch.lane] -= 1
            batch.check()

        def give_up_slot() -> None:
            nonlocal slow
            slow = True
            self._slow[place] += 1
            self._slow_in_lane[batch.lane] += 1
            free_slot()
            self._pump()

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, give_up_slot)
        try:
            await write()
        except Exception as error:
            if not self._failure.done():
                self._failure.set_exception(error)
        timer.cancel()
        if batch.over.is_set():
            batch.on_late()
        if slow:
            self._slow -= Counter([place])
            self._slow_in_lane[batch.lane] -= 1
            for waiting in self._put_off.pop(place, ()):
                waiting.on_late()
        else:
            free_slot()
        self._pump()
