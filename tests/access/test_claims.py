"""The sub and email claims, each against an API server that uses it, and a realm whose usernames are emails."""

import pytest

from tests.stack.names import unique
from tests.stack.waiting import eventually


def bridge_for(stack, claim, prefix, **realm_settings):
    cluster = stack.new_cluster(stack.new_realm(**realm_settings), claim=claim, prefix=prefix, audit=False)
    return stack.new_bridge(stack.new_release(cluster=cluster, values={"resyncSeconds": 3600}))


@pytest.fixture(scope="module")
def by_sub(module_stack):
    return bridge_for(module_stack, "sub", "-")


@pytest.fixture(scope="module")
def by_email(module_stack):
    return bridge_for(module_stack, "email", "sso#", duplicateEmailsAllowed=True, loginWithEmailAllowed=False)


def test_sub_names_the_account_whatever_it_is_called(by_sub, team_of):
    team = team_of(by_sub)
    user, namespace = team.member(), team.namespace()
    token, user_id, grant = team.realm.login(user), team.realm.user_id(user), team.settled()
    team.realm.update_user(user, username=unique("user"))
    team.catch_up()
    assert {subject for _, _, subject in team.cluster.grants(grant)} == {user_id}
    eventually(lambda: team.cluster.answer(token, namespace), 200)


def test_a_name_that_starts_with_system_is_never_bound(by_sub, team_of):
    team = team_of(by_sub)
    ordinary, _ = team.member(), team.namespace()
    imported = {"id": "system:example", "username": "imported", "enabled": True, "groups": [team.group]}
    team.realm.admin("POST", "/partialImport", {"users": [imported]})
    assert team.realm.user_id("imported") == "system:example"
    assert team.people(team.settled()) == {team.realm.user_id(ordinary)}
    team.says(team.grant(user={"keycloakSubject": "imported"}), "UserNotBound", "system:")

    grant = team.grant(user={"keycloakGroups": ["system:authenticated", team.group], "expandGroups": False})
    team.says(grant, "ReservedName", "system:authenticated")
    assert team.people(grant) == {team.group}


def test_an_email_is_bound_only_while_it_is_verified(by_email, team_of):
    team = team_of(by_email)
    user, namespace = team.member(), team.namespace()
    unverified, _ = team.member(emailVerified=False), team.member(email="")
    token, grant = team.realm.login(user), team.settled()
    assert team.people(grant) == {f"{user}@example.com"}
    eventually(lambda: team.cluster.answer(token, namespace), 200)

    team.realm.update_user(unverified, emailVerified=True)
    team.realm.update_user(user, email=f"new-{user}@example.com")
    team.binds(grant, f"{unverified}@example.com", f"new-{user}@example.com")
    eventually(lambda: team.cluster.answer(token, namespace), 403)


def test_an_email_is_bound_only_while_one_account_has_it(by_email, team_of):
    team = team_of(by_email)
    email, _ = f"{team.member()}@example.com", team.namespace()
    by_group, by_name = team.settled(), team.settled(user={"keycloakSubject": email})
    assert team.people(by_group) == team.people(by_name) == {email}
    outsider = team.person(email=email)
    team.binds(by_group)
    team.binds(by_name)

    team.realm.delete_user(outsider)
    by_email.restart()  # In place of a resync: the event does not say which email has come free.
    team.binds(by_group, email)
    team.binds(by_name, email)


def test_a_username_that_is_an_email_counts_only_while_that_is_verified(stack, team_of):
    realm = stack.new_realm(registrationEmailAsUsername=True)
    team = team_of(stack.new_bridge(stack.new_release(realm=realm)))
    team.namespace()
    verified, unverified = team.member("ana@example.com"), team.member("ben@example.com", emailVerified=False)
    grant, by_name = team.settled(), team.grant(user={"keycloakSubject": unverified})
    team.says(by_name, "UserNotFound")
    assert (team.people(grant), team.people(by_name)) == ({verified}, set())
    realm.update_user(unverified, emailVerified=True)
    team.binds(grant, verified, unverified)
    team.binds(by_name, unverified)


def test_an_older_account_is_not_bound_by_an_email_that_is_another_s_username(stack, team_of):
    realm = stack.new_realm(loginWithEmailAllowed=False)
    team = team_of(stack.new_bridge(stack.new_release(realm=realm), start=False))
    namespace, modern = team.namespace(), team.member("new@example.com", email="new@example.com")
    team.member("old", email="shared@example.com")
    outsider = team.person("shared@example.com", email="outsider@example.com")
    realm.admin("PUT", "", {"registrationEmailAsUsername": True})
    team.bridge.start()
    assert team.people(team.settled()) == {modern}
    assert not team.cluster.can(outsider, "get", "pods", namespace)
