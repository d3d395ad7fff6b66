"""Checks that Keycloak is set to send webhooks and, given a replica's address, that they arrive."""

from urllib.parse import quote

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from bridge.doctor.finding import Finding
from bridge.keycloak.api import Api, Row
from bridge.keycloak.errors import Unreadable
from bridge.keycloak.setup import LISTENER
from bridge.keycloak.tokens import DEADLINE_SECONDS, Connection
from bridge.tls import client_context
from bridge.web.webhooks import PATH

_SET_UP = "Run rbac-bridge setup-keycloak with --webhook-url and --secrets-dir, and put both files into the Secret."


async def check_webhook(api: Api, connection: Connection, has_secret: bool | None, bridge_url: str | None) -> Finding:
    """`has_secret` is None if the bridge's Secret could not be read."""
    hooks = [hook for hook in await _registered(api, connection) if hook["url"].rstrip("/").endswith(PATH)]
    if not hooks and not has_secret:
        return Finding("skipped", "none is set up; it is optional")
    if hooks and has_secret is False:
        return Finding("failed", "Keycloak sends webhooks, but the bridge's Secret has no webhook-secret", _SET_UP)
    if hooks and LISTENER not in (await api.one("/events/config")).get("eventsListeners", ()):
        return Finding("failed", f"the realm's event listeners lack {LISTENER}", _SET_UP)
    if hooks and not any(hook.get("enabled") and "*" in hook.get("eventTypes", ()) for hook in hooks):
        return Finding("failed", f"the webhook to {hooks[0]['url']} is disabled, or leaves out events", _SET_UP)
    if bridge_url:
        return await _check_arrival(bridge_url)
    if not hooks:
        detail = "the bridge has a webhook-secret, but the keycloak-events extension sends it nothing"
        return Finding("warning", detail, f"{_SET_UP} For another sender, check with --bridge-url.")
    return Finding("ok", f"Keycloak sends events to {hooks[0]['url']}; --bridge-url shows whether they arrive")


async def _registered(api: Api, connection: Connection) -> list[Row]:
    url = f"{connection.url}/realms/{quote(connection.realm, safe='')}/webhooks"
    tls = client_context(connection.ca_file)
    headers = {"Authorization": (await api.tokens.get()).header}
    try:
        async with _session() as session, session.get(url, ssl=tls, headers=headers, allow_redirects=False) as answer:
            if answer.status == 404:
                return []
            answer.raise_for_status()
            return list(await answer.json())
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise Unreadable(f"cannot list the webhooks at {url}") from error


async def _check_arrival(bridge_url: str) -> Finding:
    try:
        async with _session() as session, session.get(f"{bridge_url.rstrip('/')}/metrics") as answer:
            answer.raise_for_status()
            samples = [s for family in text_string_to_metric_families(await answer.text()) for s in family.samples]
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return Finding("unknown", f"there are no metrics at {bridge_url}", "Use kubectl port-forward to a replica.")

    def seen(name: str, **labels: str) -> bool:
        return any(each.name == name and labels.items() <= each.labels.items() and each.value for each in samples)

    if seen("rbac_bridge_trigger_working", trigger="webhook"):
        return Finding("ok", "webhooks arrive")
    if seen("rbac_bridge_webhooks_total", outcome="unauthorized"):
        return Finding("failed", "webhooks arrive with the wrong secret", _SET_UP)
    fix = "Change a user in Keycloak and try again, on each replica. Then check the address and the NetworkPolicy."
    return Finding("warning", "no webhook has reached this replica since it started", fix)


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(DEADLINE_SECONDS), trust_env=True)
