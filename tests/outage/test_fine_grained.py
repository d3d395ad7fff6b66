"""Fine-grained admin permissions let a client without view-users read on, from lists that leave people out."""

import pytest

from tests.stack.waiting import eventually, stays

ACCOUNT = "service-account-rbac-bridge"
VIEW_USERS = ("realm-management", "view-users")


def show_all_but(realm, user, group):
    for right in ("query-users", "query-groups"):
        realm.give(("realm-management", right), user=ACCOUNT)
    (client,) = realm.admin("GET", "/clients", clientId="admin-permissions")
    server = f"/clients/{client['id']}/authz/resource-server"
    for logic in ("POSITIVE", "NEGATIVE"):
        realm.admin("POST", f"{server}/policy/user", {"name": logic, "logic": logic, "users": [realm.user_id(ACCOUNT)]})
    for kind, hidden, scopes in (("Users", realm.user_id(user), []), ("Groups", realm.group(group), ["view-members"])):
        permit = {"name": kind, "resourceType": kind, "scopes": ["view", *scopes], "policies": ["POSITIVE"]}
        deny = permit | {"name": f"no {kind}", "resources": [hidden], "scopes": ["view"], "policies": ["NEGATIVE"]}
        for permission in (permit, deny):
            realm.admin("POST", f"{server}/permission/scope", permission)


def log_in(site, user):
    site.bridge.post_webhook({"type": "access.LOGIN", "authDetails": {"userId": site.realm.user_id(user)}})


def take_view_users(site):
    site.realm.take(VIEW_USERS, user=ACCOUNT)
    # Keycloak may go by the token's roles, so the bridge is made to fetch a new one.
    site.proxy.rule("GET", "/admin/", status=401, times=1)


def test_with_the_role_they_hide_nobody_and_without_it_the_realm_is_unreadable(stack, new_site):
    site = new_site(stack.new_realm(adminPermissionsEnabled=True), BRIDGE_RESYNC_SECONDS=0.5)
    (group, (hidden, leaver), team), (hidden_group, _, other) = site.team(), site.team()
    show_all_but(site.realm, hidden, hidden_group)
    site.realm.leave(leaver, group)
    eventually(lambda: site.bound(team), {hidden})

    log = site.cluster.audit.since_now()
    take_view_users(site)
    for name in (team, other):
        assert "view-users" in site.cluster.wait_for(name, "Synced", "False")["message"]
    site.realm.give(VIEW_USERS, user=ACCOUNT)
    for name in (team, other):
        site.cluster.wait_for(name, "Synced")
    assert site.binding_writes(log) == []


@pytest.mark.parametrize("switched_on", ["before", "after"])
def test_a_group_that_is_hidden_from_one_person_s_list_is_not_a_removal(stack, new_site, switched_on):
    """No event or resync tells the bridge of the changed rights, so a login is the first that it hears."""
    realm = stack.new_realm(adminPermissionsEnabled=switched_on == "before")
    site = new_site(realm, webhook=False, BRIDGE_EVENT_POLL_SECONDS=0, BRIDGE_RESYNC_SECONDS=3600)
    group, (hidden, member), team = site.team()
    take_view_users(site)
    if switched_on == "after":
        log_in(site, member)
        site.cluster.wait_for(team, "Synced", "False")
        realm.admin("PUT", "", {"adminPermissionsEnabled": True})
    show_all_but(realm, hidden, group)
    log_in(site, member)
    site.cluster.wait_for(team, "Synced", "False")
    stays(lambda: site.bound(team), {hidden, member}, seconds=1)
