"""An HTTPS proxy to put between the bridge and a real server, so that faults are real HTTP."""

import asyncio
import contextlib
import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from tests.stack.names import free_port

WRITES = "POST|PUT|PATCH|DELETE"
GONE = {"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}
_PER_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "keep-alive"}


@dataclass
class Request:
    method: str
    path: str  # As sent, with its query but without the proxy's prefix.
    headers: dict
    body: bytes
    time: float  # time.monotonic()
    status: int | None = None  # Of the server or the rule; None until there is one.


@dataclass
class Rule:
    """Which requests it takes, and what happens to them. The oldest matching rule applies."""

    method: str = ".*"  # Regular expression for the whole method.
    path: str = ""  # Regular expression, searched in the path and query.
    times: int | None = None  # None: until it is removed.
    skip: int = 0  # Lets this many matching requests pass first.
    delay: float = 0  # Seconds before forwarding.
    hang: bool = False  # Holds the request until the rule is removed.
    status: int | None = None  # Answers with this, `body` and `headers` instead of forwarding.
    body: str | bytes | dict | list = b""
    headers: dict = field(default_factory=dict)
    after: Callable[[Request], object] | None = None  # Called once the server has answered, before the client hears.
    delay_answer: float = 0  # Seconds after forwarding; in a watch, how late each event is.
    hold_answer: bool = False  # Forwards, but holds the answer until the rule is removed.
    rewrite: Callable[[bytes], bytes] | None = None  # Changes the answer; in a watch, each line (b"" drops it).
    cut: int | None = None  # Sends only this many bytes of the answer, then closes the connection.
    drop: bool = False  # Forwards, then closes the connection without an answer.
    hits: int = 0
    removed: bool = False

    def remove(self):
        self.removed = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()

    def takes(self, request):
        if self.removed or self.hits == self.times:
            return False
        if not (re.fullmatch(self.method, request.method) and re.search(self.path, request.path)):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True


@dataclass
class Watch:
    """One open watch. Setting `stalled` holds its events back without closing it; `delay` makes each one late."""

    request: Request
    delay: float
    stalled: bool = False
    discard_before: float = 0
    lines: asyncio.Queue = field(default_factory=asyncio.Queue)  # (arrival, line); b"" ends it and None cuts it.

    def is_due(self, arrived):
        return not self.stalled and time.monotonic() >= arrived + self.delay

    def is_discarded(self, arrived):
        return 0 < arrived < self.discard_before


