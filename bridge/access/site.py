"""What a site has decided once for all grants, including how a Keycloak account is named in the cluster."""

import functools
import sys
from dataclasses import dataclass
from typing import Literal

Claim = Literal["preferred_username", "sub", "email"]
ALWAYS_PROTECTED = frozenset({"kube-system", "kube-public", "kube-node-lease"})

# A subject is kept as one string, `<kind>:<name>`, because sets of strings are compact and quick to compare.
USER = "User:"
GROUP = "Group:"


@dataclass(frozen=True, slots=True)
class Account:
    id: str
    username: str
    email: str = ""
    enabled: bool = True
    email_counts: bool = False
    """The email is verified, and no other account in the realm has it."""
    username_counts: bool = True
    """False where the username is an email that does not count."""
    provider: str = ""
    """The id of the user federation provider, for a federated user."""
    directory_id: str = ""

    def answers_to(self, name: str) -> bool:
        """By id, or by username or email where that counts."""
        return (
            self.id == name
            or (self.username_counts and self.username.lower() == name.lower())
            or (self.email_counts and self.email.lower() == name.lower())
        )


@dataclass(frozen=True)
class Site:
    claim: Claim = "preferred_username"
    username_prefix: str = ""
    groups_prefix: str = ""
    instance: str = "default"
    protected: frozenset[str] = ALWAYS_PROTECTED
    denied: frozenset[str] = frozenset()
    grantable: frozenset[str] | None = None
    """None leaves the decision to the API server's RBAC alone."""
    service_accounts: frozenset[str] | None = None
    allow_orphan: bool = False
    max_staleness: float = 86400

    def subject_of(self, account: Account) -> str | None:
        """The subject that the API server makes of this account's token, whether or not it may be bound."""
        value = {"preferred_username": account.username, "sub": account.id, "email": account.email}[self.claim]
        return sys.intern(USER + self.username_prefix + value) if value else None

    def refusal(self, account: Account) -> str | None:
        """Why this account is never bound, or None if it may be."""
        if not account.enabled:
            return "the account is disabled"
        if self.claim == "email" and not account.email_counts:
            return "the account's email is missing, unverified or shared with another account"
        if self.claim == "preferred_username" and not account.username_counts:
            return "emails are usernames here, and this one is unverified, shared or not the account's email"
        subject = self.subject_of(account)
        if subject is None or subject.startswith(f"{USER}system:"):
            return "names that start with system: are never bound"
        if self.denied and any(map(self.denies, (subject, account.id, account.username, account.email))):
            return "the account is on the deny list"
        return None

    def group_subject(self, name: str) -> str | None:
        final = self.groups_prefix + name
        return None if final.startswith("system:") else GROUP + final

    def could_bind(self, subject: str) -> bool:
        """False for a subject that no answer from Keycloak could justify."""
        spelt_right = subject.startswith((USER + self.username_prefix, GROUP + self.groups_prefix))
        return spelt_right and not subject.partition(":")[2].startswith("system:") and not self.denies(subject)

    def denies(self, name: str) -> bool:
        return name.casefold() in self._denied_spellings

    @functools.cached_property
    def _denied_spellings(self) -> frozenset[str]:
        starts = ("", USER, USER + self.username_prefix)
        return frozenset((start + name).casefold() for name in self.denied for start in starts)
