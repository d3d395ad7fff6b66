"""Says what became of a UserAccess. The same facts always give the same status, so a settled one is never rewritten."""

from collections.abc import Collection
from dataclasses import dataclass, field

from bridge.access.binding import CLUSTER, GRANT_LABEL, Binding
from bridge.access.crd import CRD_NAME
from bridge.access.membership import NOBODY, Problem
from bridge.access.prose import count, some, timestamp
from bridge.access.report import Condition, Failure, Phase, Status
from bridge.access.target import Target
from bridge.access.useraccess import UserAccess
from scopes.tiers import tier_of

MAX_MESSAGE = 1000
MAX_FAILURES = 5
# Only a person can mend these: by changing the spec, a ClusterRole or the installation.
_STALLING = {"InvalidSpec", "NotAllowed", "TooLarge", "RoleNotFound", "RoleUnreadable", "RoleNotGrantable"}
_STALLING |= {"ScopeConflict", "NoNamespaces", "ReservedName", "AccountChanged", "OutdatedCRD"}
_OLD_CRD = Problem(
    "OutdatedCRD",
    f"the {CRD_NAME} CRD is older than the bridge and may drop fields, so no access is added; update it with "
    "`helm show crds <chart> | kubectl apply --server-side --force-conflicts -f -`",
)

Verdict = tuple[bool, str, str]


@dataclass(slots=True)
class Outcome:
    """What happened while the plan was carried out."""

    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    drifted: set[str] = field(default_factory=set)
    gaps: set[str] = field(default_factory=set)
    unadopted: list[Binding] = field(default_factory=list)
    wrote: bool = False
    old_crd: bool = False


def status_of(
    grant: UserAccess, target: Target, live: Collection[Binding], outcome: Outcome, prior: Status, now: float
) -> Status:
    spec = target.intent.spec
    ours = [binding for binding in live if binding.origin == "bridge" and not binding.terminating]
    places = {binding.namespace for binding in ours}
    problems = [_OLD_CRD] * outcome.old_crd + target.problems
    same_spec = prior.observed_generation == grant.generation
    scopes = [f"{row.key}={row.value}" for row in (spec and spec.scopes) or ()]
    enforced = sorted({str(scope) for part in target.intent.parts for scope in part.enforced})
    status = Status(
        observed_generation=grant.generation,
        role=spec and _role(spec.role, {application.role for application in spec.applications}),
        rolebindings_created=len(ours),
        subjects=len(NOBODY.union(*{binding.subjects for binding in ours})),
        namespaces=len(places - {CLUSTER}),
        cluster_wide=CLUSTER in places or None,
        effective_scopes=[scope[:400] for scope in dict.fromkeys(enforced + scopes)][:80] or None,
        pinned_account=prior.pinned_account if target.must_pin else target.pin,
        service_account=str(spec.service_account_ref) if spec and spec.service_account_ref else None,
        failures=_failures(outcome) or None,
        gap=_gap(outcome, now) or (prior.gap if same_spec else None),
    )
    status.phase, ready = _readiness(target, problems, outcome, status)
    stalled = next((problem for problem in problems if problem.reason in _STALLING), None)
    verdicts: dict[str, Verdict | None] = {
        "Ready": ready,
        "Synced": _synced(target, now),
        "Drift": _drift(outcome, prior.condition("Drift") if same_spec else None),
        "EnforcedScopeApplied": (True, "Applied", f"only granted where {some(enforced)}")
        if enforced
        else (False, "NoEnforcedScope", "no enforced scope applies"),
        "Stalled": (True, *stalled) if stalled else None,
    }
    for kind, verdict in verdicts.items():
        if verdict:
            before = prior.condition(kind)
            since = before.last_transition_time if before and before.status == str(verdict[0]) else None
            if kind == "Synced" and not verdict[0] and prior.unreadable_since is None:
                since = None
            status.conditions.append(
                Condition(
                    type=kind,
                    status=str(verdict[0]),
                    reason=verdict[1],
                    message=verdict[2][:MAX_MESSAGE],
                    last_transition_time=since or timestamp(now),
                    observed_generation=grant.generation,
                )
            )
    return status


