"""Turns bindings into who holds what, and why. It starts from what is bound, not from what ought to be."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from bridge.access.prose import timestamp
from bridge.access.site import GROUP, USER, Account
from bridge.review.inventory import Bound
from bridge.review.world import World

Kind = Literal["person", "everyone", "user", "group", "serviceaccount"]
"""A `person` is an account of the realm. A `user` or `group` is a subject that the realm does not know."""

AUTHENTICATED = f"{GROUP}system:authenticated"
EVERYONE = {
    AUTHENTICATED: "everyone who can log in",
    f"{GROUP}system:unauthenticated": "anyone, without logging in",
}
BLIND_SPOTS = (
    "Only RBAC is read. Other authorizers (Node, webhooks, a cloud's IAM) and system:masters can allow more.",
    "Groups from certificates, other identity providers or other claims are listed by name, not expanded.",
    "Power that leads to more, such as impersonation or reading service account tokens, is not followed.",
    "A token keeps the groups it was issued with, so a former member may use a Group binding until it expires.",
)


@dataclass(slots=True)
class Access:
    """One holder of one binding."""

    person: str
    kind: Kind
    id: str
    """The Keycloak id."""
    role: str
    namespace: str
    """`*` is cluster-wide."""
    paths: tuple[str, ...]
    binding: str
    useraccess: str
    managed: bool
    expires: str
    note: str


class Holder(NamedTuple):
    person: str
    kind: Kind
    id: str = ""
    paths: tuple[str, ...] = ()
    note: str = ""


def access(world: World, bindings: Iterable[Bound]) -> list[Access]:
    """People first, by name."""
    rows = []
    # A grant has the same holders in every namespace.
    holders = functools.cache(functools.partial(_holders, world))
    for bound in bindings:
        name, note = manager_of(world, bound)
        spec = world.intent(name).spec if name else None
        expires = timestamp(spec.expires_at if spec else None)
        wanted = bool(name) and _is_wanted(world, bound)
        role, place = bound.role, bound.namespace or "*"
        rows += [
            Access(person, kind, user, role, place, paths, bound.name, name, bool(name), expires, _join(remark, note))
            for person, kind, user, paths, remark in holders(bound.subjects, name, role, wanted)
        ]
    rows.sort(key=lambda row: (row.kind != "person", row.person, row.namespace, row.role, row.binding))
    return rows


def manager_of(world: World, bound: Bound) -> tuple[str, str]:
    """The UserAccess for which this instance keeps the binding; or else nothing, and perhaps why not."""
    if not bound.grant:
        return "", ""
    if bound.instance != world.site.instance:
        return "", f"belongs to the bridge instance {bound.instance}"
    if bound.grant not in world.cluster.grants:
        return "", f"left behind by the deleted UserAccess {bound.grant}"
    return bound.grant, ""


def people_in(world: World, subject: str) -> Iterator[Holder]:
    """Who can act as this subject."""
    kind, _, name = subject.partition(":")
    if subject in EVERYONE:
        yield Holder(EVERYONE[subject], "everyone", paths=(f"Group {name}",))
    elif accounts := world.accounts(subject):
        yield from (_person(account, ["named in the binding"]) for account in accounts)
    elif subject.startswith(GROUP) and (members := world.members(subject)):
        note = "through a Group subject: lasts until the token expires"
        yield from (_person(world.census.accounts[user], paths, note) for user, paths in members.items())
    elif subject.startswith(GROUP):
        yield Holder(name, "group", note="has no members" if world.groups_called(subject) else "")
    elif kind == "User":
        looks_ours = world.site.username_prefix and name.startswith(world.site.username_prefix)
        yield Holder(name, "user", note="no such account: whoever gets this name gets this" if looks_ours else "")
    else:
        yield Holder(name, "serviceaccount")


def _holders(world: World, subjects: frozenset[str], grant: str, role: str, wanted: bool) -> list[Holder]:
    found: dict[tuple[str, str, str], Holder] = {}
    for subject in sorted(subjects):
        for holder in people_in(world, subject):
            if grant:
                holder = _justified(world, holder, subject, grant, role, wanted)
            if earlier := found.get(holder[:3]):
                holder = holder._replace(paths=earlier.paths + holder.paths, note=earlier.note or holder.note)
            found[holder[:3]] = holder
    return list(found.values())


def _justified(world: World, holder: Holder, subject: str, grant: str, role: str, wanted: bool) -> Holder:
    target = world.target(grant)
    if not (wanted and any(part.role == role and subject in audience.sure for part, audience in target.parts)):
        return holder._replace(note=_join(holder.note, "the UserAccess does not give this; not removed yet"))
    if subject.startswith(USER) and holder.id:
        ways = world.ways(target.intent.sources, world.census.accounts[holder.id])
        return holder._replace(paths=tuple(ways) or ("shares a name with a member",))
    return holder


def _is_wanted(world: World, bound: Bound) -> bool:
    reaches = (part.reach for part in world.intent(bound.grant).parts if part.role == bound.role)
    return any(bound.namespace in reach.places or bound.namespace in reach.closing for reach in reaches)


def _person(account: Account, paths: list[str], note: str = "") -> Holder:
    disabled = "" if account.enabled else "the account is disabled"
    return Holder(account.username, "person", account.id, tuple(paths), _join(disabled, note))


def _join(first: str, second: str) -> str:
    return f"{first}; {second}" if first and second else first or second
