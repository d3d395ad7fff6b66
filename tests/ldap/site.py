"""A bridge for a realm whose users and groups are in a real directory."""

from types import SimpleNamespace

from tests.ldap.slapd import Slapd


def federated(stack, **options):
    directory = Slapd(stack.directory / "ldap")
    stack.callback(directory.stop)
    for name in ("alice", "bob", "carol", "dave"):
        directory.user(name)
    directory.group("devs", ["alice", "bob", "carol"])
    realm = stack.new_realm()
    provider = directory.federate(realm, **options)
    release = stack.new_release(realm=realm)
    bridge = stack.new_bridge(release, env={"BRIDGE_RESYNC_SECONDS": 1})
    cluster = release.cluster
    namespace = cluster.namespace()

    def grant(**user):
        name = release.user_access(user=user, tierRoleRef="openova:tier-viewer", namespaces=[namespace])
        cluster.wait_for(name)
        return name

    def bound(name):
        return {subject.removeprefix("oidc:") for _, _, subject in cluster.grants(name)}

    return SimpleNamespace(
        directory=directory, provider=provider, realm=realm, bridge=bridge, cluster=cluster, grant=grant, bound=bound
    )
