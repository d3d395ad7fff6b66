"""A realm that is set up for the bridge and for kubectl, with short calls for what an administrator does in it.

Users and roles go by name. A group goes by its path ("/a/b"), or by a tuple of names (("a/b",)) when one holds a slash.
"""

import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.stack.keycloak import DAY

KUBECTL_CLIENT = "kubernetes"
BRIDGE_CLIENT = "rbac-bridge"
BRIDGE_RIGHTS = ("view-users", "view-realm", "view-clients", "view-events")
PASSWORD = "password"


class Realm:
    client_id = BRIDGE_CLIENT

    def __init__(self, keycloak, name):
        self.keycloak, self.name = keycloak, name
        self.issuer = f"{keycloak.url}/realms/{name}"
        self.user_ids, self.group_ids = {}, {}  # Known ids, by name and by tuple of names.

    def create(self, *, for_bridge=True, **settings):
        """`settings` are fields of Keycloak's realm representation; `users` and `clients` are added to ours."""
        representation = _representation(self.name)
        for key, value in [*(_for_bridge() if for_bridge else {}).items(), *settings.items()]:
            representation[key] = representation.get(key, []) + value if key in ("users", "clients") else value
        self.keycloak.admin("POST", "/admin/realms", representation)
        return self

    def delete(self):
        self.admin("DELETE", "")

    def admin(self, method, path, body=None, **params):
        """Any call under /admin/realms/<name>. Returns its JSON, the id of what it created, or None."""
        response = self.keycloak.admin(method, f"/admin/realms/{self.name}{path}", body, **params)
        if "Location" in response.headers:
            return response.headers["Location"].rsplit("/", 1)[1]
        return response.json() if response.content else None

    # Users

    def user(self, name, *, groups=(), roles=(), **fields):
        """Creates a user, and any group or role that is missing. Returns the user's id."""
        self.user_ids[name] = self.admin("POST", "/users", _user(name) | fields)
        for group in groups:
            self.join(name, group)
        for role in roles:
            self.give(role, user=name)
        return self.user_ids[name]

    def import_users(self, users):
        """Loads many users fast, from {name: [group path, ...]}. Creates the groups that are missing."""
        for path in {path for paths in users.values() for path in paths}:
            self.group(path)
        rows = [_user(name) | {"groups": list(paths)} for name, paths in users.items()]
        # Keycloak slows down with the size of a transaction, so small batches load fastest.
        batches = ({"ifResourceExists": "FAIL", "users": rows[at : at + 20]} for at in range(0, len(rows), 20))
        with ThreadPoolExecutor(3) as pool:
            for answer in pool.map(lambda batch: self.admin("POST", "/partialImport", batch), batches):
                self.user_ids |= {row["resourceName"]: row["id"] for row in answer["results"]}

    def user_id(self, name):
        if name not in self.user_ids:
            (found,) = self.admin("GET", "/users", username=name, exact=True)
            self.user_ids[name] = found["id"]
        return self.user_ids[name]

    def update_user(self, name, **fields):
        path = f"/users/{self.user_id(name)}"
        self.admin("PUT", path, self.admin("GET", path) | fields)
        self.user_ids[fields.get("username", name)] = self.user_ids.pop(name)

    def disable(self, name):
        self.update_user(name, enabled=False)

    def enable(self, name):
        self.update_user(name, enabled=True)

    def delete_user(self, name):
        self.admin("DELETE", f"/users/{self.user_id(name)}")
        del self.user_ids[name]

    def login(self, name):
        """A token for the API server. Sets the user's password to PASSWORD first."""
        self.admin("PUT", f"/users/{self.user_id(name)}/reset-password", {"type": "password", "value": PASSWORD})
        form = {"grant_type": "password", "client_id": KUBECTL_CLIENT, "username": name, "password": PASSWORD}
        return self.keycloak.token(self.name, scope="openid", **form)

    # Groups

    def group(self, path):
        """The group's id. Creates it, and its ancestors, if they are missing."""
        names = _names(path)
        if names not in self.group_ids:
            siblings = f"/groups/{self.group(names[:-1])}/children" if names[:-1] else "/groups"
            found = self.admin("GET", siblings, search=names[-1], exact=True, max=-1, subGroupsCount=False)
            ids = [group["id"] for group in found if group["name"] == names[-1]]
            self.group_ids[names] = ids[0] if ids else self.admin("POST", siblings, {"name": names[-1]})
        return self.group_ids[names]

    def join(self, user, group):
        self.admin("PUT", f"/users/{self.user_id(user)}/groups/{self.group(group)}")

    def leave(self, user, group):
        self.admin("DELETE", f"/users/{self.user_id(user)}/groups/{self.group(group)}")

    def members(self, group):
        found = self.admin("GET", f"/groups/{self.group(group)}/members", max=-1, briefRepresentation=True)
        return {user["username"] for user in found}

    def rename_group(self, path, name):
        self.admin("PUT", f"/groups/{self.group(path)}", {"name": name})
        self._forget(path)

    def move_group(self, path, parent=None):
        siblings = f"/groups/{self.group(parent)}/children" if parent else "/groups"
        self.admin("POST", siblings, {"id": self.group(path), "name": _names(path)[-1]})
        self._forget(path)

    def delete_group(self, path):
        self.admin("DELETE", f"/groups/{self.group(path)}")
        self._forget(path)

    def _forget(self, path):
        gone = _names(path)
        self.group_ids = {names: id_ for names, id_ in self.group_ids.items() if names[: len(gone)] != gone}

    # Roles: a realm role is a name, a client role a pair (client, name).

    def role(self, role, *, contains=()):
        """The role's representation. Creates it, and its client, if they are missing; `contains` adds composites."""
        roles, name = ("/roles", role) if isinstance(role, str) else (f"/clients/{self.client(role[0])}/roles", role[1])
        found = [each for each in self.admin("GET", roles, search=name) if each["name"] == name]
        if not found:
            self.admin("POST", roles, {"name": name})
            found = [self.admin("GET", f"{roles}/{quote(name, safe='')}")]
        if contains:
            self.admin("POST", f"/roles-by-id/{found[0]['id']}/composites", [self.role(each) for each in contains])
        return found[0]

    def give(self, role, *, user=None, group=None, composite=None):
        """Gives a role to one user, group or composite role."""
        self.admin("POST", self._mappings(role, user, group, composite), [self.role(role)])

    def take(self, role, *, user=None, group=None, composite=None):
        self.admin("DELETE", self._mappings(role, user, group, composite), [self.role(role)])

    def delete_role(self, role):
        self.admin("DELETE", f"/roles-by-id/{self.role(role)['id']}")

    def effective_roles(self, user):
        """Keycloak's own answer to which realm roles the user holds."""
        return {
            role["name"] for role in self.admin("GET", f"/users/{self.user_id(user)}/role-mappings/realm/composite")
        }

    def _mappings(self, role, user, group, composite):
        if composite:
            return f"/roles-by-id/{self.role(composite)['id']}/composites"
        holder = f"/users/{self.user_id(user)}" if user else f"/groups/{self.group(group)}"
        return f"{holder}/role-mappings/" + ("realm" if isinstance(role, str) else f"clients/{self.client(role[0])}")

    # Clients and webhooks

    def client(self, client_id):
        """The client's internal id. Creates it if it is missing."""
        found = self.admin("GET", "/clients", clientId=client_id)
        return found[0]["id"] if found else self.admin("POST", "/clients", {"clientId": client_id})

    @property
    def client_secret(self):
        return self.admin("GET", f"/clients/{self.client(self.client_id)}/client-secret")["value"]

    def client_token(self):
        credentials = {"client_id": self.client_id, "client_secret": self.client_secret}
        return self.keycloak.token(self.name, grant_type="client_credentials", **credentials)

    def rotate_client_secret(self):
        return self.admin("POST", f"/clients/{self.client(self.client_id)}/client-secret")["value"]

    def webhook(self, url, secret):
        """Has the extension send every event to `url`. Returns the webhook's id."""
        body = {"enabled": True, "url": url, "secret": secret, "eventTypes": ["*"]}
        return self.keycloak.admin("POST", f"/realms/{self.name}/webhooks", body).headers["Location"].rsplit("/", 1)[1]

    def delete_webhook(self, webhook_id):
        self.keycloak.admin("DELETE", f"/realms/{self.name}/webhooks/{webhook_id}")


