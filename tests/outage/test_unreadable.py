"""A failed, partial or under-privileged read adds nobody and removes nobody, and the bridge recovers by itself."""

import json

import pytest

from bridge.keycloak.api import LIST_DEADLINE_SECONDS
from tests.stack.names import unique
from tests.stack.waiting import eventually, stays

HTML = {"body": "<html><body>Not here</body></html>", "headers": {"Content-Type": "text/html"}}
MEMBERS = "/groups/[^/]+/members"
FAULTS = {
    "500": (MEMBERS, {"status": 500}),
    "403": (MEMBERS, {"status": 403}),
    "401 for every token": (MEMBERS, {"status": 401}),
    "a proxy's 404": (MEMBERS, {"status": 404, **HTML}),
    "a proxy's 200": (MEMBERS, {"status": 200, **HTML}),
    "a redirect": (MEMBERS, {"status": 302, "headers": {"Location": "/login"}}),
    "an empty 200": (MEMBERS, {"status": 200}),
    "an object for a list": (MEMBERS, {"status": 200, "body": {}}),
    "rows that are not users": (MEMBERS, {"status": 200, "body": [{"id": "1"}]}),
    "cut-off JSON": (MEMBERS, {"rewrite": lambda body: body[:-9]}),
    "a cut connection": (MEMBERS, {"cut": 20}),
    "no answer": (MEMBERS, {"drop": True}),
    "a missing realm": ("", {"status": 404, "body": {"error": "Realm not found."}}),
    "a wrong base path": ("/groups", {"status": 404, "body": {"error": "Unable to find matching target resource"}}),
}


@pytest.fixture(scope="module")
def team(module_site):
    return module_site.team()


@pytest.mark.parametrize(("path", "effects"), FAULTS.values(), ids=FAULTS)
def test_a_bad_answer_removes_nobody(site, team, path, effects):
    _, members, name = team
    site.cluster.wait_for(name, "Synced")
    log = site.cluster.audit.since_now()
    with site.proxy.rule("GET", path, **effects):
        assert site.cluster.wait_for(name, "Synced", "False")["reason"] == "Unreadable"
    site.cluster.wait_for(name, "Synced")
    assert site.bound(name) == set(members)
    assert [write for write in site.binding_writes(log) if name in write.name] == []


def test_one_unreadable_group_freezes_alone_and_can_only_shrink(site):
    (broken, (stays_in, leaves), _), (fine, (other, goes), _) = site.team(), site.team()
    name = site.grant(keycloakGroups=[broken, fine])
    late, welcome, second = unique("late"), unique("welcome"), site.cluster.namespace()
    with site.proxy.rule("GET", f"/groups/{site.realm.group(broken)}/members", status=500):
        message = site.cluster.wait_for(name, "Synced", "False")["message"]
        assert broken in message
        assert fine not in message
        site.realm.user(late, groups=[broken])
        site.realm.user(welcome, groups=[fine])
        site.realm.leave(goes, fine)
        site.realm.leave(leaves, broken)
        eventually(lambda: site.bound(name), {stays_in, other, welcome})

        site.grant(name, keycloakGroups=[broken, fine], namespaces=[site.namespace, second], wait=False)
        site.cluster.wait_for(name, "Synced", "False")
        copied = {subject for namespace, _, subject in site.cluster.grants(name) if namespace == second}
        assert copied == {f"oidc:{other}", f"oidc:{welcome}"}
    eventually(lambda: len(site.cluster.grants(name)), 8)


def test_a_keycloak_that_hangs_is_given_up_on_and_holds_no_deletion_back(site):
    _, members, name = site.team()
    _, _, deleted = site.team(1)
    site.cluster.controllers.pause()
    try:
        with site.proxy.rule(hang=True) as hanging:
            eventually(lambda: hanging.hits)
            site.cluster.delete("UserAccess", deleted)
            eventually(lambda: site.bound(deleted), set())
            # The hang may have caught the list of members, which has the longest deadline.
            given_up = site.cluster.wait_for(name, "Synced", "False", timeout=LIST_DEADLINE_SECONDS + 60)
            assert "within" in given_up["message"]
    finally:
        site.cluster.controllers.resume()
    site.cluster.wait_for(name, "Synced")
    assert site.bound(name) == set(members)


def test_a_right_that_is_taken_away_removes_nobody(stack, new_site):
    """With only the query-* rights, Keycloak answers some lists with 200 and nobody."""
    site = new_site(stack.new_realm(), BRIDGE_RESYNC_SECONDS=0.5)
    realm = site.realm
    _, (member, _), team = site.team()
    realm.give(("app", "lead"), user=member)
    realm.role(("app", "lead"), contains=["sre"])
    grants = [team, site.grant(keycloakSubject=member), site.grant(keycloakRealmRoles=["sre"])]
    for right in ("query-users", "query-groups", "query-clients", "query-realms"):
        site.give_right(right)
    log = site.cluster.audit.since_now()
    for right, frozen in (("view-users", grants), ("view-realm", grants), ("view-clients", grants[2:])):
        site.take_right(right)
        site.report_login(member)
        for name in frozen:
            assert right in site.cluster.wait_for(name, "Synced", "False")["message"]
        site.give_right(right)
        for name in grants:
            site.cluster.wait_for(name, "Synced")
    assert site.binding_writes(log) == []


def test_a_rotated_secret_is_read_from_its_file(site):
    group, (member, other), name = site.team()
    secret = site.realm.rotate_client_secret()
    site.proxy.rule("GET", "/admin/", status=401, times=1)
    assert "client secret" in site.cluster.wait_for(name, "Synced", "False")["message"]
    site.realm.leave(member, group)
    site.release.set_secret({"client-secret": secret})
    eventually(lambda: site.bound(name), {other})


def test_a_certificate_from_an_unknown_authority_is_refused(new_site):
    site = new_site(BRIDGE_KEYCLOAK_CA_FILE=None)
    name = site.grant(keycloakSubject="anyone", wait=False)
    assert "BRIDGE_KEYCLOAK_CA_FILE" in site.cluster.wait_for(name, "Synced", "False")["message"]
    stays(lambda: site.proxy.requests, [], seconds=0.2)


def test_a_list_is_read_whole_so_that_no_page_can_be_short_skipped_or_repeated(site):
    group, members = unique("/large"), {unique("user") for _ in range(101)}
    site.realm.import_users({member: [group] for member in members})
    path = f"/groups/{site.realm.group(group)}/members"
    leaver = min(members)
    # The first member leaves while the answer is on its way, which shifts every later page by one.
    site.proxy.rule("GET", path, times=1, after=lambda _: site.realm.leave(leaver, group))
    site.proxy.rule("GET", path, rewrite=lambda body: json.dumps(json.loads(body) * 2).encode())
    name = site.grant(keycloakGroups=[group])
    eventually(lambda: len(site.proxy.seen("GET", path)) > 2)
    eventually(lambda: site.bound(name), members - {leaver})
    assert len(site.cluster.bindings(name)[0]["subjects"]) == 100
    assert all("first=0&max=-1" in request.path for request in site.proxy.seen("GET", path))
