"""Random changes in Keycloak, and the same ones in the model. Each returns False if it cannot be made now."""

from tests.soak.judge import STRUCTURE
from tests.soak.model import TOP, closure

GROUP_NAMES = ("a", "b", "c")
REALM_ROLES = ("sre", "on-call", "audit", "lead")
CLIENT_ROLE = ("tools", "bundle")


class InRealm:
    def __init__(self, realm, log, size):
        self._realm, self._log, self._size = realm, log, size
        self.users, self.groups = {}, {}
        self._roles = {role: realm.role(role) for role in (*REALM_ROLES, CLIENT_ROLE)}
        self._tools = realm.client(CLIENT_ROLE[0])

    # Users

    def add_user(self):
        if len(self.users) >= 5 * self._size:
            return False
        name, group = f"user-{next(self._log.numbers)}", self._log.pick(self.groups)
        user = self._realm.admin("POST", "/users", {"username": name, "enabled": True, "groups": [self.path(group)]})
        self.users[user] = name
        facts = {("name", user, name), ("enabled", TOP, user), ("member", group, user)}
        return self.keycloak(f"add {name} in {self.path(group)}", ("user", name), facts)

    def delete_user(self):
        if len(self.users) <= 3 * self._size:
            return False
        user = self._log.pick(self.users)
        name = self.users.pop(user)
        self._realm.admin("DELETE", f"/users/{user}")
        return self.keycloak(f"delete {name}", ("user", name), gone={f for f in self._log.state.facts if user in f})

    def switch_user(self):
        disabled = [user for user in self.users if ("enabled", TOP, user) not in self._log.state.facts]
        enable = len(disabled) > self._size // 3
        user = self._log.pick(disabled if enable else [user for user in self.users if user not in disabled])
        self._realm.admin("PUT", f"/users/{user}", {"enabled": enable})
        name = self.users[user]
        return self._set(f"enable {name}", ("user", name), ("enabled", TOP, user), enable)

    def rename_user(self):
        user, new = self._log.pick(self.users), f"user-{next(self._log.numbers)}"
        old, self.users[user] = self.users[user], new
        self._realm.admin("PUT", f"/users/{user}", {"username": new})
        facts = self._log.state.facts - {("name", user, old)} | {("name", user, new)}
        return self._log.step(f"rename {old} to {new}", [("user", old), ("user", new)], facts=facts)

    def join(self):
        user, group = self._log.pick(self.users), self._log.pick(self.groups)
        if ("member", group, user) in self._log.state.facts:
            return False
        return self.membership(user, self.users[user], group, True)

    def leave(self):
        user = self._log.pick(self.users)
        groups = [group for group in self.groups if ("member", group, user) in self._log.state.facts]
        return bool(groups) and self.membership(user, self.users[user], self._log.pick(groups), False)

    def membership(self, user, name, group, member):
        self._realm.admin("PUT" if member else "DELETE", f"/users/{user}/groups/{group}")
        path = self.path(group) if group in self.groups else "/marker"
        return self._set(f"{name} in {path}", ("user", name), ("member", group, user), member)

    # Roles

    def map_user_role(self):
        user = self._log.pick(self.users)
        return self._map(user, f"/users/{user}", self.users[user], ("user", self.users[user]))

    def map_group_role(self):
        group = self._log.pick(self.groups)
        return self._map(group, f"/groups/{group}", self.path(group), STRUCTURE)

    def map_composite(self):
        outer = self._log.pick(self._roles)
        return self._map(outer, f"/roles-by-id/{self._roles[outer]['id']}/composites", outer, STRUCTURE)

    def _map(self, holder, path, name, touches):
        held = [role for role in self._roles if ("holds", role, holder) in self._log.state.facts]
        role = self._log.pick(held if held and self._log.random.random() < 0.7 else self._roles)
        if role == holder:
            return False
        if holder not in self._roles:
            path += f"/role-mappings/clients/{self._tools}" if role == CLIENT_ROLE else "/role-mappings/realm"
        self._realm.admin("DELETE" if role in held else "POST", path, [self._roles[role]])
        return self._set(f"{name} holds {role}", touches, ("holds", role, holder), role not in held)

    # Groups, each kept as (parent, name)

    def add_group(self):
        if len(self.groups) >= 14 or not (spot := self._free_spot()):
            return False
        group = self._realm.admin("POST", _children(spot[0]), {"name": spot[1]})
        self.groups[group] = spot
        return self.keycloak(f"add {self.path(group)}", STRUCTURE, {("child", spot[0], (spot[1], group))})

    def place_group(self):
        """Moves a group, or renames it."""
        group, spot = self._log.pick(self.groups), self._free_spot()
        (parent, name), was = self.groups[group], self.path(group)
        if not spot or spot[0] in self._tree(group):
            return False
        if spot[0] == parent:
            self._realm.admin("PUT", f"/groups/{group}", {"name": spot[1]})
        elif spot[1] == name:
            self._realm.admin("POST", _children(spot[0]), {"id": group, "name": name})
        else:
            return False
        self.groups[group] = spot
        new, old = ("child", spot[0], (spot[1], group)), ("child", parent, (name, group))
        return self.keycloak(f"move {was} to {self.path(group)}", STRUCTURE, {new}, {old})

    def delete_group(self):
        group = self._log.pick(self.groups)
        tree, path = self._tree(group), self.path(group)
        if len(self.groups) - len(tree) < 6:
            return False
        self._realm.admin("DELETE", f"/groups/{group}")
        gone = {fact for fact in self._log.state.facts if tree & {*fact}}
        parent, name = self.groups[group]
        self.groups = {each: spot for each, spot in self.groups.items() if each not in tree}
        return self.keycloak(f"delete {path}", STRUCTURE, gone=gone | {("child", parent, (name, group))})

    def _free_spot(self):
        parent = self._log.pick([TOP, TOP, *(group for group in self.groups if self.path(group).count("/") < 3)])
        spot = parent, self._log.pick(GROUP_NAMES)
        return None if spot in self.groups.values() else spot

    def _tree(self, group):
        return closure({group}, lambda parent: {each for each, spot in self.groups.items() if spot[0] == parent})

    def path(self, group):
        return f"{self.path(self.groups[group][0])}/{self.groups[group][1]}" if group else ""

    def _set(self, text, touches, fact, true):
        return self.keycloak(f"{text}: {true}", touches, {fact} if true else (), () if true else {fact})

    def keycloak(self, text, touches, new=(), gone=()):
        return self._log.step(text, [touches], facts=self._log.state.facts.difference(gone).union(new))


def _children(parent):
    return f"/groups/{parent}/children" if parent else "/groups"
