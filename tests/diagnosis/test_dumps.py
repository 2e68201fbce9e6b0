"""Each diagnosis, from a dump, through the CLI."""

import json

import pytest
from click.testing import CliRunner

from migrator.cli.main import main
from migrator.cli.output import console
from tests.diagnosis.clusters import (
    NAME,
    bound,
    claim,
    grant,
    healthy,
    legacy,
    node,
    provisioner,
    storage_class,
    volume,
    waiting,
)
from tests.lab.scenes import RBAC, manifest
from tests.lab.standins.provisioners import LEGACY_IMAGE, SUBDIR_IMAGE


def run(objects, *arguments, env=None):
    dump = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    arguments = ["doctor", "-f", "-", *arguments]
    return CliRunner().invoke(main, arguments, input=dump, env=env, catch_exceptions=False)


def diagnose(objects):
    result = run(objects, "-o", "json")
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code == (3 if any(f["severity"] == "error" for f in findings) else 0)
    assert all(f["object"] and f["message"] and f["fix"] for f in findings)
    assert all(f["evidence"] for f in findings if f["code"] != "several-defaults")
    return findings


def api_server(gates):
    container = {"name": "a", "command": ["kube-apiserver", f"--feature-gates={gates}"]}
    return manifest(
        "v1", "Pod", "kube-apiserver-n1", "kube-system", spec={"containers": [container]}
    )


def with_links(objects):
    return [obj | {"metadata": obj["metadata"] | {"selfLink": "/api/x"}} for obj in objects]


def crashing(message):
    last = {"terminated": {"exitCode": 1, "message": message}}
    return manifest(
        "v1", "Pod", "operator", "db", spec={}, status=waiting("CrashLoopBackOff", lastState=last)
    )


def restarted(at, *, ready=True, dumped="2024-05-01T12:00:00Z"):
    """An operator that runs again, after a crash for want of a CRD."""
    pod, host = crashing(KRUISE), node()
    pod["status"]["phase"] = "Running"
    state = {"running": {"startedAt": at}}
    pod["status"]["containerStatuses"][0] |= {"ready": ready, "restartCount": 7, "state": state}
    host["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": dumped}]
    return [host, storage_class(), provisioner(), pod]


def initialised_at_last():
    last = {"terminated": {"exitCode": 1, "message": KRUISE}}
    status = {"name": "i", "state": {"terminated": {"exitCode": 0}}, "lastState": last}
    return manifest("v1", "Pod", "db", "db", spec={}, status={"initContainerStatuses": [status]})


def nested(image, *more, **parameters):
    parameters = {"archiveOnDelete": "false"} | parameters
    return [*legacy(image=image, parameters=parameters), *bound(path="/k8s/shop/data"), *more]


def static(pv=None, **asked):
    return [*healthy(), volume(**pv or {}), claim(**{"storageClassName": ""} | asked)]


def csi(handle):
    source = {"driver": "nfs.csi.k8s.io", "volumeHandle": handle}
    attributes = {"server": "127.0.0.1", "share": "/k8s", "subdir": "a"}
    return [*healthy(), *bound(nfs=None, csi=source | {"volumeAttributes": attributes})]


def released():
    pv, _ = bound()
    return pv | {"status": {"phase": "Released"}}


