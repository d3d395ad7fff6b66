"""Reads a UserAccess object. An invalid one is still a UserAccess: it grants nothing and says why."""

import difflib
import typing
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bridge.access.model import WHERE_WHEN_NULL
from bridge.access.report import Status
from bridge.access.spec import WHERE_ADVICE, Spec

INSTANCE_LABEL = "access.openova.io/instance"
TIER_LABEL = "catalyst.openova.io/tier"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")


class Mistake(NamedTuple):
    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:64]}" for step in self.path)
        return f"{path.removeprefix('.')}: {self.message}"


@dataclass(frozen=True, slots=True)
class UserAccess:
    name: str
    uid: str
    version: int
    generation: int
    instance: str
    tier_label: str | None
    deleting: bool
    spec: Spec | None
    mistakes: tuple[Mistake, ...]
    status_json: bytes

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> "UserAccess":
        metadata = raw["metadata"]
        labels = metadata.get("labels") or {}
        spec, mistakes = _check(raw)
        return cls(
            name=metadata["name"],
            uid=metadata.get("uid", ""),
            version=int(metadata.get("resourceVersion", 0)),
            generation=metadata.get("generation", 0),
            instance=labels.get(INSTANCE_LABEL) or "default",
            tier_label=labels.get(TIER_LABEL) or None,
            deleting=bool(metadata.get("deletionTimestamp")),
            spec=spec,
            mistakes=mistakes,
            # The copy drops the spare room that orjson leaves in its buffer.
            status_json=bytes(memoryview(orjson.dumps(raw.get("status") or {}))),
        )

    @property
    def status(self) -> Status:
        try:
            return Status.model_validate_json(self.status_json)
        except ValidationError:
            return Status()


def _check(raw: dict[str, Any]) -> tuple[Spec | None, tuple[Mistake, ...]]:
    stray = tuple(
        Mistake((str(key),), "unknown field; it may belong under spec") for key in raw if key not in _TOP_LEVEL
    )
    try:
        spec = Spec.model_validate(raw.get("spec") or {})
    except ValidationError as error:
        return None, stray + tuple(map(_mistake, error.errors(include_url=False)[:20]))
    mistakes = stray + _lost_where(raw, spec)
    return (None if mistakes else spec), mistakes


def _lost_where(raw: dict[str, Any], spec: Spec) -> tuple[Mistake, ...]:
    """`kubectl apply` drops a bare `scopes:`, and an older CRD a `namespaces`. Only this annotation still has them."""
    if not spec.tier_role_ref or spec.has_where:
        return ()
    try:
        applied = orjson.loads(raw["metadata"]["annotations"][LAST_APPLIED])["spec"].keys()
    except (KeyError, TypeError, AttributeError, ValueError):
        return ()
    message = (
        f"was last applied empty or has been dropped since, which would make the tier cluster-wide: {WHERE_ADVICE}"
    )
    return tuple(Mistake(("spec", key), message) for key in WHERE_WHEN_NULL if key in applied)


def _mistake(error: ErrorDetails) -> Mistake:
    path = error["loc"]
    message = error["msg"].removeprefix("Value error, ").replace("Tuple", "List").replace("tuple", "list")
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(path[-1]), _fields_at(path[:-1]), n=1)
        message = f"unknown field; did you mean {near[0]}?" if near else "unknown field"
    elif error["type"] == "model_type":
        message = "Input should be a mapping"
    return Mistake(("spec", *path), message)


def _fields_at(path: tuple[str | int, ...]) -> list[str]:
    model: type[BaseModel] = Spec
    for step in path:
        if isinstance(step, str):
            model = _model_in(next(f.annotation for f in model.model_fields.values() if f.alias == step))
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel]:
    return _model_in(inner[0]) if (inner := typing.get_args(annotation)) else typing.cast(type[BaseModel], annotation)
