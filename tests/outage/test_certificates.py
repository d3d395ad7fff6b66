"""Tokens, reads and setup-keycloak use two HTTP libraries. All must trust the same certificates, on every Python."""

import shutil

import pytest

from bridge.keycloak.admin import Admin, Login, SetupError
from bridge.keycloak.api import Api
from bridge.keycloak.errors import Unreachable
from bridge.keycloak.tokens import Connection
from tests.stack.pki import Pki
from tests.stack.waiting import eventually


@pytest.fixture
def pki(tmp_path):
    """Its authority has no key usage, like one from `openssl req -x509`."""
    return Pki(tmp_path, key_usage=False)


@pytest.fixture
def proxy(stack, keycloak, pki):
    return stack.new_proxy(keycloak, pki=pki)


async def read(url, realm, ca_file):
    async with Api(Connection(url, realm.name, realm.client_id, lambda: realm.client_secret, ca_file)) as api:
        return (await api.one(""))["realm"]


def administer(url, realm, ca_file):
    admin = Admin(url, realm.name, ca_file, Login("master", "admin", realm.keycloak.password))
    return admin.get("admin/realms/{realm}")["realm"]


@pytest.mark.parametrize("file", ["ca", "certificate"])
async def test_the_file_may_hold_a_home_made_authority_or_no_root_at_all(proxy, quiet_realm, pki, file):
    given = (proxy.url, quiet_realm, getattr(pki, file))
    assert await read(*given) == administer(*given) == quiet_realm.name


async def test_without_a_file_the_system_s_roots_count(proxy, quiet_realm, pki, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.ca))
    given = (proxy.url, quiet_realm, None)
    assert await read(*given) == administer(*given) == quiet_realm.name


async def test_with_a_file_nothing_else_counts(proxy, quiet_realm, keycloak, pki, monkeypatch):
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(variable, str(pki.ca))
    with pytest.raises(Unreachable, match=r"not trusted \(unable to get local issuer.*BRIDGE_KEYCLOAK_CA_FILE"):
        await read(proxy.url, quiet_realm, keycloak.pki.ca)
    with pytest.raises(SetupError, match=r"not trusted \(unable to get local issuer.*--keycloak-ca-file"):
        administer(proxy.url, quiet_realm, keycloak.pki.ca)
    assert proxy.requests == []


async def test_a_certificate_for_another_name_is_refused_as_such(stack, keycloak, quiet_realm, tmp_path):
    proxy = stack.new_proxy(keycloak, pki=(pki := Pki(tmp_path, name="elsewhere.example")))
    given = (proxy.url.replace("127.0.0.1", "localhost"), quiet_realm, pki.ca)
    with pytest.raises(Unreachable, match="not valid for 'localhost'"):
        await read(*given)
    with pytest.raises(SetupError, match="not valid for 'localhost'"):
        administer(*given)
    assert proxy.requests == []


def test_a_renewed_authority_is_trusted_without_a_restart(new_site, keycloak, pki, tmp_path):
    mounted = shutil.copy(keycloak.pki.ca, tmp_path / "mounted.crt")
    site = new_site(BRIDGE_KEYCLOAK_CA_FILE=mounted)
    group, (leaver, other), name = site.team()
    site.proxy.change_certificate(pki)
    site.realm.leave(leaver, group)
    assert "certificate is not trusted" in site.cluster.wait_for(name, "Synced", "False")["message"]
    shutil.copy(pki.ca, mounted)
    eventually(lambda: site.bound(name), {other})
