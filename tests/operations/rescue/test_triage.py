"""Which claims `rescue` takes."""

import pytest
from click.testing import CliRunner

from migrator.cli.main import main
from migrator.diagnosis.observed import Observed
from migrator.diagnosis.rescue import Triage
from migrator.model.options import Options
from migrator.model.plan import ClusterIdentity
from migrator.model.snapshot import Snapshot
from migrator.planning.view import View
from tests.diagnosis.clusters import (
    bound,
    claim,
    healthy,
    legacy,
    provisioner,
    storage_class,
    volume,
    waiting,
)


def decide(objects, asked, *, version="v1.29.4", named=False, force=False, **options):
    snapshot = Snapshot(ClusterIdentity(version=version), [*objects, asked])
    case = Observed(View(snapshot), is_dump=False)
    return Triage(case, Options(**options), named=named, force=force).decide(asked)


RESERVED = volume(claimRef={"namespace": "shop", "name": "data"})
DOWN = [storage_class(), provisioner(status=waiting("CrashLoopBackOff"))]
FOREIGN = [storage_class(provisioner="example.com/disks", parameters={})]
LATE = {"volumeBindingMode": "WaitForFirstConsumer"}

# The objects, the claim, and the outcomes under --all and when it is named.
CASES = {
    "legacy": (legacy(), claim(), "to-rescue", "to-rescue"),
    "legacy, binding late": (legacy(**LATE), claim(), "to-rescue", "to-rescue"),
    "successor down": (DOWN, claim(), "to-rescue", "to-rescue"),
    "provisioner and class gone": (bound("old"), claim(), "to-rescue", "to-rescue"),
    "healthy": (healthy(), claim(), "left", "refused"),
    "healthy, binding late": ([storage_class(**LATE), provisioner()], claim(), "left", "refused"),
    "other storage": (FOREIGN, claim(), "left", "refused"),
    "no such class": (legacy(), claim(storageClassName="typo"), "left", "refused"),
    "no class": (legacy(), claim(storageClassName=""), "left", "refused"),
    "names a PV": (legacy(), claim(volumeName="static"), "left", "refused"),
    "has a PV reserved": ([*legacy(), RESERVED], claim(), "left", "refused"),
    "selector": (legacy(), claim(selector={"matchLabels": {"a": "b"}}), "left", "refused"),
    "clone": (legacy(), claim(dataSource={"name": "other"}), "left", "refused"),
    "block": (legacy(), claim(volumeMode="Block"), "refused", "refused"),
}


@pytest.mark.parametrize(("objects", "asked", "of_all", "by_name"), CASES.values(), ids=CASES)
def test_only_claims_that_a_broken_nfs_class_holds_up_are_taken(objects, asked, of_all, by_name):
    assert decide(objects, asked).outcome == of_all
    assert decide(objects, asked, named=True).outcome == by_name


def test_the_legacy_provisioner_is_healthy_before_1_20():
    assert decide(legacy(), claim(), version="v1.19.0").outcome == "left"


def test_force_overrules_health_but_not_a_claims_own_wishes():
    assert decide(healthy(), claim(), named=True, force=True).outcome == "to-rescue"
    assert decide(healthy(), claim(volumeName="x"), named=True, force=True).outcome == "refused"


def test_naming_an_export_does_not_widen_all():
    export = {"nfs_server": "127.0.0.1", "nfs_path": "/given"}

    assert decide(FOREIGN, claim(), **export).outcome == "left"
    assert decide([], claim(), **export).outcome == "left"
    assert decide([], claim(), named=True, **export).folder.export == "/given"


def test_a_pv_left_by_a_crash_is_taken_up_again():
    first = decide(legacy(), claim())
    again = decide([*legacy(), first.pv], claim())

    assert (again.outcome, again.is_begun, again.folder) == ("to-rescue", True, first.folder)


@pytest.mark.parametrize("arguments", [[], ["--all", "shop/data"], ["--all", "--force"]])
def test_an_unclear_request_is_refused(arguments, tmp_path):
    nowhere = ["--kubeconfig", str(tmp_path / "none")]
    result = CliRunner().invoke(main, ["rescue", *nowhere, *arguments])

    assert result.exit_code == 2
    assert "name" in result.stderr.lower()
