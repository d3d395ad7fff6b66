"""GETs on the admin API. Each has a deadline, its path is quoted, and its answer has the right shape or is an error.

Lists are asked for whole: paging by offset skips a member when another leaves between two pages.
"""

import asyncio
import contextlib
import urllib.request
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from yarl import URL

from bridge import tls
from bridge.keycloak.errors import Gone, Unreachable, Unreadable, untrusted
from bridge.keycloak.tokens import DEADLINE_SECONDS, Connection, Tokens
from bridge.telemetry import traces

Row = dict[str, Any]

# A list of 30,000 members takes Keycloak about 3 s.
LIST_DEADLINE_SECONDS = 60
RIGHTS = "view-users, view-realm, view-clients and view-events"
# Other 404s mean a wrong realm, a wrong base path or a proxy, and must never read as "nobody".
_GONE = ("User not found", "Could not find group by id", "Could not find role", "Could not find client")


class Api:
    def __init__(self, connection: Connection) -> None:
        self.realm = connection.realm
        self.client_id = connection.client_id
        self.tokens = Tokens(connection)
        self._server = URL(connection.url)
        self._base = f"{str(self._server).rstrip('/')}/admin/realms/{quote(connection.realm, safe='')}"
        self._ca_file = connection.ca_file
        self._tls = tls.client_context(connection.ca_file)
        bypass = urllib.request.proxy_bypass(self._server.host or "")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=32),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            proxy=None if bypass else urllib.request.getproxies().get(self._server.scheme),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def one(self, template: str, *names: str, **query: str) -> Row:
        """Each `{}` in the template takes one of the names."""
        answer = await self._get(template, names, query, DEADLINE_SECONDS)
        if not isinstance(answer, dict):
            raise _malformed(template)
        return answer

    async def rows(self, template: str, *names: str, need: str = "id", long: bool = False, **query: str) -> list[Row]:
        """A whole list, in which every row has the field `need`."""
        query = {"first": "0", "max": "-1", "briefRepresentation": "true"} | query
        if not query["first"]:
            del query["first"]
        answer = await self._get(template, names, query, LIST_DEADLINE_SECONDS if long else DEADLINE_SECONDS)
        if not isinstance(answer, list) or not all(isinstance(row, dict) and need in row for row in answer):
            raise _malformed(template)
        return answer

    async def _get(self, template: str, names: tuple[str, ...], query: dict[str, str], seconds: float) -> object:
        if any(name in ("", ".", "..") for name in names):
            raise Unreadable("Keycloak's API cannot address something named . or ..; rename it")
        path = template.format(*(quote(name, safe="") for name in names))
        url = URL(f"{self._base}{path}?{urlencode(query, quote_via=quote)}", encoded=True)
        status, body = await self._send(url, template, seconds)
        if status == 401:
            status, body = await self._send(url, template, seconds)
        try:
            answer = orjson.loads(body)
        except orjson.JSONDecodeError:
            answer = None
        if status == 200:
            return answer
        if status == 404 and isinstance(answer, dict) and str(answer.get("error")).startswith(_GONE):
            raise Gone("something was deleted in Keycloak while it was being read")
        what = f"GET {template or '/'} answered HTTP {status}"
        if status == 403:
            raise Unreachable(f"{what}; the client's service account needs realm-management's {RIGHTS}")
        raise Unreachable(what)

    async def _send(self, url: URL, template: str, seconds: float) -> tuple[int, bytes]:
        token = await self.tokens.get()
        headers = {"Authorization": token.header, "Accept": "application/json"}
        try:
            with traces.call("GET", self._server, "/admin/realms/{realm}" + template) as call:
                async with (
                    asyncio.timeout(seconds),
                    self._session.get(url, headers=headers, allow_redirects=False, ssl=self._tls) as answer,
                ):
                    call.status = answer.status
                    body = await answer.read()
        except TimeoutError as error:
            raise Unreachable(f"Keycloak did not answer within {seconds} s") from error
        except aiohttp.ClientConnectorCertificateError as error:
            if self._ca_file:
                # The authority may have been renewed, and the file with it.
                with contextlib.suppress(OSError):
                    self._tls = tls.client_context(self._ca_file)
            raise untrusted(tls.distrust(error.certificate_error)) from error
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"the connection to Keycloak at {self._server} failed") from error
        if answer.status in (401, 403):
            # A right that was given back shows only in a new token.
            self.tokens.discard(token)
        return answer.status, body


def _malformed(template: str) -> Unreadable:
    return Unreachable(f"GET {template or '/'} did not answer with Keycloak's JSON; check any proxy in front of it")
