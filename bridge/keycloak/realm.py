"""Checks that the realm can be read in full, and learns the settings that change what its answers mean.

Two states make Keycloak answer 200 with people missing: too few rights, and an LDAP directory that is down.
The calls here fail in those states, so a list that was read between two passing checks can be believed.
"""

import contextlib
import random
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from bridge.access.site import Claim
from bridge.keycloak.api import RIGHTS, Api, Row
from bridge.keycloak.errors import Gone, Unreachable, Unreadable
from bridge.keycloak.rights import check_nothing_is_filtered, check_users_are_visible
from bridge.keycloak.sharing import together

PROVIDERS = "org.keycloak.storage.UserStorageProvider"
_SAMPLE = 100


@dataclass(frozen=True, slots=True)
class Realm:
    id: str
    default_role: str
    emails_as_usernames: bool
    saves_admin_events: bool
    fine_grained: bool
    listeners: tuple[str, ...]
    providers: tuple[tuple[str, bool], ...]
    """The id of each enabled user federation provider, and whether it imports its users."""
    stored_usernames: dict[str, str] = field(default_factory=dict)
    """By user id: those that are known to be the email. They stay so for as long as emails are usernames."""


async def read_realm(api: Api, claim: Claim) -> Realm:
    realm, providers, _ = await together([api.one(""), _providers(api), check_users_are_visible(api, claim)])
    if not isinstance(realm.get("id"), str):
        raise Unreachable(f"the client's service account needs realm-management's {RIGHTS}")
    if fine_grained := bool(realm.get("adminPermissionsEnabled")):
        await check_nothing_is_filtered(api)
    return Realm(
        id=realm["id"],
        default_role=realm.get("defaultRole", {}).get("name", ""),
        emails_as_usernames=bool(realm.get("registrationEmailAsUsername")),
        saves_admin_events=bool(realm.get("adminEventsEnabled")),
        fine_grained=fine_grained,
        listeners=tuple(realm.get("eventsListeners", ())),
        providers=tuple(sorted(providers.items())),
    )


async def _providers(api: Api) -> Row:
    def on(provider: Row, setting: str) -> bool:
        return bool(provider.get("config", {}).get(setting, ["true"]) != ["false"])

    rows = await api.rows("/components", type=PROVIDERS)
    return {row["id"]: on(row, "importEnabled") for row in rows if on(row, "enabled")}


class Federation:
    """Tells whether the directories behind a realm are up, by asking for a federated user's credentials."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._witnesses: dict[str, str] = {}

    async def check(self, realm: Realm) -> None:
        for provider, imports in realm.providers:
            try:
                await self._probe(provider, imports)
            except Unreadable as error:
                raise Unreadable("the user directory behind Keycloak (LDAP) does not answer") from error

    async def _probe(self, provider: str, imports: bool) -> None:
        """One user's credentials may fail for reasons of their own, so a few are tried before giving up."""
        failure = None
        async with contextlib.aclosing(self._candidates(provider)) as candidates:
            async for witness in candidates:
                try:
                    await self._api.rows("/users/{}/credentials", witness, need="type")
                except Gone:
                    continue
                except Unreadable as error:
                    failure = error
                else:
                    self._witnesses[provider] = witness
                    return
        if failure:
            raise failure
        # A provider that imports its users and has none cannot be hiding anyone who had access.
        if not imports:
            raise Unreadable("none of its users is listed")

    async def _candidates(self, provider: str) -> AsyncGenerator[str]:
        if provider in self._witnesses:
            yield self._witnesses[provider]
        for limit in (_SAMPLE, -1):
            users = await self._api.rows("/users", max=str(limit), long=True)
            linked = [user["id"] for user in users if user.get("federationLink") == provider]
            # Always the same three might all be people whom LDAP has deleted and Keycloak still caches.
            for witness in random.sample(linked, min(3, len(linked))):
                yield witness
            if linked or len(users) < _SAMPLE:
                return
