"""What a person sees, through a real pseudo-terminal."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from migrator.cli.main import COMMANDS
from tests.cli.offline import EXAMPLE_DUMP, migrate
from tests.lab import scenes

MIGRATE = str(Path(sys.executable).with_name("migrate"))
ON_A_TERMINAL = [
    sys.executable,
    "-c",
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
]
TERMINAL = {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[(?:[0-9]+;)*3[0-8][;m]")


def on_terminal(*arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | TERMINAL | variables
    command = [*ON_A_TERMINAL, MIGRATE, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, check=True
    ).stdout


def test_a_plan_fits_80_columns_and_obeys_no_color(tmp_path):
    arguments = (
        "plan",
        "-f",
        EXAMPLE_DUMP,
        "--out",
        tmp_path / "p.yaml",
        "--nfs-path",
        "/[red]a\x1b[2J",
    )
    coloured, colourless = on_terminal(*arguments), on_terminal(*arguments, NO_COLOR="1")
    assert COLOUR.search(coloured)
    assert not COLOUR.search(colourless)
    assert "/[red]a\\x1b[2J" in coloured
    assert max(map(len, ESCAPE.sub("", coloured).splitlines())) <= 80


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(command):
    help_text = migrate(command, "--help").stdout
    assert re.search(rf"Examples?:\n(.*\n)*? +.*migrate {command}", help_text)


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from migrator.cli.main import main; "
        "main(['--help'], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stderr
    assert "migrator.cli.apply" in loaded.split()
    assert not {"kubernetes", "paramiko", "pydantic", "sqlmodel", "rich", "jinja2"} & set(
        loaded.split()
    )


def test_the_shell_completes_commands_and_choices():
    def completions(words):
        asking = {
            "_MIGRATE_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": str(len(words.split()) - 1),
        }
        return subprocess.run(
            [MIGRATE], env=os.environ | asking, capture_output=True, text=True, check=True
        ).stdout.split()

    assert completions("migrate rol") == ["plain,rollback"]
    assert completions("migrate plan --route a") == ["plain,adopt", "plain,auto"]


def test_common_options_may_come_before_the_command(tmp_path):
    result = migrate("-o", "json", "plan", "-f", EXAMPLE_DUMP, "--out", tmp_path / "p.yaml")
    assert json.loads(result.stdout)["format"] == 3


@pytest.mark.exhaustive
def test_apply_asks_and_then_shows_live_progress(lab):
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(
        lab, "shop", "uploads", files={f"f{n}": os.urandom(1_000_000) for n in range(4)}
    )
    lab.migrate("plan", "--bwlimit", "1M")
    apply = [*ON_A_TERMINAL, MIGRATE, "apply", "--until", "staged"]

    declined = lab.run(apply, input="n\n", env=TERMINAL, check=False)
    assert declined.code == 130
    assert "https://127.0.0.1" in declined.stdout
    assert [
        pv["spec"]["persistentVolumeReclaimPolicy"] for pv in lab.api.list("PersistentVolume")
    ] == ["Delete"]

    shown = ESCAPE.sub("", lab.run(apply, input="y\n", env=TERMINAL, timeout=300).stdout)
    assert re.search(r"shop/uploads ━.* [\d.]+ .iB, \d files?, [\d.]+ .iB/s, [\d.]+ s left", shown)
    steps = [
        (event["step"], event["outcome"])
        for event in lab.migrate("status", "--events", "-o", "json").json["events"]
    ]
    assert steps[:2] == [("retain", "begun"), ("retain", "done")]
    assert ("pre-copy", "done") in steps


def test_an_advised_command_names_the_same_plan_and_cluster(tmp_path):
    plan = tmp_path / "my plan.yaml"
    shown = migrate("plan", "-f", EXAMPLE_DUMP, "--out", plan, "--context", "prod").stdout
    assert f"`migrate apply '{plan}' --context prod --until staged`" in shown
    absent = migrate("runbook", tmp_path / "absent.yaml", expect=2).stderr
    assert f"`migrate pull --out {tmp_path}/absent.yaml`" in absent
