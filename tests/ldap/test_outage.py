"""Keycloak reports an LDAP outage as empty groups and disabled users. That must remove nobody."""

import pytest

from tests.ldap.site import federated
from tests.stack.programs import KEYCLOAK_VERSION
from tests.stack.waiting import eventually, stays

_CACHES_AS_DISABLED = pytest.mark.xfail(
    KEYCLOAK_VERSION.startswith("26.4."), reason="it keeps a user disabled whom it cached in the outage", strict=True
)


@pytest.mark.parametrize(
    "imports", [pytest.param(True, marks=_CACHES_AS_DISABLED), False], ids=["imported", "not imported"]
)
def test_an_outage_removes_nobody_even_across_a_restart(stack, imports):
    site = federated(stack, imports=imports)
    team, person = site.grant(keycloakGroups=["devs"]), site.grant(keycloakSubject="dave")
    assert (site.bound(team), site.bound(person)) == ({"alice", "bob", "carol"}, {"dave"})
    alice = site.realm.user_id("alice")
    log = site.cluster.audit.since_now()

    site.directory.stop()
    assert "LDAP" in site.cluster.wait_for(team, "Synced", "False")["message"]
    site.realm.admin("POST", "/clear-user-cache")
    site.cluster.wait_for(person, "Synced", "False")
    assert site.realm.members("/devs") == set()
    site.bridge.post_webhook({"type": "access.LOGIN_ERROR", "authDetails": {"userId": alice}})
    stays(lambda: site.bound(team), {"alice", "bob", "carol"})
    site.bridge.restart()
    eventually(lambda: site.bridge.metric("rbac_bridge_sources_unreadable"), 2)

    site.directory.start()
    site.cluster.wait_for(team, "Synced")
    site.cluster.wait_for(person, "Synced")
    assert [write for write in log.writes(by=site.bridge.release.account) if "bindings" in write.resource] == []


@pytest.mark.parametrize("imports", [True, False], ids=["imported", "not imported"])
def test_a_removal_in_the_directory_revokes_and_keycloaks_cache_does_not_undo_it(stack, imports):
    site = federated(stack, imports=imports)
    team = site.grant(keycloakGroups=["devs"])
    bob = site.realm.user_id("bob")
    assert [group["name"] for group in site.realm.admin("GET", f"/users/{bob}/groups")] == ["devs"]

    site.directory.leave("bob", "devs")
    eventually(lambda: site.bound(team), {"alice", "carol"})
    assert [group["name"] for group in site.realm.admin("GET", f"/users/{bob}/groups")] == ["devs"], "still cached"
    site.bridge.post_webhook({"type": "access.LOGIN", "authDetails": {"userId": bob}})
    stays(lambda: site.bound(team), {"alice", "carol"})
    assert [line["added"] for line in site.bridge.audit()[1:]] == [[]]

    # The bridge has been probing the directory with one of these accounts.
    for name in ("alice", "bob", "dave"):
        site.directory.delete_user(name)
    eventually(lambda: site.bound(team), {"carol"})
    site.cluster.wait_for(team, "Synced")


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_an_administrators_removal_counts_during_an_outage(stack, restart):
    site = federated(stack)
    for name in ("alice", "bob"):
        site.realm.join(name, "/own")
        site.realm.give("sre", user=name)
    site.realm.user("erin", groups=["/own"])
    own, role, team = (
        site.grant(keycloakGroups=["own"]),
        site.grant(keycloakRealmRoles=["sre"]),
        site.grant(keycloakGroups=["devs"]),
    )
    site.directory.stop()
    site.realm.admin("POST", "/clear-user-cache")
    for name in (own, role, team):
        site.cluster.wait_for(name, "Synced", "False")
    if restart:
        site.bridge.restart()
        eventually(lambda: site.bridge.metric("rbac_bridge_sources_unreadable"), 3)

    site.realm.disable("erin")
    eventually(lambda: site.bound(own), {"alice", "bob"})
    site.realm.delete_role("sre")
    eventually(lambda: site.bound(role), set())
    site.realm.delete_group("/own")
    eventually(lambda: site.bound(own), set())
    assert site.bound(team) == {"alice", "bob", "carol"}


def test_an_administrator_deletes_a_federated_user_during_an_outage(stack):
    """Keycloak holds such an account read-only meanwhile, so deleting it is the one removal that it accepts."""
    site = federated(stack)
    team = site.grant(keycloakGroups=["devs"])
    site.realm.user_id("alice")
    site.directory.stop()
    site.cluster.wait_for(team, "Synced", "False")

    site.realm.delete_user("alice")
    eventually(lambda: site.bound(team), {"bob", "carol"})
    stays(lambda: site.bound(team), {"bob", "carol"})


def test_the_pin_is_the_directorys_id_so_a_reimport_keeps_access_and_a_namesake_gets_none(stack):
    site = federated(stack)
    person = site.grant(keycloakSubject="dave")
    before = site.realm.admin("GET", f"/users/{site.realm.user_id('dave')}")
    assert site.cluster.status(person)["pinnedAccount"]["id"] == before["attributes"]["LDAP_ID"][0]

    site.realm.admin("POST", f"/user-storage/{before['federationLink']}/remove-imported-users")
    eventually(lambda: site.realm.admin("GET", "/users", username="dave", exact=True)[0]["id"] != before["id"])
    eventually(lambda: site.bound(person), {"dave"})
    site.cluster.wait_for(person)

    site.directory.delete_user("dave")
    site.directory.user("dave")
    site.realm.admin("POST", "/clear-user-cache")
    eventually(lambda: site.cluster.condition(person, "Ready")["reason"], "AccountChanged")
    assert site.bound(person) == set()
