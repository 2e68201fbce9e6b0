"""Locations and names keep the spelling that stored plans and records have."""

import json

import pytest

from migrator.model.folders import Folder
from migrator.model.locations import PvRoot
from migrator.model.names import AppName, ClaimName, InlineName, parse_volume_name
from migrator.state.records import VolumeRecord


@pytest.mark.parametrize(
    ("location", "stored", "shown"),
    [
        (Folder.at("nas", "/k8s/web"), ["nas", "/k8s/web", "/k8s"], "nas:/k8s/web"),
        (PvRoot("shop", "pvc-1"), ["(pv)", "/shop/pvc-1", "/shop/pvc-1"], "PersistentVolume/pvc-1"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_record_stores_either_kind_of_location_as_before(location, stored, shown):
    record = VolumeRecord(pv="pvc-1", pv_uid="1", folder=location, route="copy")

    text = record.model_dump_json()

    assert json.loads(text)["folder"] == record.model_dump(mode="json")["folder"] == stored
    for read in (VolumeRecord.model_validate_json(text), VolumeRecord(**record.model_dump())):
        assert (type(read.folder), read.folder) == (type(location), location)
    assert str(record.folder) == shown


def test_a_volume_is_named_by_its_claim_or_by_its_workload():
    claim, inline = parse_volume_name("shop/data"), parse_volume_name("shop/web:uploads")

    assert (claim, str(claim.ref)) == (ClaimName("shop", "data"), "PersistentVolumeClaim/shop/data")
    assert (inline, str(inline)) == (InlineName("shop", "web", "uploads"), "shop/web:uploads")
    assert str(inline.ref) == "InlineVolume/shop/web:uploads"


@pytest.mark.parametrize(("text", "pod"), [("shop.db", ""), ("shop.db/db-0", "db-0")])
def test_an_app_is_named_whole_or_by_one_pod(text, pod):
    assert AppName.parse(text) == AppName("shop.db", pod)
    assert str(AppName.parse(text)) == text
