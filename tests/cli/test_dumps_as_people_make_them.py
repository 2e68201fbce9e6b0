"""Appended, split, packed, cut and cluttered dumps, and input that is meant to exhaust memory."""

import gzip
import json

import pytest
import yaml

from tests.cli.offline import EXAMPLE_DUMP, migrate

ITEMS = [
    item
    for document in yaml.safe_load_all(EXAMPLE_DUMP.read_text())
    for item in document.get("items", [document])
]
WHOLE = {"apiVersion": "v1", "items": ITEMS, "kind": "List"}
AS_YAML, AS_JSON = yaml.safe_dump(WHOLE), json.dumps(WHOLE, indent=4) + "\n"


def plan_of(folder, *dumps, expect=0):
    given = [word for dump in dumps for word in ("-f", dump)]
    return migrate("plan", *given, "--out", folder / "p.yaml", "-o", "json", expect=expect)


def saved(folder, content):
    (folder / "dump").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "dump"


def volumes_of(folder, *dumps):
    return json.loads(plan_of(folder, *dumps).stdout)["volumes"]


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(WHOLE | {"items": part}, indent=2) for part in (ITEMS[:3], ITEMS[3:])),
        "\n".join(json.dumps(item, indent=2) for item in ITEMS),
        "\r\n".join(map(json.dumps, ITEMS)).encode("utf-16"),
        json.dumps(
            [
                *ITEMS,
                {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding"}
                | {"metadata": {"name": "Équipe (ops)"}},
            ]
        ),
    ],
    ids=["appended", "jq", "json-lines", "free-name"],
)
def test_these_are_read(tmp_path, text):
    assert volumes_of(tmp_path, saved(tmp_path, text)) == volumes_of(tmp_path, EXAMPLE_DUMP)


def test_a_folder_is_read_as_a_backup_unpacks(tmp_path):
    backup = tmp_path / "backup"
    for number, item in enumerate(ITEMS):
        (folder := backup / "resources" / item["kind"]).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.json").write_text(json.dumps(item))
    (backup / "README").write_text("notes")
    (backup / "._0.json").write_bytes(b"\0\5")
    assert volumes_of(tmp_path, backup) == volumes_of(tmp_path, EXAMPLE_DUMP)

    (backup / "values.yaml").write_text("replicas: 2")
    assert "Leave out any file" in plan_of(tmp_path, backup, expect=2).stderr
    assert "its own -f" in migrate("plan", "-f", "a.yaml", "b.yaml", expect=2).stderr


LAST_OF_YAML, LAST_OF_JSON = (text.count("\n") + 1 for text in (AS_YAML, AS_JSON))
WARNING = "Warning: v1 ComponentStatus is deprecated in v1.19+"
WARNED = f"line 1 is not valid JSON (Expecting value): '{WARNING}'"
CAUSES = {
    "gzip": (gzip.compress(AS_JSON.encode()), "unpack it"),
    "warning": (f"{WARNING}\n{AS_JSON}", WARNED),
    "warning-powershell": (f"{WARNING}\n{AS_JSON}".replace("\n", "\r\n").encode("utf-16"), WARNED),
    "above": (f"$ kubectl get pv\n{AS_YAML}", "line 1 has no `key: value`: '$ kubectl get pv'"),
    "below": (
        f"{AS_YAML}me@host:~$ exit\n\n".encode("utf-16"),
        f"line {LAST_OF_YAML} is not valid YAML (could not find expected ':'): 'me@host:~$ exit'",
    ),
    "below-json": (
        f"{AS_JSON}me@host:~$ exit",
        f"line {LAST_OF_JSON} is not valid JSON (Expecting value): 'me@host:~$ exit'",
    ),
    "within-one-line": (json.dumps(WHOLE).replace('"20Gi"', '"20Gi" oops', 1), '"20Gi" oops'),
    "open-quote": ("kind: List\nitems: 'a\n\n", "line 2 is not valid YAML"),
    "open-bracket": ("kind: List\nitems: [a,\n", "cut short, at line 2"),
    "cut-json": ("\n".join(AS_JSON.splitlines()[:40]), "cut short, at line 40"),
    "cut-yaml": ("\n".join(AS_YAML.splitlines()[:40]), "so it may be cut short"),
    "describe": ("Name:   pv-1\nLabels:  <none>\nSource:\n  Type:  NFS\n", "-A -o json"),
    "table": ("NAME   CAPACITY\npv-1   1Gi\n", "line 1 has no `key: value`: 'NAME CAPACITY'"),
    "cluster-info": (f"{AS_JSON}==== START logs for container a ====\n", "'==== START logs"),
    "raw-surrogate": (
        AS_JSON.replace('"path": "', '"path": "\ud800').encode(errors="surrogatepass"),
        "surrogate",
    ),
    "surrogate": (AS_JSON.replace('"path": "', '"path": "\\ud800'), "surrogate"),
    "aliases": (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 20_000}]", "aliases expand"),
    "separators": ("---\n" * 10**6, "next to nothing"),
    "empty-items": ('{"kind": "List", "items": [' + "{}," * 10**6 + "{}]}", "next to nothing"),
}


@pytest.mark.parametrize("case", CAUSES)
def test_these_are_refused_with_the_cause(tmp_path, case):
    content, cause = CAUSES[case]
    assert cause in " ".join(plan_of(tmp_path, saved(tmp_path, content), expect=2).stderr.split())


def test_what_a_dump_lacks_is_not_taken_for_broken(tmp_path):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}}
    bare = [{key: value for key, value in item.items() if key != "status"} for item in ITEMS]
    for pod in (item for item in bare if item["kind"] == "Pod"):
        pod["spec"] = pod["spec"] | {"nodeName": "n"}
    assert (
        "node-not-ready" not in plan_of(tmp_path, saved(tmp_path, json.dumps([*bare, node]))).stdout
    )


def test_a_plan_that_is_cut_anywhere_in_its_last_key_is_refused(tmp_path):
    plan_of(tmp_path, EXAMPLE_DUMP)
    text = (tmp_path / "p.yaml").read_text().rstrip()
    for end in range(text.index("\nchecksums:"), len(text), 7):
        migrate("manifests", saved(tmp_path, text[:end]), expect=2)
