import weakref
from dataclasses import replace

from bridge.access import binding
from tests.unit.access.world import World, manifest


def bound(**spec):
    (only,) = World(manifest(**spec)).settle().live.values()
    return replace(only, uid="binding-uid", version=7)


def test_binding_metadata_cannot_forge_the_bridge_s_own_keys():
    forged = {binding.ORPHAN: "true", binding.WHO: "x", binding.GRANT_LABEL: "another", binding.MANAGED_BY: "me"}
    assert bound(bindingMetadata={"labels": forged, "annotations": forged}) == bound()


def test_a_patch_takes_off_only_our_old_keys_and_both_kinds_of_update_name_the_version():
    before, after = bound(bindingMetadata={"labels": {"old": "x"}}), bound()
    patch = binding.merge_patch(before, after)["metadata"]
    assert patch["labels"] == dict(after.marks.labels) | {"old": None}
    for metadata in (binding.merge_patch(after, after)["metadata"], binding.manifest(after)["metadata"]):
        assert (metadata["uid"], metadata["resourceVersion"]) == ("binding-uid", "7")


def test_subjects_of_different_kinds_are_never_confused():
    subjects = [{"kind": kind, "name": "x"} for kind in ("User", "Group", "ServiceAccount")]
    raw = {"metadata": {"namespace": "one"}, "subjects": subjects}
    assert binding.subjects_of(raw) == {"User:x", "Group:x", "ServiceAccount:one/x"}


def test_equal_subjects_are_held_once_and_only_while_a_binding_has_them():
    raw = binding.manifest(replace(bound(), subjects=frozenset({"User:seen-only-here"})))
    first, second = (binding.parse(raw, "default") for _ in range(2))
    assert first.subjects is second.subjects
    assert first.marks.labels is second.marks.labels
    subjects = weakref.ref(first.subjects)
    del first, second
    assert subjects() is None
