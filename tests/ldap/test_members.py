"""With LDAP, Keycloak's lists of members differ from what tokens say. The bridge must go by the tokens."""

import json

import pytest

from tests.ldap.site import federated
from tests.ldap.slapd import BASE, mapper, reconfigure
from tests.stack.bridge import PROGRAM
from tests.stack.waiting import eventually

DIRECTORY = {"alice", "bob", "carol", "dave"}


@pytest.mark.parametrize("imports", [True, False], ids=["imported", "not imported"])
def test_hardcoded_mappers_and_default_roles_count_as_keycloak_counts_them(stack, imports):
    site = federated(stack, imports=imports)
    realm, roles = site.realm, ["staff", "through-client", "through-group", "by-default", "unheld"]
    realm.user("erin")
    for role in roles:
        realm.role(role)
    realm.role(("my.app", "user"), contains=["through-client"])
    realm.give("through-group", group="/company")
    realm.give("by-default", composite=f"default-roles-{realm.name}")
    realm.group("/company/everyone")
    staff = mapper(realm, site.provider, "hardcoded-ldap-role-mapper", {"role": "staff"})
    mapper(realm, site.provider, "hardcoded-ldap-role-mapper", {"role": "my.app.user"})
    mapper(realm, site.provider, "hardcoded-ldap-group-mapper", {"group": "/company/everyone"})
    realm.admin("POST", "/clear-user-cache")

    held = {user: realm.effective_roles(user) for user in DIRECTORY | {"erin"}}
    assert held["alice"] >= set(roles) - {"unheld"}
    grants = {role: site.grant(keycloakRealmRoles=[role]) for role in roles}
    for role, name in grants.items():
        assert site.bound(name) == {user for user in held if role in held[user]}, role
    assert site.bound(site.grant(keycloakGroups=["/company/everyone"])) == DIRECTORY

    # The commands find the same people behind the same bindings.
    env = {name: value for name, value in site.bridge.env.items() if name.startswith("BRIDGE_")}
    rows = json.loads(site.cluster.run(PROGRAM, "report", "--output", "json", env=env).stdout)["access"]
    for role, name in grants.items():
        explained = {row["person"] for row in rows if row["useraccess"] == name and role in " ".join(row["paths"])}
        assert explained == site.bound(name), role

    realm.admin("DELETE", f"/components/{staff}")
    eventually(lambda: site.bound(grants["staff"]), set())


def listed(realm, path):
    return {user["username"] for user in realm.admin("GET", path)}


@pytest.mark.parametrize("path", ["/payments/ops", "/Ops"])
def test_a_local_group_does_not_get_the_members_of_an_ldap_group_of_the_same_name(stack, path):
    site = federated(stack)
    site.directory.group("ops", ["alice", "bob"])
    site.realm.join("dave", path)
    assert listed(site.realm, f"/groups/{site.realm.group(path)}/members") == {"alice", "bob", "dave"}
    assert site.bound(site.grant(keycloakGroups=[path])) == {"dave"}
    assert site.bound(site.grant(keycloakGroups=["/ops"])) == {"alice", "bob"}


@pytest.mark.parametrize(
    ("role", "target", "holders"),
    [
        ("devs", {"use.realm.roles.mapping": "false", "client.id": "app"}, {"dave"}),
        ("Devs", {"use.realm.roles.mapping": "true"}, {"dave"}),
        ("devs", {"use.realm.roles.mapping": "true"}, DIRECTORY),
    ],
    ids=["a client's", "another case", "the very role"],
)
def test_a_realm_role_does_not_get_the_holders_of_an_ldap_role_of_the_same_name(stack, role, target, holders):
    site = federated(stack)
    site.realm.role(("app", "other"))
    site.realm.give(role, user="dave")
    settings = {
        "mode": "READ_ONLY",
        "roles.dn": f"ou=groups,{BASE}",
        "role.name.ldap.attribute": "cn",
        "role.object.classes": "groupOfNames",
        "membership.ldap.attribute": "member",
        "membership.attribute.type": "DN",
        "user.roles.retrieve.strategy": "LOAD_ROLES_BY_MEMBER_ATTRIBUTE",
    }
    mapper(site.realm, site.provider, "role-ldap-mapper", settings | target)
    site.realm.admin("POST", "/clear-user-cache")
    assert listed(site.realm, f"/roles/{role}/users") == DIRECTORY
    assert site.bound(site.grant(keycloakRealmRoles=[role])) == holders
    assert {user for user in DIRECTORY if role in site.realm.effective_roles(user)} == holders


def test_under_ldap_only_a_membership_that_keycloak_once_imported_does_not_count(stack):
    site = federated(stack, mode="IMPORT")
    site.realm.admin("POST", f"/user-storage/{site.provider}/sync", action="triggerFullSync")
    grant = site.grant(keycloakGroups=["/devs"])
    assert site.bound(grant) == {"alice", "bob", "carol"}
    reconfigure(site.realm, site.directory.group_mapper, {"mode": "LDAP_ONLY"})
    site.directory.leave("bob", "devs")
    site.realm.admin("POST", "/clear-user-cache")
    assert "bob" in listed(site.realm, f"/groups/{site.realm.group('/devs')}/members")
    eventually(lambda: site.bound(grant), {"alice", "carol"})


def test_doctor_warns_until_keycloak_s_cache_lets_a_deletion_in_ldap_show(stack):
    site = federated(stack)
    grant = site.grant(keycloakSubject="dave")
    env = {name: value for name, value in site.bridge.env.items() if name.startswith("BRIDGE_")}
    assert "MAX_LIFESPAN" in site.cluster.run(PROGRAM, "doctor", env=env, check=False).stdout
    reconfigure(site.realm, site.provider, {"cachePolicy": "MAX_LIFESPAN", "maxLifespan": "1000"})
    assert "MAX_LIFESPAN" not in site.cluster.run(PROGRAM, "doctor", env=env, check=False).stdout
    site.directory.delete_user("dave")
    eventually(lambda: site.bound(grant), set())
