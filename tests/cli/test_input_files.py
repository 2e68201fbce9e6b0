"""Dumps, configs and plans as people save them, and past their limits."""

import json

import pytest
import yaml

from migrator.model import documents
from tests.cli.offline import EXAMPLE_DUMP, migrate

TEXT = EXAMPLE_DUMP.read_text()
OBJECTS = [
    item for document in yaml.safe_load_all(TEXT) for item in document.get("items", [document])
]
AS_LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
AS_JSON = json.dumps(AS_LIST, default=str)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
ALIAS_LADDER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500))


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(*arguments, **options):
    plan = json.loads(migrate("plan", "-o", "json", *arguments, **options).stdout)
    return plan["volumes"], plan["apps"], plan["options"]


def saved(tmp_path, content, name="input"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def raw_api_lists():
    kinds = {(item["apiVersion"], item["kind"]) for item in OBJECTS}
    return yaml.safe_dump_all(
        {
            "apiVersion": version,
            "kind": f"{kind}List",
            "items": [
                {k: v for k, v in item.items() if k not in ("apiVersion", "kind")}
                for item in OBJECTS
                if item["kind"] == kind
            ],
        }
        for version, kind in sorted(kinds)
    )


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.replace("\n", "\r\n"), id="crlf"),
        pytest.param(TEXT.encode("utf-8-sig"), id="bom"),
        pytest.param(TEXT.encode("utf-16"), id="powershell"),
        pytest.param(f"---\n{TEXT}\n---\n---\n", id="empty-documents"),
        pytest.param(yaml.safe_dump_all(OBJECTS), id="one-document-each"),
        pytest.param(raw_api_lists(), id="raw-api-lists"),
        pytest.param(AS_JSON, id="json"),
        pytest.param(AS_JSON.encode("utf-16"), id="json-from-powershell"),
        pytest.param(json.dumps(OBJECTS, default=str), id="json-array"),
    ],
)
def test_every_way_of_saving_a_dump_gives_the_same_plan(tmp_path, content):
    assert planned("-f", saved(tmp_path, content)) == planned("-f", EXAMPLE_DUMP)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("NAME   CAPACITY\npvc-1  1Gi\n", "a table"),
        (yaml.safe_dump(AS_LIST) * 2, "need a line of ---"),
        (AS_JSON[:-40], "line "),
        (b"kind: caf\xe9\n", "not UTF-8"),
        (
            "kind: PersistentVolume\napiVersion: v1\nmetadata: {name: a}\nspec: {nfs: {server: s}}",
            "nfs.path",
        ),
        ("[" * 100_000, "nested more than 100"),
        ("[" * 200 + "]" * 200, "nested more than 100"),
        ("a: " + "{a: " * 5000, "nested more than 100"),
        (BOMB, "aliases expand"),
        (ALIAS_LADDER, "nested more than 100"),
        (TEXT.replace("kind: Deployment", "kind: deployment"), "should be 'Deployment'"),
        (TEXT.replace("kind: Deployment", "kind: Deployment."), "'Deployment.' is not a valid"),
        (TEXT.replace("namespace: shop", "namespace: a;b"), "'a;b' is not a valid"),
        ("&a [*a]", "*a is not defined"),
    ],
    ids=range(15),
)
def test_a_bad_dump_is_refused_with_its_cause(tmp_path, content, cause):
    assert cause in migrate("plan", "-f", saved(tmp_path, content), expect=2).stderr
    assert not (tmp_path / "plans").exists()


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (("plan", "-f"), documents.MAX_DUMP_BYTES),
        (("plan", "--config"), documents.MAX_CONFIG_BYTES),
        (("runbook",), documents.MAX_PLAN_BYTES),
    ],
)
def test_a_file_past_its_size_limit_is_refused(tmp_path, arguments, limit):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(limit + 1)
    assert "larger than the limit" in migrate(*arguments, "huge", expect=2).stderr


@pytest.mark.parametrize(
    "config",
    [
        "namespace: [shop]\nnfs-path: /new\nsudo: true\nclass-parameter: {archiveOnDelete: 'true'}",
        "namespace: shop\nnfs_path: /new\nsudo: yes\nclass-parameter: {archiveOnDelete: "
        "true}\nssh:",
        "\ufeff---\r\nnamespace:\r\n- shop\r\nnfs-path: '/new' # x\r\nsudo: "
        "True\r\nclass-parameter: archiveOnDelete=true",
    ],
)
def test_a_config_means_what_the_flags_mean(tmp_path, config):
    flags = (
        "-n",
        "shop",
        "--nfs-path",
        "/new",
        "--sudo",
        "--class-parameter",
        "archiveOnDelete=true",
    )
    assert planned("-f", EXAMPLE_DUMP, "--config", saved(tmp_path, config)) == planned(
        "-f", EXAMPLE_DUMP, *flags
    )


def test_words_that_old_yaml_would_convert_stay_text(tmp_path):
    config = saved(tmp_path, "namespace: [shop, no, 007, 1.10, 2024]")
    options = planned("-f", EXAMPLE_DUMP, "--config", config, expect=3)[2]
    assert options["namespace"] == ["shop", "no", "007", "1.10", "2024"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("nfs-sever: a", "did you mean nfs-server?"),
        ("route: cpy", "'copy', 'adopt', 'repoint' or 'auto'"),
        ("route: auto\nroute: copy", "line 2: the key 'route' is given twice"),
        ("nfs-path: /a\nnfs_path: /b", "given twice"),
        ("nfs-path: relative", "'relative' is not a valid value"),
        ("claim-routes: {uploads: skip}", "'uploads' is not a valid value"),
        ("", "one YAML mapping"),
        ("namespace:\n# - shop", "would select everything"),
        ("- route: auto", "one YAML mapping"),
        ("hooks:\n\tshop.web: {}", "line 2"),
        ("accept: [source-missing]", "Cannot accept source-missing"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, config, cause):
    assert (
        cause
        in migrate("plan", "-f", EXAMPLE_DUMP, "--config", saved(tmp_path, config), expect=2).stderr
    )


def test_a_plan_that_was_cut_short_edited_or_is_newer_is_refused(tmp_path):
    migrate("plan", "-f", EXAMPLE_DUMP, "--out", "whole.yaml")
    whole = (tmp_path / "whole.yaml").read_text()
    for content, cause in [
        (whole[: whole.rindex("- pv:")], "damaged"),
        (whole.replace("claim: shop/uploads", "claim: shop/other"), "disagree about the claim"),
        (whole.replace("format: 3", "format: 4"), "Upgrade migrate"),
        (TEXT, "is not a plan"),
    ]:
        assert cause in migrate("runbook", saved(tmp_path, content), expect=2).stderr


def test_plan_overwrites_no_other_file(tmp_path):
    dump = saved(tmp_path, TEXT)
    assert "not overwritten" in migrate("plan", "-f", dump, "--out", dump, expect=2).stderr
    assert dump.read_text() == TEXT
