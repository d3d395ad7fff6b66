"""An access review, and what has changed since an earlier one."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from bridge.access.prose import timestamp
from bridge.review.access import BLIND_SPOTS, Access, access
from bridge.review.leftovers import GroupBinding, group_bindings
from bridge.review.world import World

Change = Literal["gained", "lost", "changed"]


@dataclass(frozen=True, slots=True)
class Review:
    cluster: str
    cluster_id: str
    realm: str
    time: str
    access: list[Access]
    group_bindings: list[GroupBinding]
    blind_spots: tuple[str, ...] = BLIND_SPOTS
    since: str = ""
    """The time of the earlier review, if there is one to compare with."""
    changes: dict[Change, list[Access]] = field(default_factory=dict)

    def rows(self) -> list[tuple[str, Access]]:
        """What is shown: all access, or only the changes."""
        if not self.since:
            return [("", row) for row in self.access]
        rows: list[tuple[str, Access]] = [(change, row) for change, rows in self.changes.items() for row in rows]
        return sorted(rows, key=lambda pair: (pair[1].kind != "person", pair[1].person, pair[1].namespace))


def review(world: World, earlier: Review | None) -> Review:
    cluster = world.cluster
    rows = access(world, cluster.bound)
    return Review(
        cluster=cluster.server,
        cluster_id=cluster.id,
        realm=world.census.realm,
        time=timestamp(world.time),
        access=rows,
        group_bindings=group_bindings(world, cluster.bound),
        since=earlier.time if earlier else "",
        changes=changes(earlier.access, rows) if earlier else {},
    )


def changes(before: list[Access], after: list[Access]) -> dict[Change, list[Access]]:
    """`changed` is the same role in the same place, but by another path or grant, or with another expiry."""
    old, new = _by_holding(before), _by_holding(after)
    return {
        "gained": [row for key, rows in new.items() if key not in old for row in rows],
        "lost": [row for key, rows in old.items() if key not in new for row in rows],
        "changed": [row for key, rows in new.items() if key in old and _how(rows) != _how(old[key]) for row in rows],
    }


def _by_holding(rows: list[Access]) -> dict[tuple[str, ...], list[Access]]:
    """People go by id, so a rename is no change, and a name that has passed to someone else is."""
    holdings: dict[tuple[str, ...], list[Access]] = defaultdict(list)
    for row in rows:
        holdings[row.kind, row.id or row.person, row.role, row.namespace].append(row)
    return holdings


def _how(rows: list[Access]) -> set[tuple[object, ...]]:
    # Which of a grant's numbered bindings holds a person means nothing.
    return {(row.useraccess or row.binding, frozenset(row.paths), row.expires) for row in rows}
