"""Lists, counts and times in messages: short and stable, so that a status is bounded and does not flap."""

import heapq
from collections.abc import Collection
from datetime import UTC, datetime


def some(items: Collection[str], limit: int = 5, separator: str = ", ") -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return separator.join(heapq.nsmallest(limit, items)) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def timestamp(moment: float | datetime | None) -> str:
    """RFC 3339 in UTC, or empty."""
    if moment is None:
        return ""
    try:
        exact = moment.astimezone(UTC) if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    except (OverflowError, ValueError):
        return "9999-12-31T23:59:59Z"
    return exact.isoformat(timespec="seconds").replace("+00:00", "Z")
