"""What is known about each source in use, and how new reads are merged into it. No I/O.

Reads overlap, and which of two overlapping reads saw the later state cannot be told. So a read changes only what
nothing else has settled since it began. Where it disagrees with such a thing, it asks for one more read instead.
"""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from bridge.access.membership import NOBODY, Reading, Source
from bridge.access.site import Site
from bridge.keycloak.accounts import Person
from bridge.keycloak.events import ACCOUNT, ROLES
from bridge.keycloak.index import SourceIndex
from bridge.keycloak.survey import Found, Members, Shape

Changes = list[tuple[Source, frozenset[str]]]
"""Sources whose reading changed, each with the subjects that came or went."""
Companions = Callable[[Source], Iterable[Source]]
"""The other sources of the grants that use a source."""


@dataclass(slots=True)
class _Entry:
    settled_at: int
    reading: Reading = field(default_factory=Reading)
    shape: Shape | None = None
    members: Members | None = None
    left: set[str] = field(default_factory=set)
    """Subjects who were seen to leave since the source was last read. No doubt holds their removal back."""
    doubted_at: int = 0
    regrouped_at: int = 0
    read_from: int = 0
    """When the latest read that counted began."""


@dataclass(slots=True)
class Merge:
    changes: Changes = field(default_factory=list)
    users: set[str] = field(default_factory=set)
    """To be read again."""
    sources: set[Source] = field(default_factory=set)
    """To be read again."""
    doubted: set[Source] = field(default_factory=set)


