"""A bridge that reaches Keycloak through a fault-injecting proxy, in a realm of its own."""

import pytest

from tests.stack.names import unique

ACCOUNT = "service-account-rbac-bridge"


class Site:
    def __init__(self, stack, realm, *, prefix="", webhook=True, **env):
        self.realm, self.proxy = realm, stack.new_proxy(stack.keycloak, prefix=prefix)
        self.release = stack.new_release(realm=realm)
        self.cluster = self.release.cluster
        self.bridge = stack.new_bridge(self.release, keycloak=self.proxy, env=env, webhook=webhook)
        self.namespace = self.cluster.namespace()

    def team(self, size=2):
        """A new group, its members, and a grant to it that is ready."""
        group, members = unique("/team"), [unique("user") for _ in range(size)]
        for member in members:
            self.realm.user(member, groups=[group])
        return group, members, self.grant(keycloakGroups=[group])

    def grant(self, name=None, *, namespaces=None, role="viewer", wait=True, **user):
        where = namespaces or [self.namespace]
        name = self.release.user_access(name, user=user, tierRoleRef=f"openova:tier-{role}", namespaces=where)
        if wait:
            self.cluster.wait_for(name)
        return name

    def give_right(self, right):
        self.realm.give(("realm-management", right), user=ACCOUNT)

    def take_right(self, right):
        self.realm.take(("realm-management", right), user=ACCOUNT)
        # Keycloak may go by the token's roles, so the bridge is made to fetch a new one.
        self.proxy.rule("GET", "/admin/", status=401, times=1)

    def report_login(self, user):
        self.bridge.post_webhook({"type": "access.LOGIN", "authDetails": {"userId": self.realm.user_id(user)}})

    def bound(self, name):
        return {subject.removeprefix("oidc:") for _, _, subject in self.cluster.grants(name)}

    def binding_writes(self, log):
        return [write for write in log.writes(by=self.release.account) if write.resource.endswith("bindings")]


@pytest.fixture(scope="session")
def quiet_realm(shared):
    """No other suite's events reach it."""
    return shared.new_realm()


@pytest.fixture(scope="module")
def module_site(module_stack, quiet_realm):
    return Site(module_stack, quiet_realm, prefix="/auth", BRIDGE_RESYNC_SECONDS=0.5)


@pytest.fixture
def site(module_site):
    """It resyncs twice a second, and Keycloak is under a path prefix."""
    yield module_site
    module_site.proxy.heal()


@pytest.fixture
def new_site(stack, quiet_realm):
    return lambda realm=quiet_realm, **options: Site(stack, realm, **options)
