"""Finds the API server and the bridge's credentials: the pod's service account, or else a kubeconfig."""

import os
import ssl
from dataclasses import dataclass

import yaml
from kubernetes import config
from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies

from bridge.tls import client_context


class NoCluster(Exception):
    """There is no usable way to reach an API server."""


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    authorization: str | None


def load_credentials(kubeconfig: str | None = None, context: str | None = None) -> Credentials:
    """Blocks, as a kubeconfig may run a credential plugin."""
    found = Configuration()
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or context):
            config.load_incluster_config(found, try_refresh_token=False)
        else:
            config.load_kube_config(kubeconfig or os.environ.get("KUBECONFIG"), context, found, persist_config=False)
        tls = client_context(found.ssl_ca_cert)
        if found.cert_file:
            tls.load_cert_chain(found.cert_file, found.key_file)
    except (config.ConfigException, OSError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split()) if not isinstance(error, yaml.YAMLError) else "it is not valid YAML"
        raise NoCluster(f"KUBECONFIG: cannot load credentials for the cluster: {reason}") from error
    if not found.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    token = found.get_api_key_with_prefix("BearerToken")
    proxy = None if should_bypass_proxies(found.host, found.no_proxy or "") else found.proxy
    return Credentials(found.host.rstrip("/"), tls, found.tls_server_name, proxy, token and token.strip())
