"""Prepares a realm for the bridge. Everything is read before anything is written, and nothing is ever removed."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bridge.keycloak.admin import Admin, SetupError
from bridge.keycloak.api import Row
from bridge.keycloak.rights import management_client

ROLES = ("view-users", "view-realm", "view-clients", "view-events")
LISTENER = "ext-event-webhook"
_REALM = "admin/realms/{realm}"
_WEBHOOKS = "realms/{realm}/webhooks"


@dataclass(frozen=True)
class Step:
    part: str
    detail: str
    change: Callable[[], None] | None = None
    """None if there is nothing to do."""
    skipped: bool = False


class Setup:
    def __init__(self, admin: Admin, client_id: str, webhook_url: str | None) -> None:
        self._admin, self._client_id, self._webhook_url = admin, client_id, webhook_url
        self._webhook_secret = ""

    def steps(self) -> list[Step]:
        client = self._find_client(self._client_id)
        config = self._admin.get(f"{_REALM}/events/config")
        return [self._client(client), self._rights(client), self._admin_events(config), *self._webhook(config)]

    def secrets(self) -> dict[str, str]:
        """By their keys in the chart's Secret. Keycloak keeps both, so a second run gives the same ones."""
        client = self._admin.get(f"{_REALM}/clients/{{}}/client-secret", self._id_of(self._client_id))
        found = {"client-secret": client.get("value", ""), "webhook-secret": self._webhook_secret}
        return {key: value for key, value in found.items() if value}

    def _client(self, client: Row | None) -> Step:
        if client is None:
            new = {
                "clientId": self._client_id,
                "description": "Lets keycloak-rbac-bridge read users, groups, roles and events.",
                "serviceAccountsEnabled": True,
                "standardFlowEnabled": False,
                "directAccessGrantsEnabled": False,
                "fullScopeAllowed": True,
                # The realm's defaults might lack these, or put claims in its tokens that a cluster would accept.
                "defaultClientScopes": ["basic", "roles"],
                "optionalClientScopes": [],
            }
            create = partial(self._admin.write, "POST", f"{_REALM}/clients", body=new)
            return Step("client", f"create {self._client_id}, with a service account and no login flow", create)
        if client.get("publicClient") or not client.get("serviceAccountsEnabled"):
            raise SetupError(
                f"the client {self._client_id} exists and has no service account, so it serves something else; "
                "choose another --keycloak-client-id"
            )
        if not client.get("enabled"):
            raise SetupError(f"the client {self._client_id} is disabled; enable it, or choose another")
        return Step("client", f"{self._client_id} exists")

    def _rights(self, client: Row | None) -> Step:
        owner = self._id_of(management_client(self._admin.realm))
        mappings = f"{_REALM}/users/{{}}/role-mappings/clients/{{}}"

        def account() -> str:
            found = self._admin.get(f"{_REALM}/clients/{{}}/service-account-user", self._id_of(self._client_id))
            return str(found["id"])

        held = {role["name"] for role in self._admin.get(f"{mappings}/composite", account(), owner)} if client else ()
        missing = [name for name in ROLES if name not in held]

        def give() -> None:
            roles = [self._admin.get(f"{_REALM}/clients/{{}}/roles/{{}}", owner, name) for name in missing]
            self._admin.write("POST", mappings, account(), owner, body=roles)

        if missing:
            return Step("rights", f"give it {', '.join(missing)}", give)
        return Step("rights", f"it has {', '.join(ROLES)}")

    def _admin_events(self, config: Row) -> Step:
        if config.get("adminEventsEnabled"):
            return Step("admin events", "they are saved")
        return Step("admin events", "save them", partial(self._configure_events, adminEventsEnabled=True))

    def _webhook(self, config: Row) -> list[Step]:
        hooks = self._admin.find(_WEBHOOKS)
        if hooks is None:
            return [Step("webhook", "Keycloak has no keycloak-events extension; the bridge will poll", skipped=True)]
        if not self._webhook_url:
            return [Step("webhook", "no --webhook-url was given; the bridge will poll", skipped=True)]
        listeners = config.get("eventsListeners", [])
        listener = Step("listener", f"{LISTENER} is on")
        if LISTENER not in listeners:
            add = partial(self._configure_events, eventsListeners=[*listeners, LISTENER])
            listener = Step("listener", f"add {LISTENER}", add)

        hook = next((each for each in hooks if each["url"] == self._webhook_url), None)
        known = hook and (self._admin.find(f"{_WEBHOOKS}/{{}}/secret", hook["id"]) or {}).get("value")
        self._webhook_secret = known or secrets.token_hex(32)
        # User events count too: a change at login or in the account console raises no admin event.
        wanted = {"enabled": True, "url": self._webhook_url, "secret": self._webhook_secret, "eventTypes": ["*"]}
        if hook is None:
            register = partial(self._admin.write, "POST", _WEBHOOKS, body=wanted)
            return [listener, Step("webhook", f"send every event to {self._webhook_url}", register)]
        if known and hook.get("enabled") and "*" in hook.get("eventTypes", ()):
            return [listener, Step("webhook", f"every event goes to {self._webhook_url}")]
        repair = partial(self._admin.write, "PUT", f"{_WEBHOOKS}/{{}}", hook["id"], body=wanted)
        detail = f"send every event to {self._webhook_url}" + ("" if known else ", with a new secret")
        return [listener, Step("webhook", detail, repair)]

    def _configure_events(self, **changes: object) -> None:
        # Fields that are left out would be reset, except this one, which reads as the defaults when it is unset.
        config = self._admin.get(f"{_REALM}/events/config")
        config.pop("enabledEventTypes", None)
        self._admin.write("PUT", f"{_REALM}/events/config", body=config | changes)

    def _find_client(self, client_id: str) -> Row | None:
        return next(iter(self._admin.get(f"{_REALM}/clients", clientId=client_id)), None)

    def _id_of(self, client_id: str) -> str:
        if client := self._find_client(client_id):
            return str(client["id"])
        raise SetupError(f"the administrator cannot see the client {client_id}; it needs the role realm-admin")