def _names(path):
    return tuple(path.removeprefix("/").split("/")) if isinstance(path, str) else tuple(path)


def _user(name):
    # Keycloak lets nobody log in without a first name, a last name and an email.
    email = name if "@" in name else f"{quote(name, safe='')}@example.com"
    profile = {"firstName": "Example", "lastName": "User", "email": email, "emailVerified": True}
    return {"username": name, "enabled": True} | profile


def _representation(name):
    def mapper(kind, **config):
        config |= {"access.token.claim": "true", "id.token.claim": "true"}
        return {"name": kind, "protocol": "openid-connect", "protocolMapper": f"oidc-{kind}-mapper", "config": config}

    return {
        "realm": name,
        "enabled": True,
        "accessTokenLifespan": DAY,
        "editUsernameAllowed": True,
        "clients": [
            {
                "clientId": KUBECTL_CLIENT,
                "publicClient": True,
                "directAccessGrantsEnabled": True,
                "protocolMappers": [
                    mapper("audience", **{"included.client.audience": KUBECTL_CLIENT}),
                    mapper("group-membership", **{"claim.name": "groups", "full.path": "true"}),
                ],
            },
        ],
    }


def _for_bridge():
    return {
        "adminEventsEnabled": True,
        "eventsListeners": ["ext-event-webhook"],
        "clients": [
            {
                "clientId": BRIDGE_CLIENT,
                "secret": secrets.token_hex(16),
                "serviceAccountsEnabled": True,
                "standardFlowEnabled": False,
            },
        ],
        "users": [
            {
                "username": f"service-account-{BRIDGE_CLIENT}",
                "enabled": True,
                "serviceAccountClientId": BRIDGE_CLIENT,
                "clientRoles": {"realm-management": list(BRIDGE_RIGHTS)},
            }
        ],
    }
