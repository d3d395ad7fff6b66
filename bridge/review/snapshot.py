"""The file that lets `plan` run without credentials."""

from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, model_validator

from bridge.access.binding import is_reserved
from bridge.access.useraccess import LAST_APPLIED
from bridge.review.census import Census
from bridge.review.inventory import Inventory, Json
from bridge.review.overlay import last_applied_keys

_KEPT = ("name", "namespace", "uid", "generation", "labels", "ownerReferences", "deletionTimestamp")


class Snapshot(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["rbac-bridge snapshot"]
    version: Literal[1]
    time: Annotated[float, Field(ge=0)]
    settings: dict[str, Any]
    cluster: Inventory
    keycloak: Census

    @model_validator(mode="after")
    def _is_whole(self) -> "Snapshot":
        census = self.keycloak
        try:
            _ = self.cluster.bound, self.cluster.index
            for members in (*census.groups.values(), *(holders.users for holders in census.roles.values())):
                _ = [census.accounts[user] for user in members]
        except (KeyError, TypeError) as error:
            raise ValueError(f"it lacks {error}") from None
        return self


def snapshot(settings: dict[str, Any], time: float, cluster: Inventory, census: Census) -> Snapshot:
    """Keeps only what planning reads. Other tools' annotations can hold anything."""

    def each(objects: dict[str, Json]) -> dict[str, Json]:
        return {name: _trimmed(raw) for name, raw in objects.items()}

    kept = Inventory(
        cluster.server,
        each(cluster.namespaces),
        each(cluster.cluster_roles),
        {name: raw | _trimmed(raw, applied=True) for name, raw in cluster.grants.items()},
        [_trimmed(raw, "roleRef") | {"subjects": _subjects(raw)} for raw in cluster.bindings],
    )
    return Snapshot.model_construct(
        kind="rbac-bridge snapshot", version=1, time=time, settings=settings, cluster=kept, keycloak=census
    )


def _trimmed(raw: Json, *fields: str, applied: bool = False) -> Json:
    metadata = {key: raw["metadata"][key] for key in _KEPT if key in raw["metadata"]}
    annotations = raw["metadata"].get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in annotations.items() if is_reserved(key)}
    if applied and LAST_APPLIED in annotations:
        metadata["annotations"][LAST_APPLIED] = annotations[LAST_APPLIED]
    elif keys := last_applied_keys(raw):
        metadata["annotations"][LAST_APPLIED] = orjson.dumps({"metadata": keys}).decode()
    return {"metadata": metadata} | {field: raw[field] for field in fields}


def _subjects(raw: Json) -> list[Json]:
    return [{key: value for key, value in each.items() if key != "apiGroup"} for each in raw.get("subjects") or ()]
