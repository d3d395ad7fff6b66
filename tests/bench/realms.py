"""Loads the benchmarks' realms, and keeps them in the cache: loading takes longer than most measurements."""

import fcntl
import itertools
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.bench import loading, usage
from tests.bench.workloads import CROWD, People
from tests.stack import programs
from tests.stack.answers import checked
from tests.stack.keycloak import Keycloak
from tests.stack.realm import Realm
from tests.stack.stack import Stack

IMPORTED = "imported-"
WARM_UP_CHANGES = 200
# Until the JVM has compiled this path, Keycloak spends more CPU on compiling than on answering.
WARM_UP_READS = 20_000


class Realms(Stack):
    """Runs one Keycloak at a time, with a database for each number of users, so that large does not slow small."""

    def __init__(self):
        super().__init__()
        self._use, self._server = self.enter_context(ExitStack()), self.enter_context(Stack())
        self._users, self._open, self._cold = None, {}, False

    def open(self, people):
        """The realm, checked to hold exactly these people, on a Keycloak that has been warmed up."""
        if people.users != self._users:
            self._switch(people)
        if people not in self._open:
            self._open[people] = _repaired(Realm(self._keycloak, _name(people)), people)
        if self._cold:
            _warm(self._open[people], people)
            self._cold = False
        return self._open[people]

    def doubt(self, people):
        """After a failure: the realm is checked again before its next use."""
        self._open.pop(people, None)

    def lend(self):
        """Leaves the running Keycloak to other benchmarks, one at a time."""
        self._use.close()

    def _switch(self, people):
        self._server.close()
        self._use.close()
        self._users, self._open = None, {}
        directory = programs.CACHE / "bench" / f"keycloak-{programs.KEYCLOAK_VERSION}-{people.users}-{people.crowd}"
        directory.parent.mkdir(parents=True, exist_ok=True)
        if not _lock(self._use, f"{directory}.use"):
            sys.exit(f"Another benchmark is using {directory}; two at once would spoil each other's results")
        if not _lock(self._server, f"{directory}.lock"):
            print(f"Using the Keycloak that is kept running in {directory}")
            self._keycloak = Keycloak(directory)
        else:
            if not (directory / "loaded").exists():
                self._load(directory, people)
            print(f"Starting Keycloak in {directory}")
            # On a copy, so that no run inherits the changes, or the half-written database, of another.
            shutil.rmtree(directory / "home" / "data")
            shutil.copytree(directory / "loaded", directory / "home" / "data")
            self._keycloak = self._start(directory, people)
            self._cold = True
        self._users = people.users

    def _start(self, directory, people):
        flags = [f"--db-username={loading.DATABASE_USER}", f"--db-password={loading.DATABASE_PASSWORD}"]
        if large := people.users > 10_000:
            # As a site of that size would: by default Keycloak caches 10,000 users, and as many groups and roles.
            flags += [f"--cache-embedded-{cache}-max-count={4 * people.users}" for cache in ("users", "realms")]
        return self._server.new_keycloak(directory, heap="6g" if large else "3g", flags=flags)

    def _load(self, directory, people):
        print(f"Loading {people.users:,} users; later runs reuse them")
        shutil.rmtree(directory, ignore_errors=True)
        keycloak, tables = self._start(directory, people), []
        for each in [people] if people.crowd else [People(people.users), People(people.users, nested=True)]:
            tables.append(loading.rows(each, Realm(keycloak, _name(each)).create().admin("GET", "")))
        keycloak.stop()
        for each in tables:
            loading.insert(keycloak, each)
        shutil.copytree(directory / "home" / "data", directory / "loading").rename(directory / "loaded")


def delete_imported(realm):
    with ThreadPoolExecutor(3) as pool:
        found = realm.admin("GET", "/users", search=IMPORTED, max=-1, briefRepresentation=True)
        list(pool.map(lambda user: realm.admin("DELETE", f"/users/{user['id']}"), found))


def members_path(realm, group):
    return f"/admin/realms/{realm.name}/groups/{realm.group(group)}/members?max=-1&briefRepresentation=true"


def _warm(realm, people):
    paths = [members_path(realm, group) for group in people.members() if group != CROWD]
    # Checking the realm has read each group once.
    reads = itertools.islice(itertools.cycle(paths), max(0, min(WARM_UP_READS, 20 * len(paths)) - len(paths)))
    # As the contenders' client: an administrator's reads take other branches, and the JVM would compile again.
    headers = {"Authorization": f"Bearer {realm.client_token()}", "Accept": "application/json"}
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda path: checked(realm.keycloak.http.get(path, headers=headers)).status_code, reads))
    usage.becomes_idle([realm.keycloak.process], timeout=60)


def _lock(stack, path):
    """Holds the file's lock for as long as the stack lasts. False if another process has it."""
    file = stack.enter_context(Path(path).open("w"))  # noqa: SIM115 (the stack closes it)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _name(people):
    return "nested" if people.nested else "flat"


def _repaired(realm, people):
    """Undoes whatever an interrupted run left, and learns every id, so that no look-up falls into a timing."""
    print(f"Checking the realm {realm.name}")
    for webhook in realm.keycloak.admin("GET", f"/realms/{realm.name}/webhooks").json():
        realm.delete_webhook(webhook["id"])
    delete_imported(realm)
    for group in realm.admin("GET", "/groups", max=-1, subGroupsCount=False):
        realm.group_ids[group["name"],] = group["id"]

    def repair(group, expected):
        found = realm.admin("GET", f"/groups/{realm.group(group)}/members", max=-1, briefRepresentation=True)
        realm.user_ids.update({user["username"]: user["id"] for user in found})
        names = {user["username"] for user in found}
        for user in expected - names:
            realm.join(user, group)
        for user in names - expected:
            realm.leave(user, group)
        for user in found:
            if not user["enabled"]:
                realm.enable(user["username"])

    members = people.members()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(repair, members, members.values()))
    for group in [path for path in members if path != CROWD][:WARM_UP_CHANGES]:
        realm.leave(user := min(members[group]), group)
        realm.join(user, group)
    realm.admin("DELETE", "/admin-events")
    return realm
