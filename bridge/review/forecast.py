"""Predicts who gains and loses what, by letting the service's own planner run on a copy of the bindings."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from bridge.access import binding, crd, names
from bridge.access.binding import CLUSTER, Binding
from bridge.access.intent import Intent
from bridge.access.membership import Problem, Source
from bridge.access.plan import plan
from bridge.access.prose import some, timestamp
from bridge.access.target import Target
from bridge.review.access import Holder, Kind, people_in
from bridge.review.inventory import Bound, Inventory
from bridge.review.manifests import Finding, Manifests
from bridge.review.overlay import applied
from bridge.review.world import World

# Revoke, grant, retire: a plan settles in a few rounds.
_ROUNDS = 10


class Key(NamedTuple):
    person: str
    kind: Kind
    id: str
    role: str
    namespace: str


class Window(NamedTuple):
    start: float
    end: float
    grant: str


Holdings = dict[Key, list[Window]]


@dataclass(frozen=True, slots=True)
class Effect:
    change: Literal["gains", "loses", "retimed"]
    person: str
    kind: Kind
    role: str
    namespace: str
    useraccess: str
    when: str
    """The times at which they will have it, unless that is always or never."""
    note: str


@dataclass(slots=True)
class Forecast:
    changes: list[Effect] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)


def forecast(world: World, head: Manifests, base: Manifests | None) -> Forecast:
    before = replace(world, cluster=applied(world.cluster, base, None)) if base else world
    after = replace(world, cluster=applied(before.cluster, head, base))
    every = before.cluster.grants.keys() | after.cluster.grants.keys()
    touched = {name for name in every if before.intent(name) != after.intent(name)}
    result = Forecast()
    _check(result, after, head, touched)

    filed = _filed(world, touched)
    old: Holdings = defaultdict(list)
    new: Holdings = defaultdict(list)
    for name in sorted(touched):
        live = _settle(before, name, filed[name], old)
        _settle(after, name, [each for each in live if _survives(each, after.cluster)], new)
    moved = [key for key in old.keys() | new.keys() if _merged(old[key]) != _merged(new[key])]
    replayed = {each.key for bindings in filed.values() for each in bindings}
    others = _others(after, {(key.role, key.namespace) for key in moved}, replayed)
    for key in sorted(moved, key=lambda key: (key.kind != "person", key.person, key.role, key.namespace)):
        if effect := _effect(after, key, old[key], new, others):
            result.changes.append(effect)
    return result


def _check(result: Forecast, world: World, head: Manifests, touched: set[str]) -> None:
    manifests = head.of_kind(crd.KIND)
    for name in sorted(manifests.keys() | touched):
        intent, manifest = world.intent(name), manifests.get(name)
        finding = Finding(manifest.file if manifest else "", manifest.line if manifest else 0, name, "", "")
        problems = world.target(name).problems + list(_unknown_groups(world, intent))
        for problem in dict.fromkeys(problems):
            # Someone's account being disabled is no fault of the manifest.
            fatal = manifest and problem.reason != "UserNotBound"
            (result.errors if fatal else result.notes).append(replace(finding, message=problem.message))
        result.notes += [replace(finding, message=note) for note in _notes(intent)] if manifest else []


def _unknown_groups(world: World, intent: Intent) -> Iterator[Problem]:
    """The service never looks up a group that it binds by name, so a slip there would go unnoticed."""
    for subject in sorted(intent.groups):
        if not world.groups_called(subject):
            name = subject.partition(":")[2].removeprefix(world.site.groups_prefix)
            problem = world.census.problem(Source("group", "/" + name.removeprefix("/")))
            yield problem or Problem("GroupNotFound", f'no token carries the group "{name}"; see --groups-as')


def _notes(intent: Intent) -> Iterator[str]:
    yield from intent.notes
    if intent.state == "foreign":
        yield "belongs to another instance, so this one grants nothing for it"
    elif intent.state == "expired":
        yield "has expired, so it grants nothing"
    elif intent.groups:
        yield "binds Group subjects, so members keep access until their token expires"
    if intent.parts and not intent.problems and not any(part.reach.places for part in intent.parts):
        yield "matches no namespace yet"


def _filed(world: World, touched: set[str]) -> dict[str, list[Binding]]:
    """The live bindings that the service would consider for each of these grants."""
    by_label = {names.label_value(name): name for name in touched}
    filed: dict[str, list[Binding]] = {name: [] for name in touched}
    for raw in world.cluster.bindings if touched else ():
        if found := binding.parse(raw, world.site.instance):
            name = found.grant if found.origin == "bridge" else by_label.get(found.grant)
            if name in filed:
                filed[name].append(found)
    return filed


def _survives(found: Binding, cluster: Inventory) -> bool:
    return not found.namespace or found.namespace in cluster.namespaces


def _settle(world: World, name: str, live: list[Binding], holdings: Holdings) -> list[Binding]:
    """Notes what the grant gives now and once it starts. Returns its bindings as they would be now."""
    intent = world.intent(name)
    live = _replay(world.target(name), live)
    _hold(world, intent, live, -math.inf, holdings)
    if intent.state == "early" and (start := intent.changes_at):
        later = world.aim(world.cluster.intent(name, world.site, start), start)
        _hold(world, intent, _replay(later, live), start, holdings)
    return live


def _replay(target: Target, live: list[Binding]) -> list[Binding]:
    state = {each.key: each for each in live}
    for _ in range(_ROUNDS):
        if not (changes := plan(target, state.values(), overdue=state.keys()).changes):
            break
        for change in changes:
            if change.after:
                state[change.binding.key] = change.after
            else:
                del state[change.binding.key]
    return list(state.values())


def _hold(world: World, intent: Intent, live: list[Binding], start: float, holdings: Holdings) -> None:
    people: dict[frozenset[str], list[Holder]] = {}
    for each in live:
        if each.subjects not in people:
            people[each.subjects] = _people(world, each.subjects)
        window = Window(start, _end(intent) if each.origin == "bridge" else math.inf, intent.name)
        for holder in people[each.subjects]:
            holdings[Key(*holder[:3], each.role, each.namespace)].append(window)


def _others(world: World, concerned: set[tuple[str, str]], replayed: set[tuple[str, str]]) -> dict[Key, list[Bound]]:
    """The bindings that stay as they are, and give one of these roles in that place or everywhere."""
    concerned = concerned | {(role, CLUSTER) for role, _ in concerned}
    others = defaultdict(list)
    for bound in world.cluster.bound:
        stays = not bound.namespace or bound.namespace in world.cluster.namespaces
        if stays and (bound.role, bound.namespace) in concerned and (bound.namespace, bound.name) not in replayed:
            for holder in _people(world, bound.subjects):
                others[Key(*holder[:3], bound.role, bound.namespace)].append(bound)
    return others


def _effect(world: World, key: Key, old: list[Window], new: Holdings, others: dict[Key, list[Bound]]) -> Effect | None:
    ours = [bound.grant for bound in others.get(key, ()) if bound.instance == world.site.instance]
    besides = [Window(-math.inf, _end(world.intent(name)), name) for name in ours]
    was, will = _merged(old + besides), _merged(new[key] + besides)
    if was == will:
        return None
    had, has = (bool(spans) and spans[0][0] == -math.inf for spans in (was, will))
    change: Literal["gains", "loses", "retimed"] = (
        "gains" if not was or has > had else "loses" if not will or had > has else "retimed"
    )
    wide = key._replace(namespace=CLUSTER)
    through = [b.name for b in others.get(key, ()) if b.instance != world.site.instance]
    if key.namespace:
        through += [bound.name for bound in others.get(wide, ())]
        through += [f"{window.grant}, cluster-wide" for window in new.get(wide, ()) if window.start == -math.inf]
    note = f"{'keeps' if change == 'loses' else 'also has'} it through {some(set(through), 2)}" if through else ""
    grants = some({window.grant for window in (old if change == "loses" else new[key] or old)})
    return Effect(change, key.person, key.kind, key.role, key.namespace or "*", grants, _spell(will), note)


def _people(world: World, subjects: Iterable[str]) -> list[Holder]:
    return [holder for subject in subjects for holder in people_in(world, subject)]


def _end(intent: Intent) -> float:
    return intent.spec.expires_at.timestamp() if intent.spec and intent.spec.expires_at else math.inf


def _merged(windows: list[Window]) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for start, end, _ in sorted(windows):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def _spell(spans: list[tuple[float, float]]) -> str:
    return ", and ".join(
        " ".join(
            f"{word} {timestamp(moment)}" for word, moment in (("from", start), ("until", end)) if math.isfinite(moment)
        )
        for start, end in spans
    )
