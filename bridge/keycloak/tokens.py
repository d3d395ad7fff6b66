"""The service account's access token. Concurrent callers share one request, and a valid token is never waited for."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import orjson
from jwcrypto.common import base64url_decode
from keycloak import KeycloakConnectionError, KeycloakError, KeycloakOpenID
from yarl import URL

from bridge import tls
from bridge.keycloak.errors import Unreachable, untrusted
from bridge.keycloak.trust import accept_context
from bridge.settings import KeycloakSettings
from bridge.telemetry import traces

DEADLINE_SECONDS = 10
_RETRY_SECONDS = 0.2


@dataclass(frozen=True)
class Connection:
    url: str
    realm: str
    client_id: str
    secret: Callable[[], str]
    """Called for each token, so that a rotated secret is picked up."""
    ca_file: Path | None = None

    @classmethod
    def of(cls, settings: KeycloakSettings) -> "Connection":
        url = str(settings.keycloak_url).rstrip("/")
        return cls(
            url, settings.keycloak_realm, settings.keycloak_client_id, settings.client_secret, settings.keycloak_ca_file
        )


class Token(NamedTuple):
    header: str
    account_id: str
    renew_at: float
    expires_at: float


def fetch_token(connection: Connection) -> Token:
    started = time.monotonic()
    try:
        client = KeycloakOpenID(
            # python-keycloak drops a path prefix that has no final slash, and quotes nothing.
            server_url=connection.url.rstrip("/") + "/",
            realm_name=quote(connection.realm, safe=""),
            client_id=connection.client_id,
            client_secret_key=connection.secret(),
            verify=tls.client_context(connection.ca_file),  # type: ignore[arg-type]  # see accept_context
            timeout=DEADLINE_SECONDS,
            max_retries=0,
        )
        accept_context(client.connection)
        answer = client.token(grant_type="client_credentials")
        claims = orjson.loads(base64url_decode(answer["access_token"].split(".")[1]))
        life = float(answer["expires_in"])
        return Token(
            f"Bearer {answer['access_token']}", claims.get("sub", ""), started + life * 0.6, started + life * 0.9
        )
    except KeycloakConnectionError as error:
        if why := tls.distrust(error):
            raise untrusted(why) from error
        raise Unreachable(f"cannot connect to Keycloak at {connection.url}") from error
    except KeycloakError as error:
        advice = {
            400: "check that the client has service accounts enabled",
            401: "check BRIDGE_KEYCLOAK_CLIENT_ID and the client secret",
            404: "check BRIDGE_KEYCLOAK_URL and BRIDGE_KEYCLOAK_REALM",
        }.get(error.response_code or 0, "check Keycloak and any proxy in front of it")
        raise Unreachable(f"Keycloak gave no token (HTTP {error.response_code}); {advice}") from error
    except OSError as error:
        # The ssl module names no file.
        raise Unreachable(f"cannot read {error.filename or connection.ca_file}: {error.strerror}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Unreachable("the token endpoint's answer is not a token; check BRIDGE_KEYCLOAK_URL") from error


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._token: Token | None = None
        self._fetch: asyncio.Task[Token | Unreachable] | None = None
        self._finished_at = 0.0

    async def get(self) -> Token:
        now = time.monotonic()
        token = self._token
        if token and now < token.renew_at:
            return token
        if self._fetch is None or (self._fetch.done() and now - self._finished_at > _RETRY_SECONDS):
            self._fetch = asyncio.create_task(self._renew(), name="keycloak token")
        if token and now < token.expires_at:
            return token
        result = await asyncio.shield(self._fetch)
        if isinstance(result, Unreachable):
            raise Unreachable(str(result))
        return result

    def discard(self, token: Token) -> None:
        if self._token is token:
            self._token = None

    async def _renew(self) -> Token | Unreachable:
        try:
            with traces.call("POST", URL(self._connection.url), "/realms/{realm}/protocol/openid-connect/token"):
                async with asyncio.timeout(DEADLINE_SECONDS):
                    self._token = await asyncio.to_thread(fetch_token, self._connection)
        except TimeoutError:
            return Unreachable(f"Keycloak gave no token within {DEADLINE_SECONDS} s")
        except Unreachable as error:
            return error
        finally:
            self._finished_at = time.monotonic()
        return self._token