ALL = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
ACCOUNT = {"kind": "ServiceAccount", "name": "nfs", "namespace": "storage"}
DESTRUCTIVE = {"parameters": {"archiveOnDelete": "false"}}
FLAG = api_server("A=true,RemoveSelfLink=false")
IDLE_POD = manifest("v1", "Pod", "other", "shop", spec={})
KRUISE = r'{"err":"no matches for kind \"StatefulSet\" in version \"apps.kruise.io/v1alpha1\""}'
KRUISE_CRD = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "statefulsets.apps.kruise.io",
    spec={
        "group": "apps.kruise.io",
        "names": {"kind": "StatefulSet", "plural": "statefulsets"},
        "versions": [{"name": "v1alpha1"}],
    },
)
JUST_NOW, LONG_AGO = "2024-05-01T11:59:40Z", "2024-04-01T12:00:00Z"
SUBDIR, IN_HOUSE = SUBDIR_IMAGE.partition(":")[0], "registry.example.com/own:v4.0.2"
NAMESAKE = bound("other", "/k8s/data")
EARLIER = {"namespace": "shop", "name": "data", "uid": "earlier"}
MOUNTING = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
OTHER_CLASS = storage_class("fast", "kubernetes.io/aws-ebs", parameters={})
ONE_RULE = [{"apiGroups": ["", "storage.k8s.io"], "resources": ["*"], "verbs": ["get", "list"]}]
NO_LOCK = [
    {"apiGroups": ["*"], "verbs": ["*"], "resources": [name]}
    for name in ("persistentvolumes", "persistentvolumeclaims", "storageclasses")
]
ROLES = [manifest(f"{RBAC}/v1", kind, "x", "shop") for kind in ("Role", "RoleBinding")]

