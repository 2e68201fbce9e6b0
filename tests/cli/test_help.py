"""Help, completion, and what a refused config says."""

import pytest
from click.shell_completion import ShellComplete

from migrator.cli.main import main
from tests.cli.offline import migrate

DUMP = "plans/example-cluster.yaml"


def test_no_summary_is_cut_short():
    assert "..." not in migrate("--help").stdout.partition("Commands:")[2]


def test_no_list_of_options_is_long():
    groups = migrate("plan", "--help").stdout.split("\n\n")
    assert max(group.count("\n  -") for group in groups) <= 13


def test_app_names_are_completed(tmp_path):
    plan = str(tmp_path / "plan.yaml")
    migrate("plan", "-f", DUMP, "--out", plan)
    shell = ShellComplete(main, {}, "migrate", "_MIGRATE_COMPLETE")

    def completions(*words):
        return [item.value for item in shell.get_completions(list(words), "shop.w")]

    assert completions("apply", plan, "--only") == ["shop.web"]
    assert completions("rollback", str(tmp_path / "none.yaml"), "--exclude") == []


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("hooks: {shop.web: ./check}", "such as `check: COMMAND`, but is './check'"),
        ("hooks: {shop.web: {chek: x}}", "unknown key hooks.shop.web.chek (did you mean check?)"),
        ("hooks: [a]", "hooks: must be `key: value` lines, but is a list"),
        ("sudo: maybe", "sudo: must be true or false, but is 'maybe'"),
        ("rolling: {a: b}", "rolling: must be true or false, but is a mapping."),
        ("nfs-path: [a]", "nfs-path: must be one word or text, but is a list"),
        ("claim-routes: {a/b: move}", "claim-routes.a/b: must be "),
    ],
)
def test_a_refused_config_names_the_cause_in_its_own_terms(tmp_path, config, cause):
    (tmp_path / "c.yaml").write_text(config)
    words = ("plan", "-f", DUMP, "--out", tmp_path / "p.yaml", "--config", tmp_path / "c.yaml")
    assert cause in migrate(*words, expect=2).stderr
