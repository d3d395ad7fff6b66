"""What a UserAccess asks for: which roles, in which namespaces, for which sources. Nobody is looked up yet."""

from dataclasses import dataclass, field
from typing import Literal

from bridge.access.membership import NOBODY, Problem, Source
from bridge.access.part import Part, PartMaker, RoleLookup
from bridge.access.site import Site
from bridge.access.spec import Spec, Who
from bridge.access.useraccess import UserAccess
from scopes.index import NamespaceIndex


@dataclass(slots=True)
class Intent:
    """Only an `active` intent grants. `gone` is deleted; `foreign` belongs to another instance."""

    name: str
    state: Literal["active", "gone", "foreign", "invalid", "early", "expired"]
    spec: Spec | None = None
    parts: list[Part] = field(default_factory=list)
    sources: tuple[Source, ...] = ()
    groups: frozenset[str] = NOBODY
    """Group subjects, under `expandGroups: false`."""
    roles: set[str] = field(default_factory=set)
    """The ClusterRoles that this depends on, missing ones included."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    changes_at: float | None = None

    @property
    def all_sources(self) -> set[Source]:
        return {*self.sources, *(source for part in self.parts for source in part.required)}

    def invalid(self, reason: str, message: str) -> "Intent":
        return Intent(self.name, "invalid", self.spec, roles=self.roles, problems=[Problem(reason, message)])


def resolve(
    name: str, grant: UserAccess | None, roles: RoleLookup, namespaces: NamespaceIndex, site: Site, now: float
) -> Intent:
    if grant is not None and grant.instance != site.instance:
        return Intent(name, "foreign")
    if grant is None or grant.deleting:
        return Intent(name, "gone")
    spec = grant.spec
    intent = Intent(name, "active", spec)
    if spec is None:
        return intent.invalid("InvalidSpec", "; ".join(map(str, grant.mistakes[:3])))
    if spec.expires_at and now >= spec.expires_at.timestamp():
        return Intent(name, "expired", spec)
    if refusal := _refusal(spec, site):
        return intent.invalid("NotAllowed", refusal)
    _add_who(intent, spec, site)
    maker = PartMaker(grant, spec, intent.sources, intent.groups, roles, namespaces, site)
    intent.parts = maker.parts()
    intent.roles, intent.notes = maker.consulted, maker.notes
    intent.problems += maker.problems
    if not spec.user.expand_groups and (part := next((part for part in intent.parts if part.required), None)):
        return intent.invalid(
            "InvalidSpec", f"expandGroups: false cannot be used with {part.role}, which requires {part.required[0]}"
        )
    if spec.role and spec.applications:
        intent.notes.append("applications is ignored beside tierRoleRef or clusterRoleRef")
    if spec.not_before and now < spec.not_before.timestamp():
        intent.state, intent.changes_at = "early", spec.not_before.timestamp()
    elif spec.expires_at:
        intent.changes_at = spec.expires_at.timestamp()
    return intent


def _refusal(spec: Spec, site: Site) -> str | None:
    if spec.deletion_policy == "Orphan" and not site.allow_orphan:
        return "deletionPolicy: Orphan is switched off; remove it, or allow it in the chart's values"
    account = spec.service_account_ref
    if account and site.service_accounts is not None and str(account) not in site.service_accounts:
        return f"service account {account} is not listed in the chart's values; list it, or remove serviceAccountRef"
    return None


def sources_of(who: Who) -> tuple[Source, ...]:
    sources = [Source("user", who.keycloak_subject)] if who.keycloak_subject else []
    if who.expand_groups:
        kind: Literal["tree", "group"] = "tree" if who.include_subgroups else "group"
        sources += [Source(kind, "/" + path.removeprefix("/")) for path in who.keycloak_groups]
    sources += [Source("role", role) for role in who.keycloak_realm_roles]
    return tuple(dict.fromkeys(sources))


def _add_who(intent: Intent, spec: Spec, site: Site) -> None:
    who = spec.user
    intent.sources = sources_of(who)
    if not who.expand_groups:
        subjects = {group: site.group_subject(group) for group in who.keycloak_groups}
        intent.groups = frozenset(filter(None, subjects.values()))
        intent.problems += [
            Problem("ReservedName", f'group "{group}" is skipped: names that start with system: are never bound')
            for group, subject in subjects.items()
            if subject is None
        ]