FOR_CLAIMS = ["persistentvolumes", "persistentvolumeclaims", "storageclasses", "endpoints"]
# The objects; all the errors and warnings that they give; words that those must hold.
TROUBLES = {
    "healthy": ([*healthy(), *bound(), *grant(ACCOUNT, ALL), *ROLES], "", ""),
    "selflink": ([*legacy(), claim()], "selflink", "shop/data|rescue --all|v1.29.4"),
    "selflink with nothing pending": (legacy(), "selflink", "next new one"),
    "selflink with no version": (legacy()[1:], "selflink", "unknown version"),
    "selflink with no classes": ([provisioner(LEGACY_IMAGE)], "selflink", ""),
    "before 1.20": (legacy("v1.19.16"), "selflink-ahead", "before that upgrade"),
    "stopgap seen in replies": (
        with_links(legacy("v1.22.1")),
        "selflink-ahead selflink-stopgap",
        "1.20 to 1.23|1.24",
    ),
    "stopgap seen in flags": (
        [*legacy("v1.23.6"), FLAG],
        "selflink-ahead selflink-stopgap",
        "kube-apiserver-n1",
    ),
    "stopgap on 1.24": ([*legacy("v1.24.0"), FLAG], "selflink selflink-flag-fatal", "refuses"),
    "other gates": ([*healthy(), api_server("RemoveSelfLink=true")], "", ""),
    "in-house, log unread": (
        [*legacy(image="registry.example.com/own:1"), claim()],
        "selflink-suspected claim-pending",
        "sig-storage-lib-external-provisioner",
    ),
    "handed over, not finalized": (
        [*healthy(), provisioner(LEGACY_IMAGE, "old/nfs", pod="old"), *bound()],
        "",
        "",
    ),
    "migrated to a renamed class": (
        [
            *healthy(),
            *bound(),
            storage_class("old", "old/nfs", default=False),
            provisioner(LEGACY_IMAGE, "old/nfs", pod="old"),
        ],
        "",
        "",
    ),
    "class missing": (
        [*healthy(), claim(storageClassName="nsf")],
        "class-missing",
        "nsf|here: nfs",
    ),
    "class gone": ([OTHER_CLASS, *bound()], "class-gone", "helm uninstall"),
    "name matches nothing": (
        [storage_class(provisioner="example.com/nsf"), provisioner(), claim()],
        "provisioner-missing",
        f"example.com/nsf|{NAME}",
    ),
    "provisioner gone": ([storage_class(), IDLE_POD], "provisioner-absent", "migrate plan"),
    "provisioner stuck": (
        [storage_class(), provisioner(status=waiting("ContainerCreating")), claim()],
        "provisioner-down",
        "ContainerCreating",
    ),
    "image": (
        [storage_class(), provisioner(status=waiting("ErrImagePull", "k8s.gcr.io/p")), claim()],
        "image-pull",
        "k8s.gcr.io/p|registry.k8s.io",
    ),
    "image of an app": (
        [
            *healthy(),
            manifest("v1", "Pod", "web", "shop", spec=MOUNTING, status=waiting("ErrImagePull")),
        ],
        "workload-image-pull",
        "shop/web",
    ),
    "binding names another namespace": (
        [*healthy(), *grant(ACCOUNT | {"namespace": "default"}, ALL)],
        "rbac-missing",
        "--serviceaccount=storage:nfs",
    ),
    "verbs missing": ([*healthy(), *grant(ACCOUNT, ONE_RULE)], "rbac-missing", "watch, create"),
    "may not get nodes": (
        [
            storage_class(volumeBindingMode="WaitForFirstConsumer"),
            provisioner(),
            *grant(ACCOUNT, [{"apiGroups": ["*"], "resources": FOR_CLAIMS, "verbs": ["*"]}]),
        ],
        "rbac-missing",
        "get on nodes",
    ),
    "no lock": ([*healthy(), *grant(ACCOUNT, NO_LOCK), *ROLES], "rbac-missing", "on endpoints"),
    "granted to a group": (
        [*healthy(), *grant({"kind": "Group", "name": "system:serviceaccounts:storage"}, ALL)],
        "",
        "",
    ),
    "no default": (
        [storage_class(default=False), provisioner(), claim(storageClassName=None)],
        "no-default-class",
        "is-default-class=true",
    ),
    "two defaults": ([*healthy(), OTHER_CLASS], "several-defaults", "fast"),
    "block": (static(volumeMode="Block"), "block-on-nfs", "Filesystem"),
    "block PV": (static({"volumeMode": "Block"}), "block-on-nfs", "PV Block"),
    "block from a class": ([*healthy(), claim(volumeMode="Block")], "block-on-nfs", "class nfs"),
    "block and bound": (
        [*healthy(), *bound(volumeMode="Block")],
        "block-on-nfs",
        "pvc-data",
    ),
    "mode": (static({"nfs": None}, volumeMode="Block"), "volume-mode-mismatch", "claim Block"),
    "size": (static({"capacity": {"storage": "1G"}}), "size-mismatch", "claim 1Gi, PV 1G"),
    "access": (static(accessModes=["ReadWriteOnce"]), "access-mode-mismatch", "ReadWriteOnce"),
    "class": (static({"storageClassName": "manual"}), "class-mismatch", "manual"),
    "class by default": (static(storageClassName="nfs", volumeName="static"), "class-mismatch", ""),
    "class with no object": (
        static({"storageClassName": "manual"}, storageClassName="manual", size="2Gi"),
        "size-mismatch",
        "",
    ),
    "selector": (static(selector={"matchLabels": {"a": "b"}}), "selector-mismatch", "static"),
    "selector by expression": (
        static(
            {"metadata": {"labels": {"a": "b"}}},
            selector={"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b"]}]},
        ),
        "selector-mismatch",
        "NotIn",
    ),
    "selector with no PV": (
        [*healthy(), claim(selector={"matchLabels": {"a": "b"}})],
        "selector-mismatch",
        "provisioners refuse",
    ),
    "stale uid": (static({"claimRef": EARLIER, "phase": "Released"}), "stale-claim-ref", "earlier"),
    "taken": (
        static({"claimRef": EARLIER | {"name": "other"}, "phase": "Bound"}, volumeName="static"),
        "volume-taken",
        "shop/other",
    ),
    "no such PV": (static(volumeName="typo"), "volume-missing", "typo"),
    "lost": ([*healthy(), claim(phase="Lost", volumeName="gone")], "volume-missing", "Lost"),
    "lost to another claim": (
        [
            *healthy(),
            volume(phase="Bound", claimRef={"namespace": "prod", "name": "data"}),
            claim(phase="Lost", volumeName="static"),
        ],
        "volume-taken",
        "prod/data",
    ),
    "a free PV is not blamed for a provisioner": ([*legacy(), volume(), claim()], "selflink", ""),
    "waits for its pod": (
        [storage_class(volumeBindingMode="WaitForFirstConsumer"), provisioner(), claim()],
        "",
        "",
    ),
    "unexplained": ([*healthy(), claim()], "claim-pending", ""),
    "crd": ([*healthy(), crashing(KRUISE)], "crd-missing", "OpenKruise|apps.kruise.io/v1alpha1"),
    "crd, there now": ([*healthy(), crashing(KRUISE), KRUISE_CRD], "crd-missing", "back-off"),
    "crd, Ready between crashes": (restarted(JUST_NOW), "crd-missing", "OpenKruise"),
    "crd, starting again": (restarted(JUST_NOW, ready=False), "crd-missing", "OpenKruise"),
    "crd, just mended": ([*restarted(JUST_NOW), KRUISE_CRD], "", ""),
    "crd, long ago": (restarted(LONG_AGO), "", ""),
    "crd, long ago and not Ready": (restarted(LONG_AGO, ready=False), "", ""),
    "crd, long ago in an undated dump": (restarted(LONG_AGO, dumped=None), "", ""),
    "crd, init container got through": ([*healthy(), initialised_at_last()], "", ""),
    "another crash": ([*healthy(), crashing("out of cheese")], "", ""),
    "released": (
        [storage_class(**DESTRUCTIVE), provisioner(), released()],
        "released-at-risk",
        "shop/data",
    ),
    "shared": (
        [*healthy(), *bound("a", "/k8s/one"), *bound("b", "/k8s/one/two")],
        "folder-in-common",
        "shop/a, shop/b",
    ),
}


