"""A realm as it was at one moment: who is in what, and by which path."""

import bisect
import functools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from bridge.access.membership import NOBODY, Problem, Reading, Source
from bridge.access.paths import segments
from bridge.access.prose import some
from bridge.access.site import GROUP, Account, Site

Paths = dict[str, list[str]]
"""For each account's id, every way from that account to something."""
Spelling = Literal["any", "paths", "names"]
"""How tokens name groups."""

THEN = " > "


def role_label(name: str, client: str = "") -> str:
    return f"client role {client}/{name}" if client else f"role {name}"


@dataclass(slots=True)
class Given:
    """Who has been given a role directly."""

    composites: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


@dataclass
class Census:
    """It may cover only some people, groups or roles; it then answers for those alone."""

    realm: str
    accounts: dict[str, Account] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Direct members by path. `~/` is a slash within a name."""
    roles: dict[str, Given] = field(default_factory=dict)
    """By `role_label`."""
    lists_every_group: bool = True

    def named(self, name: str) -> list[Account]:
        return [account for account in self._by_name.get(name.lower(), {}).values() if account.answers_to(name)]

    def reading(self, source: Source, site: Site) -> Reading:
        """What the service would read."""
        if problem := self.problem(source):
            return Reading("fresh", NOBODY, problem=problem)
        accounts = [self.accounts[user] for user in self.paths(source)]
        subjects = frozenset(filter(None, (site.subject_of(a) for a in accounts if not site.refusal(a))))
        if source.kind != "user":
            return Reading("fresh", subjects)
        refusal = site.refusal(accounts[0])
        problem = Problem("UserNotBound", f"{source} gets nothing: {refusal}") if refusal else None
        return Reading("fresh", subjects, problem=problem, account=accounts[0].directory_id or accounts[0].id)

    def problem(self, source: Source) -> Problem | None:
        if source.kind == "user":
            if len(found := self.named(source.name)) > 1:
                return Problem("UserAmbiguous", f"{source} matches more than one account; use its Keycloak id")
            return None if found else Problem("UserNotFound", f"{source} does not exist")
        if source.kind == "role":
            exists = role_label(source.name) in self.roles
            return None if exists else Problem("RealmRoleNotFound", f"{source} does not exist")
        if source.name in self.groups:
            return None
        alike = self._by_last_name.get(segments(source.name)[-1], [])
        return Problem("GroupNotFound", f"{source} does not exist" + f"; did you mean {some(alike)}?" * bool(alike))

    def paths(self, source: Source) -> Paths:
        if source.kind == "user":
            return {account.id: [f"user {source.name}"] for account in self.named(source.name)}
        paths: Paths = defaultdict(list)
        for label, chain in self.conferring(source).items():
            for user in self.roles[label].users:
                paths[user].append(chain)
        for group, chain in self.groups_behind(source):
            for user in self.groups[group]:
                paths[user].append(chain)
        return dict(paths)

    def conferring(self, source: Source) -> dict[str, str]:
        """The roles that confer a realm role, each with its shortest chain of composites."""
        label = role_label(source.name)
        chains = {label: label} if source.kind == "role" and label in self.roles else {}
        queue = list(chains)
        for role in queue:
            for composite in self.roles[role].composites:
                if composite not in chains:
                    chains[composite] = composite + THEN + chains[role]
                    queue.append(composite)
        return chains

    def groups_behind(self, source: Source) -> list[tuple[str, str]]:
        """The groups whose direct members belong to the source, each with the path from it."""
        if source.kind == "role":
            mapped = (
                (top, chain) for role, chain in self.conferring(source).items() for top in self.roles[role].groups
            )
            return [(group, way + THEN + chain) for top, chain in mapped for group, way in self._tree(top)]
        if source.kind == "user" or source.name not in self.groups:
            return []
        return self._tree(source.name) if source.kind == "tree" else [(source.name, f"group {source.name}")]

    def groups_called(self, subject: str, site: Site, spelling: Spelling) -> list[str]:
        """The groups whose direct members' tokens would carry this Group subject."""
        start = GROUP + site.groups_prefix
        if not subject.startswith(start) or subject.startswith(f"{GROUP}system:"):
            return []
        name = subject.removeprefix(start)
        by_path = self._by_token_path.get(name, []) if spelling != "names" else []
        return by_path + (self._by_last_name.get(name, []) if spelling != "paths" else [])

    def _tree(self, top: str) -> list[tuple[str, str]]:
        # "0" is the character after "/".
        first, last = (bisect.bisect_left(self._sorted, top + end) for end in "/0")
        below = [(group, f"group {group}{THEN}group {top}") for group in self._sorted[first:last]]
        return [(top, f"group {top}"), *below]

    @functools.cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.groups)

    @functools.cached_property
    def _by_name(self) -> dict[str, dict[str, Account]]:
        index: dict[str, dict[str, Account]] = defaultdict(dict)
        for account in self.accounts.values():
            for name in (account.id, account.username, account.email):
                index[name.lower()][account.id] = account
        return index

    @functools.cached_property
    def _by_last_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._sorted:
            index[segments(path)[-1]].append(path)
        return index

    @functools.cached_property
    def _by_token_path(self) -> dict[str, list[str]]:
        """Whether a token escapes a slash within a name is a setting of the Keycloak server."""
        index = defaultdict(list)
        for path in self._sorted:
            for spelt in {path, "/".join(["", *segments(path)])}:
                index[spelt].append(path)
        return index
