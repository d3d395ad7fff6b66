"""Finds the objects that decide access in people's files, and the mistakes in them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from bridge.access import crd
from bridge.access.useraccess import LAST_APPLIED, Mistake, UserAccess
from bridge.review.documents import BadFile, Document, documents

Json = dict[str, Any]

_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
_SURROUNDINGS = (("v1", "Namespace"), ("rbac.authorization.k8s.io/v1", "ClusterRole"))
_METADATA = {
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "managedFields"),
    *("uid", "resourceVersion", "generation", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}


@dataclass(frozen=True, slots=True)
class Finding:
    file: str
    line: int
    name: str
    field: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.file and f"{self.file}:{self.line}", self.name, self.field, self.message]))


@dataclass(frozen=True, slots=True)
class Manifest:
    file: str
    line: int
    body: Json
    """Without what the API server adds, so that the output of `kubectl get` reads like the file that was applied."""


@dataclass(slots=True)
class Manifests:
    objects: dict[tuple[str, str], Manifest] = field(default_factory=dict)
    """UserAccess, Namespace and ClusterRole objects, by kind and name."""
    findings: list[Finding] = field(default_factory=list)
    files: int = 0
    others: int = 0

    def of_kind(self, kind: str) -> dict[str, Manifest]:
        return {name: manifest for (its_kind, name), manifest in self.objects.items() if its_kind == kind}


def read(files: Iterable[tuple[str, bytes]]) -> Manifests:
    found = Manifests()
    for file, data in files:
        found.files += 1
        try:
            for document in documents(data):
                for item in _objects(document):
                    _take(found, file, item)
        except BadFile as error:
            found.findings.append(Finding(file, error.line, "", "", str(error)))
    return found


def _objects(document: Document) -> Iterator[Document]:
    value = document.value
    if isinstance(value, list):
        items = document.items()
    elif isinstance(value, dict) and str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
        items = document.items("items")
    else:
        yield from [] if value is None else [document]
        return
    for item in items:
        yield from _objects(item)


def _take(found: Manifests, file: str, document: Document) -> None:
    raw = document.value
    if not isinstance(raw, dict):
        found.findings.append(Finding(file, document.line(), "", "", "not a Kubernetes object"))
        return
    if not (is_grant := _looks_like_a_grant(raw)) and (raw.get("apiVersion"), raw.get("kind")) not in _SURROUNDINGS:
        found.others += 1
        return
    metadata = raw["metadata"] if isinstance(raw.get("metadata"), dict) else {}
    name = metadata["name"] if isinstance(metadata.get("name"), str) else ""
    mistakes = list(_metadata_mistakes(metadata, name, is_grant))
    body: Json = raw | {"metadata": {"name": name, "labels": {}, "annotations": {}}, "status": {}}
    if not mistakes:
        body["metadata"] |= {key: metadata.get(key) or {} for key in ("labels", "annotations")}
        body["metadata"]["annotations"].pop(LAST_APPLIED, None)
    if is_grant:
        mistakes += _grant_mistakes(body)
    manifest = Manifest(file, document.line(), body)
    first = found.objects.setdefault((crd.KIND if is_grant else raw["kind"], name), manifest)
    if name and first is not manifest and (is_grant or first.body != body):
        mistakes.append(Mistake(("metadata", "name"), f"already defined at {first.file}:{first.line}"))
    for mistake in sorted(mistakes, key=lambda mistake: document.line(mistake.path)):
        where = str(mistake._replace(message="")).removesuffix(": ")
        found.findings.append(Finding(file, document.line(mistake.path), name[:253], where, mistake.message))


def _looks_like_a_grant(raw: Json) -> bool:
    """A slip in `kind` or `apiVersion` must be reported, not passed over as some other kind."""
    kind, spec = str(raw.get("kind") or ""), raw.get("spec")
    return (
        kind.casefold() == crd.KIND.casefold()
        or str(raw.get("apiVersion")).startswith(crd.GROUP)
        or (not kind and isinstance(spec, dict) and "user" in spec)
    )


def _metadata_mistakes(metadata: Json, name: str, is_grant: bool) -> Iterator[Mistake]:
    if not name:
        yield Mistake(("metadata", "name"), "a name is required, as text")
    elif is_grant and not _NAME.fullmatch(name):
        yield Mistake(("metadata", "name"), "use at most 253 lower-case letters, digits, hyphens and dots")
    for key in sorted(metadata.keys() - _METADATA):
        yield Mistake(("metadata", key), "unknown field")
    for key in ("labels", "annotations"):
        pairs = metadata.get(key) or {}
        if not isinstance(pairs, dict):
            yield Mistake(("metadata", key), "Input should be a mapping")
            continue
        for label in (label for label, value in pairs.items() if not isinstance(value, str)):
            yield Mistake(("metadata", key, label), "Input should be a valid string; put it in quotes")


def _grant_mistakes(body: Json) -> Iterator[Mistake]:
    for key, right in (("apiVersion", crd.API_VERSION), ("kind", crd.KIND)):
        if body.get(key) != right:
            yield Mistake((key,), f"should be {right}")
    # The models take more spellings of a time than the API server does.
    spec = body["spec"] if isinstance(body.get("spec"), dict) else {}
    times = [("spec", k) for k in ("notBefore", "expiresAt") if spec.get(k) and not _TIME.fullmatch(str(spec[k]))]
    yield from (Mistake(path, "write a time with its zone, such as 2030-01-01T17:00:00Z") for path in times)
    yield from (mistake for mistake in UserAccess.parse(body).mistakes if mistake.path not in times)
