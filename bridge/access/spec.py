"""The UserAccess spec. The CRD's schema is generated from these models, so the two cannot disagree."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, StrictBool

from bridge.access.model import Model, Rule, filled
from scopes.match import Requirement

APPLICATION_PREFIX = "openova:application-"

SHORT_NAME = r"^[a-z0-9][a-z0-9-]{0,62}$"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_LABEL_NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"^({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_LABEL_NAME}$"

ShortName = Annotated[str, Field(pattern=SHORT_NAME, max_length=63)]
KeycloakName = Annotated[str, Field(min_length=1, max_length=1024)]
NamespaceName = Annotated[str, Field(pattern=rf"^{_DNS_LABEL}$", max_length=63)]
Place = Annotated[str, Field(pattern=rf"^(\*|{_DNS_LABEL})$", max_length=63)]
LabelKey = Annotated[str, Field(pattern=LABEL_KEY, max_length=317)]
LabelValue = Annotated[str, Field(pattern=rf"^({_LABEL_NAME})?$", max_length=63)]


def _has_a_clock(value: object) -> object:
    """Pydantic would read a number, such as 20300101, as seconds since 1970."""
    if ":" not in str(value):
        raise ValueError("must be a date, time and zone, such as 2030-01-01T17:00:00Z")
    return value


Moment = Annotated[AwareDatetime, BeforeValidator(_has_a_clock)]


class Who(Model):
    """Who gets access: the union of keycloakSubject, keycloakGroups and keycloakRealmRoles."""

    keycloak_subject: Annotated[str, Field(max_length=255)] = ""
    """One account, by Keycloak id, username, or verified and unique email."""
    keycloak_groups: Annotated[tuple[KeycloakName, ...], Field(max_length=512)] = ()
    """Full group paths, such as /payments/backend. A bare name is a top-level group."""
    keycloak_realm_roles: Annotated[tuple[KeycloakName, ...], Field(max_length=64)] = ()
    """Everyone who holds one of these realm roles in effect: directly, or through groups or composites."""
    required_realm_roles: Annotated[tuple[KeycloakName, ...], Field(max_length=16)] = ()
    """Of those people, only the ones who hold all of these realm roles."""
    include_subgroups: StrictBool = False
    """Adds the members of all descendants of keycloakGroups. Default false."""
    expand_groups: StrictBool = True
    """False binds Group subjects instead of people, who then keep access until their token expires. Default true."""

    rules = (
        Rule(
            "say who gets access: set keycloakSubject, keycloakGroups or keycloakRealmRoles",
            filled("keycloakSubject", "keycloakGroups", "keycloakRealmRoles"),
            lambda who: who.keycloak_subject or who.keycloak_groups or who.keycloak_realm_roles,
        ),
        Rule(
            "expandGroups: false cannot be combined with includeSubgroups or requiredRealmRoles",
            "!has(self.expandGroups) || self.expandGroups || "
            f"!((has(self.includeSubgroups) && self.includeSubgroups) || {filled('requiredRealmRoles')})",
            lambda who: who.expand_groups or not (who.include_subgroups or who.required_realm_roles),
        ),
    )


class Application(Model):
    """An application role in some namespaces."""

    app: ShortName
    """The application's name. It becomes a label on the bindings."""
    role: Literal["admin", "editor", "viewer"]
    """Binds the ClusterRole openova:application-<role>."""
    namespaces: Annotated[tuple[Place, ...], Field(max_length=2048)] = ()
    """Namespace names. "*" is cluster-wide."""
    v_clusters: Annotated[tuple[ShortName, ...], Field(max_length=256)] = ()
    """Each stands for the host namespace vcluster-<name>."""


class ScopeRow(Model):
    """A namespace label. Either half may be "*"."""

    key: Annotated[str, Field(min_length=1, max_length=317)]
    """The label's key, or "*" for any."""
    value: Annotated[str, Field(max_length=63)]
    """The label's value, or "*" for any."""


class Expression(Model):
    """A test of one namespace label."""

    key: LabelKey
    """The label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is tested."""
    values: Annotated[tuple[LabelValue, ...], Field(max_length=256)] = ()
    """The values for In and NotIn."""

    rules = (
        Rule(
            "In and NotIn need values; Exists and DoesNotExist take none",
            f"(self.operator in ['In', 'NotIn']) == {filled('values')}",
            lambda test: (test.operator in ("In", "NotIn")) == bool(test.values),
        ),
    )


class Selector(Model):
    """A standard label selector over namespaces, ANDed with scopes."""

    match_labels: Annotated[dict[LabelKey, LabelValue], Field(max_length=64)] = {}
    """Labels that the namespace must have."""
    match_expressions: Annotated[tuple[Expression, ...], Field(max_length=64)] = ()
    """Tests that the namespace must pass."""

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        return (
            *(Requirement(key, frozenset([value])) for key, value in self.match_labels.items()),
            *(
                Requirement(test.key, frozenset(test.values), negated=test.operator in ("NotIn", "DoesNotExist"))
                for test in self.match_expressions
            ),
        )


class BindingMetadata(Model):
    """Put on every binding of this grant. The bridge's own keys cannot be overridden."""

    labels: Annotated[dict[LabelKey, LabelValue], Field(max_length=32)] = {}
    """Labels for the bindings."""
    annotations: Annotated[dict[LabelKey, Annotated[str, Field(max_length=4096)]], Field(max_length=32)] = {}
    """Annotations for the bindings."""


