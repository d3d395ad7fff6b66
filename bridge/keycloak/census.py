"""Reads a realm once, for the commands. A read that cannot be shown to be complete raises `Unreadable`."""

import contextlib
from collections.abc import AsyncIterator, Collection, Iterable

from bridge.access.membership import Source
from bridge.access.paths import below
from bridge.access.site import Account, Claim, Site
from bridge.keycloak.accounts import Accounts
from bridge.keycloak.api import Api, Row
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.groups import Groups
from bridge.keycloak.holders import Holders
from bridge.keycloak.realm import Federation, Realm, read_realm
from bridge.keycloak.roles import Graph, Role, Roles, role_of
from bridge.keycloak.sharing import each, explore, together
from bridge.review.census import Census, Given, role_label


async def take_census(
    api: Api, site: Site, sources: Collection[Source], group_subjects: Collection[str], *, everything: bool = False
) -> Census:
    """Every account and group, and the members of these sources and Group subjects, or else of `everything`."""
    async with _checked(api, site) as realm:
        # A snapshot may be asked about anyone by email, so there it must be known whose email counts.
        taker = _Taker(api, realm, site.claim, every_email=everything)
        census = taker.census
        with_roles = everything or any(source.kind == "role" for source in sources)
        await together([taker.list_accounts(), taker.list_groups(), *([taker.list_roles()] if with_roles else [])])
        await each({source.name for source in sources if source.kind == "user"}, taker.find)
        roles = census.roles if everything else {label for source in sources for label in census.conferring(source)}
        await each(roles, taker.list_holders)
        groups = {group for source in sources for group, _ in census.groups_behind(source)}
        groups.update(group for subject in group_subjects for group in census.groups_called(subject, site, "any"))
        await each(census.groups if everything else groups, taker.list_members)
    return census


async def look_up(api: Api, site: Site, name: str) -> tuple[list[Account], Census]:
    """The accounts that go by this name. If there is just one, the census has its groups and roles."""
    async with _checked(api, site) as realm:
        taker = _Taker(api, realm, site.claim)
        taker.census.lists_every_group = False
        found = await taker.search(name) or await taker.search(name.removeprefix(site.username_prefix))
        if len(found) == 1:
            [account] = found
            # Another account may answer to one of these names too, which stops a grant by that name.
            names = filter(None, {account.id, account.username, account.email})
            await together([each(names, taker.find), taker.follow(account)])
            found = [taker.census.accounts.setdefault(account.id, account)]
    return found, taker.census


@contextlib.asynccontextmanager
async def _checked(api: Api, site: Site) -> AsyncIterator[Realm]:
    federation = Federation(api)
    await federation.check(realm := await read_realm(api, site.claim))
    yield realm
    await federation.check(await read_realm(api, site.claim))


class _Taker:
    def __init__(self, api: Api, realm: Realm, claim: Claim, *, every_email: bool = False) -> None:
        self._api = api
        self._accounts = Accounts(api, realm, claim, every_email=every_email)
        self._groups = Groups(api, many=True)
        self._roles = Roles(api, self._groups)
        self._holders = Holders(api, realm, self._groups, self._roles)
        self._paths: dict[str, str] = {}
        self._group_ids: dict[str, str] = {}
        self._by_label: dict[str, Role] = {}
        self.census = Census(api.realm)

    async def list_accounts(self) -> None:
        # Without some search parameter, service accounts are left out.
        await self._enrol(await self._api.rows("/users", long=True, exact="false"))

    async def find(self, name: str) -> None:
        self.census.accounts |= {account.id: account for account in await self._accounts.named(name)}

    async def search(self, name: str) -> list[Account]:
        """Unlike a grant, a question may name someone by a username or email that does not count."""
        if found := await self._accounts.named(name):
            return found
        by_field = await together(
            self._api.rows("/users", exact="true", long=False, **{f: name}) for f in ("username", "email")
        )
        return await self._accounts.of(by_field[0] or by_field[1])

    async def list_groups(self) -> None:
        async def descend(parent: str | None) -> Iterable[str | None]:
            children = await self._groups.children(parent)
            for name, group in children.items():
                self._place(group, name, parent)
            return children.values()

        await explore([None], descend)

    async def list_members(self, path: str) -> None:
        self.census.groups[path] = await self._enrol(await self._holders.of(self._group_ids[path]))

    async def list_roles(self) -> None:
        self._note_roles(await self._roles.graph())

    def _note_roles(self, graph: Graph) -> None:
        roles, composites = graph
        for role in sorted(roles):
            self._by_label[label := self._label(role)] = role
            self.census.roles[label] = Given(sorted(map(self._label, composites.get(role, ()))))

    async def list_holders(self, label: str) -> None:
        holders, role = self.census.roles[label], self._by_label[label]
        holders.users = await self._enrol(await self._holders.of(role))
        groups = await self._roles.direct_groups(role)
        if not groups <= self._paths.keys():
            raise Unreadable("a group was created while Keycloak was being read; try again")
        holders.groups = sorted(self._paths[group] for group in groups)

    async def follow(self, account: Account) -> None:
        """Notes one person's groups, their ancestors, and the roles that any of these has been given."""
        for row in await self._api.rows("/users/{}/groups", account.id, need="name"):
            await self._climb(row)
            self.census.groups[self._paths[row["id"]]] = [account.id]
        own = await self._roles.given("/users/{}/role-mappings", account.id)
        inherited: list[tuple[str, Row]] = []

        async def note(group: str) -> None:
            inherited.extend([(group, row) for row in await self._roles.given("/groups/{}/role-mappings", group)])

        await each(self._paths, note)
        self._note_roles(await self._roles.graph_below(own + [row for _, row in inherited]))
        for row in own:
            self.census.roles[self._label(role_of(row))].users.append(account.id)
        for group, row in inherited:
            self.census.roles[self._label(role_of(row))].groups.append(self._paths[group])

    async def _climb(self, row: Row) -> None:
        if (parent := row.get("parentId")) and parent not in self._paths:
            await self._climb(await self._api.one("/groups/{}", parent))
        self._place(row["id"], row["name"], parent)

    async def _enrol(self, rows: list[Row]) -> list[str]:
        known = self.census.accounts
        for account in await self._accounts.of([row for row in rows if row["id"] not in known]):
            known.setdefault(account.id, account)
        return list(dict.fromkeys(row["id"] for row in rows))

    def _place(self, group: str, name: str, parent: str | None) -> None:
        path = below(self._paths[parent] if parent else "", name)
        self._paths[group], self._group_ids[path] = path, group
        self.census.groups.setdefault(path, [])

    def _label(self, role: Role) -> str:
        return role_label(role.name, self._roles.client_names.get(role.client, role.client))