def _role(role: str | None, application_roles: set[str]) -> str:
    return tier_of(role) or role if role else ",".join(f"application-{name}" for name in sorted(application_roles))


def _places(places: Collection[str]) -> str:
    return some([place or "the cluster" for place in places])


def _failures(outcome: Outcome) -> list[Failure]:
    by_place = {place: message for (place, _), message in sorted(outcome.failures.items(), reverse=True)}
    first = sorted(by_place)[:MAX_FAILURES]
    return [Failure(namespace=place or "*", message=by_place[place][:400]) for place in first]


def _gap(outcome: Outcome, now: float) -> str | None:
    if not outcome.gaps:
        return None
    return f"at {timestamp(now)} the old binding in {_places(outcome.gaps)} had to go before its replacement existed"


def _readiness(target: Target, problems: list[Problem], outcome: Outcome, status: Status) -> tuple[Phase, Verdict]:
    intent = target.intent
    bound = status.rolebindings_created > 0
    if status.failures:
        places = _places({place for place, _ in outcome.failures})
        return "Failed", (False, "WriteFailed", f"cannot write bindings in {places}: {status.failures[0].message}")
    if intent.state == "expired":
        return "Expired", (False, "Expired", "expiresAt has passed; extend it, or delete this UserAccess")
    if problems:
        phase: Phase = "Active" if bound else "Pending" if intent.state == "early" else "Failed"
        return phase, (False, problems[0].reason, some({problem.message for problem in problems}, 3, "; "))
    if intent.state == "early":
        return "Pending", (False, "NotYetValid", f"access starts at {timestamp(intent.changes_at or 0)}")
    if target.unreadable or target.pending:
        reason = "MembershipUnreadable" if target.unreadable else "Reading"
        return "Active" if bound else "Pending", (
            False,
            reason,
            "nobody is added until Keycloak can be read; see Synced",
        )
    where = count(status.namespaces, "namespace") if not status.cluster_wide else "the whole cluster"
    notes = [f"{count(status.subjects, 'subject')} bound in {where}", *dict.fromkeys(intent.notes)]
    if not any(part.reach.places for part in intent.parts):
        notes[0] = "no namespace matches yet"
    elif not bound:
        notes[0] = "nobody qualifies yet"
    if outcome.unadopted:
        names = some({f"{binding.namespace}/{binding.name}".lstrip("/") for binding in outcome.unadopted})
        why = "this grant does not reach there" if intent.spec and intent.spec.adopt else "set adopt: true to replace"
        notes.insert(1, f"left alone although labelled {GRANT_LABEL} ({why}): {names}")
    return "Active", (True, "Reconciled", "; ".join(notes))


def _synced(target: Target, now: float) -> Verdict:
    if target.stale_at is None:
        return True, "Fresh", "membership is up to date"
    sources = some([str(source) for source in target.unreadable], 3)
    cause = f"cannot read {sources}: {min(target.unreadable.values())}"
    if now >= target.stale_at:
        return (
            False,
            "StalenessExceeded",
            f"access through unreadable sources ended at {timestamp(target.stale_at)}; {cause}",
        )
    return False, "Unreadable", f"present members keep access until {timestamp(target.stale_at)}; {cause}"


def _drift(outcome: Outcome, before: Condition | None) -> Verdict:
    """Drift stays on show until the next real change, since clearing it by the clock would be a write for nothing."""
    if outcome.drifted:
        return True, "Restored", f"someone else changed or deleted the binding in {_places(outcome.drifted)}"
    if before and before.status == "True" and not outcome.wrote:
        return True, before.reason, before.message
    return False, "NoDrift", "nobody else has changed the bindings"