class Roster:
    def __init__(self, site: Site, companions: Companions = lambda _: ()) -> None:
        self._companions = companions
        self._site = site
        self._entries: dict[Source, _Entry] = {}
        self.index = SourceIndex()
        self._recent: dict[str, tuple[int, Person]] = {}
        self._surveys: set[int] = set()
        self._ticked = 0

    @property
    def sources(self) -> Collection[Source]:
        return self._entries.keys()

    def reading(self, source: Source) -> Reading:
        return entry.reading if (entry := self._entries.get(source)) else Reading()

    def tick(self) -> int:
        """`time.monotonic_ns`, but never the same twice."""
        self._ticked = max(self._ticked + 1, time.monotonic_ns())
        return self._ticked

    def behind(self, sources: Iterable[Source], moment: int) -> list[Source]:
        """Those through which people could be added on the strength of a read from before that moment."""
        known = ((source, self._entries[source]) for source in sources if source in self._entries)
        return [source for source, entry in known if entry.reading.state == "fresh" and entry.read_from < moment]

    def add(self, source: Source) -> None:
        self._entries[source] = entry = _Entry(settled_at=0)
        self._reshape(source, entry, None)

    def remove(self, source: Source) -> None:
        self.index.remove(source, self._entries.pop(source).members or ())

    def doubt(self, sources: Iterable[Source] | None = None) -> None:
        """These sources, or all, may be behind. Until a later read has ended, only a user's own read changes them."""
        now = self.tick()
        for entry in self._entries.values() if sources is None else map(self._entries.__getitem__, sources):
            entry.doubted_at = now
            if entry.members is not None and (sources is None or entry.reading.state == "fresh"):
                entry.reading = replace(entry.reading, state="pending", subjects=None, left=frozenset(entry.left))

    def stop_waiting(self, sources: Iterable[Source]) -> Merge:
        """Those that are still in doubt go back to removing by what they last read."""
        merge = Merge()
        for source in sources:
            if (entry := self._entries.get(source)) and entry.members is not None and entry.reading.subjects is None:
                self._publish(source, entry, entry.members, entry.reading, merge)
        return merge

    def begin_survey(self) -> int:
        self._surveys.add(began := self.tick())
        return began

    def end_survey(self, began: int) -> None:
        self._surveys.remove(began)
        oldest = min(self._surveys, default=self.tick())
        self._recent = {user: item for user, item in self._recent.items() if item[0] > oldest}

    def agrees(self, source: Source, found: Found) -> bool:
        entry = self._entries.get(source)
        return entry is None or (entry.members == found.members and entry.shape == found.shape)

    def merge_source(self, source: Source, found: Found, began: int) -> Merge:
        merge = Merge()
        if not (entry := self._entries.get(source)):
            return merge
        if began < entry.doubted_at or (entry.settled_at > began and not self.agrees(source, found)):
            merge.sources.add(source)
            return merge
        members = found.members
        for user_id, person in self._read_since(began, entry, found):
            subject = self._subject(source, found.shape, person)
            if subject != members.get(user_id):
                merge.users.add(user_id)
                if source.kind != "role" or person.roles is not None:
                    members = {**members, user_id: subject} if subject else _without(members, user_id)
        entry.settled_at, entry.read_from, entry.left = self.tick(), max(entry.read_from, began), set()
        if entry.shape and entry.members != members and (moved := entry.shape.groups ^ found.shape.groups):
            entry.regrouped_at = entry.settled_at
            merge.doubted = {other for other in self._companions(source) if self._may_lag(other, moved, began)}
            merge.sources |= merge.doubted
            self.doubt(merge.doubted)
        self._reshape(source, entry, found.shape)
        self._publish(
            source, entry, members, Reading("fresh", problem=found.shape.problem, account=found.shape.pin), merge
        )
        return merge

    def merge_failure(self, source: Source, error: str, began: int, unproven: Found | None = None) -> Merge:
        """Freezes the source. Of a read that LDAP may have emptied, only what Keycloak itself stores is believed."""
        merge = Merge()
        entry = self._entries.get(source)
        if not entry or entry.settled_at > began:
            return merge
        members = entry.members
        if unproven and source.kind != "user":
            old, new = entry.shape, unproven.shape
            if new.problem or (old and not (old.groups <= new.groups and old.roles <= new.roles)):
                members = {user: subject for user, subject in (members or {}).items() if user in unproven.members}
        if unproven and (source.kind != "user" or entry.shape is None):
            self._reshape(source, entry, unproven.shape)
        self._publish(source, entry, members, replace(entry.reading, state="unreadable", error=error), merge)
        return merge

    def merge_person(self, person: Person, began: int, *, explains: frozenset[str], federated: bool) -> Merge:
        """Where the read may be incomplete, only what an administrator's event explains is taken from it.

        That is so for a federated user, whose groups Keycloak caches and an LDAP outage empties, and for a lost
        role, which missing rights could feign. Otherwise the source is read instead, since that read is checked.
        """
        merge = Merge(users={user for user in person.same_email if user in self.index.members})
        merge.sources, account = self.index.naming(person), person.account
        doubtful = federated and (account is None or bool(account.provider))
        refused = account is None or bool(self._site.refusal(account))
        for source in merge.sources | self.index.holding(person, unread=bool(explains)):
            entry = self._entries[source]
            if entry.shape is None:
                continue
            subject = self._subject(source, entry.shape, person)
            old = self._held(entry, person)
            if subject == old or (subject and not old and (entry.members is None or source.kind == "user")):
                continue
            believed = not doubtful and (source.kind != "role" or subject or refused)
            if entry.settled_at > began or (source.kind == "role" and person.roles is None):
                merge.users.add(person.id)
            elif believed or (not subject and _explained(source, entry.shape, person, explains)):
                self._move(source, entry, person.id, old, subject, merge)
                if doubtful:
                    entry.settled_at = self.tick()
            elif entry.reading.state != "unreadable":
                merge.sources.add(source)
        if self._surveys and not doubtful and person.id not in merge.users:
            self._recent[person.id] = (self.tick(), person)
        return merge

    def _may_lag(self, source: Source, moved: frozenset[str], began: int) -> bool:
        """Moving or renaming a group can add people to one source and take them from another.

        A grant that has both must see both halves together, or it would give what neither state gives, or interrupt.
        """
        entry = self._entries[source]
        if source.kind == "user" or entry.shape is None or entry.regrouped_at > began:
            return False
        return source.kind != "group" or bool(entry.shape.problem) or not moved.isdisjoint(entry.shape.groups)

    def _held(self, entry: _Entry, person: Person) -> str | None:
        """The subject under which the person is, or for all that is known may be, a member."""
        if entry.members is not None:
            return entry.members.get(person.id)
        subject = self._site.subject_of(person.account) if person.account else None
        return subject if subject not in entry.reading.left else None

    def _move(
        self, source: Source, entry: _Entry, user_id: str, old: str | None, new: str | None, merge: Merge
    ) -> None:
        gone, come = frozenset(filter(None, [old])), frozenset(filter(None, [new]))
        entry.left |= gone
        entry.left -= come
        if entry.members is not None:
            if new:
                entry.members[user_id] = new
            else:
                del entry.members[user_id]
            self.index.set_members(source, [user_id] if old else [], [user_id] if new else [])
        if entry.members is None or entry.reading.subjects is None:
            entry.reading = replace(entry.reading, left=(entry.reading.left | gone) - come)
        else:
            entry.reading = replace(entry.reading, subjects=frozenset(entry.members.values()))
        merge.changes.append((source, gone | come))

    def _subject(self, source: Source, shape: Shape, person: Person) -> str | None:
        if person.account is None or self._site.refusal(person.account):
            return None
        if source.kind == "role":
            belongs = source.name in (person.roles or ())
        else:
            belongs = person.id == shape.user or not shape.groups.isdisjoint(person.groups)
        return self._site.subject_of(person.account) if belongs else None

    def _read_since(self, began: int, entry: _Entry, found: Found) -> list[tuple[str, Person]]:
        users: Iterable[str] = self._recent
        if entry.shape == found.shape and entry.members is not None:
            users = self._recent.keys() & (found.members.keys() | entry.members.keys()) if self._recent else ()
        return [(user, self._recent[user][1]) for user in users if self._recent[user][0] > began]

    def _publish(self, source: Source, entry: _Entry, members: Members | None, reading: Reading, merge: Merge) -> None:
        before = entry.reading
        subjects = before.subjects
        if members is not None and (members != entry.members or subjects is None):
            self.index.set_members(source, entry.members or (), members)
            entry.members, subjects = dict(members), frozenset({*members.values()})
        entry.reading = replace(reading, subjects=subjects)
        if members is not None and before.subjects is None:
            self._reshape(source, entry, entry.shape)
        if entry.reading != before:
            moved = subjects ^ before.subjects if subjects is not None and before.subjects is not None else NOBODY
            merge.changes.append((source, moved))

    def _reshape(self, source: Source, entry: _Entry, shape: Shape | None) -> None:
        entry.shape = shape
        self.index.set_shape(source, shape, unread=entry.members is None)


def _without(members: Members, user_id: str) -> Members:
    return {user: subject for user, subject in members.items() if user != user_id}


def _explained(source: Source, shape: Shape, person: Person, explains: frozenset[str]) -> bool:
    if ACCOUNT in explains and not (person.account and person.account.enabled):
        return True
    return not explains.isdisjoint(shape.groups) or (source.kind == "role" and ROLES in explains)
