"""The users who are directly in a group or directly hold a role: those Keycloak lists, and those it implies."""

from bridge.keycloak.api import Api, Row
from bridge.keycloak.groups import Groups
from bridge.keycloak.implied import Implied
from bridge.keycloak.realm import Realm
from bridge.keycloak.roles import Role, Roles


class Holders:
    def __init__(self, api: Api, realm: Realm, groups: Groups, roles: Roles) -> None:
        self._api = api
        self._roles = roles
        self._implied = Implied(api, realm, groups)

    async def of(self, held: str | Role) -> list[Row]:
        """A group goes by its id."""
        if isinstance(held, Role):
            listed, part = await self._roles.direct_users(held), ("role", self._roles.full_name(held))
        else:
            listed, part = await self._api.rows("/groups/{}/members", held, long=True), ("group", held)
        return listed + await self._implied.users(part)
