"""One person's access, and for each UserAccess that might have given them more, the rule that stopped it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import ValidationError

from bridge.access.binding import CLUSTER
from bridge.access.intent import Intent, sources_of
from bridge.access.part import Part
from bridge.access.prose import some, timestamp
from bridge.access.site import USER, Account
from bridge.access.spec import Spec, Who
from bridge.review.access import AUTHENTICATED, Access, access
from bridge.review.inventory import Bound
from bridge.review.leftovers import GroupBinding, group_bindings
from bridge.review.world import World
from scopes.match import Scope, matches

Rule = Literal[
    "account",
    "expired",
    "not-yet",
    "invalid",
    "required-role",
    "enforced-scope",
    "scope",
    "not-a-member",
    "not-written",
]
Reasons = Iterator[tuple[Rule, str]]


@dataclass(frozen=True, slots=True)
class Stop:
    useraccess: str
    role: str
    rule: Rule
    reason: str
    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    access: list[Access]
    stopped: list[Stop]
    group_bindings: list[GroupBinding]


def explain(world: World, name: str, account: Account | None, namespace: str | None) -> Explanation:
    """The census must hold this person's groups and nobody else's. Without an account, `name` is a subject's."""
    own = {world.site.subject_of(account)} if account else {USER + name, USER + world.site.username_prefix + name}
    candidates = world.cluster.naming({subject.removeprefix(USER) for subject in own if subject})
    groups = {subject for bound in candidates for subject in bound.subjects if world.members(subject)}
    subjects: set[str | None] = {*own, *groups, AUTHENTICATED}
    held = [bound for bound in candidates if not subjects.isdisjoint(bound.subjects)]
    rows = access(world, (replace(bound, subjects=bound.subjects & subjects) for bound in held))
    if account is None:
        return Explanation(rows, [], [])
    asking = _Asking(world, account, namespace, subjects, held)
    stopped = [stop for grant in sorted(world.cluster.grants) for stop in asking.stops(grant)]
    stopped.sort(key=lambda stop: stop.rule == "not-a-member")
    return Explanation([row for row in rows if row.id in ("", account.id)], stopped, group_bindings(world, held))


@dataclass(frozen=True)
class _Asking:
    world: World
    account: Account
    namespace: str | None
    subjects: set[str | None]
    held: list[Bound]

    def stops(self, name: str) -> Iterator[Stop]:
        world = self.world
        if (who := self._who(name)) is None:
            return
        ways = world.ways(sources_of(who), self.account)
        for group in () if who.expand_groups else who.keycloak_groups:
            ways += world.members(world.site.group_subject(group) or "").get(self.account.id, [])
        if not (ways or self.namespace) or (intent := world.intent(name)).state in ("foreign", "gone"):
            return
        if not ways:
            names = some([str(source) for source in sources_of(who.model_copy(update={"expand_groups": True}))])
            for part in filter(self._reaches, intent.parts if intent.state == "active" else ()):
                yield Stop(name, part.role, "not-a-member", f"it is for {names}", ())
            return
        for rule, reason in self._whole(intent):
            yield Stop(name, (intent.spec and intent.spec.role) or "", rule, reason, tuple(ways))
        for part in intent.parts:
            for rule, reason in list(self._part(intent, part)) or self._unwritten(intent, part):
                yield Stop(name, part.role, rule, reason, tuple(ways))

    def _who(self, name: str) -> Who | None:
        """Read apart from the rest of the spec, so that an invalid grant is still shown to those it was meant for."""
        try:
            return Who.model_validate(self.world.cluster.grants[name]["spec"]["user"])
        except (ValidationError, KeyError, TypeError):
            return None

    def _whole(self, intent: Intent) -> Reasons:
        spec = intent.spec
        if intent.state == "expired":
            yield "expired", f"it expired at {timestamp(spec.expires_at if spec else None)}"
        if intent.state == "early":
            yield "not-yet", f"it starts at {timestamp(spec.not_before if spec else None)}"
        if (refusal := self.world.site.refusal(self.account)) and intent.sources:
            yield "account", refusal
        for problem in intent.problems:
            if problem.reason == "ScopeConflict":
                yield "enforced-scope", problem.message
            elif problem.reason != "OutOfScope":
                yield "invalid", problem.message
        if spec and self.account.answers_to(spec.user.keycloak_subject):
            problems = self.world.target(intent.name).problems
            yield from (("account", p.message) for p in problems if p.reason in ("AccountChanged", "UserAmbiguous"))

    def _part(self, intent: Intent, part: Part) -> Reasons:
        for source in part.required:
            if self.account.id not in self.world.paths(source):
                yield "required-role", f"it requires the {source}"
        if intent.spec and not any(problem.reason == "ScopeConflict" for problem in intent.problems):
            yield from self._where(intent.spec, part)

    def _where(self, spec: Spec, part: Part) -> Reasons:
        reach, index, protected = part.reach, self.world.cluster.index, self.world.site.protected
        own = (*(Scope(row.key, row.value).requirement for row in spec.scopes or ()), *spec.selector)
        asked = {found.name for found in index.select(own)} - protected if reach.selects is not None else set()
        asked |= {name for name in reach.named if (found := index.get(name)) and matches(own, found.labels)}
        barred = asked - reach.places - reach.closing
        if self.namespace:
            barred &= {self.namespace}
        if barred:
            where = ", ".join(map(str, part.enforced))
            yield "enforced-scope", f"{part.role} is only granted where {where}, so not in {some(barred)}"
        elif self.namespace and not self._reaches(part):
            yield "scope", self._missed(spec, part, self.namespace)
        elif not reach.places:
            yield "scope", "no namespace matches it"

    def _missed(self, spec: Spec, part: Part, name: str) -> str:
        namespace = self.world.cluster.index.get(name)
        if name not in part.reach.named and part.reach.selects is None:
            return f"it names only {some(part.reach.named)}"
        if namespace is None or namespace.terminating:
            return f"{name} is being deleted"
        rows = (Scope(row.key, row.value) for row in spec.scopes or ())
        if lacking := [str(row) for row in rows if not row.requirement.holds(namespace.labels)]:
            return f"{name} is not labelled {', '.join(lacking)}"
        if not matches(spec.selector, namespace.labels):
            return f"{name} does not match its namespaceSelector"
        return f"{name} is protected, so labels never select it"

    def _unwritten(self, intent: Intent, part: Part) -> list[tuple[Rule, str]]:
        audience = next((audience for each, audience in self.world.target(intent.name).parts if each is part), None)
        if audience is None or self.subjects.isdisjoint(audience.sure):
            return []
        due = part.reach.places & {self.namespace, CLUSTER} if self.namespace else part.reach.places
        missing = due - {bound.namespace for bound in self.held if bound.name.startswith(part.stem)}
        if not missing:
            return []
        grant = self.world.cluster.grant(intent.name)
        ready = grant and grant.status.condition("Ready")
        why = ready.message if ready and ready.status != "True" else "is the bridge running?"
        return [("not-written", f"it is due in {some([place or '*' for place in missing])} but not bound: {why}")]

    def _reaches(self, part: Part) -> bool:
        return not part.reach.places.isdisjoint([self.namespace, CLUSTER])
