"""Several files in KUBECONFIG mean to migrate what they mean to kubectl."""

import os
import shutil

import pytest
import yaml

from tests.cli.offline import migrate
from tests.lab import scenes
from tests.routes.scenarios import CHART
from tests.workloads.scenery import write_config

DEAD = "https://127.0.0.1:9"


def named(part, **entries):
    return {f"{part}s": [{"name": name, part: value} for name, value in entries.items()]}


def write_files(lab):
    """Each lies in a folder of its own, so that a relative path works from there alone."""
    real = yaml.safe_load(lab.kubectl("config", "view", "--raw").stdout)
    server, token = real["clusters"][0]["cluster"]["server"], real["users"][0]["user"]["token"]
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "./login"}
    files = {
        "unset": {"current-context": ""},
        "choice": {"current-context": "right"}
        | named("context", right={"cluster": "a", "user": "a"}),
        "cluster": named("cluster", a={"server": server, "certificate-authority": "ca"}),
        "token": named("user", a={"tokenFile": "token"}),
        "plugin": named("user", a={"exec": plugin}),
        "decoy": {"current-context": "wrong"}
        | named("context", wrong={"cluster": "b", "user": "a"}, right={"cluster": "b"})
        | named("cluster", a={"server": DEAD, "tls-server-name": "x"}, b={"server": DEAD})
        | named("user", a={"token": "expired"}),
        "empty": None,
    }
    for name, content in files.items():
        (lab.workdir / name).mkdir()
        (lab.workdir / name / "config").write_text(yaml.safe_dump(content) if content else "")
    shutil.copy(lab.dir / "pki/tls.crt", lab.workdir / "cluster/ca")
    (lab.workdir / "token/token").write_text(token)
    answer = f'"apiVersion": "{plugin["apiVersion"]}", "status": {{"token": "{token}"}}'
    login = lab.workdir / "plugin/login"
    login.write_text(f'#!/bin/sh\necho \'{{"kind": "ExecCredential", {answer}}}\'\n')
    login.chmod(0o755)
    return server


def listing(names):
    return {"KUBECONFIG": ":".join(name and f"{name}/config" for name in names.split(","))}


@pytest.mark.exhaustive
def test_the_first_file_to_set_a_value_wins_for_migrate_its_hooks_and_helm(lab):
    server = write_files(lab)
    scenes.legacy_install(lab, running=False)
    scenes.legacy_volume(lab, "shop", "uploads")
    for names in ("choice,cluster,token,decoy", "absent,,empty,unset,plugin,cluster,choice,decoy"):
        env = listing(names)
        assert lab.run(["kubectl", "config", "current-context"], env=env).stdout == "right\n"
        lab.run(["kubectl", "get", "pv"], env=env)
        found = lab.migrate("plan", "--no-measure", "-o", "json", env=env).json["cluster"]
        assert (found["context"], found["server"]) == ("right", server)

    env = listing("decoy,choice,cluster,token")
    assert "127.0.0.1:9" in lab.run(["kubectl", "get", "pv"], env=env, check=False).stderr
    assert f"no answer from {DEAD}" in lab.migrate("plan", env=env, expect=2).stderr

    env = listing("absent,choice,cluster,token,decoy")
    env |= {"HELM_KUBEAPISERVER": DEAD, "PATH": f"{lab.helm(3).parent}:{os.environ['PATH']}"}
    hooks = {"stop": "(cd /; helm list --all-namespaces --short) >releases", "start": "true"}
    config = write_config(lab, {"hooks": {"shop.uploads": hooks}})
    lab.migrate("plan", "--install", "helm", "--chart", CHART, "--config", config, env=env)
    lab.migrate("apply", "--yes", env=env)
    assert (lab.workdir / "releases").read_text().startswith("nfs-subdir")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("users: [{name: a, user: {token: s3cret}", "second is not valid YAML"),
        ("- s3cret", "second is not a kubeconfig"),
        ("users: [s3cret]", "second are malformed"),
        ("users: [{name: a}, {name: a}]", "second have the same name"),
        ("users: []", "sets no current-context"),
        ("current-context: gone", "has no context gone"),
        ("{current-context: a, contexts: [{name: a, context: {cluster: gone}}]}", "name gone"),
    ],
)
def test_a_bad_file_in_the_list_is_named(tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "first").write_text("kind: Config")
    (tmp_path / "second").write_text(content)
    said = " ".join(migrate("plan", env={"KUBECONFIG": "first:second"}, expect=2).stderr.split())
    assert cause in said
    assert "s3cret" not in said
