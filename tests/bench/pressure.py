"""Measurements of the bridge alone: while it is busy, at rest, restarting or handing over."""

import asyncio
import itertools
import os
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import orjson
import uvloop

from tests.bench import usage
from tests.bench.changes import leavers, note_memory, places_of, revoke
from tests.bench.realms import IMPORTED, delete_imported
from tests.bench.workloads import PREFIX
from tests.stack.bridge import signature
from tests.stack.realm import KUBECTL_CLIENT, PASSWORD
from tests.stack.waiting import eventually

FLOOD_RATE = 1000
RESYNC_SECONDS = 60


def during_fill(trial):
    """Only people whose bindings have just been written can be seen to lose them."""
    world, observer, times = trial.world, trial.observer, []
    act = trial.contender.fill()
    # A namespace can only be full of people who are still expected, so this goal follows the revocations.
    filled = observer.at_least(access := {name: set(subjects) for name, subjects in world.access().items()})
    waiting = [(user, group, places_of(world, world.grants_through([group]))) for user, group in _one_each(trial)]
    act()
    while not filled.reached.wait(0.02) and all(process.running for process in trial.contender.processes):
        if ready := next((each for each in waiting if observer.has(PREFIX + each[0], each[2])), None):
            waiting.remove(ready)
            user, group, namespaces = ready
            for namespace in namespaces:
                access[namespace].discard(PREFIX + user)
            times.append(revoke(trial, user, group, quiet=False))
    _finish(trial, times)


def during_resync(trial):
    times = []
    for leaver in itertools.islice(leavers(trial), 100):
        trial.contender.ask_for_reread()
        times.append(revoke(trial, *leaver, quiet=False))
    _finish(trial, times)