class ServiceAccountRef(Model):
    """Writes that add access are made as this account, so its rights cap the grant. The chart must list it."""

    namespace: NamespaceName
    """The account's namespace."""
    name: Annotated[str, Field(pattern=rf"^{_DNS_LABEL}(\.{_DNS_LABEL})*$", max_length=253)]
    """The account's name."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class ProviderConfigRef(Model):
    """Accepted and ignored."""

    name: str = ""
    """Any name."""


_SELECTS = filled("namespaceSelector.matchLabels", "namespaceSelector.matchExpressions")
_HAS_WHERE = f"{filled('scopes', 'namespaces')} || (has(self.namespaceSelector) && {_SELECTS})"
WHERE_ADVICE = 'set scopes, namespaceSelector or namespaces; namespaces: ["*"] is cluster-wide'


class Spec(Model):
    """Who gets which role, where and when."""

    sovereign_ref: ShortName | None = None
    """Becomes the label catalyst.openova.io/sovereign on the bindings. It filters nothing."""
    user: Who
    tier_role_ref: Annotated[str, Field(pattern=rf"^openova:tier-{_DNS_LABEL}$", max_length=76)] | None = None
    """A tier, such as openova:tier-developer. With no scopes, namespaceSelector or namespaces it is cluster-wide."""
    cluster_role_ref: Annotated[str, Field(pattern=r"^[^/%]+$", max_length=253)] | None = None
    """Any ClusterRole that the chart lists as grantable, such as edit."""
    applications: Annotated[tuple[Application, ...], Field(max_length=128)] = ()
    """Application roles. Ignored beside tierRoleRef or clusterRoleRef."""
    scopes: Annotated[tuple[ScopeRow, ...], Field(max_length=64)] | None = None
    """Namespace labels. All rows must match."""
    namespace_selector: Selector | None = None
    namespaces: Annotated[tuple[Place, ...], Field(max_length=2048)] | None = None
    """Namespace names, for tierRoleRef or clusterRoleRef. "*" is cluster-wide."""
    not_before: Moment | None = None
    """Access starts at this time, such as 2030-01-01T09:00:00Z."""
    expires_at: Moment | None = None
    """Access ends at this time, such as 2030-01-01T17:00:00Z."""
    binding_metadata: BindingMetadata | None = None
    adopt: StrictBool = False
    """Replaces hand-made bindings that are labelled access.openova.io/useraccess=<this name>. Default false."""
    deletion_policy: Literal["Delete", "Orphan"] = "Delete"
    """Orphan leaves the bindings behind when this object is deleted. It needs the chart's switch. Default Delete."""
    service_account_ref: ServiceAccountRef | None = None
    provider_config_ref: ProviderConfigRef | None = None

    @property
    def role(self) -> str | None:
        return self.tier_role_ref or self.cluster_role_ref

    @property
    def selector(self) -> tuple[Requirement, ...]:
        return self.namespace_selector.requirements if self.namespace_selector else ()

    @property
    def has_where(self) -> bool:
        return bool(self.scopes or self.namespaces or self.selector)

    rules = (
        Rule(
            "say what is granted: set tierRoleRef, clusterRoleRef or applications",
            filled("tierRoleRef", "clusterRoleRef", "applications"),
            lambda spec: spec.role or spec.applications,
        ),
        Rule(
            "set tierRoleRef or clusterRoleRef, not both",
            "!(has(self.tierRoleRef) && has(self.clusterRoleRef))",
            lambda spec: not (spec.tier_role_ref and spec.cluster_role_ref),
        ),
        Rule(
            f"clusterRoleRef must say where it applies: {WHERE_ADVICE}",
            f"!has(self.clusterRoleRef) || {_HAS_WHERE}",
            lambda spec: not spec.cluster_role_ref or spec.has_where,
        ),
        Rule(
            f"beside tierRoleRef, applications are ignored and the tier would be cluster-wide: {WHERE_ADVICE}",
            f"!has(self.tierRoleRef) || !{filled('applications')} || {_HAS_WHERE}",
            lambda spec: not (spec.tier_role_ref and spec.applications) or spec.has_where,
        ),
        Rule(
            f"an empty scopes, namespaceSelector or namespaces would make the tier cluster-wide: {WHERE_ADVICE}",
            "!has(self.tierRoleRef) || !(has(self.scopes) || has(self.namespaceSelector) || has(self.namespaces))"
            f" || {_HAS_WHERE}",
            lambda spec: (
                not spec.tier_role_ref
                or spec.has_where
                or (spec.scopes, spec.namespace_selector, spec.namespaces) == (None, None, None)
            ),
        ),
        Rule(
            "namespaces goes with tierRoleRef or clusterRoleRef; each application has its own namespaces",
            f"has(self.tierRoleRef) || has(self.clusterRoleRef) || !{filled('namespaces')}",
            lambda spec: spec.role or not spec.namespaces,
        ),
        Rule(
            "notBefore must be earlier than expiresAt",
            "!has(self.notBefore) || !has(self.expiresAt) || self.notBefore < self.expiresAt",
            lambda spec: not (spec.not_before and spec.expires_at) or spec.not_before < spec.expires_at,
        ),
        Rule(
            "deletionPolicy: Orphan cannot be combined with expiresAt, as orphaned bindings would never expire",
            "!has(self.deletionPolicy) || self.deletionPolicy != 'Orphan' || !has(self.expiresAt)",
            lambda spec: spec.deletion_policy != "Orphan" or not spec.expires_at,
        ),
    )
