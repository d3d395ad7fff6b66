"""Each of the three triggers revokes by itself, and reads that overlap never bring access back."""

import time

import pytest

from tests.stack.names import unique
from tests.stack.waiting import eventually, stays

NEVER = 86400


def cause_of_last_write(site):
    return site.bridge.audit()[-1]["cause"]


def test_a_webhook_alone_revokes_by_reading_one_user(new_site):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=0, BRIDGE_RESYNC_SECONDS=NEVER)
    group, (member, other), name = site.team()
    uid = site.cluster.bindings(name)[0]["metadata"]["uid"]
    with site.proxy.rule("GET", "/members", hang=True):
        site.realm.leave(member, group)
        eventually(lambda: site.bound(name), {other})
    assert site.cluster.bindings(name)[0]["metadata"]["uid"] == uid
    eventually(lambda: cause_of_last_write(site), "webhook")


def test_polling_alone_revokes_and_misses_nothing_in_a_burst(new_site):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=0.1, BRIDGE_RESYNC_SECONDS=NEVER, webhook=False)
    group, (first, second, third), name = site.team(3)
    site.realm.leave(first, group)
    eventually(lambda: site.bound(name), {second, third})
    eventually(lambda: cause_of_last_write(site), "poll")
    assert site.bridge.metric("rbac_bridge_trigger_working", trigger="poll") == 1
    assert site.bridge.metric("rbac_bridge_trigger_working", trigger="webhook") == 0

    # More events than one poll returns come on top of the removal.
    site.bridge.pause()
    site.realm.leave(second, group)
    site.realm.import_users({unique("bulk"): [] for _ in range(520)})
    site.bridge.resume()
    eventually(lambda: site.bound(name), {third})


def test_a_removal_made_before_a_slow_first_poll_is_not_lost(new_site):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=0.1, BRIDGE_RESYNC_SECONDS=NEVER, webhook=False)
    site.bridge.stop()
    with site.proxy.rule("GET", "/admin-events", hang=True):
        site.bridge.start()
        group, (member, other), name = site.team()
        site.realm.leave(member, group)
        time.sleep(1)  # This makes the poll a slow one.
    eventually(lambda: site.bound(name), {other})


def test_while_webhooks_lag_a_removal_waits_neither_for_its_own_nor_for_the_next_poll(new_site):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=NEVER, BRIDGE_RESYNC_SECONDS=NEVER, webhook=False)
    group, (member, other), name = site.team()
    login = {"type": "access.LOGIN", "authDetails": {"userId": site.realm.user_id(other)}}

    def bound_after_a_webhook(seconds_late):
        site.bridge.post_webhook(login | {"time": int((time.time() - seconds_late) * 1000)}).raise_for_status()
        return site.bound(name)

    bound_after_a_webhook(0)
    site.realm.leave(member, group)
    eventually(lambda: bound_after_a_webhook(30), {other})
    eventually(lambda: cause_of_last_write(site), "poll")


def test_the_resync_alone_revokes_and_the_bridge_says_that_admin_events_are_off(stack, new_site):
    realm = stack.new_realm(adminEventsEnabled=False, eventsListeners=[])
    site = new_site(realm, BRIDGE_RESYNC_SECONDS=0.5, webhook=False)
    group, (member, other), name = site.team()
    realm.leave(member, group)
    eventually(lambda: site.bound(name), {other})
    eventually(lambda: cause_of_last_write(site), "resync")
    assert any("does not save admin events" in line["message"] for line in site.bridge.logs())
    assert site.bridge.metric("rbac_bridge_trigger_working", trigger="poll") == 0


@pytest.mark.parametrize("poll", [0, NEVER], ids=["polling off", "between two polls"])
def test_a_grant_that_is_widened_just_after_a_removal_never_copies_the_leaver(stack, new_site, poll):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=poll, BRIDGE_RESYNC_SECONDS=NEVER, webhook=False)
    group, members, name = site.team(5)
    label, other = {"team": name}, site.cluster.namespace()

    def edit(**spec):
        spec = {"user": {"keycloakGroups": [group]}, "tierRoleRef": "openova:tier-viewer"} | spec
        site.release.user_access(name, **spec)

    by_label = {"scopes": [{"key": "team", "value": name}]}
    site.cluster.patch("Namespace", site.namespace, {"metadata": {"labels": label}})
    for widen in (
        lambda: edit(namespaces=[site.namespace, other]),
        lambda: edit(tierRoleRef="openova:tier-admin", **by_label),
        lambda: site.cluster.namespace(labels=label),
        lambda: site.grant(keycloakGroups=[group], role="owner"),
    ):
        lines, leaver = len(site.bridge.audit()), members.pop()
        site.realm.leave(leaver, group)
        widen()

        def added(lines=lines):
            return {subject for line in site.bridge.audit()[lines:] for subject in line["added"]}

        assert eventually(added) == {f"User:oidc:{member}" for member in members}
        eventually(lambda: site.bound(name), set(members))
        site.cluster.wait_for(name)


def test_where_nothing_has_happened_in_keycloak_widening_reads_no_members(new_site):
    site = new_site(BRIDGE_EVENT_POLL_SECONDS=NEVER, BRIDGE_RESYNC_SECONDS=NEVER, webhook=False)
    group, members, name = site.team()

    def members_read_by_widening():
        before, other = len(site.proxy.seen("GET", "/members")), site.cluster.namespace()
        site.grant(name, namespaces=[site.namespace, other], keycloakGroups=[group])
        assert len(site.cluster.grants(name)) == 2 * len(members)
        return len(site.proxy.seen("GET", "/members")) - before

    # The first time, the events that made the team are still being followed up.
    eventually(members_read_by_widening, 0)


def test_a_widening_that_waits_for_keycloak_holds_no_revocation_back(new_site):
    site = new_site(BRIDGE_RESYNC_SECONDS=NEVER)
    group, _, name = site.team()
    other = site.cluster.namespace()
    with site.proxy.rule("GET", "/admin-events|/members", hang=True):
        site.grant(name, namespaces=[site.namespace, other], wait=False, keycloakGroups=[group])
        eventually(lambda: len(site.proxy.seen("GET", "/members")) > 1)
        site.grant(name, namespaces=[other], wait=False, keycloakGroups=[group])
        eventually(lambda: site.bound(name), set())
    site.cluster.wait_for(name)
    assert {place for place, _, _ in site.cluster.grants(name)} == {other}


def test_an_older_read_of_the_group_does_not_overwrite_a_newer_one_of_the_user(site):
    group, (member, other), name = site.team()
    members = f"/groups/{site.realm.group(group)}/members"
    answered = []
    with site.proxy.rule("GET", members, hold_answer=True, after=answered.append):
        eventually(lambda: answered)
        site.realm.leave(member, group)
        eventually(lambda: site.bound(name), {other})
        log, released = site.cluster.audit.since_now(), time.monotonic()
    eventually(lambda: len([each for each in site.proxy.seen("GET", members) if each.time > released]) > 1)
    assert site.binding_writes(log) == []


def test_an_older_read_of_the_user_does_not_overwrite_a_newer_one_of_the_group(site):
    group, (member, other), name = site.team()
    user = site.realm.user_id(member)
    answered = []
    with site.proxy.rule("GET", f"/users/{user}/groups", hold_answer=True, after=answered.append):
        site.realm.update_user(member, firstName="Changed")
        eventually(lambda: answered)
        site.realm.leave(member, group)
        eventually(lambda: site.bound(name), {other})
        log = site.cluster.audit.since_now()
    stays(lambda: site.binding_writes(log), [], seconds=1)
