"""Fine-grained admin permissions let a client without view-users read on, from lists that leave people out."""

import pytest

from tests.outage.conftest import ACCOUNT
from tests.stack.waiting import eventually, stays


def show_all_but(site, user, group):
    realm = site.realm
    for right in ("query-users", "query-groups"):
        site.give_right(right)
    (client,) = realm.admin("GET", "/clients", clientId="admin-permissions")
    server = f"/clients/{client['id']}/authz/resource-server"
    for logic in ("POSITIVE", "NEGATIVE"):
        realm.admin("POST", f"{server}/policy/user", {"name": logic, "logic": logic, "users": [realm.user_id(ACCOUNT)]})
    for kind, hidden, scopes in (("Users", realm.user_id(user), []), ("Groups", realm.group(group), ["view-members"])):
        permit = {"name": kind, "resourceType": kind, "scopes": ["view", *scopes], "policies": ["POSITIVE"]}
        deny = permit | {"name": f"no {kind}", "resources": [hidden], "scopes": ["view"], "policies": ["NEGATIVE"]}
        for permission in (permit, deny):
            realm.admin("POST", f"{server}/permission/scope", permission)


def test_with_the_role_they_hide_nobody_and_without_it_the_realm_is_unreadable(stack, new_site):
    site = new_site(stack.new_realm(adminPermissionsEnabled=True), BRIDGE_RESYNC_SECONDS=0.5)
    (group, (hidden, leaver), team), (hidden_group, _, other) = site.team(), site.team()
    show_all_but(site, hidden, hidden_group)
    site.realm.leave(leaver, group)
    eventually(lambda: site.bound(team), {hidden})

    log = site.cluster.audit.since_now()
    site.take_right("view-users")
    for name in (team, other):
        assert "view-users" in site.cluster.wait_for(name, "Synced", "False")["message"]
    site.give_right("view-users")
    for name in (team, other):
        site.cluster.wait_for(name, "Synced")
    assert site.binding_writes(log) == []


@pytest.mark.parametrize("switched_on", ["before", "after"])
def test_a_group_that_is_hidden_from_one_person_s_list_is_not_a_removal(stack, new_site, switched_on):
    """No event or resync tells the bridge of the changed rights, so a login is the first that it hears."""
    realm = stack.new_realm(adminPermissionsEnabled=switched_on == "before")
    site = new_site(realm, webhook=False, BRIDGE_EVENT_POLL_SECONDS=0, BRIDGE_RESYNC_SECONDS=3600)
    group, (hidden, member), team = site.team()
    site.take_right("view-users")
    if switched_on == "after":
        site.report_login(member)
        site.cluster.wait_for(team, "Synced", "False")
        realm.admin("PUT", "", {"adminPermissionsEnabled": True})
    show_all_but(site, hidden, group)
    site.report_login(member)
    site.cluster.wait_for(team, "Synced", "False")
    stays(lambda: site.bound(team), {hidden, member}, seconds=1)
