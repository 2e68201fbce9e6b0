"""Runs the CLI in this process, for commands that need no cluster."""

from pathlib import Path

from click.testing import CliRunner

from migrator.cli.main import main

ROOT = Path(__file__).parents[2]
EXAMPLE_DUMP = ROOT / "plans" / "example-cluster.yaml"


def migrate(*arguments, expect=0, input=None, env=None):
    # An empty kubeconfig, so that nothing here can reach a cluster.
    environment = {"KUBECONFIG": "/dev/null"} | (env or {})
    words = [str(argument) for argument in arguments]
    result = CliRunner().invoke(main, words, input=input, env=environment, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result
