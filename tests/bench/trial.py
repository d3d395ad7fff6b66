"""One contender on one workload, in a fresh cluster. No time counts until the resulting access has been checked."""

import statistics
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

from tests.bench import usage
from tests.bench.observer import FOREIGN, Observer, is_measured
from tests.bench.sending import send_as_admin
from tests.bench.workloads import PREFIX, ROLE
from tests.stack.cluster import RBAC_API
from tests.stack.stack import Stack

# How long no binding may change while access is wrong. One resync fits in; a peer may be busy for minutes.
PATIENCE, PEER_PATIENCE = 75, 600


class WrongAccess(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    workload: object  # scale -> World
    already_up: bool = False  # The fill starts with the first object's creation, not with the process.
    guards: bool = True
    tracing: bool = True
    instances: int = 1
    foreign: int = 0  # Other people's bindings in the cluster.
    distance: float = 0  # Seconds added to each request to Keycloak.
    filled: bool = True  # False leaves the fill to the scenario.


class Trial(Stack):
    realm = cluster = None  # Its own, in place of a stack's shared ones.

    def __init__(self, setup, scale, world, realm, samples=5):
        super().__init__()
        self.setup, self.scale, self.world, self.realm, self.samples = setup, scale, world, realm, samples
        self.undo = self.enter_context(Stack())  # First in, so it runs when nobody is listening any more.
        self.contender, self._measured, self._restless, self.act_times = None, [], False, []

    def prepare(self, make_contender):
        self.cluster = self.new_cluster(self.realm, prefix=PREFIX, audit=False)
        self.create_namespaces(self.world.namespaces)
        names = list(self.world.namespaces)
        foreign = (
            binding(names[n % len(names)], f"{FOREIGN}{n}", [f"foreign-{n + k}" for k in range(5)], "view")
            for n in range(round(self.setup.foreign * self.scale))
        )
        send_as_admin(self.cluster, (self.creation(each) for each in foreign))
        self.proxy = None
        if self.setup.distance:
            self.proxy = self.new_proxy(self.realm.keycloak)
            self.proxy.rule(delay=self.setup.distance)
        self.contender = make_contender(self)
        self.observer = Observer(self.cluster)
        self.callback(self.observer.stop)

    def creation(self, manifest):
        return "POST", self.cluster.path(manifest["kind"], None, manifest["metadata"].get("namespace")), manifest

    def create_namespaces(self, namespaces):
        manifests = ({"kind": "Namespace", "metadata": {"name": name, "labels": at}} for name, at in namespaces.items())
        send_as_admin(self.cluster, [self.creation(manifest) for manifest in manifests])

    def note(self, measure, value, unit):
        self._measured.append((measure, unit, value))

    def note_times(self, measure, seconds):
        """The median and the 99th percentile (by nearest rank, so the slowest of fewer than 100)."""
        self.note(f"{measure}, p50", statistics.median(seconds), "s")
        self.note(f"{measure}, p99", sorted(seconds)[-(len(seconds) // 100) - 1], "s")
        self.note(f"{measure}, samples", len(seconds), "")

    def checked_notes(self):
        """Hands over what was noted, if the cluster now gives exactly the expected access."""
        if self.contender.binds:
            self._check_access()
        elif not self.contender.has_right_groups():
            raise WrongAccess("The copied groups differ from Keycloak's")
        measured, self._measured = self._measured, []
        return measured

    @contextmanager
    def counting(self, what):
        """Notes the requests and CPU time from here until the contender is idle again."""
        before = usage.requests(self.cluster, self.realm.keycloak)
        running = [process for process in self.contender.processes if process.running]
        cpu = {process.pid: usage.cpu_seconds([process]) for process in running}
        yield
        self.settle()
        for kind, count in usage.requests(self.cluster, self.realm.keycloak).items():
            self.note(f"{what}, {kind}", count - before[kind], "")
        used = sum(usage.cpu_seconds([each]) - cpu.get(each.pid, 0) for each in self.contender.processes)
        self.note(f"{what}, CPU", used, "s")

    def settle(self):
        """At a size where resyncs leave no pause, that is a result, and measuring goes on beside them."""
        patience = PEER_PATIENCE if self.contender.slow else PATIENCE
        if not (self._restless or usage.becomes_idle(self.contender.processes, patience)):
            self._restless = True
        if self._restless:
            self.note("never idle within", patience, "s")

    def time(self, act, goal):
        """Seconds from the start of `act` until the goal is reached."""
        if goal.reached.is_set():
            raise WrongAccess("There is nothing to time: the access is as expected before the change")
        began = time.monotonic()
        act()
        self.act_times.append(time.monotonic() - began)
        return self.wait(goal) - began

    def wait(self, goal):
        began, patience = time.monotonic(), PEER_PATIENCE if self.contender.slow else PATIENCE
        while not goal.reached.wait(1):
            alive = self.observer.thread.is_alive() and all(each.running for each in self.contender.processes)
            if not alive or time.monotonic() > max(began, self.observer.last_change) + patience:
                raise WrongAccess(
                    f"Access is still wrong in {len(goal.pending)} namespaces, such as {min(goal.pending)}"
                )
        return goal.at

    def leave(self, user, group):
        """Changes the expected state, and returns the call that changes Keycloak's."""
        self.world.members[group].remove(user)
        self.undo.callback(self.realm.join, user, group)
        return lambda: self.realm.leave(user, group)

    def _check_access(self):
        expected, found, query = self.world.access(), defaultdict(set), {"limit": 5000}
        while True:
            page = self.cluster.request("GET", self.cluster.path("RoleBinding"), **query)
            for each in filter(is_measured, page["items"]):
                if each["roleRef"]["name"] != ROLE:
                    raise WrongAccess(f"{each['metadata']['name']} binds {each['roleRef']['name']}")
                found[each["metadata"]["namespace"]].update(subject["name"] for subject in each.get("subjects") or ())
            if not (more := page["metadata"].get("continue")):
                break
            query["continue"] = more
        for namespace, subjects in expected.items():
            if difference := found[namespace] ^ subjects:
                raise WrongAccess(f"In {namespace}, access is wrong for {sorted(difference)[:5]}")
        for namespace in list(expected)[:: max(1, len(expected) // 10)]:
            for user in (subject.removeprefix(PREFIX) for subject in sorted(expected[namespace])[:1]):
                if not self.cluster.can(user, "get", "pods", namespace) or self.cluster.can(
                    user, "get", "pods", "default"
                ):
                    raise WrongAccess(f"The API server does not confine {user} to {namespace} and its like")


def binding(namespace, name, users, role=ROLE):
    return {
        "apiVersion": RBAC_API,
        "kind": "RoleBinding",
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": PREFIX + user} for user in users],
    }
