"""A cluster of its own, to restart and to fill. `make scale` fills it at full size."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.rig import VIEWER
from tests.stack.pki import Pki
from tests.stack.waiting import eventually

OBJECTS, NAMESPACES, EACH = (1000, 5000, 40) if os.environ.get("FULL_SCALE") else (13, 260, 20)


@pytest.fixture(scope="module")
def instance(module_stack):
    return module_stack.new_release(cluster=module_stack.new_cluster(audit=False))


def test_what_changed_while_the_api_server_was_down_arrives_when_it_is_back(stack, instance, team):
    bridge = stack.new_bridge(instance, env={"BRIDGE_LEASE_SECONDS": 3})
    team.granted()
    team.cluster.stop_api_server()
    team.realm.leave(team.bob, team.name)
    team.realm.join(team.cat, team.name)
    eventually(lambda: bridge.metric("rbac_bridge_leader") + bridge.metric("rbac_bridge_watches_current"), 0)
    assert bridge.http.get("/healthz").status_code == 200
    team.cluster.start_api_server()
    team.reaches(team.ann, team.cat)
    team.cluster.wait_for(team.name)


def test_a_renewed_authority_is_trusted_without_a_restart(lone, team, tmp_path):
    proxy, mounted = lone.to_cluster, team.granted().cluster.pki.ca
    old, new = mounted.read_bytes(), Pki(tmp_path)
    try:
        proxy.change_certificate(new)
        team.realm.leave(team.bob, team.name)
        eventually(lambda: "certificate is not trusted" in str(lone.logs()))
        mounted.write_bytes(new.ca.read_bytes())
        team.reaches(team.ann)
    finally:
        lone.stop()
        mounted.write_bytes(old)
        proxy.change_certificate(team.cluster.pki)


def test_watches_and_status_do_not_grow_with_the_cluster_and_lists_are_paged(stack, lone, team):
    stack.callback(lone.stop)
    cluster, proxy, patience = team.granted().cluster, lone.to_cluster, 60 + NAMESPACES / 5
    eventually(lambda: len(proxy.watches()), 6)
    teams = NAMESPACES // EACH

    def grant(number):
        scopes = [{"key": team.name, "value": str(number % teams)}]
        return team.release.user_access(user={"keycloakGroups": [team.name]}, tierRoleRef=VIEWER, scopes=scopes)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: cluster.namespace(None, {team.name: str(number % teams)}), range(NAMESPACES)))
        names = list(pool.map(grant, range(OBJECTS)))
    for name in names:
        eventually(lambda name=name: cluster.status(name).get("rolebindingsCreated"), EACH, timeout=patience)
        assert len(str(cluster.status(name))) < 2000

    lone.stop()
    proxy.requests.clear()
    lone.start()
    eventually(lambda: len(proxy.watches()), 6)
    assert all("limit=" in call.path or "watch=" in call.path for call in proxy.seen("GET"))
    assert all(proxy.seen("GET", f"/{kind}\\?.*continue=") for kind in ("namespaces", "rolebindings"))
    assert not proxy.seen("POST|PUT|DELETE", "rolebindings")
