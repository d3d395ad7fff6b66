"""`rbac-bridge doctor` on a healthy installation, and on one that is broken in known ways."""

import json

import pytest

from bridge.access.site import Site
from bridge.doctor.rights import needed
from tests.chart.admission import VIEWER, permit, rule, wait_for_guards
from tests.chart.test_install import held
from tests.setup.running import run
from tests.stack.names import unique
from tests.stack.waiting import eventually

CHECKS = "release leader definition roles rights guards keycloak client events webhook".split()  # noqa: SIM905


def doctor(release, *flags, code, kubeconfig=None, **env):
    kubeconfig = kubeconfig or release.cluster.admin_kubeconfig
    done = run("doctor", "--instance", release.instance, "-o", "json", *flags, code=code, KUBECONFIG=kubeconfig, **env)
    assert release.realm.client_secret not in done.stdout + done.stderr
    return {
        row["check"]: f"{row['outcome']}: {row['detail']} | {row['fix']}" for row in json.loads(done.stdout)["checks"]
    }


def assert_finds(found, **expected):
    for check, (outcome, *words) in expected.items():
        text = found[check.replace("_", " ")]
        assert text.startswith(f"{outcome}: ") and all(word in text for word in words), text


@pytest.fixture(scope="module")
def login(realm, cluster):
    realm.user(name := unique("alice"), groups=[unique("/team")])
    return cluster.kubeconfig(realm.login(name))


def test_a_healthy_installation_passes_and_nothing_is_written(bridge, release, realm, cluster, login):
    wait_for_guards(cluster)
    realm.user(unique("bob"))
    eventually(lambda: bridge.metric("rbac_bridge_trigger_working", trigger="webhook"))
    eventually(release.lease)

    def events():
        # Keycloak lists events of the same millisecond in any order.
        return {event["id"] for event in realm.admin("GET", "/admin-events", max=-1)}

    before = events()
    found = doctor(release, "--login-kubeconfig", login, "--bridge-url", bridge.url, code=0)
    assert_finds(found, **{check: ["ok"] for check in CHECKS}, names=["ok", "oidc:alice-"])
    assert events() == before
    assert not any(each["metadata"]["name"].startswith("doctor-") for each in cluster.list("UserAccess"))

    text = run("doctor", KUBECONFIG=cluster.admin_kubeconfig, BRIDGE_USERNAME_PREFIX="other:").stdout
    assert "has another BRIDGE_USERNAME_PREFIX" in text
    assert "the claim and prefix are unchecked" in text


def test_the_rights_that_it_asks_about_are_those_that_the_chart_gives(release, cluster):
    given = held(cluster, release.account, release.namespace) | held(cluster, release.account, "default")
    site = Site(grantable=frozenset(name for verb, _, _, name in given if verb == "bind"))
    asked = needed(site, release.namespace)
    assert {(r.verb, r.group, f"{r.resource}/{r.subresource}".rstrip("/"), r.name) for r in asked} == given


def test_faults_in_the_values_are_named_with_their_fix(stack, realm, login):
    values = {
        "username": {"claim": "email", "prefix": "keycloak:"},
        "rbac": {"create": False},
        "guards": {"enabled": False},
        "eventPollSeconds": 0,
        "roles": {"grantable": ["no-such-role"], "extraTiers": {unique(): {"level": 1, "requiredRealmRole": "absent"}}},
    }
    release = stack.new_release(values=values)
    assert_finds(
        doctor(release, "--login-kubeconfig", login, code=1),
        leader=["failed", "kubectl"],
        roles=["failed", "no-such-role"],
        rights=["failed", "list useraccesses", "rbac.create"],
        guards=["failed", "authors, status, fields, bindings"],
        events=["warning", "eventPollSeconds"],
        realm_roles=["failed", "absent"],
        names=["failed", "keycloak:alice-", 'username.claim to preferred_username and username.prefix to "oidc:"'],
    )


def test_faults_in_the_realm_are_named_with_their_fix(stack, cluster, login):
    realm = stack.new_realm(adminEventsEnabled=False)
    release, account = stack.new_release(realm=realm), "service-account-rbac-bridge"
    env = {"BRIDGE_WEBHOOK_SECRET_FILE": None, "BRIDGE_WEBHOOK_SECRET": "another", "BRIDGE_RESYNC_SECONDS": 1}
    bridge = stack.new_bridge(release, env=env)
    realm.give(("realm-management", "manage-users"), user=account)
    realm.user("carol")
    eventually(lambda: bridge.metric("rbac_bridge_webhooks_total", outcome="unauthorized"))
    name = release.user_access(user={"keycloakGroups": ["/absent"]}, tierRoleRef=VIEWER, namespaces=["default"])
    eventually(lambda: cluster.status(name).get("phase"), "Failed")
    untrusted = cluster.kubeconfig(realm.login("carol"))
    assert_finds(
        doctor(release, "--bridge-url", bridge.url, "--login-kubeconfig", untrusted, code=1),
        grants=["warning", "1 of 1", name],
        client=["warning", "manage-users"],
        events=["failed", "setup-keycloak"],
        webhook=["failed", "wrong secret"],
        names=["failed", "does not accept", realm.issuer],
    )

    for role in ("manage-users", "view-users", "view-clients"):
        realm.take(("realm-management", role), user=account)
    realm.admin("PUT", "/events/config", {"eventsListeners": []})
    bridge.restart()  # Keycloak 26.4 honours the rights in a token until it expires.
    cluster.wait_for(name, "Synced", "False")
    assert_finds(
        doctor(release, "--login-kubeconfig", login, code=1),
        grants=["failed", name],
        client=["failed", "lacks view-users, view-clients |"],
        webhook=["failed", "ext-event-webhook"],
        names=["failed", f"not from the realm {realm.name}"],
    )

    realm.rotate_client_secret()
    assert_finds(doctor(release, code=1), keycloak=["failed", "secret"])


def test_what_the_caller_may_not_read_is_unknown_and_not_fine(bridge, release, realm, cluster):
    realm.user(name := unique("dana"))
    permit(cluster, cluster.subject(name), rule("apps", "deployments", "list"))
    own = {"kubeconfig": cluster.kubeconfig(realm.login(name)), "BRIDGE_KEYCLOAK_CLIENT_SECRET": realm.client_secret}
    # Their secret is not sent to an address that only the cluster names.
    assert_finds(doctor(release, code=3, **own), rights=["unknown"], keycloak=["unknown", "--keycloak-url"])
    flags = ("--keycloak-url", realm.keycloak.url, "--keycloak-ca-file", realm.keycloak.pki.ca)
    assert_finds(doctor(release, *flags, code=3, **own), client=["ok"], names=["ok", name])


def test_an_instance_that_is_not_installed_fails(cluster):
    done = run("doctor", "--instance", "absent", code=1, KUBECONFIG=cluster.admin_kubeconfig)
    assert "no release of the chart serves the instance absent" in done.stdout
