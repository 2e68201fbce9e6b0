"""A cluster was built anew: its claims are blank, and the old folders are still on the server."""

import pytest

from tests.lab import disks, scenes, writers
from tests.lab.servers import FIRST_SERVER, NEW_EXPORT
from tests.routes.scenarios import NAMESPACE
from tests.safety.judge import CLAIM, PV
from tests.safety.sweep import changes_the_world
from tests.safety.twin_scene import start_new_class

UID = "pvc-00000000-0000-4000-8000-00000000000"


def words(result):
    return " ".join(result.output.split())


def old_folder(lab, name):
    lab.path(f"{NEW_EXPORT}/{name}").mkdir()
    lab.path(f"{NEW_EXPORT}/{name}/kept.txt").write_text(name)
    return f"{FIRST_SERVER}:{NEW_EXPORT}/{name}"


@pytest.fixture
def rebuilt(memory):
    install = start_new_class(memory)
    for name in ("web", "db"):
        scenes.pending_claim(memory, NAMESPACE, name, install=install)
        disks.fill(memory, NAMESPACE, name, {})
        writers.writing_deployment(memory, NAMESPACE, name, name)
    return memory


def assert_is_on(lab, claim, folder):
    assert scenes.folder_of(lab, NAMESPACE, claim).name == folder.rpartition("/")[2]
    writers.wait_writing(lab, NAMESPACE, claim)


def test_doctor_pairs_folders_with_claims_and_says_where_a_name_is_ambiguous(rebuilt):
    web = old_folder(rebuilt, f"archived-shop-web-{UID}1")
    first, second = (old_folder(rebuilt, f"shop-db-{UID}{number}") for number in (2, 3))

    findings = rebuilt.migrate("doctor", "-o", "json", expect=None).json["findings"]

    about = {finding["object"]: f"{finding['message']} {finding['fix']}" for finding in findings}
    assert f"migrate restore {web} --as shop/web" in about[web]
    assert "ambiguous" not in about[web]
    assert f"ambiguous: so has {second}" in about[first]


def test_many_folders_go_under_their_claims_and_what_those_held_stays(rebuilt):
    folders = {name: old_folder(rebuilt, f"shop-{name}-{UID}1") for name in ("web", "db")}
    pairs = [word for name, folder in folders.items() for word in (folder, "--as", f"shop/{name}")]
    blank, log = (
        scenes.pv_of(rebuilt, NAMESPACE, "web")["metadata"]["name"],
        scenes.folder_of(rebuilt, NAMESPACE, "web") / writers.WRITES_FILE,
    )
    spec = rebuilt.api.get(CLAIM, "web", NAMESPACE)["spec"]

    assert f"stays on the PV {blank}" in words(rebuilt.migrate("restore", *pairs, expect=2))
    rebuilt.migrate("restore", *pairs, "--yes")
    rebuilt.migrate("restore", *pairs, "--yes")

    for name, folder in folders.items():
        assert_is_on(rebuilt, name, folder)
    assert rebuilt.api.get(CLAIM, "web", NAMESPACE)["spec"] | {"volumeName": blank} == spec
    assert rebuilt.api.get(PV, blank)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert log.exists()

    rebuilt.migrate("restore", blank, "--as", "shop/web", "--yes")
    assert scenes.folder_of(rebuilt, NAMESPACE, "web") == log.parent


def test_it_is_repeated_after_a_crash_at_each_write(rebuilt):
    folder, moments = old_folder(rebuilt, f"shop-web-{UID}1"), []
    blank = scenes.folder_of(rebuilt, NAMESPACE, "web")
    command = ("restore", folder, "--as", "shop/web", "--yes")

    def save(point):
        if changes_the_world(point):
            moments.append((point, rebuilt.save()))

    rebuilt.launch(command, on_point=save).expect(0)

    for point, moment in moments:
        rebuilt.restore(moment)
        rebuilt.pass_time(60)
        assert rebuilt.migrate(*command, expect=None).code == 0, point
        assert_is_on(rebuilt, "web", folder)
        assert (blank / writers.WRITES_FILE).exists()


def test_a_claim_that_is_made_anew_gets_the_shape_that_was_asked_for(rebuilt):
    folder = old_folder(rebuilt, "anything")
    shape = ("--class", scenes.LEGACY_CLASS, "--size", "5Gi", "--access-mode", "ReadWriteOnce")

    rebuilt.migrate("restore", folder, "--as", "shop/new", *shape, "--yes")

    spec = rebuilt.api.get(CLAIM, "new", NAMESPACE)["spec"]
    assert (spec["storageClassName"], spec["accessModes"]) == (shape[1], [shape[5]])
    assert spec["resources"]["requests"] == {"storage": "5Gi"}


def test_two_pairs_cannot_share_files(rebuilt):
    outer, inner = old_folder(rebuilt, "a"), old_folder(rebuilt, "a/sub")
    pairs = (outer, "--as", "shop/web", inner, "--as", "shop/db")
    assert "lie inside" in rebuilt.migrate("restore", *pairs, "--yes", expect=3).stderr
