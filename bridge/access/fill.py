"""Spreads a part's members over its bindings in each place. Nobody is ever moved from one binding to another."""

import itertools
import sys
from dataclasses import dataclass, replace

from bridge.access.binding import WHO, Binding, Marks
from bridge.access.change import Change
from bridge.access.membership import NOBODY, Audience
from bridge.access.part import Part
from bridge.access.target import Target

# One person's change rewrites a whole binding in every namespace, and the chart's guard checks each of its
# subjects, so bindings stay small. The price is more objects for a large membership.
SUBJECTS_PER_BINDING = 200

Shares = tuple[frozenset[str], ...]


@dataclass(frozen=True, slots=True)
class Slot:
    """One part in one place."""

    part: Part
    audience: Audience
    place: str
    kept: Shares
    """The subjects who stay in each of its bindings."""
    unbound: frozenset[str]
    """The members who are still to be added."""


class Filler:
    """Plans one part's bindings. Every place usually holds the same subjects, so the set arithmetic is shared."""

    def __init__(self, target: Target, part: Part, audience: Audience, may_grant: bool, changes: list[Change]) -> None:
        self._grant = target.intent.name
        self._part = part
        self._audience = audience
        self._may_grant = may_grant
        self._changes = changes
        # Additions are made as the service account and removals never are, so one write cannot do both.
        self._separate = bool(target.intent.spec and target.intent.spec.service_account_ref)
        self._kept: dict[tuple[frozenset[str], Marks], frozenset[str]] = {}
        self._unbound: dict[Shares, frozenset[str]] = {}
        self._sorted: dict[frozenset[str], list[str]] = {}

    def shrink(self, bindings: list[Binding]) -> None:
        for binding in bindings:
            self._update(binding, self._keeps(binding), NOBODY)

    def fill(self, place: str, bindings: list[Binding], nearby: list[Binding]) -> tuple[Shares, frozenset[str]]:
        """Returns who stays in each binding, and who is in none yet. `nearby` are the old bindings that act here."""
        bindings.sort(key=lambda binding: binding.name)
        kept = tuple(map(self._keeps, bindings))
        if kept not in self._unbound:
            self._unbound[kept] = self._audience.sure.difference(*kept)
        unbound = self._unbound[kept]
        if nearby and not (self._audience.fresh or self._audience.pending):
            # In an outage, people who hold this very role here through an old binding carry it over.
            same = (old for old in nearby if old.is_genuine and old.role == self._part.role)
            unbound = unbound.union(*map(self._keeps, same)).difference(*kept)
        if unbound not in self._sorted:
            self._sorted[unbound] = sorted(unbound) if self._may_grant else []
        queue = iter(self._sorted[unbound])
        for binding, subjects in zip(bindings, kept, strict=True):
            room = max(0, SUBJECTS_PER_BINDING - len(subjects))
            added = frozenset(itertools.islice(queue, room)) if unbound else NOBODY
            self._update(binding, subjects, NOBODY if self._separate and subjects != binding.subjects else added)
        if unbound:
            taken = {binding.name for binding in bindings + nearby if binding.namespace == place}
            free = (name for number in itertools.count() if (name := f"{self._part.stem}{number}") not in taken)
            while added := frozenset(itertools.islice(queue, SUBJECTS_PER_BINDING)):
                added = unbound if len(added) == len(unbound) else added
                name = sys.intern(next(free))
                new = Binding(place, name, self._grant, self._part.role, added, self._part.marks, self._part.stem)
                self._changes.append(Change(new, "create", new, added))
        return kept, unbound

    def _keeps(self, binding: Binding) -> frozenset[str]:
        key = (binding.subjects, binding.marks)
        if key not in self._kept:
            self._kept[key] = self._audience.keeps(binding.subjects, self._part.vouches_for(binding))
        return self._kept[key]

    def _update(self, binding: Binding, kept: frozenset[str], added: frozenset[str]) -> None:
        if not kept and not added:
            self._changes.append(Change.delete(binding))
            return
        marks = self._part.marks
        if marks != binding.marks and not self._audience.complete and not self._part.vouches_for(binding):
            # The digest would let a source that has never been read vouch for these subjects.
            marks = marks.annotated(WHO, None if added else binding.marks.annotation(WHO))
        if added or len(kept) < len(binding.subjects) or marks != binding.marks:
            after = replace(binding, subjects=kept | added if added else kept, marks=marks)
            self._changes.append(Change(binding, "update", after, added, binding.subjects - kept))
