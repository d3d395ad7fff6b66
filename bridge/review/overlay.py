"""The cluster as it would be once some manifests were applied."""

from dataclasses import replace

import orjson

from bridge.access import crd
from bridge.access.useraccess import LAST_APPLIED
from bridge.review.inventory import Inventory, Json
from bridge.review.manifests import Manifest, Manifests


def applied(cluster: Inventory, head: Manifests, base: Manifests | None) -> Inventory:
    """What `base` has and `head` lacks is deleted, be it an object, a label or an annotation."""

    def overlay(kind: str, live: dict[str, Json]) -> dict[str, Json]:
        new, old = head.of_kind(kind), base.of_kind(kind) if base else {}
        kept = {name: raw for name, raw in live.items() if name not in old}
        return kept | {name: _merged(live.get(name, {}), each.body, old.get(name)) for name, each in new.items()}

    return replace(
        cluster,
        grants=overlay(crd.KIND, cluster.grants),
        namespaces=overlay("Namespace", cluster.namespaces),
        cluster_roles=overlay("ClusterRole", cluster.cluster_roles),
    )


def _merged(live: Json, body: Json, earlier: Manifest | None) -> Json:
    metadata = live.get("metadata", {}) | {"name": body["metadata"]["name"]}
    previous = earlier.body["metadata"] if earlier else last_applied_keys(live)
    for key in ("labels", "annotations"):
        dropped = {LAST_APPLIED, *(previous.get(key) or ())}
        metadata[key] = {k: v for k, v in (metadata.get(key) or {}).items() if k not in dropped} | body["metadata"][key]
    if body.get("kind") == "Namespace":
        metadata["labels"]["kubernetes.io/metadata.name"] = metadata["name"]
    return body | {"metadata": metadata, "status": live.get("status", {})}


def last_applied_keys(live: Json) -> Json:
    """`kubectl apply` removes the labels that it set last time and that the file no longer has."""
    try:
        metadata = orjson.loads(live["metadata"]["annotations"][LAST_APPLIED])["metadata"]
        return {key: dict.fromkeys(metadata.get(key) or (), "") for key in ("labels", "annotations")}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
