"""Random changes in the cluster, and the same ones in the model. Each returns False if it cannot be made now."""

import contextlib

from tests.soak.in_realm import REALM_ROLES
from tests.soak.judge import INTRUDER
from tests.soak.model import DEVELOPER, ENVIRONMENT, ROLES
from tests.stack.answers import Refused

TEAMS = ("x", "y", "z")


class InCluster:
    def __init__(self, release, in_realm, log, size):
        self._release, self._cluster, self._in_realm, self._log, self._size = (
            release,
            release.cluster,
            in_realm,
            log,
            size,
        )
        self.closed = set()

    # Namespaces

    def add_namespace(self):
        return len(self._namespaces()) < self._size and self.label(f"ns-{next(self._log.numbers)}", self._labels())

    def relabel(self):
        name, labels = self._log.pick(self._namespaces()), self._labels()
        return labels != self._log.state.namespaces[name] and self.label(name, labels)

    def delete_namespace(self):
        if len(self._namespaces()) < self._size - 2:
            return False
        self.closed.add(name := self._log.pick(self._namespaces()))
        self._cluster.delete("Namespace", name)
        rest = {each: labels for each, labels in self._log.state.namespaces.items() if each != name}
        return self._log.step(f"delete {name}", [("namespace", name)], namespaces=rest)

    def _namespaces(self):
        return [name for name in self._log.state.namespaces if name.startswith("ns-")]

    def _labels(self):
        labels = {"team": self._log.pick([*TEAMS, None]), ENVIRONMENT: self._log.pick(["dev", "prod", None])}
        return {key: value for key, value in labels.items() if value}

    def label(self, name, labels):
        self._cluster.namespace(name, labels)
        namespaces = self._log.state.namespaces | {name: labels}
        return self._log.step(f"label {name} {labels}", [("namespace", name)], namespaces=namespaces)

    # UserAccess objects

    def edit_grant(self):
        name = f"grant-{self._log.random.randrange(self._size)}"
        parts = {self._who: ["user"], self._what: ["tierRoleRef", "clusterRoleRef"]}
        parts[self._where] = ["scopes", "namespaces", "namespaceSelector"]
        if not (old := self._log.state.specs.get(name)):
            return self.grant(name, self._who() | self._what() | self._where())
        part = self._log.pick(parts)
        new = {key: value for key, value in old.items() if key not in parts[part]} | part()
        return new != old and self.grant(name, new)

    def delete_grant(self):
        name = f"grant-{self._log.random.randrange(self._size)}"
        return name in self._log.state.specs and self.grant(name, None)

    def tamper(self):
        name, delete = f"grant-{self._log.random.randrange(self._size)}", self._log.random.random() < 0.5
        intruder = [{"kind": "User", "name": self._cluster.subject(INTRUDER)}]
        for binding in self._cluster.bindings(name)[:1]:
            kind, metadata = binding["kind"], binding["metadata"]
            with contextlib.suppress(Refused):  # The bridge may have deleted it since.
                if delete:
                    self._cluster.delete(kind, metadata["name"], metadata.get("namespace"))
                else:
                    self._cluster.patch(kind, metadata["name"], {"subjects": intruder}, metadata.get("namespace"))
        return self._log.step(f"tamper with {name}", [("drift", name)])

    def _who(self):
        chance, who = self._log.random.random, {}
        if chance() < 0.15:
            user = self._log.pick(self._in_realm.users)
            who["keycloakSubject"] = self._log.pick([user, self._in_realm.users[user]])
        if chance() < 0.3:
            who["keycloakRealmRoles"] = [self._log.pick(REALM_ROLES)]
        if not who or chance() < 0.3:
            paths = {
                self._in_realm.path(self._log.pick(self._in_realm.groups)) for _ in range(self._log.pick([1, 1, 2]))
            }
            who |= {"keycloakGroups": sorted(paths), "includeSubgroups": chance() < 0.4}
        if chance() < 0.2:
            who["requiredRealmRoles"] = [self._log.pick(REALM_ROLES)]
        return {"user": who}

    def _what(self):
        role = self._log.pick([*ROLES, *ROLES, *ROLES, "openova:tier-missing"])
        return {"tierRoleRef" if role == DEVELOPER or role not in ROLES else "clusterRoleRef": role}

    def _where(self):
        operator = self._log.pick(["In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": self._log.random.sample(TEAMS, 2)} if operator.endswith("In") else {}
        scopes = {"scopes": [{"key": "team", "value": self._log.pick(TEAMS)}]}
        named = {"namespaces": self._log.random.sample(self._namespaces(), 2)}
        selector = {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": operator} | values]}}
        both = selector | {"scopes": [{"key": ENVIRONMENT, "value": "*"}]}
        return self._log.pick([scopes, scopes, named, named, named | scopes, selector, both, {"namespaces": ["*"]}])

    def grant(self, name, spec):
        specs = {each: kept for each, kept in self._log.state.specs.items() if each != name}
        if spec:
            self._release.user_access(name, **spec)
            specs[name] = spec
        else:
            self._cluster.delete("UserAccess", name)
        return self._log.step(f"{name}: {spec or 'deleted'}", [("grant", name)], specs=specs)
