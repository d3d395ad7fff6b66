"""Compares a target with the live bindings and lists the writes that are safe now.

Every change is safe alone: it adds only sure members, and takes a subject out of a binding only if they are to lose
that access or already have its replacement. So changes may be made in any order, concurrently, or only in part.
Some become possible only after others, so the caller plans again until nothing is left.
"""

import itertools
from collections.abc import Collection, Iterable

from bridge.access.binding import CLUSTER, Binding
from bridge.access.change import Key, Plan
from bridge.access.fill import Filler, Slot
from bridge.access.retire import retire
from bridge.access.target import Target


def plan(target: Target, live: Iterable[Binding], *, may_grant: bool = True, overdue: Collection[Key] = ()) -> Plan:
    """With `may_grant` false, access only shrinks. `overdue` are the old bindings that have waited long enough."""
    result = Plan()
    parts = {part.stem: part for part, _ in target.parts}
    current: dict[Key, list[Binding]] = {}
    old: dict[str, list[Binding]] = {}
    for binding in live:
        part = parts.get(binding.stem)
        fits = part and (binding.namespace in part.reach.places or binding.namespace in part.reach.closing)
        if part and fits and binding.role == part.role and not binding.terminating:
            current.setdefault((binding.stem, binding.namespace), []).append(binding)
        else:
            old.setdefault(binding.namespace, []).append(binding)

    slots: dict[str, list[Slot]] = {}
    in_use = {place for _, place in current}.union(old) if target.too_large else None
    for part, audience in target.parts:
        filler = Filler(target, part, audience, may_grant and not target.too_large, result.changes)
        for place in part.reach.closing:
            filler.shrink(current.get((part.stem, place), []))
        for place in sorted(part.reach.places if in_use is None else part.reach.places & in_use):
            nearby = old.get(place, []) + (old.get(CLUSTER, []) if place else []) if old else []
            kept, unbound = filler.fill(place, current.get((part.stem, place), []), nearby)
            if old:
                slots.setdefault(place, []).append(Slot(part, audience, place, kept, unbound))

    for place, bindings in old.items():
        overlapping = slots.get(place, []) + slots.get(CLUSTER, []) if place else [*itertools.chain(*slots.values())]
        for binding in bindings:
            retire(result, target, binding, overlapping, binding.key in overdue)
    result.changes.sort(key=lambda change: not change.revokes)
    return result
