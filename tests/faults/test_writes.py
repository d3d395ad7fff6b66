"""Writes that are throttled, refused, lost, slow or overtaken."""

import base64
import time

import pytest

from tests.faults.rig import ADMIN, Team, binding_writes, refusal, silence_watches
from tests.stack.proxy import WRITES
from tests.stack.waiting import eventually, stays


def test_after_a_429_no_write_comes_before_retry_after(lone, team):
    team.cluster.namespace(team.namespaces.pop(), {})
    team.granted()
    since = time.monotonic()
    lone.to_cluster.rule(WRITES, f"rolebindings/.*{team.name}", times=1, headers={"Retry-After": "2"}, **refusal(429))
    team.realm.leave(team.bob, team.name)
    team.reaches(team.ann)
    refused, retried = (write for write in binding_writes(lone, since) if team.name in write.path)
    assert retried.time - refused.time >= 2


@pytest.mark.parametrize("throttled", ["/events", "/status", "rolebindings"])
def test_a_429_for_a_lesser_write_holds_no_revocation_back(stack, instance, team, lone, throttled):
    other = Team(instance).granted()
    method = "PATCH" if throttled == "/status" else "POST"
    rule = lone.to_cluster.rule(method, throttled, headers={"Retry-After": "3600"}, **refusal(429))
    stack.callback(lone.kill)  # It would go on waiting.
    team.grant()
    eventually(lambda: rule.hits)
    other.realm.leave(other.bob, other.name)
    eventually(other.access, other.of(other.ann), timeout=30)  # The bridge waits a minute at most.


@pytest.mark.parametrize(("policy", "left"), [("Ignore", 1), ("Fail", 0)])
def test_an_admission_webhook_that_hangs_only_delays_a_revocation(stack, lone, team, policy, left):
    cluster, silent = team.cluster, stack.new_proxy(team.cluster)
    cluster.namespace(team.namespaces.pop(), {})
    team.granted()
    silent.rule(hang=True, skip=1)
    hook = {
        "name": "silent.example.com",
        "clientConfig": {"url": silent.url, "caBundle": base64.b64encode(cluster.pki.ca.read_bytes()).decode()},
        "rules": [
            {
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": ["rolebindings"],
            }
        ],
        "namespaceSelector": {"matchLabels": {"team": team.name}},
        "failurePolicy": policy,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind, api = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
    cluster.create({"apiVersion": api, "kind": kind, "metadata": {"name": team.name}, "webhooks": [hook]})
    stack.callback(cluster.delete, kind, team.name)
    (binding,) = team.bindings()
    path = cluster.path("RoleBinding", binding["metadata"]["name"], team.namespaces[0])
    eventually(lambda: cluster.http.put(path, json=binding, params={"dryRun": "All"}) and silent.requests)
    team.realm.leave(team.bob, team.name)
    team.reaches(*[team.ann][:left])


def test_a_revocation_whose_answer_is_lost_is_in_the_audit_log(lone, team):
    team.granted()
    lone.to_cluster.rule("PUT", f"{team.namespaces[0]}/rolebindings", times=1, drop=True)
    team.realm.leave(team.bob, team.name)

    def removals():
        return {
            line["namespace"]: line["confirmed"]
            for line in lone.audit()
            if line["userAccess"] == team.name and line["removed"]
        }

    eventually(removals, dict(zip(team.namespaces, [False, True], strict=True)))


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_a_write_is_tried_again_if_only_the_server_thinks_that_its_namespace_is_missing(lone, team, method):
    missing = refusal(404, "namespace not found")
    missing["body"]["details"] = {"kind": "namespaces"}
    rule = lone.to_cluster.rule(method, f"{team.namespaces[0]}/rolebindings", times=2, **missing)
    team.granted()
    team.grant(namespaces=team.namespaces[1:]).reaches(team.ann, team.bob, namespaces=team.namespaces[1:])
    assert rule.hits == 2


def test_a_fault_is_told_by_an_event_where_the_status_is_refused(lone, team):
    lone.to_cluster.rule("PATCH", "/status", **refusal(422))
    team.grant(user={"keycloakGroups": ["/missing"]})
    eventually(lambda: [event["reason"] for event in team.events()], ["GroupNotFound"])


def test_a_conflict_is_settled_without_the_watch_and_keeps_the_other_writers_change(lone, team):
    team.granted()
    silence_watches(lone, "rolebindings", 2)
    note = {"metadata": {"annotations": {"example.com/note": "kept"}}}
    for binding in team.bindings():
        team.cluster.patch("RoleBinding", binding["metadata"]["name"], note, binding["metadata"]["namespace"])
    since = time.monotonic()
    team.realm.leave(team.bob, team.name)
    team.reaches(team.ann)
    assert 409 in {write.status for write in binding_writes(lone, since)}
    assert {binding["metadata"]["annotations"]["example.com/note"] for binding in team.bindings()} == {"kept"}


def test_a_grant_whose_answer_is_lost_is_still_revoked_while_the_watch_is_silent(lone, team):
    silence_watches(lone, "rolebindings", 2)

    def narrow(_):
        team.grant(namespaces=[team.namespaces[1]])
        time.sleep(0.3)

    lost = lone.to_cluster.rule("POST", f"{team.namespaces[0]}/rolebindings", times=1, after=narrow, drop=True)
    team.grant()
    eventually(lambda: lost.hits and team.cluster.get("UserAccess", team.name)["spec"].get("namespaces"))
    team.reaches(team.ann, team.bob, namespaces=team.namespaces[1:])


@pytest.mark.parametrize(
    "fault",
    [{"drop": True}, {"cut": 20}, refusal(500), {"status": 404, "body": "<html>Not Found</html>"}],
    ids=["answer lost", "answer cut off", "500", "a proxy's 404"],
)
def test_a_failed_write_is_tried_again(lone, team, fault):
    rules = [lone.to_cluster.rule(method, "rolebindings", times=2, **fault) for method in ("POST", "PUT", "DELETE")]
    team.granted()
    team.realm.leave(team.bob, team.name)
    team.reaches(team.ann)
    team.realm.leave(team.ann, team.name)
    team.reaches()
    assert [rule.hits for rule in rules] == [2, 2, 2]
    team.cluster.wait_for(team.name)


def test_a_rotated_token_is_used_as_soon_as_the_old_one_is_refused(lone, team):
    team.granted()
    lone.rotate_token(token := team.release.token())
    refusing = lone.to_cluster.rule(WRITES, "rolebindings", **refusal(401))
    team.realm.leave(team.bob, team.name)
    eventually(lambda: binding_writes(lone)[-1].headers["Authorization"] == f"Bearer {token}")
    refusing.remove()
    team.reaches(team.ann)


def test_a_quota_in_one_namespace_is_reported_and_holds_up_no_other(lone, team):
    full, free = team.namespaces
    hard = {"count/rolebindings.rbac.authorization.k8s.io": "0"}
    metadata = {"name": "none", "namespace": full}
    team.cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}})
    eventually(lambda: team.cluster.get("ResourceQuota", "none", full)["status"].get("hard"))
    team.grant().reaches(team.ann, team.bob, namespaces=[free])
    assert team.cluster.wait_for(team.name, status="False")["reason"] == "WriteFailed"
    (failure,) = team.cluster.status(team.name)["failures"]
    assert (failure["namespace"], "quota" in failure["message"]) == (full, True)
    team.realm.leave(team.bob, team.name)
    team.reaches(team.ann, namespaces=[free])
    team.cluster.delete("ResourceQuota", "none", full)
    team.reaches(team.ann)
    team.cluster.wait_for(team.name)


