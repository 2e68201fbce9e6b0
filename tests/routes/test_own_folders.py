"""`--to class` onto a provisioner whose class does not show that it shares folders out."""

import pytest

from tests.lab import scenes
from tests.lab.scenes import manifest
from tests.lab.servers import FIRST_SERVER, FIRST_SERVER_ALIAS, NEW_EXPORT
from tests.lab.standins.provisioners import SUBDIR_IMAGE

CLASS, PROVISIONER = "there", "example.com/careless"
TO_CLASS = ("--to", "class", "--dest-class", CLASS)
FOLDER = f"{NEW_EXPORT}/data"


def new_pv(name, server=FIRST_SERVER, storage_class=CLASS):
    """A free PV of the class stands in for one that its provisioner would make."""
    spec = {
        "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "storageClassName": storage_class,
        "nfs": {"server": server, "path": FOLDER},
    }
    return manifest("v1", "PersistentVolume", name, spec=spec)


@pytest.fixture
def folder(lab):
    scenes.legacy_install(lab, running=False)
    lab.api.create(manifest("storage.k8s.io/v1", "StorageClass", CLASS, provisioner=PROVISIONER))
    lab.path(FOLDER).mkdir()
    return lab.path(FOLDER)


def refusal_of_apply(lab):
    lab.migrate("plan", *TO_CLASS)
    return " ".join(lab.migrate("apply", "--yes", expect=1).output.split())


@pytest.mark.in_memory_too
def test_nothing_is_copied_into_the_empty_folder_of_another_pv(lab, folder):
    volume = scenes.legacy_volume(lab, "a", "data", files={"mine": "a"})
    lab.api.create(new_pv("stranger", storage_class="other"))
    lab.api.create(new_pv("new"))

    assert "overlaps the PV stranger" in refusal_of_apply(lab)

    lab.migrate("abort", "--yes", "--delete-copies")
    assert list(folder.iterdir()) == []
    assert scenes.folder_of(lab, "a", "data") == volume.folder


@pytest.mark.parametrize(
    ("second_address", "cause"),
    [(FIRST_SERVER, "overlaps the PV"), (FIRST_SERVER_ALIAS, "same folder to another new volume")],
)
def test_two_claims_of_an_app_never_get_one_folder(lab, folder, second_address, cause):
    pod = scenes.idle_pod("one")
    pod["volumes"].append({"name": "two", "persistentVolumeClaim": {"claimName": "two"}})
    for name, server in (("one", FIRST_SERVER), ("two", second_address)):
        scenes.legacy_volume(lab, "a", name, files={name: name})
        lab.api.create(new_pv(name, server))
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    lab.api.create(manifest("apps/v1", "Deployment", "web", "a", spec=spec))

    assert cause in refusal_of_apply(lab)

    assert list(folder.iterdir()) == []


def test_two_apps_never_get_one_folder_from_a_pattern_that_their_provisioner_ignores(lab):
    scenes.legacy_install(lab, running=False)
    settings = {"provisioner": PROVISIONER, "class_name": "its-own", "export": NEW_EXPORT}
    scenes.legacy_install(lab, name="subdir", image=SUBDIR_IMAGE, **settings)
    careless = {"provisioner": PROVISIONER, "parameters": {"pathPattern": "{{.PVName}}"}}
    lab.api.create(manifest("storage.k8s.io/v1", "StorageClass", CLASS, **careless))
    for namespace in "ab":
        scenes.legacy_volume(lab, namespace, "data", files={namespace: namespace})

    assert "overlaps the PV" in refusal_of_apply(lab)

    for namespace in "ab":
        names = [path.name for path in scenes.folder_of(lab, namespace, "data").iterdir()]
        assert names == [namespace]
