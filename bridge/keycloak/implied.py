"""Groups and roles that every user of a directory has, although Keycloak's lists of members leave them out.

They come from hardcoded LDAP mappers and, for users who are not imported, from the realm's defaults.
"""

from collections import defaultdict

from bridge.keycloak.api import Api, Row
from bridge.keycloak.groups import Groups
from bridge.keycloak.mappers import Mappers
from bridge.keycloak.realm import Realm
from bridge.keycloak.sharing import Memo

Part = tuple[str, str]
"""("group", its id), or ("role", its name), where a client role is `client.role`."""


class Implied:
    """Remembers them, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api, realm: Realm, groups: Groups, mappers: Mappers) -> None:
        self._api = api
        self._realm = realm
        self._groups = groups
        self._mappers = mappers
        self._memo = Memo()

    async def users(self, part: Part) -> list[Row]:
        if not self._realm.providers or not (providers := (await self._memo.once("parts", self._parts)).get(part)):
            return []
        everyone = await self._memo.once("users", lambda: self._api.rows("/users", long=True))
        return [user for user in everyone if user.get("federationLink") in providers]

    async def _parts(self) -> dict[Part, set[str]]:
        providers = defaultdict(set)
        for provider, imports in self._realm.providers:
            parts = [] if imports else await self._defaults()
            for part in parts + await self._hardcoded(provider):
                providers[part].add(provider)
        return providers

    async def _defaults(self) -> list[Part]:
        groups = await self._api.rows("/default-groups")
        return [("role", self._realm.default_role), *(("group", group["id"]) for group in groups)]

    async def _hardcoded(self, provider: str) -> list[Part]:
        roles = await self._mappers.of(provider, "hardcoded-ldap-role-mapper")
        groups = await self._mappers.of(provider, "hardcoded-ldap-group-mapper")
        walks = [await self._groups.walk(mapper["group"]) for mapper in groups if "group" in mapper]
        parts = [("role", mapper["role"]) for mapper in roles if "role" in mapper]
        return parts + [("group", ids[-1]) for ids, whole in walks if whole]
