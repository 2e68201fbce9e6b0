import re
import subprocess

import yaml

from tests.cli.offline import EXAMPLE_DUMP, migrate
from tests.runbook.browser import measure_page

HOSTILE = "/x/<img src=x>|*b* [l](u) $(touch pwned)\n```\n# h"


def test_the_page_works_in_a_browser_and_keeps_text_as_text(tmp_path):
    plan = tmp_path / "plan.yaml"
    dump = EXAMPLE_DUMP.read_text()
    migrate("plan", "-f", "-", "--out", plan, "--nfs-path", HOSTILE.partition("\n")[0], input=dump)
    stored = yaml.safe_load(plan.read_text())
    stored["installs"][0]["path"] = HOSTILE
    plan.write_text(yaml.safe_dump(stored))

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


def test_a_legacy_helm_release_is_removed_in_the_safe_order(tmp_path):
    objects = [
        item
        for document in yaml.safe_load_all(EXAMPLE_DUMP.read_text())
        for item in document.get("items", [document])
    ]
    release = {"meta.helm.sh/release-name": "nfs", "meta.helm.sh/release-namespace": "infra"}
    for item in objects:
        if item["kind"] == "StorageClass":
            item["metadata"].setdefault("annotations", {}).update(release)
    migrate("plan", "-f", "-", "--out", tmp_path / "p.yaml", input=yaml.safe_dump_all(objects))

    runbook = migrate("runbook", tmp_path / "p.yaml").stdout

    order = re.findall(r"^(migrate finalize|helm uninstall nfs --namespace infra)", runbook, re.M)
    assert order[:3] == [
        "migrate finalize",
        "helm uninstall nfs --namespace infra",
        "migrate finalize",
    ]
