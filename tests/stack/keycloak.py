"""A Keycloak server with HTTPS and the webhook extension, and its administrator's connection."""

import json
import os
import secrets
import shutil
import subprocess

import httpx

from tests.stack import programs
from tests.stack.answers import checked
from tests.stack.names import free_port
from tests.stack.pki import Pki
from tests.stack.process import Process

DAY = 86400


class Keycloak:
    """All its state is in `directory`: start it again there, or attach to it from another process."""

    def __init__(self, directory, *, heap="2g", flags=(), stock=False):
        self.directory, self._heap, self._flags, self._stock = directory, heap, flags, stock
        self.pki = Pki(directory)
        description = directory / "server.json"
        if not description.exists():
            description.touch(0o600)
            description.write_text(
                json.dumps({"port": free_port(), "metrics_port": free_port(), "password": secrets.token_hex(8)})
            )
        self._server = json.loads(description.read_text())
        self.url, self.password = f"https://127.0.0.1:{self._server['port']}", self._server["password"]
        self.http = httpx.Client(base_url=self.url, verify=self.pki.client_context(), timeout=300, trust_env=False)
        self.process = None
        self._token = None

    def start(self):
        self.process = Process(self._command(), self.directory / "keycloak", self._environment()).start()
        self.process.wait_until_serving(self.http, "/realms/master")
        self.admin("PUT", "/admin/realms/master", {"accessTokenLifespan": DAY, "ssoSessionIdleTimeout": DAY})
        self._token = None
        return self

    def stop(self):
        """A clean stop: `start` brings back the same realms at the same address."""
        if self.process:
            self.process.stop()

    def admin(self, method, path, body=None, **params):
        """One call as the server's administrator. Returns the response, or raises Refused."""
        for _ in range(2):
            self._token = self._token or self.token(
                "master", grant_type="password", client_id="admin-cli", username="admin", password=self.password
            )
            headers = {"Authorization": f"Bearer {self._token}"}
            response = self.http.request(method, path, json=body, params=params or None, headers=headers)
            if response.status_code != 401:
                break
            self._token = None
        return checked(response)

    def token(self, realm, kind="access_token", **form):
        return checked(self.http.post(f"/realms/{realm}/protocol/openid-connect/token", data=form)).json()[kind]

    def metrics(self):
        """The server's own Prometheus text, with its request counts."""
        return checked(self.http.get(f"https://127.0.0.1:{self._server['metrics_port']}/metrics")).text

    def _command(self):
        # Keycloak writes beside its start script, so each server gets a home of its own over the shared build.
        built, home = programs.keycloak(stock=self._stock), self.directory / "home"
        if not home.exists():
            (home / "bin").mkdir(parents=True)
            shutil.copy(built / "bin" / "kc.sh", home / "bin")
            for shared in ("conf", "lib", "providers", "themes"):
                (home / shared).symlink_to(built / shared)
        script = [
            home / "bin" / "kc.sh",
            "start",
            "--optimized",
            "--cache=local",
            "--http-host=127.0.0.1",
            f"--https-port={self._server['port']}",
            "--http-management-host=127.0.0.1",
            f"--http-management-port={self._server['metrics_port']}",
            f"--https-certificate-file={self.pki.certificate}",
            f"--https-certificate-key-file={self.pki.key}",
            f"--hostname={self.url}",
            *self._flags,
        ]
        # The script would run Java as a child, which outlives it when it is killed. So it only tells the arguments.
        tell = home / "bin" / "print-arguments"
        tell.write_text("#!/bin/sh\nprintf '\\0%s' \"$@\"\n")
        tell.chmod(0o700)
        told = subprocess.check_output(script, env=self._environment() | {"JAVA": tell}, input="", text=True)
        return [programs.java_home() / "bin" / "java", *told.split("\0")[1:]]

    def _environment(self):
        return {
            "PATH": os.environ["PATH"],
            "JAVA_HOME": str(programs.java_home()),
            "JAVA_OPTS_KC_HEAP": f"-Xms256m -Xmx{self._heap}",
            "KC_BOOTSTRAP_ADMIN_USERNAME": "admin",
            "KC_BOOTSTRAP_ADMIN_PASSWORD": self.password,
        }
