"""Decides what becomes of a binding that has no place in the target: when it goes, and who leaves it first."""

from bridge.access.binding import CLUSTER, ORPHAN, Binding
from bridge.access.change import Change, Plan
from bridge.access.fill import Slot
from bridge.access.membership import NOBODY
from bridge.access.target import Target

REPLACEMENT_SECONDS = 2.0


def retire(result: Plan, target: Target, binding: Binding, slots: list[Slot], overdue: bool) -> None:
    """`slots` are the target's parts wherever this binding gives access."""
    intent = target.intent
    if binding.origin != "bridge" and intent.state in ("gone", "foreign"):
        return
    adopt = bool(intent.spec and intent.spec.adopt)
    if binding.terminating:
        if binding.subjects and (binding.origin != "handed" or adopt):
            result.changes.append(Change.shrink(binding, NOBODY))
    elif intent.state == "gone" and binding.marks.annotation(ORPHAN) == "true":
        _keep_only(result, binding, _undenied(target, binding))
    elif binding.origin == "handed":
        if adopt and slots and _filled(slots) and not target.problems and not target.unreadable:
            result.changes.append(Change.delete(binding))
        else:
            result.unadopted.append(binding)
    elif binding.origin == "openova":
        _retire_openova(result, target, binding, slots, overdue)
    else:
        _retire_own(result, binding, slots if binding.is_genuine else [], overdue)


def _retire_openova(result: Plan, target: Target, binding: Binding, slots: list[Slot], overdue: bool) -> None:
    """Its Group subjects cannot be compared with people, so it goes whole. If it is still right, there is no hurry."""
    if _awaits_a_path(target, binding, slots):
        result.unadopted.append(binding)
    elif _filled(slots):
        result.changes.append(Change.delete(binding))
    elif any(_covers(slot, binding) for slot in slots) and _undenied(target, binding) == binding.subjects:
        result.unadopted.append(binding)
    elif overdue:
        result.changes.append(Change.delete(binding))
        result.gaps.add(binding.namespace)
    else:
        result.waiting.add(binding.key)


def _awaits_a_path(target: Target, binding: Binding, slots: list[Slot]) -> bool:
    """OpenOva takes a subgroup by its bare name. Until the spec has the path, ours would leave its people out."""
    spec, covering = target.intent.spec, [slot for slot in slots if _covers(slot, binding) and not slot.part.required]
    if not (spec and covering and any(problem.reason == "GroupNotFound" for problem in target.problems)):
        return False
    others = binding.subjects.difference(map(target.site.group_subject, spec.user.keycloak_groups))
    return others != binding.subjects and any(others <= slot.audience.sure for slot in covering)


def _retire_own(result: Plan, binding: Binding, slots: list[Slot], overdue: bool) -> None:
    entitled: set[str] = set()  # The target gives them all that this binding does, so they may stay for any time.
    moving: set[str] = set()  # They lose some of it, and gain something that is not in place yet.
    expected = False
    heirs: dict[str, frozenset[str]] = {}
    for slot in slots:
        if slot.part.stem not in heirs:
            heirs[slot.part.stem] = slot.audience.keeps(binding.subjects, slot.part.vouches_for(binding))
        if missing := heirs[slot.part.stem].difference(*slot.kept):
            (entitled if _covers(slot, binding) else moving).update(missing)
            expected = expected or slot.audience.pending or not slot.unbound.isdisjoint(missing)
    moving -= entitled
    if moving and expected and not overdue:
        result.waiting.add(binding.key)
        _keep_only(result, binding, NOBODY.union(*heirs.values()))
        return
    if moving:
        result.gaps.add(binding.namespace)
    _keep_only(result, binding, frozenset(entitled))


def _covers(slot: Slot, binding: Binding) -> bool:
    return slot.part.role == binding.role and slot.place in (binding.namespace, CLUSTER)


def _filled(slots: list[Slot]) -> bool:
    return all(slot.audience.fresh and not slot.unbound for slot in slots)


def _undenied(target: Target, binding: Binding) -> frozenset[str]:
    return frozenset(subject for subject in binding.subjects if not target.site.denies(subject))


def _keep_only(result: Plan, binding: Binding, subjects: frozenset[str]) -> None:
    if not subjects:
        result.changes.append(Change.delete(binding))
    elif subjects != binding.subjects:
        result.changes.append(Change.shrink(binding, subjects))
