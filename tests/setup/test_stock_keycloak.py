"""The install guide's own case: a Keycloak with no extension, which only `setup-keycloak` has prepared."""

from tests.setup.running import setup_keycloak
from tests.setup.test_doctor import assert_finds, doctor
from tests.setup.test_setup_keycloak import WEBHOOK, outcomes
from tests.stack.names import unique
from tests.stack.realm import Realm
from tests.stack.waiting import eventually


def test_it_is_set_up_passes_the_doctor_and_revokes_by_polling(stack):
    realm = Realm(stack.new_keycloak(stock=True), unique("stock")).create(for_bridge=False)
    assert outcomes(setup_keycloak(realm, "--webhook-url", WEBHOOK, "-o", "json"))["webhook"] == "skipped"
    release = stack.new_release(realm=realm)
    release.set_secret({"webhook-secret": None})
    stack.new_bridge(release, webhook=False, env={"BRIDGE_RESYNC_SECONDS": 3600})

    cluster, namespace = release.cluster, release.cluster.namespace()
    for user in ("alice", "bob"):
        realm.user(user, groups=["/team"])
    viewer = "openova:tier-viewer"
    name = release.user_access(user={"keycloakGroups": ["/team"]}, tierRoleRef=viewer, namespaces=[namespace])
    eventually(lambda: len(cluster.grants(name)), 2)
    assert_finds(doctor(release, code=0), client=["ok"], events=["ok"], webhook=["skipped"])
    realm.leave("bob", "/team")
    eventually(lambda: cluster.grants(name), {(namespace, viewer, cluster.subject("alice"))})