@pytest.mark.parametrize(("objects", "codes", "words"), TROUBLES.values(), ids=TROUBLES)
def test_trouble_is_named_and_nothing_else_is(objects, codes, words):
    findings = [finding for finding in diagnose(objects) if finding["severity"] != "info"]

    assert {finding["code"] for finding in findings} == set(codes.split())
    assert [word for word in words.split("|") if word not in json.dumps(findings)] == []
    assert all(code in run(objects).stdout for code in codes.split())


FATES = {
    "archiveOnDelete false": ([*legacy(**DESTRUCTIVE), *bound()], "destroys"),
    "archiveOnDelete true": ([*legacy(), *bound()], "archives"),
    "v2": ([*legacy(image="x/nfs-client-provisioner:v2.0.0", **DESTRUCTIVE), *bound()], "archives"),
    "Retain": ([*legacy(**DESTRUCTIVE), *bound(persistentVolumeReclaimPolicy="Retain")], "keeps"),
    "onDelete": (
        [storage_class(parameters={"onDelete": "retain"}), provisioner(), *bound()],
        "keeps",
    ),
    "class gone": ([OTHER_CLASS, provisioner(), *bound()], "keeps"),
    "class unseen": ([provisioner(), *bound()], "unknown"),
    "csi": (csi("127.0.0.1#k8s#a##"), "destroys"),
    "csi archive": (csi("127.0.0.1#k8s#a#pvc#archive"), "archives"),
    "nested": ([*healthy(), *bound(path="/k8s/shop/data")], "keeps"),
    "nested namesake": (
        [*healthy(), *bound(path="/k8s/shop/data"), *bound("other", "/k8s/data")],
        "hits-other",
    ),
    "nested, legacy": (nested(LEGACY_IMAGE), "keeps"),
    "nested, legacy mirrored": (nested("x/nfs-client-provisioner:v3.1.0-k8s1.11"), "keeps"),
    "nested, a fork of legacy": (nested("x/nfs-client-provisioner:latest"), "destroys"),
    "nested, v4.0.0": (nested(f"{SUBDIR}:v4.0.0"), "destroys"),
    "nested, v4.0.0 under the old name": (nested("x/nfs-client-provisioner:v4.0.0"), "destroys"),
    "nested, v4.0.0 archiving": (nested(f"{SUBDIR}:v4.0.0", archiveOnDelete="true"), "archives"),
    "nested namesake, v4.0.0": (nested(f"{SUBDIR}:v4.0.0", *NAMESAKE), "destroys"),
    "nested, v4.0.1": (nested(f"{SUBDIR}:v4.0.1"), "keeps"),
    "nested, v4.0.2 pinned": (nested(f"{SUBDIR}:v4.0.2@sha256:00"), "keeps"),
    "nested, master": (nested(f"{SUBDIR}:canary"), "destroys"),
    "nested, only a digest": (nested(f"{SUBDIR}@sha256:00"), "destroys"),
    "nested, in-house": (nested(IN_HOUSE), "destroys"),
    "nested namesake, in-house": (nested(IN_HOUSE, *NAMESAKE), "hits-other destroys"),
    "nested, v4.0.0 beside v4.0.2": (
        nested(SUBDIR_IMAGE, provisioner(f"{SUBDIR}:v4.0.0", pod="second")),
        "destroys",
    ),
    "nested, class unseen": (nested(f"{SUBDIR}:v4.0.0")[2:], "unknown"),
    "onDelete obeyed": (nested(f"{SUBDIR}:v4.0.0", onDelete="retain"), "keeps"),
    "onDelete ignored": ([*legacy(parameters={"onDelete": "delete"}), *bound()], "archives"),
    "onDelete perhaps ignored": (nested(IN_HOUSE, onDelete="retain"), "unknown"),
    "onDelete perhaps obeyed": (
        nested(IN_HOUSE, onDelete="delete", archiveOnDelete="true"),
        "unknown",
    ),
}


