"""adopt, and the bindings and manifests of OpenOva's controller."""

import pytest

from tests.access.team import DEVELOPER, ENV, GRANT_LABEL, OWNER, VIEWER, hand_made
from tests.stack.cluster import USER_ACCESS_API, grants
from tests.stack.waiting import eventually

EDITOR = "openova:application-editor"


def exists(cluster, binding):
    return cluster.get(binding["kind"], binding["metadata"]["name"], binding["metadata"].get("namespace")) is not None


def left_by_openova(grant, namespace, suffix, role, group):
    name = grant["metadata"]["name"]
    owner = {"apiVersion": USER_ACCESS_API, "kind": "UserAccess", "name": name, "uid": grant["metadata"]["uid"]}
    return hand_made(
        namespace,
        f"useraccess-{name}-{suffix}",
        role,
        f"oidc:{group}",
        kind="Group",
        labels={"openova.io/managed-by": "useraccess-controller", GRANT_LABEL: name},
        ownerReferences=[owner | {"controller": True, "blockOwnerDeletion": True}],
    )


def test_a_labelled_binding_is_reported_until_the_spec_adopts_it_and_then_replaced_with_no_gap(stack, team, cluster):
    user, namespace, grant = team.member(), team.namespace(), team.settled(scopes=[{"key": "team", "value": "none"}])
    subject = cluster.subject(user)
    handed = cluster.create(hand_made(namespace, "handed", VIEWER, subject, "former", labels={GRANT_LABEL: grant}))
    unlabelled = cluster.create(hand_made(namespace, "unlabelled", VIEWER, "someone"))
    elsewhere = cluster.create(hand_made(cluster.namespace(), "far", VIEWER, subject, labels={GRANT_LABEL: grant}))
    team.says(grant, "Reconciled", f"{namespace}/handed", "set adopt: true")
    assert cluster.get("RoleBinding", "handed", namespace) == handed

    history = stack.new_history()
    team.grant(grant, adopt=True)
    team.says(grant, "Reconciled", "does not reach there", "/far")
    assert [exists(cluster, each) for each in (handed, unlabelled, elsewhere)] == [False, True, True]
    assert all((namespace, VIEWER, subject) in grants(state) for state in history.states())


def test_nothing_is_adopted_while_the_grant_has_a_fault(team, cluster):
    user, namespace, who = team.member(), team.namespace(), {"keycloakGroups": [team.group, f"{team.group}/later"]}
    grant = team.grant(user=who, adopt=True)
    team.binds(grant, user)
    handed = cluster.create(hand_made(namespace, "handed", VIEWER, "oidc:someone", labels={GRANT_LABEL: grant}))
    team.catch_up()
    assert exists(cluster, handed)
    team.realm.group(who["keycloakGroups"][1])
    eventually(lambda: exists(cluster, handed), False)


def test_openova_s_bindings_stand_until_keycloak_answers_and_are_then_replaced_with_no_gap(stack, site, site_team):
    team, cluster = site_team, site_team.cluster
    user, namespace, outside = team.member(), team.namespace(), cluster.namespace()
    site.bridge.stop()
    site.keycloak.refuse()
    applications = [{"app": "wiki", "role": "editor", "namespaces": [namespace]}]
    by_app = cluster.apply(team.manifest(tierRoleRef=None, scopes=None, applications=applications))
    by_tier = cluster.apply(team.manifest(scopes=None))
    right = [
        cluster.create(left_by_openova(by_app, namespace, "wiki-editor", EDITOR, team.group)),
        cluster.create(left_by_openova(by_tier, None, "viewer", VIEWER, team.group)),
    ]
    stale = cluster.create(left_by_openova(by_app, outside, "wiki-editor", EDITOR, team.group))
    unowned = left_by_openova(by_app, namespace, "blog-editor", EDITOR, "others")
    del unowned["metadata"]["ownerReferences"]
    cluster.create(unowned)
    history = stack.new_history()

    site.bridge.start()
    eventually(lambda: exists(cluster, stale), False)
    for grant in (by_app, by_tier):
        team.says(grant["metadata"]["name"], "Unreadable", type_="Synced")
    assert all(exists(cluster, each) for each in right)
    site.keycloak.heal()
    eventually(lambda: [exists(cluster, each) for each in (*right, unowned)], [False, False, True])
    for state in map(grants, history.states()):
        for place in ((namespace, EDITOR), ("*", VIEWER)):
            assert (*place, f"oidc:{team.group}") in state or (*place, cluster.subject(user)) in state


def test_openova_s_binding_for_a_subgroup_s_bare_name_stands_until_the_spec_has_the_path(stack, team, cluster):
    name, namespace = f"sub-{team.name}", team.namespace()
    user = team.person(groups=[f"{team.group}/{name}"])
    grant = team.grant(user={"keycloakGroups": [name]})
    team.says(grant, "GroupNotFound", f"{team.group}/{name}")
    right, dropped, old_role = (
        cluster.create(left_by_openova(cluster.get("UserAccess", grant), namespace, *each))
        for each in (("right", VIEWER, name), ("dropped", VIEWER, "others"), ("old-role", OWNER, name))
    )
    eventually(lambda: [exists(cluster, each) for each in (dropped, old_role)], [False, False])
    team.catch_up()
    assert exists(cluster, right)
    team.settled(grant, user={"keycloakGroups": [f"{team.group}/{name}"]})
    assert (exists(cluster, right), team.people(grant)) == (False, {user})


@pytest.mark.parametrize(
    ("spec", "role", "place"),
    [
        ("tierRoleRef: openova:tier-owner", OWNER, "*"),
        ("tierRoleRef: openova:tier-viewer, scopes: [{key: '*', value: '*'}]", VIEWER, "*"),
        ("tierRoleRef: openova:tier-developer, scopes: [{key: openova.io/org, value: TEAM}]", DEVELOPER, "NS"),
        ("applications: [{app: wiki, role: editor, vClusters: [TEAM]}], providerConfigRef: {name: x}", EDITOR, "NS"),
        ("applications: [{app: wiki, role: editor, namespaces: ['*']}], scopes: []", EDITOR, "*"),
    ],
)
def test_a_manifest_in_openova_s_form_applies_unchanged(team, cluster, spec, role, place):
    user, namespace = team.member(), team.namespace(f"vcluster-{team.name}", {ENV: "dev", "openova.io/org": team.name})
    manifest = f"""
        apiVersion: access.openova.io/v1alpha1
        kind: UserAccess
        metadata: {{name: TEAM}}
        spec: {{sovereignRef: acme, user: {{keycloakSubject: {user}@example.com, keycloakGroups: [TEAM]}}, {spec}}}
    """
    cluster.kubectl("apply", "-f", "-", input=manifest.replace("TEAM", team.name))
    cluster.wait_for(team.name)
    assert cluster.grants(team.name) == {(place.replace("NS", namespace), role, cluster.subject(user))}