def test_where_a_policy_refuses_the_update_that_revokes_the_binding_is_deleted(stack, lone, team):
    team.granted()
    frozen, free = team.namespaces
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["rolebindings"]}
    match = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": frozen}}}
    for kind, spec in {
        "ValidatingAdmissionPolicy": {"matchConstraints": match, "validations": [{"expression": "false"}]},
        "ValidatingAdmissionPolicyBinding": {"policyName": team.name, "validationActions": ["Deny"]},
    }.items():
        api = "admissionregistration.k8s.io/v1"
        team.cluster.create({"apiVersion": api, "kind": kind, "metadata": {"name": team.name}, "spec": spec})
        stack.callback(team.cluster.delete, kind, team.name)
    (binding,) = team.cluster.bindings(team.name, frozen)
    path = team.cluster.path("RoleBinding", binding["metadata"]["name"], frozen)
    eventually(lambda: team.cluster.http.put(path, json=binding, params={"dryRun": "All"}).status_code, 422)
    team.realm.leave(team.bob, team.name)
    team.reaches(team.ann, namespaces=[free])
    assert frozen in team.cluster.wait_for(team.name, status="False")["message"]


def test_a_namespace_whose_writes_hang_holds_up_no_other_revocation(lone, team, instance):
    other = Team(instance).granted()
    team.granted()
    with lone.to_cluster.rule(WRITES, f"{team.namespaces[0]}/rolebindings", hang=True):
        team.realm.leave(team.bob, team.name)
        other.realm.leave(other.bob, other.name)
        other.reaches(other.ann)
        team.realm.leave(team.ann, team.name)
        team.reaches(team.ann, team.bob, namespaces=team.namespaces[:1])
    team.reaches()


def test_nothing_comes_back_when_a_useraccess_is_deleted_during_a_slow_reconcile(lone, team):
    for _ in range(20):
        team.add_namespace()
    since = time.monotonic()
    with lone.to_cluster.rule("POST", "rolebindings", hang=True) as held:
        # Bindings that name a deleted owner would be the garbage collector's to remove.
        team.cluster.controllers.pause()
        try:
            team.grant()
            eventually(lambda: held.hits)
            team.cluster.delete("UserAccess", team.name)
            held.remove()
            eventually(lambda: {201} <= {write.status for write in binding_writes(lone, since)})
            eventually(lambda: all(write.status for write in binding_writes(lone, since)) and not team.bindings())
            stays(team.bindings, [], seconds=1)
        finally:
            team.cluster.controllers.resume()


def test_an_old_role_ends_although_a_finalizer_keeps_its_binding(lone, team):
    team.granted()
    metadata = team.bindings()[0]["metadata"]
    where = metadata["name"], metadata["namespace"]
    team.cluster.patch("RoleBinding", where[0], {"metadata": {"finalizers": ["example.com/hold"]}}, where[1])
    team.grant(tierRoleRef=ADMIN).reaches(team.ann, team.bob, role=ADMIN)
    team.cluster.wait_for(team.name)
    assert team.cluster.get("RoleBinding", *where)["metadata"]["finalizers"] == ["example.com/hold"]
    team.cluster.patch("RoleBinding", where[0], {"metadata": {"finalizers": None}}, where[1])


def test_an_old_role_ends_although_its_replacement_cannot_be_made(lone, team):
    team.granted()
    with lone.to_cluster.rule("POST", "rolebindings", **refusal(403)):
        team.grant(tierRoleRef=ADMIN).reaches()
        eventually(lambda: team.cluster.status(team.name).get("gap"))
    team.reaches(team.ann, team.bob, role=ADMIN)
