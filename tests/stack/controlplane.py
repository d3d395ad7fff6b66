"""The processes of a Kubernetes control plane: etcd, the API server and the controller manager. No pod can run."""

import json
import secrets

import httpx

from tests.stack import programs
from tests.stack.audit import POLICY, AuditLog
from tests.stack.names import free_port
from tests.stack.pki import Pki
from tests.stack.process import Process
from tests.stack.realm import KUBECTL_CLIENT


class ControlPlane:
    """Trusts `realm`, if one is given. `flags` go to the API server; `audit=False` spares it the audit log."""

    def __init__(self, directory, realm=None, *, claim="preferred_username", prefix="oidc:", audit=True, flags=()):
        self.directory, self.realm, self.claim, self.prefix = directory, realm, claim, prefix
        self.pki = Pki(directory)
        port, client_url, peer_url = free_port(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.url, self.admin_token = f"https://127.0.0.1:{port}", secrets.token_hex(16)
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.admin_token}"},
            verify=self.pki.client_context(),
            timeout=120,
            trust_env=False,
        )
        self.audit = AuditLog(directory / "audit.log")
        self.admin_kubeconfig = self.kubeconfig(self.admin_token)
        (directory / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        (directory / "audit-policy.json").write_text(json.dumps(POLICY))

        etcd = {
            "data-dir": directory / "etcd",
            "listen-client-urls": client_url,
            "advertise-client-urls": client_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "quota-backend-bytes": 8 << 30,
        }
        api_server = {
            "etcd-servers": client_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.pki.certificate,
            "tls-private-key-file": self.pki.key,
            "token-auth-file": directory / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.pki.key,
            "service-account-signing-key-file": self.pki.key,
            "service-cluster-ip-range": "10.96.0.0/16",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        }
        if audit:
            api_server |= {"audit-policy-file": directory / "audit-policy.json", "audit-log-path": self.audit.file}
            api_server |= {"audit-log-maxsize": 100_000}  # Megabytes: never rotated under a reader.
        if realm:
            api_server |= {
                "oidc-issuer-url": realm.issuer,
                "oidc-client-id": KUBECTL_CLIENT,
                "oidc-ca-file": realm.keycloak.pki.ca,
                "oidc-username-claim": claim,
                "oidc-username-prefix": prefix,
                "oidc-groups-claim": "groups",
                "oidc-groups-prefix": "" if prefix == "-" else prefix,
            }
        controllers = {
            "kubeconfig": self.admin_kubeconfig,
            "secure-port": 0,
            "leader-elect": "false",
            "controllers": "namespace,garbagecollector,clusterrole-aggregation,resourcequota",
        }
        self.etcd = self._process(programs.etcd(), etcd)
        self.api_server = self._process(programs.kubernetes("kube-apiserver"), api_server, *flags)
        self.controllers = self._process(programs.kubernetes("kube-controller-manager"), controllers)

    def start(self):
        self.etcd.start()
        self.start_api_server()
        self.controllers.start()
        return self

    def stop(self):
        for process in (self.controllers, self.api_server, self.etcd):
            process.kill()

    def start_api_server(self):
        self.api_server.start().wait_until_serving(self.http, "/readyz")

    def stop_api_server(self):
        self.api_server.kill()

    def restart_controllers(self):
        """Left alone, the garbage collector takes up to 30 s to learn of a new CRD."""
        self.controllers.kill()
        self.controllers.start()

    def kubeconfig(self, token=None, *, token_file=None, server=None, name=None):
        """Writes a kubeconfig and returns its path."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.pki.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "local", "user": {"tokenFile": str(token_file)} if token_file else {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
            "current-context": "local",
        }
        path = self.directory / f"{name or secrets.token_hex(4)}.kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def _process(self, program, flags, *more):
        command = [program, *(f"--{flag}={value}" for flag, value in flags.items()), *more]
        return Process(command, self.directory / program.name, env={})
