"""Judges hand-made Group bindings, which keep letting a former member in until their token expires.

One is covered only if deleting it takes nothing from the group's members, present or future. So a UserAccess must
name the group itself; it is not enough that the same people happen to have the access some other way today.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from bridge.access.binding import CLUSTER
from bridge.access.prose import some, timestamp
from bridge.access.site import GROUP
from bridge.review.access import manager_of
from bridge.review.inventory import Bound
from bridge.review.rules import covers
from bridge.review.world import World


@dataclass(frozen=True, slots=True)
class GroupBinding:
    namespace: str
    binding: str
    role: str
    groups: tuple[str, ...]
    covered: bool
    verdict: str


def group_bindings(world: World, bindings: Iterable[Bound]) -> list[GroupBinding]:
    """Those that no bridge keeps, and that name a group of the realm."""
    judge = _Judge(world)
    found = [
        judge.judge(bound)
        for bound in bindings
        if bound.instance in ("", world.site.instance)
        and not manager_of(world, bound)[0]
        and any(map(world.groups_called, bound.subjects))
    ]
    return sorted(found, key=lambda each: (not each.covered, each.namespace, each.binding))


class _Judge:
    def __init__(self, world: World) -> None:
        self._world = world

    def judge(self, bound: Bound) -> GroupBinding:
        world = self._world
        groups = sorted({group for subject in bound.subjects for group in world.groups_called(subject)})
        tried = [self._cover(bound, group) for group in groups]
        objections = [objection for _, objection in tried if objection]
        if others := [subject for subject in bound.subjects if not world.groups_called(subject)]:
            objections.append(f"it also binds {some([subject.replace(':', ' ', 1) for subject in others])}")
        by_path = f"{GROUP}{world.site.groups_prefix}/"
        if not (objections or world.census.lists_every_group or all(s.startswith(by_path) for s in bound.subjects)):
            objections.append("other groups may have the same name; `report` checks them all")
        verdict = f"keep: {objections[0]}" if objections else f"can be deleted: covered by {some(dict(tried))}"
        return GroupBinding(bound.namespace or "*", bound.name, bound.role, tuple(groups), not objections, verdict)

    def _cover(self, bound: Bound, group: str) -> tuple[str, str]:
        """The UserAccess that covers the binding for this group, or else why none does."""
        objections = {name: self._objection(name, bound) for name in self._naming.get(group, ())}
        if name := next((name for name, objection in objections.items() if not objection), None):
            return name, ""
        nearest = min(objections, key=lambda name: objections[name].startswith("does not give"), default=None)
        return "", f"{nearest} {objections[nearest]}" if nearest else f"no UserAccess expands {group}"

    def _objection(self, name: str, bound: Bound) -> str:
        cluster, intent = self._world.cluster, self._world.intent(name)
        here = [part for part in intent.parts if not part.reach.places.isdisjoint([bound.namespace, CLUSTER])]
        rules = [rule for part in here for rule in cluster.rules(part.role)]
        if not here or not covers(rules, cluster.rules(bound.role, bound.namespace)):
            return f"does not give all of {bound.role} there"
        if required := [source for part in here for source in part.required]:
            return f"admits only holders of {required[0]}"
        if intent.spec and intent.spec.expires_at:
            return f"expires at {timestamp(intent.spec.expires_at)}"
        grant = cluster.grant(name)
        ready = grant and grant.status.observed_generation == grant.generation and grant.status.condition("Ready")
        return "" if ready and ready.status == "True" else "is not Ready"

    @functools.cached_property
    def _naming(self) -> dict[str, list[str]]:
        """For each group, the active grants that take in all its members."""
        naming = defaultdict(list)
        for name in sorted(self._world.cluster.grants):
            intent = self._world.intent(name)
            for source in intent.sources if intent.state == "active" else ():
                for group, _ in self._world.census.groups_behind(source):
                    naming[group].append(name)
        return naming
