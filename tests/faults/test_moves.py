"""One change in Keycloak that alters two sources of a grant, while one of the two is slow to read."""

import pytest

from tests.stack.waiting import eventually, stays


@pytest.fixture(scope="module", params=["polling", "resync"])
def settings(request):
    quick = {"BRIDGE_EVENT_POLL_SECONDS": 0.1, "BRIDGE_RESYNC_SECONDS": 3600}
    return quick if request.param == "polling" else {"BRIDGE_EVENT_POLL_SECONDS": 0, "BRIDGE_RESYNC_SECONDS": 0.2}


def test_renaming_a_group_to_another_listed_path_interrupts_nobody(stack, lone, team):
    new = f"{team.name}-renamed"
    team.grant(user={"keycloakGroups": [team.name, new]}).reaches(team.ann, team.bob)
    assert new in team.cluster.wait_for(team.name, status="False")["message"]
    history = stack.new_history()
    lone.to_keycloak.rule("GET", f"{team.realm.group(team.name)}/members", delay=0.5)
    team.realm.rename_group(team.name, new)
    eventually(lambda: new not in team.cluster.wait_for(team.name, status="False")["message"])
    assert all(state == team.of(team.ann, team.bob) for state in team.states(history))


def test_a_move_that_brings_the_group_and_takes_the_required_role_grants_nothing(stack, lone, team):
    realm, holders = team.realm, f"{team.name}-holders"
    realm.give(team.name, group=holders)
    realm.give(team.name, user=team.ann)
    realm.join(team.cat, f"{holders}/moving")
    who = {"keycloakGroups": [team.name], "includeSubgroups": True, "requiredRealmRoles": [team.name]}
    team.grant(user=who).reaches(team.ann)
    history = stack.new_history()
    lone.to_keycloak.rule("GET", f"/roles/{team.name}", delay=0.5)
    realm.move_group(f"{holders}/moving", team.name)
    stays(team.access, team.of(team.ann), seconds=1.5)
    realm.give(team.name, user=team.bob)
    team.reaches(team.ann, team.bob)
    assert not any(state & team.of(team.cat) for state in team.states(history))


def test_a_deleted_group_revokes_although_another_source_of_the_grant_never_answers(lone, team):
    other = f"{team.name}-other"
    team.realm.join(team.ann, other)
    team.grant(user={"keycloakGroups": [team.name, other], "includeSubgroups": True}).reaches(team.ann, team.bob)
    slow = lone.to_keycloak.rule("GET", f"{team.realm.group(other)}/members", delay=50)
    lone.post_webhook({"type": "admin.REALM-UPDATE"}).raise_for_status()
    eventually(lambda: slow.hits)
    team.realm.delete_group(team.name)
    eventually(team.access, team.of(team.ann), timeout=40)
