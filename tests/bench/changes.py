"""Measurements of one change at a time, on a quiet system."""

import json
import math
import statistics
import time
from datetime import UTC, datetime
from functools import partial

from tests.bench import usage
from tests.bench.realms import members_path
from tests.bench.sending import send_as_admin
from tests.bench.workloads import ENV_TYPE, ORGANIZATION, PREFIX, ROLE, labels
from tests.stack.waiting import eventually

PAUSE = 0.03  # Between two revocations, so that each finds the servers at rest.
WARM_UP = 5


def fill(trial):
    act, goal = trial.contender.fill(), trial.observer.exactly(trial.world.access())
    with trial.counting("fill"):
        before = usage.cpu_by_program(trial)
        trial.note("fill", trial.time(act, goal), "s")
        for program, seconds in usage.cpu_by_program(trial).items():
            trial.note(f"fill, CPU until then: {program}", seconds - before[program], "s")
    note_memory(trial)


def note_memory(trial):
    """Of the largest process. The floor has none to speak of: it holds whatever requests it is handed."""
    if trial.contender.is_product:
        trial.note("peak memory", max(map(usage.megabytes, trial.contender.processes)), "MB")


def leavers(trial, avoiding=()):
    """Yields (user, group) for as long as any is left, going round the groups in use."""
    paths = [path for path in dict.fromkeys(grant.groups[0] for grant in trial.world.grants) if path not in avoiding]
    while paths:
        for path in list(paths):
            if user := trial.world.leaver(path):
                yield user, path
            else:
                paths.remove(path)


def revoke(trial, user, group, *, quiet=True):
    """Seconds from the start of the administrator's request until the last binding is written."""
    world, realm = trial.world, trial.realm
    grants = world.grants_through([group])
    # Reading a large group would be a needlessly high floor.
    own_groups = f"/admin/realms/{realm.name}/users/{realm.user_id(user)}/groups"
    read = members_path(realm, group) if len(world.members[group]) < 200 else own_groups
    act = trial.contender.in_keycloak(grants, trial.leave(user, group), read)
    if quiet:
        access = world.access_in({grant.organization for grant in grants})
        trial.observer.time_gaps(access)
        goal = trial.observer.exactly(access)
    else:
        goal = trial.observer.without(PREFIX + user, places_of(world, grants))
    time.sleep(PAUSE)
    return trial.time(act, goal)


def places_of(world, grants):
    places = world.places()
    return [namespace for grant in grants for namespace in places[grant.organization]]


