"""The bridge and the floor, behind the calls that scenarios make.

Each call prepares a change outside the timing, and returns the action to time. `grants` are those that it concerns.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import httpx
import orjson

from tests.bench import usage
from tests.bench.realms import members_path
from tests.bench.sending import send_as_admin
from tests.bench.trial import binding
from tests.bench.workloads import ORGANIZATION, ROLE
from tests.stack.cluster import USER_ACCESS_API
from tests.stack.names import free_port
from tests.stack.process import Process
from tests.stack.release import INSTANCE_LABEL
from tests.stack.waiting import eventually

SUBJECTS_PER_BINDING = 200


class Contender:
    binds = is_product = True
    slow = False  # It gets fewer samples, and time to go idle between them.

    def in_keycloak(self, grants, act, read):
        """`act` changes Keycloak; `read` is the one path whose answer shows the change."""
        return act

    def in_cluster(self, grants, act):
        return act


class Bridge(Contender):
    """As users run it: installed by the chart, under its account, with webhooks, polling, resync and tracing."""

    def __init__(self, trial):
        self.trial, setup = trial, trial.setup
        values = {"guards": {"enabled": setup.guards}}
        self.receiver = None
        if setup.tracing:
            port = free_port()
            _, self.receiver = _serve(trial, "receiver", port, [port])
            values["otel"] = {"endpoint": f"http://127.0.0.1:{port}"}
        self.releases = [
            trial.new_release(cluster=trial.cluster, instance=instance, values=values)
            for instance in ["default", "second"][: setup.instances]
        ]
        self.processes = [
            trial.new_bridge(each, start=False, webhook=False, keycloak=trial.proxy) for each in self.releases
        ]
        self._webhooks = []
        self.send_webhooks()
        trial.callback(self.stop_webhooks)

    def send_webhooks(self, replica=0):
        self._webhooks += [
            each.send_webhooks(f"{each.replicas[replica].url}/webhooks/keycloak") for each in self.releases
        ]

    def stop_webhooks(self):
        while self._webhooks:
            self.trial.realm.delete_webhook(self._webhooks.pop())

    def manifests(self):
        return [
            {
                "apiVersion": USER_ACCESS_API,
                "kind": "UserAccess",
                "metadata": {
                    "name": grant.name,
                    "labels": {INSTANCE_LABEL: self.releases[number % len(self.releases)].instance},
                },
                "spec": {
                    "user": grant.who,
                    "tierRoleRef": ROLE,
                    "scopes": [{"key": ORGANIZATION, "value": grant.organization}],
                },
            }
            for number, grant in enumerate(self.trial.world.grants)
        ]

    def fill(self):
        creations = [self.trial.creation(manifest) for manifest in self.manifests()]
        if self.trial.setup.already_up:
            for process in self.processes:
                process.start()
            self.trial.settle()
            return lambda: send_as_admin(self.trial.cluster, creations)
        send_as_admin(self.trial.cluster, creations)
        return lambda: [process.start(wait=False) for process in self.processes]

    def reread(self):
        keycloak = self.trial.realm.keycloak
        wanted = usage.keycloak_reads(keycloak, "/members") + len(self.trial.world.grants)

        def act():
            self.ask_for_reread()
            eventually(lambda: usage.keycloak_reads(keycloak, "/members") >= wanted, interval=0.1, timeout=300)

        return act

    def ask_for_reread(self):
        """An event that names nothing in particular starts the same pass as a resync."""
        event = {"type": "admin.REALM-UPDATE", "resourceType": "REALM", "operationType": "UPDATE"}
        self.processes[0].post_webhook(self.event(event)).raise_for_status()

    def event(self, fields):
        realm = self.trial.realm
        if not hasattr(self, "_realm_id"):
            self._realm_id = realm.admin("GET", "")["id"]
        return {"realmId": self._realm_id, "realmName": realm.name} | fields


class Floor(Contender):
    """Writes under the chart's account and names, so that the same authorization and guards apply."""

    is_product = False

    def __init__(self, trial):
        self.trial, self._written, realm, port = trial, {}, trial.realm, free_port()
        release = trial.new_release(cluster=trial.cluster, values={"guards": {"enabled": trial.setup.guards}})
        token = realm.client_token()
        settings = {
            "port": port,
            "keycloak": [(trial.proxy or realm.keycloak).url, str(realm.keycloak.pki.ca), token],
            "kubernetes": [trial.cluster.url, str(trial.cluster.pki.ca), release.token()],
        }
        process, self._http = _serve(trial, "floor", port, FLOOR=json.dumps(settings))
        self.processes = [process]
        trial.callback(realm.delete_webhook, release.send_webhooks(f"http://127.0.0.1:{port}/webhook"))

    def fill(self):
        return self.in_cluster(self.trial.world.grants, lambda: None)

    def reread(self):
        self._prepare("/go", [members_path(self.trial.realm, each.groups[0]) for each in self.trial.world.grants], [])
        return self._go

    def in_keycloak(self, grants, act, read):
        self._prepare("/webhook", [read], self._writes(grants))
        return act

    def in_cluster(self, grants, act):
        self._prepare("/go", [], self._writes(grants))
        return lambda: (act(), self._go())

    def _prepare(self, on, reads, writes):
        self._http.post("/prepare", content=orjson.dumps({"on": on, "reads": reads, "writes": writes}))

    def _go(self):
        self._http.post("/go").raise_for_status()

    def _writes(self, grants):
        world, cluster, writes = self.trial.world, self.trial.cluster, []
        places = world.places()
        for grant in grants:
            old, parts = self._written.get(grant.name, {}), _parts(world.holders(grant))
            new = self._written[grant.name] = {
                (namespace, f"useraccess-{grant.name}:default:{ROLE}:{number}"): users
                for number, users in parts.items()
                for namespace in places[grant.organization]
            }
            for namespace, name in old.keys() - new.keys():
                writes.append(("DELETE", cluster.path("RoleBinding", name, namespace), None))
            for (namespace, name), users in new.items():
                if (namespace, name) not in old:
                    writes.append(self.trial.creation(binding(namespace, name, users)))
                elif old[namespace, name] != users:
                    writes.append(
                        ("PUT", cluster.path("RoleBinding", name, namespace), binding(namespace, name, users))
                    )
        return writes


def _parts(users):
    """Splits a large membership so that one person's leaving changes one part."""
    if len(users) <= 2 * SUBJECTS_PER_BINDING:
        return {0: users} if users else {}
    parts = defaultdict(set)
    for user in users:
        parts[int(user.rpartition("-")[2]) // SUBJECTS_PER_BINDING].add(user)
    return parts


def _serve(trial, module, port, arguments=(), **env):
    """Runs one of this package's small servers. Returns its process and a client for it."""
    env |= {"PYTHONPATH": str(Path(__file__).parents[2])}
    process = Process([sys.executable, "-m", f"tests.bench.{module}", *arguments], trial.directory / module, env)
    trial.callback(process.kill)
    http = trial.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=1200, trust_env=False))
    process.start().wait_until_serving(http, "/")
    return process, http
