"""The cluster and the realm together, and what the service's own code makes of them."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from bridge.access.intent import Intent
from bridge.access.membership import Reading, Source
from bridge.access.report import Status
from bridge.access.site import GROUP, Account, Site
from bridge.access.target import Target, aim
from bridge.review.census import Census, Paths, Spelling
from bridge.review.inventory import Inventory


@dataclass
class World:
    site: Site
    time: float
    cluster: Inventory
    census: Census
    spelling: Spelling = "any"

    def __post_init__(self) -> None:
        self.intent = functools.cache(self._intent)
        self.target = functools.cache(self._target)
        self.paths = functools.cache(self.census.paths)
        self.members = functools.cache(self._members)
        self._reading = functools.cache(self._read)

    def aim(self, intent: Intent, now: float) -> Target:
        """As the service does once it has pinned the account."""
        grant = self.cluster.grant(intent.name)
        target = aim(intent, self._reading, grant.status if grant else Status(), self.site, now)
        if target.must_pin:
            return aim(intent, self._reading, Status(pinned_account=target.pin), self.site, now)
        return target

    def accounts(self, subject: str) -> list[Account]:
        """Whose tokens the API server turns into this User subject."""
        return self._by_subject.get(subject, [])

    def ways(self, sources: Iterable[Source], account: Account) -> list[str]:
        return list(dict.fromkeys(path for source in sources for path in self.paths(source).get(account.id, ())))

    def groups_called(self, subject: str) -> list[str]:
        return self.census.groups_called(subject, self.site, self.spelling)

    def _intent(self, name: str) -> Intent:
        return self.cluster.intent(name, self.site, self.time)

    def _target(self, name: str) -> Target:
        return self.aim(self.intent(name), self.time)

    def _read(self, source: Source) -> Reading:
        return self.census.reading(source, self.site)

    def _members(self, subject: str) -> Paths:
        """Of a Group subject."""
        bare = not subject.startswith(f"{GROUP}{self.site.groups_prefix}/")
        doubt = " (if tokens carry group names, not paths)" if bare and self.spelling == "any" else ""
        members: Paths = defaultdict(list)
        for group in self.groups_called(subject):
            for user in self.census.groups[group]:
                members[user].append(f"group {group}{doubt}")
        return members

    @functools.cached_property
    def _by_subject(self) -> dict[str | None, list[Account]]:
        index = defaultdict(list)
        for account in self.census.accounts.values():
            index[self.site.subject_of(account)].append(account)
        return index
