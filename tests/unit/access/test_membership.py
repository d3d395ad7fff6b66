"""Who is bound: accounts, pins, outages, the clock and the limits."""

from dataclasses import replace

import pytest

from bridge.access.membership import Reading
from bridge.access.prose import timestamp
from bridge.access.report import Pin
from bridge.access.site import Account, Site
from bridge.access.target import MAX_GRANTS, MAX_PLACES
from tests.unit.access.world import ADMIN, NEVER_READ, World, fresh, frozen, manifest, users

ANA = Account("id-1", "ana", "ana@example.com", email_counts=True)


@pytest.mark.parametrize(
    ("site", "account", "words"),
    [
        (Site(), replace(ANA, enabled=False), "disabled"),
        (Site(claim="email"), replace(ANA, email_counts=False), "unverified"),
        (Site(), replace(ANA, username_counts=False), "unverified"),
        (Site(), replace(ANA, username="system:admin"), "system:"),
        (Site(username_prefix="sys"), replace(ANA, username="tem:admin"), "system:"),
        *(
            (Site(username_prefix="p:", denied=frozenset([name])), ANA, "deny list")
            for name in ("ANA", "p:ana", "id-1", ANA.email)
        ),
    ],
)
def test_who_is_never_bound(site, account, words):
    assert words in site.refusal(account)


def test_a_subject_is_the_prefix_and_the_claim():
    sites = [Site(claim=claim, username_prefix="p:") for claim in ("preferred_username", "sub", "email")]
    assert [site.subject_of(ANA) for site in sites] == ["User:p:ana", "User:p:id-1", "User:p:ana@example.com"]
    assert [site.refusal(ANA) for site in sites] == [None] * 3
    assert Site().group_subject("system:masters") is None


def test_an_account_is_bound_only_once_pinned_and_no_other_after_it():
    world = World(manifest(user={"keycloakSubject": "a"}), {"a": fresh("a", account="first")})
    assert (world.settle().people, world.target().pin) == ("", Pin(keycloak_subject="a", id="first"))
    world.prior.pinned_account = world.target().pin
    assert world.settle().people == "a"

    world.readings = {"a": fresh("a", account="second"), "A": fresh("a", account="second")}
    assert (world.settle().people, world.report().condition("Stalled").reason) == ("", "AccountChanged")
    world.raw = manifest(scope="an invalid spec must not wipe the pin")
    assert world.report().pinned_account.id == "first"
    world.raw = manifest(user={"keycloakSubject": "A"})
    assert world.target().pin.id == "second"


def test_an_unreadable_source_freezes_itself_alone():
    world = World(manifest(user={"keycloakGroups": ["g", "h"]}), {"/g": fresh("ab"), "/h": fresh("cd")}).settle()
    world.readings = {"/g": frozen("abz"), "/h": fresh("de")}
    assert world.settle().people == "abde"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "ab"),
        ({"raw": manifest(sovereignRef="new", namespaces=["one", "two"])}, "ab"),
        ({"readings": {"/g": replace(NEVER_READ, left=users("a"))}}, "b"),
        ({"site": Site(username_prefix="oidc:", denied=frozenset("a"))}, "b"),
        ({"site": Site(username_prefix="oidc:", claim="sub")}, ""),
        ({"site": Site(username_prefix="o")}, ""),
        ({"raw": manifest(user={"keycloakGroups": ["h"]})}, ""),
        ({"raw": manifest(user={"keycloakGroups": ["g"], "includeSubgroups": True})}, ""),
        ({"raw": manifest(user={"keycloakGroups": ["g"], "requiredRealmRoles": ["r"]})}, ""),
        ({"raw": manifest(tierRoleRef=ADMIN)}, ""),
    ],
)
def test_after_a_restart_in_an_outage_bindings_stand_unless_who_or_the_role_has_changed(change, expected):
    outage = {"readings": dict.fromkeys(["/g", "/h", "r"], NEVER_READ)}
    world = replace(World().settle(), **outage | change).settle()
    assert world.people == expected
    assert world.places <= {"one"}


def test_a_new_source_that_is_slow_to_fail_never_comes_to_vouch_for_the_old_members():
    world = World().settle()
    world.raw, world.readings = manifest(user={"keycloakGroups": ["h"]}), {"/h": replace(NEVER_READ, state="pending")}
    assert world.settle().people == "ab"
    world.readings = {"/h": NEVER_READ}
    assert world.settle().people == ""


def test_staleness_counts_from_synced_turning_false():
    world = World().settle()
    world.report()
    world.now, world.readings = world.now + 500, {"/g": frozen("ab")}
    world.report()
    world.now, world.readings = world.now + world.site.max_staleness - 1, {"/g": NEVER_READ}
    assert (world.settle().people, world.report().condition("Synced").reason) == ("ab", "Unreadable")
    world.now += 1
    assert (world.settle().people, world.report().condition("Synced").reason) == ("", "StalenessExceeded")


