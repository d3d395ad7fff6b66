"""The reverse index of the realm: which sources a person, group or role bears on."""

from collections.abc import Collection

from bridge.access.membership import Source
from bridge.keycloak.accounts import Person
from bridge.keycloak.survey import Shape
from bridge.routes import Routes


class SourceIndex:
    def __init__(self) -> None:
        self._by_part: Routes[tuple[str, str], Source] = Routes()
        # Tuples, since most people are in a source or two and a set for each would take several times the memory.
        self._by_member: dict[str, tuple[Source, ...]] = {}

    @property
    def members(self) -> Collection[str]:
        """The ids of all who are in some source."""
        return self._by_member.keys()

    @property
    def role_sources(self) -> Collection[Source]:
        return self._by_part.get(("kind", "role"))

    def touching_group(self, group_id: str) -> set[Source]:
        """The sources that may have changed with this group. A missing one may have been waiting for it."""
        return {*self._by_part.get(("group", group_id)), *self._by_part.get(("missing", "group"))}

    def naming(self, person: Person) -> set[Source]:
        account = person.account
        names = (person.id, account.username, account.email) if account else (person.id,)
        return {source for name in names for source in self._by_part.get(("user", name.lower()))}

    def holding(self, person: Person, *, unread: bool) -> set[Source]:
        """The sources that the person is in or was in, and with `unread` those whose members are unknown."""
        parts = [("group", group) for group in person.groups] + [("role", role) for role in person.roles or ()]
        parts += [("unread", "")] if unread else []
        return set(self._by_member.get(person.id, ())).union(*map(self._by_part.get, parts))

    def set_shape(self, source: Source, shape: Shape | None, *, unread: bool) -> None:
        parts = [("kind", source.kind), (source.kind, source.name.lower() if source.kind == "user" else source.name)]
        if shape:
            parts += [("group", group) for group in shape.groups | shape.ancestors]
            parts += [("user", shape.user.lower())] if shape.user else []
            parts += [("missing", "group")] if shape.problem and source.kind in ("group", "tree") else []
            parts += [("unread", "")] if unread else []
        self._by_part.set(source, parts)

    def set_members(self, source: Source, before: Collection[str], after: Collection[str]) -> None:
        for user in before:
            if user not in after:
                if rest := tuple(other for other in self._by_member[user] if other != source):
                    self._by_member[user] = rest
                else:
                    del self._by_member[user]
        for user in after:
            if user not in before:
                self._by_member[user] = (*self._by_member.get(user, ()), source)

    def remove(self, source: Source, members: Collection[str]) -> None:
        self.set_members(source, members, ())
        self._by_part.set(source, ())
