"""Users of a directory whom Keycloak lists in a group or role that their own record, and so their token, lacks.

It fills such a list from the LDAP group of the same name, in any case and wherever the group or role belongs. Under
LDAP_ONLY it also lists memberships that it has stored and no longer honours. Where either may have happened, each
listed user's own record decides. That is not done everywhere, as the record is cached and costs a request.
"""

from bridge.keycloak.api import Api, Row
from bridge.keycloak.errors import Gone
from bridge.keycloak.groups import Groups
from bridge.keycloak.mappers import Mappers
from bridge.keycloak.roles import Role, Roles, role_of
from bridge.keycloak.sharing import Memo


class Mistaken:
    """Remembers users' records, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api, groups: Groups, roles: Roles, mappers: Mappers) -> None:
        self._api = api
        self._groups = groups
        self._roles = roles
        self._mappers = mappers
        self._memo = Memo()

    async def among(self, listed: list[Row], held: str | Role) -> set[str]:
        """Their ids. A group goes by its id."""
        mistaken = set()
        for provider in {row["federationLink"] for row in listed if "federationLink" in row}:
            users = [row["id"] for row in listed if row.get("federationLink") == provider]
            if await self._is_doubtful(provider, held, users[-1]):
                mistaken |= {user for user in users if held not in await self._record(user, isinstance(held, Role))}
        return mistaken

    async def _is_doubtful(self, provider: str, held: str | Role, last_user: str) -> bool:
        kind = "role-ldap-mapper" if isinstance(held, Role) else "group-ldap-mapper"
        mappers = [mapper for mapper in await self._mappers.of(provider, kind) if mapper.get("mode") != "IMPORT"]
        if not mappers:
            return False
        if any(mapper.get("mode") == "LDAP_ONLY" for mapper in mappers):
            return True
        # LDAP's members are listed last. Reading one makes Keycloak create the true namesake, if it has none yet.
        await self._record(last_user, isinstance(held, Role))
        if isinstance(held, Role):
            owner = self._roles.client_names[held.client] if held.client else None
            return any(_client_of(mapper) != owner for mapper in mappers) or await self._roles.namesakes(held) > 1
        return await self._groups.namesakes(held) > 1

    async def _record(self, user: str, of_roles: bool) -> set[str | Role]:
        async def read() -> set[str | Role]:
            try:
                if of_roles:
                    return set(map(role_of, await self._roles.given("/users/{}/role-mappings", user)))
                return {group["id"] for group in await self._api.rows("/users/{}/groups", user)}
            except Gone:
                return set()

        return await self._memo.once((user, of_roles), read)


def _client_of(mapper: dict[str, str]) -> str | None:
    """The client whose roles it maps, or None for the realm's."""
    return None if mapper.get("use.realm.roles.mapping", "").lower() == "true" else mapper.get("client.id", "")
