import json
import ssl
from dataclasses import replace

import pytest

from bridge.kube.api import Api
from bridge.kube.credentials import load_credentials


@pytest.fixture
def kubeconfig(tmp_path):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:6443"}}],
        "users": [{"name": "c", "user": {"token": "first"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "current-context": "c",
    }
    (path := tmp_path / "config").write_text(json.dumps(config))
    return str(path)


@pytest.mark.parametrize(("exempt", "proxied"), [("127.0.0.1", False), ("x,127.0.0.0/8", False), ("other", True)])
def test_no_proxy_exempts_the_api_server(kubeconfig, monkeypatch, exempt, proxied):
    for spelt in (str.upper, str.lower):
        monkeypatch.setenv(spelt("https_proxy"), "http://127.0.0.1:3128")
        monkeypatch.setenv(spelt("no_proxy"), exempt)
    assert load_credentials(kubeconfig).proxy == ("http://127.0.0.1:3128" if proxied else None)


def test_certificates_are_verified_as_kubectl_does_whatever_python_s_default(kubeconfig, monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    tls = load_credentials(kubeconfig).tls
    assert (tls.verify_mode, tls.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert tls.verify_flags & (ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN) == ssl.VERIFY_X509_PARTIAL_CHAIN


@pytest.mark.parametrize("refused", [False, True])
async def test_a_reload_never_loses_the_token_and_takes_a_new_certificate_once_the_old_is_refused(kubeconfig, refused):
    first, second = load_credentials(kubeconfig), replace(load_credentials(kubeconfig), authorization=None)
    async with Api(iter([first, second]).__next__) as api:
        await api._reload(refused=refused)
        assert (api._credentials.authorization, api._credentials.tls) == (
            "Bearer first",
            (second if refused else first).tls,
        )
