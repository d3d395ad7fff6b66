"""Finds the roles that confer a realm role. Keycloak only tells what a composite contains, so the graph is inverted."""

from collections import defaultdict
from typing import NamedTuple

from bridge.keycloak.api import RIGHTS, Api, Row
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.groups import Groups
from bridge.keycloak.sharing import Memo, each, explore

# Keycloak 26.7.0 and 26.7.1 cut a role's list of groups off here, whatever is asked for.
_GROUP_LIST_CAP = 100


class Role(NamedTuple):
    name: str
    client: str = ""
    """The client's id, for a client role."""


Graph = tuple[set[Role], dict[Role, list[Role]]]
"""The roles, and for each the composites that contain it."""


class Roles:
    """Remembers the role graph, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api, groups: Groups) -> None:
        self._api = api
        self._groups = groups
        self._memo = Memo()
        self.client_names: dict[str, str] = {}

    async def graph(self) -> Graph:
        """Every role, and for each the composites that contain it directly."""
        return await self._memo.once("graph", self._graph)

    async def conferring(self, name: str) -> list[Role]:
        """The realm role and every role that contains it at any depth; empty if it does not exist."""
        roles, parents = await self.graph()
        found = [Role(name)] if Role(name) in roles else []
        for role in found:
            found += [parent for parent in parents.get(role, ()) if parent not in found]
        return found

    def full_name(self, role: Role) -> str:
        return f"{self.client_names[role.client]}.{role.name}" if role.client else role.name

    async def direct_users(self, role: Role) -> list[Row]:
        return await self._list(role, "users")

    async def direct_groups(self, role: Role) -> set[str]:
        async def read() -> set[str]:
            rows = await self._list(role, "groups")
            if len(rows) == _GROUP_LIST_CAP:
                rows = [row for row in await self._groups.everything() if role.name in self._mapped(row, role.client)]
            return {row["id"] for row in rows}

        return await self._memo.once(role, read)

    async def given(self, template: str, holder: str) -> list[Row]:
        """The realm and client roles that a user or group has been given directly."""
        mappings = await self._api.one(template, holder)
        by_client = (row for given in mappings.get("clientMappings", {}).values() for row in given["mappings"])
        return [*mappings.get("realmMappings", ()), *by_client]

    async def namesakes(self, role: Role) -> int:
        """How many roles beside it have its name in any case, itself included."""
        template, names = ("/clients/{}/roles", [role.client]) if role.client else ("/roles", [])
        rows = await self._api.rows(template, *names, need="name", search=role.name.lower())
        return [row["name"].lower() for row in rows].count(role.name.lower())

    def _mapped(self, group: Row, client: str) -> list[str]:
        names: list[str] = (
            group.get("clientRoles", {}).get(self.client_names[client], []) if client else group.get("realmRoles", [])
        )
        return names

    async def _list(self, role: Role, what: str) -> list[Row]:
        if role.client:
            return await self._api.rows("/clients/{}/roles/{}/" + what, role.client, role.name, long=True)
        return await self._api.rows("/roles/{}/" + what, role.name, long=True)

    async def graph_below(self, held: list[Row]) -> Graph:
        """These roles and all that they contain."""
        await self._clients()
        parents = await self._invert(held)
        return {*map(role_of, held), *parents}, parents

    async def _graph(self) -> Graph:
        rows = await self._roles_of("/roles")

        async def add_roles(client: Row) -> None:
            rows.extend(await self._roles_of("/clients/{}/roles", client["id"]))

        await each(await self._clients(), add_roles)
        return set(map(role_of, rows)), await self._invert(rows)

    async def _roles_of(self, template: str, *names: str) -> list[Row]:
        # Given `first`, Keycloak goes past its cache and takes about a millisecond for each role.
        return await self._api.rows(template, *names, need="name", long=True, first="")

    async def _invert(self, tops: list[Row]) -> dict[Role, list[Role]]:
        parents = defaultdict(list)
        opened: set[str] = set()

        async def open_up(row: Row) -> list[Row]:
            if not row.get("composite") or row["id"] in opened:
                return []
            opened.add(row["id"])
            children = await self._api.rows("/roles-by-id/{}/composites", row["id"], need="name")
            for child in children:
                parents[role_of(child)].append(role_of(row))
            return children

        await explore(tops, open_up)
        await self._clients(clientId=self._api.client_id)
        return parents

    async def _clients(self, **query: str) -> list[Row]:
        """Without view-clients the answer is 200 and no client, which would hide every client role."""
        clients = await self._api.rows("/clients", need="clientId", long=True, **query)
        if not any(client["clientId"] == self._api.client_id for client in clients):
            # Keycloak 26.4 goes by the token's roles, so a right that was given back shows only in a new token.
            self._api.tokens.discard(await self._api.tokens.get())
            raise Unreadable(f"Keycloak hides its clients; the service account needs realm-management's {RIGHTS}")
        self.client_names |= {client["id"]: client["clientId"] for client in clients}
        return clients


def role_of(row: Row) -> Role:
    return Role(row["name"], row["containerId"] if row.get("clientRole") else "")
