"""An administrator's session with Keycloak. Only `setup-keycloak` has one; the service can never write."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from keycloak import ConnectionManager, KeycloakConnectionError

from bridge import tls
from bridge.keycloak.tokens import DEADLINE_SECONDS
from bridge.keycloak.trust import accept_context


class SetupError(Exception):
    """The message says what to change, and holds no secret."""


@dataclass(frozen=True)
class Login:
    realm: str
    name: str
    secret: str = field(repr=False)
    is_client: bool = False

    @property
    def form(self) -> dict[str, str]:
        if self.is_client:
            return {"grant_type": "client_credentials", "client_id": self.name, "client_secret": self.secret}
        return {"grant_type": "password", "client_id": "admin-cli", "username": self.name, "password": self.secret}


class Admin:
    """Paths are relative to the server. Each `{}` takes one of the names, quoted, and `{realm}` the realm."""

    def __init__(self, url: str, realm: str, ca_file: Path | None, login: Login) -> None:
        self.realm, self._url = realm, url.rstrip("/")
        context: Any = tls.client_context(ca_file)
        self._http = ConnectionManager(f"{self._url}/", {}, DEADLINE_SECONDS * 3, context, max_retries=0)
        accept_context(self._http)
        self._http.headers = {"Authorization": f"Bearer {self._log_in(login)}", "Content-Type": "application/json"}

    def get(self, template: str, *names: str, **query: str) -> Any:
        return self._call("GET", template, names, query=query)

    def find(self, template: str, *names: str) -> Any:
        """As `get`, but None where Keycloak has no such thing."""
        return self._call("GET", template, names, optional=True)

    def write(self, method: str, template: str, *names: str, body: object) -> None:
        self._call(method, template, names, body=body)

    def _log_in(self, login: Login) -> str:
        path = f"realms/{quote(login.realm, safe='')}/protocol/openid-connect/token"
        status, answer = self._send("POST", path, login.form)
        if status == 200 and isinstance(answer, dict) and "access_token" in answer:
            return str(answer["access_token"])
        if status in (400, 401) and isinstance(answer, dict):
            advice = "" if login.is_client else "; an account with a second factor needs --admin-client instead"
            reason = answer.get("error_description") or answer.get("error")
            raise SetupError(f"cannot log in as {login.name} in the realm {login.realm}: {reason}{advice}")
        raise SetupError(
            f"{self._url}/{path} answered HTTP {status} and no token; check --keycloak-url (with /auth, if Keycloak "
            "is served under it) and --admin-realm"
        )

    def _call(
        self,
        method: str,
        template: str,
        names: tuple[str, ...],
        *,
        query: dict[str, str] | None = None,
        body: object = None,
        optional: bool = False,
    ) -> Any:
        path = template.format(*(quote(name, safe="") for name in names), realm=quote(self.realm, safe=""))
        status, answer = self._send(method, f"{path}?{urlencode(query or {})}", json.dumps(body))
        if (status == 200 and answer is not None) if method == "GET" else status in (201, 204):
            return answer
        if status == 404 and isinstance(answer, dict) and str(answer.get("error")).startswith("Realm not found"):
            raise SetupError(f"Keycloak has no realm called {self.realm}")
        if status == 404 and optional:
            return None
        advice = f"; the administrator needs the role realm-admin of the realm {self.realm}" if status == 403 else ""
        raise SetupError(f"{method} /{path} answered HTTP {status}{advice}")

    def _send(self, method: str, path: str, data: str | dict[str, str]) -> tuple[int, Any]:
        try:
            if method == "GET":
                answer = self._http.raw_get(path)
            else:
                answer = (self._http.raw_put if method == "PUT" else self._http.raw_post)(path, data)
        except KeycloakConnectionError as error:
            if why := tls.distrust(error):
                advice = "check it, --keycloak-url and --keycloak-ca-file"
                raise SetupError(f"Keycloak's certificate is not trusted ({why}); {advice}") from error
            raise SetupError(f"no answer from Keycloak at {self._url}") from error
        try:
            return answer.status_code, answer.json()
        except ValueError:
            return answer.status_code, None