def revocations(trial, count=None):
    slow, candidates, times, gaps = trial.contender.slow, leavers(trial), [], []
    count = 3 if slow else count or trial.samples
    for _ in range(0 if slow else min(WARM_UP, count // 5)):
        revoke(trial, *next(candidates))
    with trial.counting("revocations"):
        for _ in range(count):
            times.append(revoke(trial, *next(candidates)))
            gaps.append(trial.observer.longest_gap)
            if slow or times[-1] > 0.5:
                trial.settle()
    trial.observer.time_gaps({})
    trial.note_times("revocation", times)
    trial.note("others' access lost for", max(gaps), "s")
    note_memory(trial)
    if getattr(trial.contender, "receiver", None):
        trial.note("spans received", eventually(lambda: trial.contender.receiver.get("/").json()), "")


def few_revocations(trial):
    revocations(trial, 5)


def revocations_by_polling(trial):
    trial.contender.stop_webhooks()
    times = []
    for number, leaver in zip(range(20), leavers(trial), strict=False):
        time.sleep(number / 20)  # A revocation ends just after a poll, so this spreads them over the interval.
        times.append(revoke(trial, *leaver))
    trial.observer.time_gaps({})
    trial.contender.send_webhooks()
    trial.note_times("revocation", times)


def new_namespace(trial):
    world, times = trial.world, []
    for number in range(1 if trial.contender.slow else 15):
        organization = world.grants[number % len(world.grants)].organization
        name = f"ns-{len(world.namespaces)}"
        world.namespaces[name] = labels(organization)
        manifest = {"kind": "Namespace", "metadata": {"name": name, "labels": world.namespaces[name]}}
        grants = [grant for grant in world.grants if grant.organization == organization]
        act = trial.contender.in_cluster(grants, lambda manifest=manifest: trial.cluster.create(manifest))
        goal = trial.observer.exactly(world.access_in({organization}))
        time.sleep(0.3)
        times.append(trial.time(act, goal))
    trial.note("until all its bindings exist", statistics.median(times), "s")


def reread(trial):
    act = trial.contender.reread()
    with trial.counting("reread"):
        began = time.monotonic()
        act()
        trial.note("reread", time.monotonic() - began, "s")
    note_memory(trial)


def user_in_many_groups(trial):
    world, realm, user = trial.world, trial.realm, "user-0"
    read = f"/admin/realms/{realm.name}/users/{realm.user_id(user)}"
    joined = [path for path in list(world.members)[: round(200 * trial.scale)] if user not in world.members[path]]
    for path in joined:
        world.members[path].add(user)
        trial.undo.callback(realm.leave, user, path)
    act = trial.contender.in_keycloak(
        world.grants_through(joined), lambda: [realm.join(user, at) for at in joined], read
    )
    trial.time(act, trial.observer.exactly(world.access()))
    trial.settle()

    paths = [path for path, members in world.members.items() if user in members]
    for path in paths:
        world.members[path].remove(user)
    trial.undo.callback(realm.enable, user)
    disabled = realm.keycloak.admin("GET", read).json() | {"enabled": False}
    act = trial.contender.in_keycloak(
        world.grants_through(paths), lambda: realm.keycloak.admin("PUT", read, disabled), read
    )
    _time_everywhere(trial, "disabled", act)


def relabel(trial):
    world = trial.world
    for measure, organization in (("out of scope", "none"), ("back into scope", world.grants[0].organization)):
        change = {ORGANIZATION: organization}
        world.namespaces = {name: old | change for name, old in world.namespaces.items()}
        patches = [
            ("PATCH", trial.cluster.path("Namespace", name), {"metadata": {"labels": change}})
            for name in world.namespaces
        ]
        act = trial.contender.in_cluster(world.grants, lambda patches=patches: send_as_admin(trial.cluster, patches))
        _time_everywhere(trial, measure, act)


def tier_edit(trial):
    """An enforced scope takes half of the namespaces out of every grant, and is lifted again."""
    for measure, enforced in (("narrowed", {ENV_TYPE: "dev"}), ("widened", {})):
        trial.world.enforced = enforced
        rows = json.dumps([{"key": key, "value": value} for key, value in enforced.items()])
        patch = {"metadata": {"annotations": {"catalyst.openova.io/enforced-scopes": rows}}}
        edit = partial(trial.cluster.patch, "ClusterRole", ROLE, patch)
        _time_everywhere(trial, measure, trial.contender.in_cluster(trial.world.grants, edit))


def expiry(trial):
    """Every grant ends in the same second, and is timed from that second."""
    world, cluster, moment = trial.world, trial.cluster, 0
    if cluster.request("GET", cluster.path("UserAccess"), limit=1)["items"]:
        moment = math.ceil(time.time() + 5 + len(world.grants) / 70)
        patch = {"spec": {"expiresAt": datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}}
        send_as_admin(cluster, [("PATCH", cluster.path("UserAccess", grant.name), patch) for grant in world.grants])
        trial.settle()
        if time.time() > moment - 1:
            raise TimeoutError("The machine is too busy: the grants expired before their edits had settled")
    world.expired = True
    act = trial.contender.in_cluster(world.grants, lambda: None)
    _time_everywhere(trial, "expired", act, start_at=moment)


def _time_everywhere(trial, measure, act, start_at=0):
    goal = trial.observer.exactly(trial.world.access())
    with trial.counting(measure):
        time.sleep(max(0, start_at - time.time()))
        trial.note(measure, trial.time(act, goal), "s")
