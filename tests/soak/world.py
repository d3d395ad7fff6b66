"""Chooses the changes of each round, and marks its end."""

from tests.soak.in_cluster import InCluster
from tests.soak.in_realm import InRealm
from tests.soak.judge import STRUCTURE
from tests.soak.log import Log
from tests.soak.model import ROLES, TOP

MARKERS = ("marker-0", "marker-1")
WITNESS = "witness"


class World:
    def __init__(self, release, random, size):
        self._realm, self._size, self.log = release.realm, size, Log(random)
        self._in_realm = InRealm(release.realm, self.log, size)
        self._in_cluster = InCluster(release, self._in_realm, self.log, size)
        self.closed, self.markers, self._marks = self._in_cluster.closed, [], 0
        self._weights = {
            self._in_realm.join: 22,
            self._in_realm.leave: 18,
            self._in_realm.switch_user: 6,
            self._in_realm.rename_user: 2,
            self._in_realm.add_user: 2,
            self._in_realm.delete_user: 2,
            self._in_realm.map_user_role: 10,
            self._in_realm.map_group_role: 1,
            self._in_realm.map_composite: 1,
            self._in_realm.add_group: 0.7,
            self._in_realm.place_group: 1,
            self._in_realm.delete_group: 0.3,
            self._in_cluster.relabel: 14,
            self._in_cluster.add_namespace: 0.3,
            self._in_cluster.delete_namespace: 0.2,
            self._in_cluster.edit_grant: 12,
            self._in_cluster.delete_grant: 2,
            self._in_cluster.tamper: 0.7,
        }

    def populate(self):
        # Selectors with NotIn or DoesNotExist reach this one too.
        self._in_cluster.label("default", {})
        self._in_cluster.label(WITNESS, {})
        self._marker_group = self._realm.group("/marker")
        self.markers = [self._realm.user(name) for name in MARKERS]
        facts = {("child", TOP, ("marker", self._marker_group))}
        for user, name in zip(self.markers, MARKERS, strict=True):
            facts |= {("name", user, name), ("enabled", TOP, user)}
        self._in_realm.keycloak("add the markers", STRUCTURE, facts)
        size = self._size
        changes = {
            self._in_realm.add_group: 12,
            self._in_realm.add_user: 4 * size,
            self._in_realm.join: 6 * size,
            self._in_realm.map_user_role: 4 * size,
        }
        for change, times in (
            changes | {self._in_cluster.add_namespace: size, self._in_cluster.edit_grant: size}
        ).items():
            for _ in range(times):
                change()

    def change(self):
        while self.log.random.choices(list(self._weights), self._weights.values())[0]() is False:
            pass

    def mark(self):
        """Ends a round with changes whose effects show that the bridge has seen all that came before.

        Each source in use gets a UserAccess of its own, so that a change in it shows even if no grant is affected.
        The marker's binding needs the newest namespace, the newest UserAccess and the newest admin event.
        """
        wanted = {}
        for who in (spec["user"] for name, spec in self.log.state.specs.items() if name.startswith("grant")):
            tree = who.get("includeSubgroups", False)
            for path in who.get("keycloakGroups", ()):
                name = ("tree" if tree else "group") + path.replace("/", ".")
                wanted[name] = {"keycloakGroups": [path], "includeSubgroups": tree}
            for role in (*who.get("keycloakRealmRoles", ()), *who.get("requiredRealmRoles", ())):
                wanted[f"role.{role}"] = {"keycloakRealmRoles": [role]}
            if subject := who.get("keycloakSubject"):
                wanted[f"user.{subject}"] = {"keycloakSubject": subject}
        present = {name.removeprefix("witness-") for name in self.log.state.specs if name.startswith("witness-")}
        for name in sorted(present - wanted.keys()):
            self._in_cluster.grant(f"witness-{name}", None)
        for name in sorted(wanted.keys() - present):
            self._in_cluster.grant(
                f"witness-{name}", {"user": wanted[name], "clusterRoleRef": "soak-red", "namespaces": [WITNESS]}
            )
        self._marks += 1
        turn, mark = self._marks % 2, str(self._marks)
        self._in_cluster.label(WITNESS, {"mark": mark})
        spec = {"user": {"keycloakGroups": ["/marker"]}, "scopes": [{"key": "mark", "value": mark}]}
        self._in_cluster.grant("marker", spec | {"clusterRoleRef": list(ROLES)[turn]})
        self._in_realm.membership(self.markers[1 - turn], MARKERS[1 - turn], self._marker_group, False)
        self._in_realm.membership(self.markers[turn], MARKERS[turn], self._marker_group, True)
