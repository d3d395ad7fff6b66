"""Reads accounts: turns user rows into `Account`s, finds one by name, and reads all that one person belongs to."""

import asyncio
import sys
from collections import defaultdict
from dataclasses import dataclass

from bridge.access.membership import NOBODY
from bridge.access.site import Account, Claim
from bridge.keycloak.api import Api, Row
from bridge.keycloak.errors import Gone, Unreadable
from bridge.keycloak.realm import Realm
from bridge.keycloak.sharing import Memo, together

# Asking about one email takes about as long as listing ten users, so after some the whole realm is cheaper.
_EMAILS_ASKED_SINGLY = 100


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    account: Account | None
    """None if the account does not exist."""
    groups: frozenset[str] = NOBODY
    roles: frozenset[str] | None = NOBODY
    """Effective realm roles; None if they were not read."""
    same_email: frozenset[str] = NOBODY


class Accounts:
    """Remembers who holds which email, so an instance serves one pass over the realm and no more."""

    def __init__(self, api: Api, realm: Realm, claim: Claim, *, every_email: bool = False) -> None:
        self._api = api
        self._realm = realm
        self._username_is_doubtful = claim == "preferred_username" and realm.emails_as_usernames
        self._email_decides = claim == "email" or self._username_is_doubtful or every_email
        self._memo = Memo()
        self._asked = 0

    async def of(self, rows: list[Row]) -> list[Account]:
        self._asked += len(rows)
        accounts = []
        for number, row in enumerate(rows, 1):
            accounts.append(await self._account(row, self._email_decides and await self._email_counts(row)))
            if number % 1000 == 0:
                await asyncio.sleep(0)
        return accounts

    async def named(self, name: str) -> list[Account]:
        """Every account that has this id, this username, or this email where an email counts."""
        searches = [{"search": f"id:{name}"}, {"username": name, "exact": "true"}, {"email": name, "exact": "true"}]
        answers = await together(
            self._api.rows("/users", need="username", long=False, briefRepresentation="false", **q) for q in searches
        )
        found = []
        for row in {row["id"]: row for rows in answers for row in rows}.values():
            account = await self._account(row, await self._email_counts(row))
            if account.answers_to(name):
                found.append(account)
        return found

    async def person(self, user_id: str, *, roles: bool) -> Person:
        async def user() -> list[Row]:
            return [await self._api.one("/users/{}", user_id)]

        calls = [user(), self._api.rows("/users/{}/groups", user_id)]
        if roles:
            calls.append(self._api.rows("/users/{}/role-mappings/realm/composite", user_id, need="name"))
        try:
            [row], groups, *held = await together(calls)
        except Gone:
            return Person(user_id, None)
        if row.get("id") != user_id:
            raise Unreadable("Keycloak answered with something other than the user")
        [account] = await self.of([row])
        sharers = await self._holders(account.email) if self._email_decides and account.email else NOBODY
        role_names = frozenset(role["name"] for role in held[0]) if roles else None
        return Person(user_id, account, frozenset(group["id"] for group in groups), role_names, sharers - {user_id})

    async def _account(self, row: Row, email_counts: bool) -> Account:
        user_id, username, enabled = row.get("id"), row.get("username"), row.get("enabled")
        if not (isinstance(user_id, str) and isinstance(username, str) and isinstance(enabled, bool)):
            raise Unreadable("Keycloak listed a user without id, username or enabled")
        email = row.get("email") or ""
        own_address = email_counts and username.lower() == email.lower() and await self._is_stored(user_id, username)
        return Account(
            id=sys.intern(user_id),
            username=username,
            email=email,
            enabled=enabled,
            email_counts=email_counts,
            username_counts=not self._realm.emails_as_usernames or own_address,
            provider=row.get("federationLink") or "",
            directory_id=row.get("attributes", {}).get("LDAP_ID", [""])[0] if "federationLink" in row else "",
        )

    async def _is_stored(self, user_id: str, username: str) -> bool:
        """Where emails are usernames, Keycloak shows the email even for an older account, whose tokens do not."""
        known = self._realm.stored_usernames
        if self._username_is_doubtful and known.get(user_id) != username:
            if user_id not in (row["id"] for row in await self._api.rows("/users", username=username, exact="true")):
                return False
            known[user_id] = username
        return True

    async def _email_counts(self, row: Row) -> bool:
        return bool(row.get("email") and row.get("emailVerified")) and await self._holders(row["email"]) <= {row["id"]}

    async def _holders(self, email: str) -> frozenset[str]:
        """Asked even where the realm forbids duplicates, because older and federated accounts can still have them."""
        email = email.lower()
        # Listing all users would make Keycloak import the whole of a directory.
        if self._asked > _EMAILS_ASKED_SINGLY and not self._realm.providers:
            return (await self._memo.once("all", self._shared_emails)).get(email, NOBODY)
        rows = await self._memo.once(("email", email), lambda: self._api.rows("/users", email=email, exact="true"))
        return frozenset(row["id"] for row in rows if row.get("email", "").lower() == email)

    async def _shared_emails(self) -> dict[str, frozenset[str]]:
        holders = defaultdict(list)
        for row in await self._api.rows("/users", long=True):
            holders[row.get("email", "").lower()].append(row["id"])
        return {email: frozenset(ids) for email, ids in holders.items() if email and len(ids) > 1}