@pytest.mark.parametrize(("objects", "fates"), FATES.values(), ids=FATES)
def test_what_deleting_a_claim_would_do(objects, fates):
    about = [f["code"] for f in diagnose(objects) if f["object"].endswith("Claim/shop/data")]

    assert sorted(about) == sorted(f"delete-{fate}" for fate in fates.split())


def test_external_expanding_is_explained():
    involved = {"kind": "PersistentVolumeClaim", "namespace": "shop", "name": "data"}
    said = {"reason": "ExternalExpanding", "message": "waiting for an external controller"}
    event = manifest("v1", "Event", "e", "shop", involvedObject=involved, **said)

    for objects, evidence in (
        ([*bound(), event], "external controller"),
        (bound(size="5Gi"), "5Gi"),
    ):
        (found,) = (f for f in diagnose([*healthy(), *objects]) if f["code"] == "expansion-ignored")
        assert "not enforced" in found["message"]
        assert evidence in found["evidence"]


def test_what_a_dump_lacks_is_unknown_not_fine():
    shown = run([node(), *bound()]).stdout

    assert "No errors in what could be checked" in shown
    unknown = shown.partition("Not checked")[2]
    assert all(topic in unknown for topic in ("classes", "pods", "rights", "logs", "folders"))


def test_500_claims_fit_on_two_screens_of_80_columns():
    objects = [*legacy(**DESTRUCTIVE), *(claim(f"new-{index}") for index in range(250))]
    objects += [obj for index in range(250) for obj in bound(f"old-{index}")]

    console.cache_clear()
    try:
        terminal = {"COLUMNS": "80", "FORCE_COLOR": "1", "NO_COLOR": "1", "TERM": "xterm"}
        lines = run(objects, env=terminal).stdout.splitlines()
    finally:
        console.cache_clear()

    assert len(lines) <= 48
    assert "selflink" in lines[2]
    assert "migrate rescue --all" in " ".join(lines[-3:])
    assert run(objects, "-v").stdout.count("warning delete-destroys") == 250