class Proxy:
    """Serves `url` with the certificate of `server` (a Keycloak or a Cluster), or else of `pki`."""

    def __init__(self, server, *, prefix="", pki=None):
        self.pki, self._server, self._prefix, self._port = pki or server.pki, server, prefix, free_port()
        self.url = f"https://127.0.0.1:{self._port}{prefix}"
        self.requests, self._rules, self._watches = [], [], []
        self._loop, self._runner = asyncio.new_event_loop(), None
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.accept()

    def rule(self, method=".*", path="", **effects):
        """Adds a Rule and returns it. As a context manager it lasts for the block."""
        self._rules.append(rule := Rule(method, path, **effects))
        return rule

    def after_write(self, number, action, path="rolebindings|/status"):
        """Calls `action()` when the server has stored write `number` (from 1), which the client never hears of."""
        return self.rule(WRITES, path, skip=number - 1, times=1, after=lambda _: action(), drop=True)

    def heal(self):
        """Ends every fault."""
        for rule in self._rules:
            rule.remove()
        self._rules = []
        for watch in self.watches():
            watch.stalled, watch.delay = False, 0
        self.accept()

    def seen(self, method=".*", path=""):
        return [each for each in self.requests if re.fullmatch(method, each.method) and re.search(path, each.path)]

    def refuse(self):
        """Closes every connection and stops listening, as a server that is down."""
        self._call(self._refuse())

    def accept(self):
        self._call(self._accept())

    def change_certificate(self, pki):
        """Closes every connection, so that no client goes on under the old one."""
        self.refuse()
        self.pki = pki
        self.accept()

    def watches(self, path=""):
        return [watch for watch in self._watches if re.search(path, watch.request.path)]

    def stall_watches(self, path="", stalled=True):
        """Affects the watches that are open now; a new one works."""
        for watch in self.watches(path):
            watch.stalled = stalled

    def delay_watches(self, seconds, path=""):
        for watch in self.watches(path):
            watch.delay = seconds

    def cut_watches(self, path=""):
        """Closes the connections. Events that were held back are lost."""
        for watch in self.watches(path):
            self._loop.call_soon_threadsafe(_replace_pending, watch, None)

    def inject(self, event=GONE, path=""):
        """Sends a line down the open watches, in place of any events that were held back."""
        line = (event if isinstance(event, bytes) else json.dumps(event).encode()) + b"\n"
        for watch in self.watches(path):
            self._loop.call_soon_threadsafe(_replace_pending, watch, line)

    def stop(self):
        self.refuse()
        self._call(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _accept(self):
        if self._runner:
            return
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._server.pki.client_context(), limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
        )
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=self.pki.server_context()).start()

    async def _refuse(self):
        if runner := self._runner:
            self._runner = None
            for connection in runner.server.connections:
                # In Python 3.11, aborting a TLS transport that has been closed twice raises.
                if connection.transport and not connection.transport.is_closing():
                    connection.transport.abort()
            await runner.cleanup()
            await self._session.close()

    async def _handle(self, incoming):
        if not incoming.raw_path.startswith(self._prefix + "/"):
            return web.Response(status=404, text="<html>Not Found</html>", content_type="text/html")
        path, body = incoming.raw_path.removeprefix(self._prefix), await incoming.content.read()
        self.requests.append(request := Request(incoming.method, path, dict(incoming.headers), body, time.monotonic()))
        rule = next((rule for rule in self._rules if rule.takes(request)), Rule())
        await asyncio.sleep(rule.delay)
        await _until(lambda: not rule.hang or rule.removed)
        if rule.status:
            request.status = rule.status
            if isinstance(rule.body, dict | list):
                return web.json_response(rule.body, status=rule.status, headers=rule.headers)
            return web.Response(body=rule.body, status=rule.status, headers=rule.headers)
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            if response := await self._forward(incoming, request, rule):
                return response
        if incoming.transport:
            incoming.transport.close()
        return web.Response()

    async def _forward(self, incoming, request, rule):
        """Returns the response, or None to have the connection closed."""
        url = URL(self._server.url + request.path, encoded=True)
        async with self._session.request(
            request.method, url, headers=_end_to_end(incoming.headers), data=request.body or None, allow_redirects=False
        ) as answer:
            request.status = answer.status
            response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
            if answer.status == 200 and url.query.get("watch", "").lower() in ("true", "1") and not rule.drop:
                await response.prepare(incoming)
                return await self._stream(answer, response, Watch(request, rule.delay_answer), rule)
            body = await answer.read()
        if rule.after:
            await asyncio.to_thread(rule.after, request)
        await asyncio.sleep(rule.delay_answer)
        await _until(lambda: not rule.hold_answer or rule.removed)
        if rule.drop:
            return None
        body = rule.rewrite(body) if rule.rewrite else body
        response.content_length = len(body)
        await response.prepare(incoming)
        await response.write(body[: rule.cut])
        return response if rule.cut is None else None

    async def _stream(self, answer, response, watch, rule):
        async def read():
            pending, end = b"", None
            with contextlib.suppress(aiohttp.ClientError):
                async for chunk in answer.content.iter_any():
                    *lines, pending = (pending + chunk).split(b"\n")
                    for line in lines:
                        if line := rule.rewrite(line) if rule.rewrite else line:
                            watch.lines.put_nowait((time.monotonic(), line + b"\n"))
                end = b""
            watch.lines.put_nowait((0, end))

        reader = asyncio.create_task(read())
        self._watches = [*self._watches, watch]
        try:
            while True:
                arrived, line = await watch.lines.get()
                await _until(lambda at=arrived: watch.is_due(at) or watch.is_discarded(at))
                if watch.is_discarded(arrived):
                    continue
                if not line:
                    return None if line is None else response
                await response.write(line)
        finally:
            self._watches = [other for other in self._watches if other is not watch]
            reader.cancel()


def _replace_pending(watch, line):
    watch.discard_before, watch.stalled = time.monotonic(), False
    watch.lines.put_nowait((0, line))


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _PER_HOP]


async def _until(condition):
    while not condition():  # noqa: ASYNC110 (the test's thread changes these flags, and cannot set an asyncio.Event)
        await asyncio.sleep(0.01)
