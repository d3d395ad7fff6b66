"""Takes Keycloak's webhooks. It answers at once, because some senders hold Keycloak's transaction open until then."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

import orjson
from aiohttp import web

from bridge.keycloak.directory import Directory
from bridge.keycloak.events import parse_event
from bridge.telemetry import metrics, traces
from bridge.telemetry.spans import publish
from bridge.web import relay
from bridge.web.signature import HEADER, is_authentic

PATH = "/webhooks/keycloak"
MAX_BODY_BYTES = 1024 * 1024
_BODY_SECONDS = 5

log = logging.getLogger(__name__)


class Webhooks:
    def __init__(
        self, realm: str, secret: Callable[[], str | None], directory: Directory, to_leader: relay.Relay
    ) -> None:
        self._realm = realm
        self._secret = secret
        self._directory = directory
        self._to_leader = to_leader
        self._told: set[str] = set()

    async def from_keycloak(self, request: web.Request) -> web.Response:
        body = await self._authentic_body(request)
        span = traces.start_webhook(PATH, request.path, request.headers)
        realm = self._directory.realm
        try:
            # orjson refuses nesting past 1,024 levels, and its errors quote nothing from the body.
            event = parse_event(orjson.loads(body), "webhook", self._realm, realm.id if realm else None)
        except ValueError as error:
            raise self._refuse(web.HTTPBadRequest, "malformed", f"not a Keycloak event: {error}") from None
        metrics.webhooks.add(1, "accepted" if event else "ignored")
        if event:
            event = replace(event, cause=replace(event.cause, span=span.context))
            self._directory.notice(event)
            self._to_leader.add(event)
            self._arrived()
            span.set({"bridge.keycloak.event": event.cause.event, "http.response.status_code": 202})
            publish(span)
        return web.Response(status=202)

    async def from_replica(self, request: web.Request) -> web.Response:
        try:
            events = relay.decode(await self._authentic_body(request))
        except ValueError:
            raise self._refuse(web.HTTPBadRequest, "malformed", "not a list of hints from a replica") from None
        for event in events:
            self._directory.notice(event)
        self._arrived()
        return web.Response(status=202)

    def _arrived(self) -> None:
        if "arrived" not in self._told:
            self._told.add("arrived")
            log.info("webhooks are arriving")

    async def _authentic_body(self, request: web.Request) -> bytes:
        if not (secret := self._secret()):
            raise self._refuse(web.HTTPNotFound, "closed", "webhooks are off; set BRIDGE_WEBHOOK_SECRET")
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
            async with asyncio.timeout(_BODY_SECONDS):
                body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            self._count("oversized", f"the body is over {MAX_BODY_BYTES} bytes")
            raise
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            raise self._refuse(web.HTTPRequestTimeout, "malformed", "the body did not arrive whole") from None
        if not is_authentic(request, body, secret):
            raise self._refuse(web.HTTPUnauthorized, "unauthorized", f"wrong or missing {HEADER} or Basic password")
        return body

    def _refuse(self, kind: Callable[..., web.HTTPException], outcome: str, message: str) -> web.HTTPException:
        self._count(outcome, message)
        return kind(text=f"{message}\n")

    def _count(self, outcome: str, message: str) -> None:
        """Logs each kind of refusal once, so that nobody can flood the log from outside."""
        metrics.webhooks.add(1, outcome)
        if outcome not in self._told:
            self._told.add(outcome)
            log.warning("refused a webhook: %s", message)
