"""The users who are directly in a group or directly hold a role: Keycloak's list, put right for LDAP."""

from bridge.keycloak.api import Api, Row
from bridge.keycloak.groups import Groups
from bridge.keycloak.implied import Implied
from bridge.keycloak.mappers import Mappers
from bridge.keycloak.mistaken import Mistaken
from bridge.keycloak.realm import Realm
from bridge.keycloak.roles import Role, Roles


class Holders:
    def __init__(self, api: Api, realm: Realm, groups: Groups, roles: Roles) -> None:
        self._api = api
        self._roles = roles
        self._implied = Implied(api, realm, groups, mappers := Mappers(api))
        self._mistaken = Mistaken(api, groups, roles, mappers)

    async def of(self, held: str | Role) -> list[Row]:
        """A group goes by its id."""
        if isinstance(held, Role):
            listed, part = await self._roles.direct_users(held), ("role", self._roles.full_name(held))
        else:
            listed, part = await self._api.rows("/groups/{}/members", held, long=True), ("group", held)
        mistaken = await self._mistaken.among(listed, held)
        return [row for row in listed if row["id"] not in mistaken] + await self._implied.users(part)
