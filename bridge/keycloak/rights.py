"""Checks that the client is shown everything. With too few rights, Keycloak answers some lists with 200 and a part."""

from bridge.access.site import Claim
from bridge.keycloak.api import RIGHTS, Api, Row
from bridge.keycloak.errors import Unreachable


def management_client(realm: str) -> str:
    """The client that owns the roles which administer this realm."""
    return "master-realm" if realm == "master" else "realm-management"


async def check_users_are_visible(api: Api, claim: Claim) -> Row:
    # Reading any one user is refused without view-users, whereas a search just finds nobody.
    own = await api.one("/users/{}", await _account_id(api))
    if claim == "email":
        attributes = (await api.one("/users/profile")).get("attributes", ())
        rights: Row = next((a.get("permissions", {}) for a in attributes if a.get("name") == "email"), {})
        if "admin" not in (*rights.get("view", ()), *rights.get("edit", ())):
            raise Unreachable("the realm's user profile hides email from administrators; let admin view it")
    return own


async def check_nothing_is_filtered(api: Api) -> None:
    """For a realm with fine-grained admin permissions, where no refusal is certain and only the roles prove it."""
    held: set[str] = set()
    for client in await api.rows("/clients", clientId=management_client(api.realm)):
        roles = "/users/{}/role-mappings/clients/{}/composite"
        held |= {row["name"] for row in await api.rows(roles, await _account_id(api), client["id"], need="name")}
    if any(held.isdisjoint([f"view-{kind}", f"manage-{kind}"]) for kind in ("users", "clients")):
        raise Unreachable(
            f"the client's service account needs realm-management's {RIGHTS}; "
            "fine-grained admin permissions cannot replace them, as they may hide people"
        )


async def _account_id(api: Api) -> str:
    if not (account_id := (await api.tokens.get()).account_id):
        raise Unreachable("the client's tokens have no sub claim; give it the client scope `basic`")
    return account_id
