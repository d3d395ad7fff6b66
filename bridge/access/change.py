"""One write to one binding, and the plan that such writes make up."""

from dataclasses import dataclass, field, replace
from typing import Literal

from bridge.access.binding import Binding
from bridge.access.membership import NOBODY

Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Change:
    binding: Binding
    """As it is now; for a create, as it will be."""
    action: Literal["create", "update", "delete"]
    after: Binding | None = None
    added: frozenset[str] = NOBODY
    removed: frozenset[str] = NOBODY

    @classmethod
    def delete(cls, binding: Binding) -> "Change":
        return cls(binding, "delete", removed=binding.subjects)

    @classmethod
    def shrink(cls, binding: Binding, kept: frozenset[str]) -> "Change":
        return cls(binding, "update", replace(binding, subjects=kept), removed=binding.subjects - kept)

    def without_additions(self) -> "Change":
        """Of a change that revokes."""
        if not self.added:
            return self
        kept = self.binding.subjects - self.removed
        return self.shrink(self.binding, kept) if kept else self.delete(self.binding)

    @property
    def revokes(self) -> bool:
        return self.action == "delete" or bool(self.removed)


@dataclass(slots=True)
class Plan:
    changes: list[Change] = field(default_factory=list)
    waiting: set[Key] = field(default_factory=set)
    """Old bindings that stay until their replacement exists, for `REPLACEMENT_SECONDS` at most."""
    gaps: set[str] = field(default_factory=set)
    """Places where an old binding goes although its replacement is missing."""
    unadopted: list[Binding] = field(default_factory=list)
