"""One pass over the realm: reads sources into their members, making each shared call once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bridge.access.membership import NOBODY, Problem, Source
from bridge.access.prose import some
from bridge.access.site import Account, Site
from bridge.keycloak.accounts import Accounts
from bridge.keycloak.api import Api
from bridge.keycloak.groups import Groups
from bridge.keycloak.holders import Holders
from bridge.keycloak.realm import Realm
from bridge.keycloak.roles import Role, Roles
from bridge.keycloak.sharing import Memo

Members = dict[str, str]
"""Subjects by user id."""


@dataclass(frozen=True, slots=True)
class Shape:
    """What a source stood for when it was read. With it, one person's membership can be told from them alone."""

    groups: frozenset[str] = NOBODY
    """The groups whose direct members belong."""
    ancestors: frozenset[str] = NOBODY
    roles: frozenset[Role] = frozenset()
    user: str = ""
    pin: str = ""
    problem: Problem | None = None


@dataclass(frozen=True, slots=True)
class Found:
    shape: Shape
    members: Members = field(default_factory=dict)


class Survey:
    def __init__(self, api: Api, realm: Realm, site: Site, *, many: bool) -> None:
        self._site = site
        self._memo = Memo()
        self.accounts = Accounts(api, realm, site.claim)
        self.groups = Groups(api, many=many)
        self.roles = Roles(api, self.groups)
        self._holders = Holders(api, realm, self.groups, self.roles)

    async def read(self, source: Source) -> Found:
        if source.kind == "user":
            return await self._user(source)
        return await (self._role(source) if source.kind == "role" else self._group(source))

    async def _user(self, source: Source) -> Found:
        match await self.accounts.named(source.name):
            case []:
                message = f"{source} is not the id, username, or verified and unique email of any account"
                return Found(Shape(problem=Problem("UserNotFound", message)))
            case [account]:
                refusal = self._site.refusal(account)
                problem = Problem("UserNotBound", f"{source} gets nothing: {refusal}") if refusal else None
                shape = Shape(user=account.id, pin=account.directory_id or account.id, problem=problem)
                return Found(shape, self._members([account]))
        message = f"{source} matches more than one account; name the one you mean by its Keycloak id"
        return Found(Shape(problem=Problem("UserAmbiguous", message)))

    async def _group(self, source: Source) -> Found:
        ids, whole = await self.groups.walk(source.name)
        if not whole:
            others = set(await self.groups.paths_ending_like(source.name))
            advice = f"did you mean {some(others)}?" if others else "create it, or correct the path"
            problem = Problem("GroupNotFound", f"{source} does not exist; {advice}")
            return Found(Shape(ancestors=frozenset(ids), problem=problem))
        groups = await self.groups.with_descendants({ids[-1]}) if source.kind == "tree" else {ids[-1]}
        shape = Shape(groups=frozenset(groups), ancestors=frozenset(ids[:-1]) or NOBODY)
        return Found(shape, await self._members_of(groups))

    async def _role(self, source: Source) -> Found:
        roles = await self.roles.conferring(source.name)
        if not roles:
            problem = Problem("RealmRoleNotFound", f"{source} does not exist; create it, or correct the name")
            return Found(Shape(problem=problem))
        mapped = {group for role in roles for group in await self.roles.direct_groups(role)}
        groups = await self.groups.with_descendants(mapped)
        members = await self._members_of([*roles, *groups])
        return Found(Shape(groups=frozenset(groups), roles=frozenset(roles)), members)

    async def _members_of(self, groups_and_roles: Iterable[str | Role]) -> Members:
        members: Members = {}
        for held in groups_and_roles:
            members |= await self._direct(held)
        return members

    async def _direct(self, held: str | Role) -> Members:
        async def read() -> Members:
            return self._members(await self.accounts.of(await self._holders.of(held)))

        return await self._memo.once(held, read)

    def _members(self, accounts: list[Account]) -> Members:
        site = self._site
        return {a.id: subject for a in accounts if not site.refusal(a) and (subject := site.subject_of(a))}
