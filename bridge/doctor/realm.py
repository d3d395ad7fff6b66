"""Checks the realm through the bridge's own client."""

from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from jwcrypto.common import base64url_decode

from bridge.access.role import ClusterRole
from bridge.access.site import Claim
from bridge.doctor.finding import Finding
from bridge.keycloak.api import Api, Row
from bridge.keycloak.errors import Gone, Unreadable
from bridge.keycloak.realm import PROVIDERS, Federation, read_realm
from bridge.keycloak.setup import ROLES

RUN_SETUP = "Run rbac-bridge setup-keycloak."


def claims_of(authorization: str | None) -> dict[str, Any]:
    """What a bearer token says of itself, unverified. Empty if it is no JWT."""
    try:
        claims = orjson.loads(base64url_decode((authorization or "").split(".")[1]))
    except (ValueError, IndexError):
        return {}
    return claims if isinstance(claims, dict) else {}


async def check_login(api: Api, url: str) -> Finding:
    try:
        await api.tokens.get()
    except Unreadable as error:
        fix = (
            "If Keycloak is up, check keycloak.* in the chart's values, and the Secret, which setup-keycloak gives "
            "again. If only the cluster can reach that address, give --keycloak-url."
        )
        return Finding("failed", str(error), fix)
    return Finding("ok", f"the client can log in to the realm {api.realm} at {url}")


async def check_client(api: Api, claim: Claim) -> Finding:
    # Keycloak can leave the roles out of a token and still honour them, so each is tried.
    token = await api.tokens.get()
    reads: dict[str, Callable[[], Awaitable[object]]] = {
        "view-users": lambda: api.rows("/users/{}/groups", token.account_id),
        "view-realm": lambda: api.rows("/components", type=PROVIDERS),
        "view-clients": lambda: api.rows("/clients-initial-access"),
        "view-events": lambda: api.one("/events/config"),
    }
    missing = []
    for role in ROLES if token.account_id else ():
        try:
            await reads[role]()
        except Unreadable as error:
            if "HTTP 403" not in str(error):
                raise
            missing.append(role)
    if missing:
        return Finding("failed", f"the client lacks {', '.join(missing)}", RUN_SETUP)
    try:
        await Federation(api).check(await read_realm(api, claim))
    except Unreadable as error:
        return Finding("failed", str(error), "Until Keycloak is put right, the bridge adds and removes nobody.")
    held = claims_of(token.header).get("resource_access", {}).get("realm-management", {}).get("roles", ())
    if extra := sorted(role for role in held if not role.startswith(("view-", "query-"))):
        fix = "Take these roles from its service account. The bridge only reads."
        return Finding("warning", f"the client also has {', '.join(extra)}", fix)
    if cached := [
        row.get("name", "") for row in await api.rows("/components", type=PROVIDERS) if _caches_for_ever(row)
    ]:
        fix = "In its settings, set the cache policy to MAX_LIFESPAN, with the longest delay that you can accept."
        return Finding("warning", f"Keycloak may never notice that a user has left the directory {cached[0]}", fix)
    return Finding("ok", "the client can read users, groups, roles and events")


def _caches_for_ever(provider: Row) -> bool:
    config: dict[str, list[str]] = provider.get("config", {})
    return config.get("enabled") != ["false"] and config.get("cachePolicy", ["DEFAULT"]) == ["DEFAULT"]


async def check_events(api: Api, polling: bool) -> Finding:
    late = "so without a webhook a revocation waits for the next resync"
    if not polling:
        return Finding("warning", f"polling is off, {late}", "Set eventPollSeconds to 1.")
    if not (await api.one("/events/config")).get("adminEventsEnabled"):
        return Finding("failed", f"admin events are not saved, {late}", RUN_SETUP)
    try:
        await api.rows("/admin-events", need="time", max="1")
    except Unreadable as error:
        fix = "With the keycloak-events extension, build Keycloak with --spi-events-store--provider=jpa."
        return Finding("failed", f"{error}, {late}", fix)
    return Finding("ok", "admin events are saved, and can be polled")


async def check_required_roles(api: Api, roles: list[ClusterRole]) -> Finding:
    required = sorted({role.required_realm_role for role in roles if role.required_realm_role})
    if not required:
        return Finding("skipped", "no ClusterRole requires a realm role")
    missing = []
    for name in required:
        try:
            await api.one("/roles/{}", name)
        except Gone:
            missing.append(name)
    if missing:
        fix = "Create them in Keycloak. Until then, the ClusterRoles that require them go to nobody."
        return Finding("failed", f"the realm lacks the roles {', '.join(missing)}", fix)
    return Finding("ok", "every realm role that a ClusterRole requires exists")
