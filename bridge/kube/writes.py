"""What the bridge writes: bindings, the UserAccess status and Events. Only a leader's writes go out."""

import time
from collections.abc import Callable

import orjson

from bridge.access import binding
from bridge.access.change import Change
from bridge.access.crd import API_VERSION, KIND
from bridge.access.prose import timestamp
from bridge.access.report import Status
from bridge.access.spec import ServiceAccountRef
from bridge.access.status import MAX_MESSAGE
from bridge.access.useraccess import UserAccess
from bridge.kube.api import LONGEST_SECONDS, Api, ApiError, Json
from bridge.kube.cluster import Cluster
from bridge.kube.lease import Leadership
from bridge.kube.resources import EVENTS, USER_ACCESSES, Resource

_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_JSON_PATCH = {"Content-Type": "application/json-patch+json"}


class NotSent(Exception):
    """The write was no longer allowed when its turn came."""


def is_refusal(error: ApiError) -> bool:
    """True when the server will not take this write, although it is up and might take another."""
    return error.code in (400, 403, 413, 422) or (error.code == 500 and "webhook" in str(error))


def is_namespace_closed(error: ApiError) -> bool:
    causes = [cause.get("reason") for cause in error.details.get("causes", ())]
    return "NamespaceTerminating" in causes or (error.code == 404 and error.details.get("kind") == "namespaces")


class Writes:
    def __init__(self, api: Api, cluster: Cluster, leadership: Leadership) -> None:
        self._api = api
        self._cluster = cluster
        self._leadership = leadership

    async def apply(
        self, change: Change, account: ServiceAccountRef | None, wanted: Callable[[], bool], *, again: bool
    ) -> None:
        """Makes one change and puts the result into the cache. Updates and deletes fail if the binding has moved on.

        A revocation that is tried `again` waits as long as the server does, past the Lease too: it can give nothing.
        """
        before, after = change.binding, change.after
        cache = self._cluster.binding_cache(before.namespace)
        headers = {}
        if account and change.added:
            headers["Impersonate-User"] = f"system:serviceaccount:{account.namespace}:{account.name}"
        body: Json
        if after is None:
            method, body = "DELETE", {"preconditions": {"uid": before.uid, "resourceVersion": str(before.version)}}
        elif change.action == "create":
            method, body = "POST", binding.manifest(after)
        elif before.shared or before.terminating or before.marks.owner == "?":
            method, body, headers = "PATCH", binding.merge_patch(before, after), headers | _MERGE_PATCH
        else:
            method, body = "PUT", binding.manifest(after)
        name = "" if method == "POST" else before.name
        seconds = LONGEST_SECONDS if again and change.revokes and not change.added else None
        result = await self._send(
            method, cache.resource, before.namespace, name, body, headers, wanted=wanted, seconds=seconds
        )
        if after is None and not result["metadata"].get("finalizers"):
            cache.record_deleted(before.key, before.uid)
        else:
            cache.record(result)

    async def refresh(self, stale: binding.Binding) -> None:
        """Rereads a binding after a conflict, rather than waiting for a watch that may be slow."""
        await self._cluster.binding_cache(stale.namespace).refresh(stale.key, stale.uid)

    async def refresh_grant(self, name: str) -> None:
        if grant := self._cluster.grant(name):
            await self._cluster.grants.refresh(("", name), grant.uid)

    async def save_status(self, grant: UserAccess, status: Status) -> int:
        """Returns the object's new version. Fails with 409 if the object has changed since it was cached."""
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": str(grant.version)},
            {"op": "add", "path": "/status", "value": orjson.Fragment(status.to_json())},
        ]
        result = await self._send("PATCH", USER_ACCESSES, "", grant.name, patch, _JSON_PATCH, subresource="/status")
        self._cluster.grants.record(result)
        return int(result["metadata"]["resourceVersion"])

    async def announce(self, grant: UserAccess, reason: str, message: str, *, warning: bool) -> None:
        now = timestamp(time.time())
        event = {
            "metadata": {"name": f"{grant.name[:200].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": {"apiVersion": API_VERSION, "kind": KIND, "name": grant.name, "uid": grant.uid},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:MAX_MESSAGE],
            "source": {"component": "keycloak-rbac-bridge"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        # Events about a cluster-scoped object live in the default namespace.
        await self._send("POST", EVENTS, "default", "", event, {})

    async def _send(
        self,
        method: str,
        resource: Resource,
        namespace: str,
        name: str,
        body: object,
        headers: dict[str, str],
        *,
        subresource: str = "",
        wanted: Callable[[], bool] = lambda: True,
        seconds: float | None = None,
    ) -> Json:
        stopped = False

        def guard() -> None:
            nonlocal stopped
            if stopped := not (self._leadership.leading and wanted()):
                raise NotSent

        guard()
        try:
            return await self._api.request(
                method,
                resource,
                namespace,
                name,
                body,
                subresource=subresource,
                headers=headers,
                seconds=seconds or self._leadership.write_seconds,
                guard=guard,
            )
        except ApiError as error:
            # aiohttp reports whatever a body raises as a broken connection.
            raise (NotSent() if stopped else error) from None
