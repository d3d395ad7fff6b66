"""Joins an intent with Keycloak's readings: the people who should hold each part now."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bridge.access.intent import Intent
from bridge.access.membership import NOBODY, Audience, Problem, Reading, Source
from bridge.access.part import Part
from bridge.access.report import Pin, Status
from bridge.access.site import Site

# Every subject in every namespace is stored in etcd and sent to every watcher of bindings, and every place takes at
# least one write. These stop a careless selector from flooding the cluster.
MAX_GRANTS = 2_000_000
MAX_PLACES = 50_000


@dataclass(slots=True)
class Target:
    intent: Intent
    parts: list[tuple[Part, Audience]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unreadable: dict[Source, str] = field(default_factory=dict)
    pending: bool = False
    stale_at: float | None = None
    """When access through the unreadable sources ends, or ended."""
    pin: Pin | None = None
    must_pin: bool = False
    """The pin is new. Until it is in the status, the account is not bound."""
    too_large: bool = False
    """It is past a limit, so its access only shrinks. Ending all of it would lock a team out for having grown."""
    site: Site = field(default_factory=Site)


def aim(intent: Intent, read: Callable[[Source], Reading], prior: Status, site: Site, now: float) -> Target:
    pin = prior.pinned_account
    if pin and intent.spec and intent.spec.user.keycloak_subject != pin.keycloak_subject:
        pin = None
    target = Target(intent, problems=list(intent.problems), pin=pin, site=site)
    readings = {source: _checked(target, source, read(source)) for source in sorted(intent.all_sources)}
    if target.unreadable:
        target.stale_at = (prior.unreadable_since or int(now)) + site.max_staleness
        if now >= target.stale_at:
            readings |= dict.fromkeys(target.unreadable, Reading("fresh", NOBODY))
    if intent.state != "active":
        return target

    any_of = tuple(readings[source] for source in intent.sources)
    if intent.groups:
        any_of += (Reading("fresh", intent.groups),)
    audiences = {
        required: Audience.of(any_of, tuple(readings[source] for source in required), site)
        for required in {part.required for part in intent.parts}
    }
    target.parts = [(part, audiences[part.required]) for part in intent.parts]
    if excess := _excess(target):
        target.problems.insert(0, Problem("TooLarge", excess))
        target.too_large = True
    return target


def _checked(target: Target, source: Source, reading: Reading) -> Reading:
    target.pending |= reading.state == "pending"
    if reading.state == "unreadable":
        target.unreadable[source] = reading.error
    if reading.problem:
        target.problems.append(reading.problem)
    if not reading.account:
        return reading
    if target.pin is None:
        if reading.state != "fresh":
            return reading
        target.pin, target.must_pin = Pin(keycloak_subject=source.name, id=reading.account), True
        return replace(reading, state="pending")
    if target.pin.id == reading.account:
        return reading
    message = f"{source} is now another account than the one first granted; to grant it, recreate this UserAccess"
    target.problems.append(Problem("AccountChanged", message))
    return replace(reading, subjects=NOBODY)


def _excess(target: Target) -> str | None:
    places = sum(len(part.reach.places) for part, _ in target.parts)
    grants = sum(len(part.reach.places) * len(audience.sure) for part, audience in target.parts)
    advice = "nobody is added until you split it into several objects, or grant it cluster-wide"
    if places > MAX_PLACES:
        return f"roles times namespaces is over the limit of {MAX_PLACES:,}; {advice}"
    if grants > MAX_GRANTS:
        return f"subjects times namespaces is over the limit of {MAX_GRANTS:,}; {advice}"
    return None
