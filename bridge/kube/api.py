"""Requests to the API server as plain JSON. The client library's typed models would triple their CPU and memory."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from typing import Any, Self
from urllib.parse import urlencode

import aiohttp
import orjson
from yarl import URL

from bridge.kube.credentials import Credentials, NoCluster
from bridge.kube.resources import Resource
from bridge.telemetry import traces

Json = dict[str, Any]

# An admission webhook gets ten seconds by default, and the API server goes on without one that may be ignored.
DEADLINE_SECONDS = 12.0
# The API server's own limit on a write.
LONGEST_SECONDS = 34.0
# Small enough that parsing one page holds the event loop for a few milliseconds only.
PAGE = 250
# The server ends each watch after this long, so a silence that lasts longer is a stall and not a quiet cluster.
WATCH_SECONDS = 10
_STALL_SECONDS = WATCH_SECONDS + 5
# The kubelet replaces a token long before it expires.
_CREDENTIAL_SECONDS = 60

log = logging.getLogger(__name__)


class ApiError(Exception):
    """`code` is 0 when no answer came, in which case a write may or may not have happened."""

    def __init__(self, code: int, message: str, details: Json | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.details = details or {}
        self.retry_after = retry_after

    @classmethod
    def of(cls, code: int, status: object, retry_after: str = "") -> "ApiError":
        wait = min(int(retry_after), 60) if retry_after.isdecimal() else int(code == 429)
        if isinstance(status, dict) and status.get("kind") == "Status":
            return cls(code, str(status.get("message")), status.get("details"), wait)
        # A proxy's 404 or 409 says nothing about the object.
        return cls(
            code if code in (401, 429) else 502, f"HTTP {code} from something other than the API server", None, wait
        )


class Api:
    def __init__(self, load: Callable[[], Credentials]) -> None:
        self._load = load
        self._credentials = load()
        self._loaded_at = time.monotonic()
        self._server = URL(self._credentials.server)
        self._session = aiohttp.ClientSession(
            # No limit here: callers bound their own requests, and a Lease renewal must never wait behind them.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"User-Agent": "keycloak-rbac-bridge", "Accept-Encoding": "identity"},
            proxy=self._credentials.proxy,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        resource: Resource,
        namespace: str = "",
        name: str = "",
        body: object = None,
        *,
        subresource: str = "",
        query: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
        seconds: float = DEADLINE_SECONDS,
        guard: Callable[[], None] | None = None,
    ) -> Json:
        """`guard` runs just before the body is sent, and stops the request by raising."""
        # The server gives up at the same time, so a write cannot land long after it was abandoned.
        options = f"timeout={int(seconds * 1000)}ms" + (f"&{urlencode(query)}" if query else "")
        data = None if body is None else _GuardedBody(orjson.dumps(body), guard)
        with traces.call(method, self._server, resource.template(namespace, name, subresource)) as call, _errors():
            path = resource.path(namespace, name) + subresource
            try:
                async with asyncio.timeout(seconds), await self._open(method, path, options, headers, data) as answer:
                    call.status = answer.status
                    result = orjson.loads(await answer.read())
            except ApiError as error:
                call.status = error.code
                raise
        if not isinstance(result, dict) or "metadata" not in result:
            raise ApiError(0, "the answer is not a Kubernetes object")
        return result

    async def pages(self, resource: Resource, namespace: str = "", **query: str) -> AsyncIterator[Json]:
        """The pages of one consistent list."""
        query.setdefault("limit", str(PAGE))
        while True:
            page = await self.request("GET", resource, namespace, query=query, seconds=30)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def watch(
        self, resource: Resource, namespace: str, version: int, on_event: Callable[[str, Json], None], **query: str
    ) -> None:
        """Returns when the server ends the watch, and raises if it breaks or stalls."""
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        query["resourceVersion"] = str(version)
        with _errors():
            async with (
                asyncio.timeout(_STALL_SECONDS) as stall,
                await self._open("GET", resource.path(namespace), urlencode(query), None, None) as answer,
            ):
                rest = b""
                async for chunk in answer.content.iter_any():
                    stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
                    *lines, rest = (rest + chunk).split(b"\n")
                    for event in map(orjson.loads, lines):
                        match event:
                            case {"type": "ERROR", "object": dict(status)}:
                                raise ApiError.of(status.get("code", 500), status)
                            case {"type": str(kind), "object": {"metadata": {"resourceVersion": _}}}:
                                on_event(kind, event["object"])
                            case _:
                                raise ApiError(0, "a line of the watch is not an event")
                    await asyncio.sleep(0)
                if rest:
                    raise ApiError(0, "the watch was cut off")

    async def _open(
        self, method: str, path: str, query: str, headers: dict[str, str] | None, data: object
    ) -> aiohttp.ClientResponse:
        server = self._server
        path = server.raw_path.rstrip("/") + path
        url = URL.build(
            scheme=server.scheme, authority=server.raw_authority, path=path, query_string=query, encoded=True
        )
        if time.monotonic() - self._loaded_at > _CREDENTIAL_SECONDS:
            await self._reload(refused=False)
        credentials = self._credentials
        sent = {"Accept": "application/json", "Content-Type": "application/json"} | (headers or {})
        if credentials.authorization:
            sent["Authorization"] = credentials.authorization
        try:
            answer = await self._session.request(
                method,
                url,
                data=data,
                headers=sent,
                allow_redirects=False,
                ssl=credentials.tls,
                server_hostname=credentials.server_name,
            )
        except aiohttp.ClientConnectorCertificateError:
            await self._after_refusal()
            raise
        if answer.status < 300:
            return answer
        async with answer:
            status = await answer.json(content_type=None) if answer.content_type == "application/json" else None
        if answer.status == 401:
            await self._after_refusal()
        raise ApiError.of(answer.status, status, answer.headers.get("Retry-After", ""))

    async def _after_refusal(self) -> None:
        """Either side has refused the other, as after a token, a certificate or the authority was replaced."""
        if time.monotonic() - self._loaded_at > 1:
            await self._reload(refused=True)

    async def _reload(self, *, refused: bool) -> None:
        self._loaded_at = time.monotonic()
        try:
            new = await asyncio.to_thread(self._load)
        except NoCluster as error:
            log.warning("keeping the old credentials: %s", error)
            return
        old = self._credentials
        # A credential plugin that fails gives no token and no error. A new TLS context means new connections.
        self._credentials = replace(
            new, authorization=new.authorization or old.authorization, tls=new.tls if refused else old.tls
        )


class _GuardedBody(aiohttp.BytesPayload):
    """Connecting can take long, so the last word on whether to write comes only when the bytes are about to go."""

    def __init__(self, value: bytes, guard: Callable[[], None] | None) -> None:
        super().__init__(value)
        self._guard = guard
        self._sent = False

    async def write_with_length(self, writer: Any, content_length: int | None) -> None:
        if self._sent:
            # aiohttp repeats a PUT or DELETE after a disconnect. The conflict would hide that the first was stored.
            raise ConnectionResetError
        if self._guard:
            self._guard()
        self._sent = True
        await super().write_with_length(writer, content_length)


@contextlib.contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise ApiError(0, "the API server did not answer in time") from error
    except aiohttp.ClientConnectorCertificateError as error:
        raise ApiError(0, f"the API server's certificate is not trusted: {error.certificate_error}") from error
    except (aiohttp.ClientError, OSError) as error:
        raise ApiError(0, f"the connection to the API server failed ({type(error).__name__})") from error
    except ValueError as error:
        raise ApiError(0, "the API server's answer is not whole JSON") from error