@pytest.mark.parametrize(
    ("offset", "people", "wakes"), [(-0.001, "", 0), (0, "ab", 10), (9.999, "ab", 10), (10, "", None)]
)
def test_the_window_holds_its_start_and_not_its_end(offset, people, wakes):
    world = World()
    start = world.now
    world.raw, world.now = manifest(notBefore=timestamp(start), expiresAt=timestamp(start + 10)), start + offset
    assert world.settle().people == people
    assert world.target().intent.changes_at == (None if wakes is None else start + wakes)


@pytest.mark.parametrize(("people", "places"), [(MAX_GRANTS // 1000, 1000), (1, MAX_PLACES)])
def test_at_a_limit_a_grant_works_and_past_it_it_is_refused(people, places):
    applications = [{"app": f"a{number}", "role": "viewer", "namespaces": ["*"]} for number in range(100)]
    raw = manifest(tierRoleRef=None, namespaces=None, applications=applications, scopes=[{"key": "k", "value": "v"}])
    world = World(raw, {"/g": fresh(range(people))}, {str(number): {"k": "v"} for number in range(places // 100)})
    assert world.target().problems == []
    world.labels["one-more"] = {"k": "v"}
    assert (world.plan().changes, world.report().condition("Stalled").reason) == ([], "TooLarge")


def test_a_grant_that_grows_past_a_limit_adds_nobody_and_still_revokes(monkeypatch):
    monkeypatch.setattr("bridge.access.target.MAX_GRANTS", 4)
    world = World(manifest(namespaces=["one", "two"])).settle()
    world.readings = {"/g": fresh("acd")}
    assert (world.settle().people, world.places) == ("a", {"one", "two"})
    assert (world.report().phase, world.prior.condition("Ready").reason) == ("Active", "TooLarge")
    world.raw = manifest(namespaces=["two"])
    assert (world.settle().people, world.places) == ("acd", {"two"})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"annotations": {"openova:tier-viewer": None}}, "RoleNotFound"),
        ({"annotations": {"openova:tier-viewer": {"catalyst.openova.io/enforced-scopes": "?"}}}, "RoleUnreadable"),
        ({"annotations": {"openova:tier-viewer": {"access.openova.io/required-realm-role": " "}}}, "RoleUnreadable"),
        ({"site": Site(grantable=frozenset())}, "RoleNotGrantable"),
        ({"raw": manifest({"catalyst.openova.io/tier": "x"}), "annotations": {"openova:tier-x": None}}, "RoleNotFound"),
        (
            {
                "raw": manifest(serviceAccountRef={"namespace": "a", "name": "b"}),
                "site": Site(service_accounts=frozenset()),
            },
            "NotAllowed",
        ),
        (
            {
                "raw": manifest(user={"keycloakGroups": ["g"], "expandGroups": False}),
                "annotations": {"openova:tier-viewer": {"access.openova.io/required-realm-role": "r"}},
            },
            "InvalidSpec",
        ),
    ],
)
def test_what_grants_nobody_until_a_person_mends_it(change, reason):
    world = replace(World().settle(), **change).settle()
    assert (world.people, world.report().condition("Stalled").reason) == ("", reason)


def test_a_readable_required_role_still_revokes_while_the_group_is_unreadable():
    who = {"keycloakGroups": ["g"], "requiredRealmRoles": ["r"]}
    world = World(manifest(user=who), {"/g": fresh("ab"), "r": fresh("ab")}).settle()
    world.readings = {"/g": NEVER_READ, "r": fresh("b")}
    assert world.settle().people == "b"


def test_an_unexpanded_group_that_left_the_spec_does_not_hide_behind_an_unreadable_role():
    who = {"keycloakGroups": ["g"], "keycloakRealmRoles": ["r"], "expandGroups": False}
    world = World(manifest(user=who), {"r": fresh("")}).settle()
    world.raw, world.readings = manifest(user=who | {"keycloakGroups": ["h"]}), {"r": NEVER_READ}
    assert world.settle().people == "h"


def test_narrowing_a_cluster_wide_grant_in_an_outage_keeps_people_in_what_is_left():
    world = World(manifest(namespaces=["*"])).settle()
    world.raw, world.readings = manifest(), {"/g": NEVER_READ}
    assert (world.settle().people, world.places) == ("ab", {"one"})


def test_subjects_under_an_old_prefix_go_without_waiting_for_keycloak():
    world = World().settle()
    world.site, world.readings = Site(username_prefix="new:", groups_prefix="new:"), {"/g": Reading()}
    assert world.settle().people == ""
