"""A RoleBinding or ClusterRoleBinding, cut down to what the bridge compares, and its way back to JSON."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from bridge.access import names
from bridge.access.crd import API_VERSION, KIND

CLUSTER = ""
"""The namespace of a ClusterRoleBinding."""

GRANT_LABEL = "access.openova.io/useraccess"
MANAGED_BY = "app.kubernetes.io/managed-by"
OPENOVA_MANAGED_BY = "openova.io/managed-by"
WHO = "access.openova.io/who"
ORPHAN = "access.openova.io/orphan"
# These list the keys that came from bindingMetadata, so that they can be told from other tools' and taken off again.
OWN_LABELS = "access.openova.io/labels"
OWN_ANNOTATIONS = "access.openova.io/annotations"

_RBAC = "rbac.authorization.k8s.io"
_T = TypeVar("_T")
Pairs = frozenset[tuple[str, str]]
# By hash, since a key would keep its set alive after the last binding with it has changed.
_copies: WeakValueDictionary[int, frozenset[Any]] = WeakValueDictionary()


def is_reserved(key: str) -> bool:
    return key.startswith(("access.openova.io/", "catalyst.openova.io/")) or key in (MANAGED_BY, OPENOVA_MANAGED_BY)


class Marks(NamedTuple):
    """The metadata that the bridge keeps on a binding."""

    labels: Pairs
    annotations: Pairs
    owner: str
    """The owning UserAccess's UID; empty for no ownerReference, `?` for any but the right one."""

    def annotation(self, key: str) -> str | None:
        return next((value for name, value in self.annotations if name == key), None)

    def annotated(self, key: str, value: str | None) -> "Marks":
        others = frozenset(pair for pair in self.annotations if pair[0] != key)
        return self._replace(annotations=others if value is None else others | {(key, value)})


@dataclass(frozen=True, slots=True)
class Binding:
    namespace: str
    name: str
    grant: str
    role: str
    subjects: frozenset[str]
    marks: Marks
    stem: str = ""
    origin: Literal["bridge", "openova", "handed"] = "bridge"
    uid: str = ""
    version: int = 0
    terminating: bool = False
    shared: bool = False
    """It carries another tool's labels, annotations or finalizers, which a write must leave in place."""

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name

    @property
    def is_genuine(self) -> bool:
        """It has a name of ours and the role in that name. Nothing is owed to the subjects of any other."""
        return self.origin == "bridge" and names.role_in(self.stem) == self.role


def parse(raw: dict[str, Any], instance: str) -> Binding | None:
    """None for a binding that is neither this instance's nor handed to a UserAccess."""
    metadata = raw["metadata"]
    labels = metadata.get("labels") or {}
    name = names.parse(metadata["name"])
    if (name.instance != instance) if name else (GRANT_LABEL not in labels):
        return None
    annotations = metadata.get("annotations") or {}
    owners = metadata.get("ownerReferences") or []
    origin: Literal["bridge", "openova", "handed"] = "bridge" if name else "handed"
    grant = name.grant if name else labels[GRANT_LABEL]
    if not name and labels.get(OPENOVA_MANAGED_BY) == "useraccess-controller":
        origin = "openova" if any(_is_owner(owner, grant) for owner in owners) else origin
    marks = Marks(
        _own(labels, annotations.get(OWN_LABELS, "")),
        _own(annotations, annotations.get(OWN_ANNOTATIONS, "")),
        "" if not owners else sys.intern(owners[0]["uid"]) if owners == [_owner(grant, owners[0]["uid"])] else "?",
    )
    foreign = len(labels) + len(annotations) - len(marks.labels) - len(marks.annotations)
    return Binding(
        namespace=sys.intern(metadata.get("namespace", CLUSTER)),
        name=sys.intern(metadata["name"]),
        grant=sys.intern(grant),
        role=sys.intern(role_of(raw)),
        subjects=_one_copy(subjects_of(raw)),
        marks=marks,
        stem=sys.intern(name.stem) if name else "",
        origin=origin,
        uid=metadata.get("uid", ""),
        version=int(metadata.get("resourceVersion", 0)),
        terminating="deletionTimestamp" in metadata,
        shared=bool(foreign or metadata.get("finalizers")),
    )


def role_of(raw: dict[str, Any]) -> str:
    """A ClusterRole's name, or `Role/<name>`."""
    role: str = raw["roleRef"]["name"]
    return role if raw["roleRef"]["kind"] == "ClusterRole" else f"Role/{role}"


def subjects_of(raw: dict[str, Any]) -> frozenset[str]:
    # Made from a set, a frozenset gets a table that just fits. From a list it gets up to twice the memory.
    return frozenset(
        {
            sys.intern(f"{s['kind']}:{s['name']}")
            if s["kind"] != "ServiceAccount"
            else f"ServiceAccount:{s.get('namespace') or raw['metadata'].get('namespace')}/{s['name']}"
            for s in raw.get("subjects") or ()
        }
    )


def manifest(binding: Binding) -> dict[str, Any]:
    """The whole object, for a create or an update."""
    metadata = _metadata(binding)
    metadata["name"] = binding.name
    if binding.uid:
        # This drops the record of who set which field. Keeping it is a quarter of the server's work on an update.
        metadata["managedFields"] = [{}]
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "RoleBinding" if binding.namespace else "ClusterRoleBinding",
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": binding.role},
        "subjects": _subjects(binding.subjects),
    }


def merge_patch(before: Binding, after: Binding) -> dict[str, Any]:
    """An update that leaves other tools' metadata as it is."""
    metadata = {"uid": before.uid, "resourceVersion": str(before.version)}
    if after.marks != before.marks:
        whole = _metadata(after)
        whole["labels"] = {key: None for key, _ in before.marks.labels} | whole["labels"]
        whole["annotations"] = {key: None for key, _ in before.marks.annotations} | whole["annotations"]
        metadata |= whole
    return {"metadata": metadata, "subjects": _subjects(after.subjects)}


def _metadata(binding: Binding) -> dict[str, Any]:
    marks = binding.marks
    metadata: dict[str, Any] = {
        "labels": dict(marks.labels),
        "annotations": dict(marks.annotations),
        "ownerReferences": [_owner(binding.grant, marks.owner)] if marks.owner else [],
    }
    if binding.uid:
        metadata |= {"uid": binding.uid, "resourceVersion": str(binding.version)}
    return metadata


@functools.lru_cache(maxsize=32)
def _subjects(subjects: frozenset[str]) -> list[dict[str, str]]:
    """Cached, because one change writes the same list to every namespace."""
    return [{"kind": kind, "name": name} for kind, _, name in (s.partition(":") for s in sorted(subjects))]


def _owner(grant: str, uid: str) -> dict[str, Any]:
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "name": grant,
        "uid": uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def _is_owner(reference: dict[str, Any], grant: str) -> bool:
    return (reference["apiVersion"], reference["kind"], names.label_value(reference["name"])) == (
        API_VERSION,
        KIND,
        grant,
    )


def _own(metadata: Mapping[str, str], listed: str) -> Pairs:
    extra = listed.split(",")
    return _one_copy(frozenset([pair for pair in metadata.items() if is_reserved(pair[0]) or pair[0] in extra]))


def _one_copy(value: frozenset[_T]) -> frozenset[_T]:
    """A grant's bindings have the same subjects and marks in every namespace, so they share one copy in memory."""
    held = _copies.setdefault(hash(value), value)
    return held if held == value else value