def during_import(trial):
    """New users join a tenth of the groups, while people leave the others."""
    world, realm, times = trial.world, trial.realm, []
    paths = [grant.groups[0] for grant in world.grants[: len(world.grants) // 10]]
    users = {f"{IMPORTED}{n}": [paths[n % len(paths)]] for n in range(round(1000 * trial.scale))}
    trial.undo.callback(delete_imported, realm)
    wanted = {}
    for user, (path,) in users.items():
        world.members[path].add(user)
        for namespace in places_of(world, world.grants_through([path])):
            wanted.setdefault(namespace, set()).add(PREFIX + user)
    arrived, candidates = trial.observer.at_least(wanted), leavers(trial, avoiding=paths)

    def load():
        realm.import_users(users)
        return time.monotonic()

    with trial.counting("import"), ThreadPoolExecutor(1) as pool:
        began, loading = time.monotonic(), pool.submit(load)
        while not arrived.reached.is_set() and len(times) < 500:
            times.append(revoke(trial, *next(candidates), quiet=False))
        trial.note("import, in Keycloak", loading.result() - began, "s")
        trial.note("import, until all have access", trial.wait(arrived) - began, "s")
    _finish(trial, times)


def flood(trial):
    """Signed events about real people, which change nothing, with a real revocation each second among them."""
    (bridge,), seconds, times = trial.contender.processes, round(60 * min(1, trial.scale)), []
    realm, memory = trial.realm, [usage.megabytes(bridge, "VmRSS")]
    pairs = [(user, path) for path, members in trial.world.members.items() for user in members]
    events = []
    for number, (user, path) in zip(range(FLOOD_RATE * seconds), itertools.cycle(pairs)):
        fields = {"id": f"flood-{number}", "type": "admin.GROUP_MEMBERSHIP-CREATE", "operationType": "CREATE"}
        fields |= {
            "resourceType": "GROUP_MEMBERSHIP",
            "resourcePath": f"users/{realm.user_id(user)}/groups/{realm.group(path)}",
        }
        body = orjson.dumps(trial.contender.event(fields))
        events.append((body, {"X-Keycloak-Signature": signature(body, bridge.release.webhook_secret)}))
    candidates = leavers(trial)
    with trial.counting("flood"), ThreadPoolExecutor(1) as pool:
        began, sending = time.monotonic(), pool.submit(uvloop.run, _send_evenly(bridge.url, events))
        while not sending.done():
            times.append(revoke(trial, *next(candidates), quiet=False))
            memory.append(usage.megabytes(bridge, "VmRSS"))
            time.sleep(1)
        accepted, ended = sending.result()
    trial.note("webhooks a second", len(events) / (ended - began), "")
    trial.note("last webhook late by", max(0, ended - began - seconds), "s")
    trial.note("webhooks lost", len(events) - accepted, "")
    trial.note("memory growth", memory[-1] - memory[0], "MB")
    trial.note("memory growth, second half", memory[-1] - memory[len(memory) // 2], "MB")
    _finish(trial, times)


def logins(trial):
    realm, users = trial.realm, [f"user-{n}" for n in range(1, 51)]
    for user in users:
        realm.login(user)  # Sets the password, which is an admin event and not what is measured.
    trial.settle()
    with trial.counting("50 logins"):
        for user in users:
            realm.keycloak.token(
                realm.name, grant_type="password", client_id=KUBECTL_CLIENT, username=user, password=PASSWORD
            )


def idle(trial):
    with trial.counting("idle"):
        before = usage.cpu_seconds(trial.contender.processes)
        time.sleep(RESYNC_SECONDS)
        trial.note(
            "share of a core", 100 * (usage.cpu_seconds(trial.contender.processes) - before) / RESYNC_SECONDS, "%"
        )


def restart(trial):
    (bridge,) = trial.contender.processes
    holder = _holder(bridge.release)
    with trial.counting("restart"):
        bridge.stop()
        began = time.monotonic()
        bridge.start()
        trial.note("until ready", time.monotonic() - began, "s")
        _wait_for_successor(bridge.release, holder)
        time.sleep(1)
    note_memory(trial)


def handover(trial):
    """SIGTERM to the leader, and at once a removal whose webhook goes to the standby."""
    contender, candidates, leases, times = trial.contender, leavers(trial), [], []
    (release,) = contender.releases
    trial.new_bridge(release, start=False)
    for old, new in ((0, 1), (1, 0)) * 2:
        leader, standby = release.replicas[old], release.replicas[new].start()
        usage.becomes_idle(release.replicas, RESYNC_SECONDS)
        contender.stop_webhooks()
        contender.send_webhooks(new)
        contender.processes = [standby]
        with ThreadPoolExecutor(1) as pool:
            leaver, holder, began = next(candidates), _holder(release), time.monotonic()
            os.kill(leader.pid, signal.SIGTERM)
            taken = pool.submit(_wait_for_successor, release, holder)
            times.append(revoke(trial, *leaver, quiet=False))
            leases.append(taken.result() - began)
        leader.wait()
        trial.settle()
    trial.note("until the standby holds the Lease", statistics.median(leases), "s")
    _finish(trial, times)


def _holder(release):
    return release.lease()["spec"].get("holderIdentity") or None


def _wait_for_successor(release, holder):
    eventually(lambda: _holder(release) not in (None, holder), interval=0.01)
    return time.monotonic()


def _one_each(trial):
    """One leaver from each group, and nobody twice."""
    chosen = {trial.world.leaver(grant.groups[0]): grant.groups[0] for grant in trial.world.grants}
    return [(user, group) for user, group in chosen.items() if user]


def _finish(trial, times):
    trial.wait(trial.observer.exactly(trial.world.access()))
    trial.settle()
    trial.note_times("revocation", times)
    trial.note_times("the administrator's request alone", trial.act_times[-len(times) :])


async def _send_evenly(url, events):
    """Returns how many were accepted, and when the last was."""
    began, pending, accepted = time.monotonic(), enumerate(events), 0

    async def work():
        nonlocal accepted
        for number, (body, headers) in pending:
            await asyncio.sleep(max(0, began + number / FLOOD_RATE - time.monotonic()))
            async with client.post("/webhooks/keycloak", data=body, headers=headers) as response:
                accepted += response.ok

    async with aiohttp.ClientSession(url, headers={"Content-Type": "application/json"}) as client:
        await asyncio.gather(*(work() for _ in range(32)))
    return accepted, time.monotonic()
