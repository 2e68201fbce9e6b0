import html
import re
import subprocess

import pytest

from migrator.model.plan_file import read_plan, write_plan
from migrator.transfer.forecasts import CTIME_MAY_FREEZE
from tests.cli.offline import EXAMPLE_DUMP, migrate
from tests.operations.runbook.browser import measure_page
from tests.planning.clusters import PROVISIONER, Cluster

HOSTILE = "/x/<img src=x>|*b* [l](u) $(touch pwned)\n```\n# h"


def test_the_page_works_in_a_browser_and_keeps_text_as_text(tmp_path):
    plan = tmp_path / "plan.yaml"
    dump = EXAMPLE_DUMP.read_text()
    migrate("plan", "-f", "-", "--out", plan, "--nfs-path", HOSTILE.partition("\n")[0], input=dump)
    stored = read_plan(plan)
    stored.installs[0].path = HOSTILE
    write_plan(stored, plan)

    page = measure_page(migrate("runbook", plan, "--format", "html").stdout, tmp_path)

    assert HOSTILE.replace("\n", "\\n") in page["text"]
    assert not {"img", "a", "em"} & set(page["tags"])
    assert page["copied"] == page["commands"]
    assert f"migrate apply {plan} --until staged" in page["commands"]
    assert page["ticked"][:2] == [True, False]
    assert page["stored"] == ["true"]
    assert (page["overflows"], page["outside"]) == (False, 0)


def test_a_plan_path_stays_one_word_for_the_shell(tmp_path):
    plan = tmp_path / "it's $(a) plan.yaml"
    migrate("plan", "-f", EXAMPLE_DUMP, "--out", plan)
    command = re.search(r"```sh\n(migrate status .*)\n", migrate("runbook", plan).stdout)[1]
    script = f'migrate() {{ printf "%s\\n" "$@"; }}; {command}'
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    assert words.splitlines() == ["status", str(plan)]


def runbook_of(cluster, *options, **more):
    cluster.plan(*options, **more)
    return migrate("runbook", cluster.folder / "plan.yaml").stdout


def commands_in(runbook):
    """Without the plan's path."""
    main_part = runbook.partition("## Appendix")[0].replace("\\\n", "")
    lines = re.findall(r"^(?:migrate|helm) .*", main_part, re.M)
    return [" ".join(word for word in line.split() if "/" not in word) for line in lines]


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    release = {"meta.helm.sh/release-name": "nfs", "meta.helm.sh/release-namespace": "infra"}
    made.install(metadata={"annotations": release})
    for name in ("db", "web"):
        made.volume(name)
        made.workload(name, name)
    return made


def test_a_legacy_helm_release_is_removed_in_the_safe_order(cluster):
    assert commands_in(runbook_of(cluster))[-4:-1] == [
        "migrate finalize",
        "helm uninstall nfs --namespace infra",
        "migrate finalize",
    ]

    for name in ("a", "b", "c"):
        cluster.volume(name)
        cluster.pod(name, name)
    runbook = runbook_of(cluster)

    commands = commands_in(runbook)
    assert commands[-1] == "migrate finalize --exclude shop.a --exclude shop.b --exclude shop.c"
    assert [line for line in commands if "finalize" in line or "helm" in line] == commands[-1:]
    assert all("--skip-blocked" in line for line in commands if line.startswith("migrate apply"))
    assert "Leave the old provisioner and its Helm release in place" in runbook


TRUE_ONLY_OF = {
    "only reads the old folder": {"copy"},
    "servers and space": {"copy"},
    "little is left to copy": {"copy"},
    "With `--discard-new-writes` instead": {"copy"},
    "keeps the files that it replaces": {"copy"},
    "--delete-source-data": {"copy"},
    "there is no second copy": {"adopt", "repoint"},
    "whatever the flags": {"adopt", "repoint"},
    "The data stays behind": {"empty"},
    "leaves it behind in the new folder": {"empty"},
    "has seen old data": {"copy", "adopt", "repoint"},
    "One more restart": {"copy", "repoint", "empty"},
    "commit point": {"copy", "repoint", "empty"},
    "back to the old provisioner": {"adopt"},
}


@pytest.mark.parametrize(
    ("db", "web", "rollback"),
    [
        ("copy", "copy", "--only shop.db --sync-back"),
        ("adopt", "adopt", "--only shop.db"),
        ("repoint", "repoint", "--only shop.db"),
        ("empty", "empty", "--only shop.db --discard-new-writes"),
        ("adopt", "copy", "--only shop.web --sync-back"),
    ],
)
def test_it_says_only_what_is_true_of_the_routes(cluster, db, web, rollback):
    runbook = runbook_of(cluster, config={"claim-routes": {"shop/db": db, "shop/web": web}})

    said = {words for words in TRUE_ONLY_OF if words in runbook}
    assert said == {words for words, routes in TRUE_ONLY_OF.items() if routes & {db, web}}
    assert f"migrate rollback {rollback}" in commands_in(runbook)


def test_the_first_page_is_what_a_change_board_signs(cluster):
    runbook = runbook_of(cluster, config={"claim-routes": {"shop/db": "skip"}})

    first_page, plan = runbook.partition("## 1. ")[0], cluster.folder / "plan.yaml"
    assert first_page.startswith(f"# Runbook: moving volumes off {PROVISIONER}\n")
    assert "It copies 1 volume." in first_page
    assert "1 skipped volume: shop/db." in first_page
    assert "| shop.web | shop/web | copy |" in first_page
    assert f"`migrate apply {plan} --dry-run` just before the window. Exit code 0" in first_page
    assert f"`migrate rollback {plan} --all --sync-back`" in first_page
    assert len(first_page.splitlines()) <= 45


def test_the_title_follows_the_source(cluster):
    cluster.volume("other", provisioner="example.com/in-house")

    runbook = runbook_of(cluster, "--claim", "shop/other")

    assert runbook.startswith("# Runbook: moving volumes off example.com/in-house\n")


def test_another_app_adds_only_its_row(cluster):
    before = runbook_of(cluster)
    cluster.volume("cache")
    cluster.workload("cache", "cache")

    assert len(runbook_of(cluster).splitlines()) == len(before.splitlines()) + 1


def test_it_advises_an_early_start_only_where_ctime_may_freeze(cluster):
    assert "--not-before" not in runbook_of(cluster)
    path = cluster.folder / "plan.yaml"
    plan = read_plan(path)
    plan.findings.append(CTIME_MAY_FREEZE.at("nas", "It may.", "Start early."))
    write_plan(plan, path)

    assert (
        f"`migrate apply {path} --rollback-on-failure --not-before 02:00`"
        in migrate("runbook", path).stdout
    )


def test_with_jobs_it_leaves_the_servers_to_staging(cluster):
    runbook = runbook_of(cluster, "--mover", "job")

    assert "quota, servers and space" not in runbook
    go_or_no_go = runbook[runbook.index("## 2.") : runbook.index("## 3.")]
    assert commands_in(go_or_no_go) == ["migrate status", "migrate apply --until staged"]


def test_a_command_within_a_sentence_names_the_plan_too(tmp_path):
    plan = tmp_path / "a`b.yaml"
    migrate("plan", "-f", EXAMPLE_DUMP, "--out", plan)

    page = html.unescape(migrate("runbook", plan, "--format", "html").stdout)

    for command in ("plan --refresh --out", "pull --out", "abort"):
        assert f"<code>migrate {command} '{plan}'</code>" in page
