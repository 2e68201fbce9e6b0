"""A login that ends in mid-run is renewed as kubectl would renew it."""

import base64
import json
import os
import ssl
import time
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import yaml

from tests.lab.scenes import RBAC, manifest
from tests.operations.webhook import serving
from tests.safety.effects import beginning_of
from tests.safety.launcher import Launch
from tests.safety.scene import app

SLOW = pytest.mark.exhaustive
EXEC_API = "client.authentication.k8s.io/v1"


def admin_token(lab, name):
    """It works until `revoke`."""
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
    lab.api.create(
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects)
    )
    return yaml.safe_load(lab.kubeconfig_for(name).read_text())["users"][0]["user"]["token"]


def revoke(lab, name, token):
    lab.api.delete("ServiceAccount", name, "default")
    # Raw: with no discovery cache yet, kubectl fails in discovery, and in other words.
    asking = ("--token", token, "get", "--raw", "/api")
    lab.wait("a 401", lambda: "Unauthorized" in lab.kubectl(*asking, check=False).stderr)


def log_in(lab, user):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["users"][0]["user"] = user
    (lab.workdir / "login").write_text(yaml.safe_dump(config))
    return {"KUBECONFIG": lab.workdir / "login"}


def by_token(lab, token):
    return log_in(lab, {"token": token})


def by_file(lab, token):
    (lab.workdir / "token").write_text(f"{token}\n")
    return log_in(lab, {"tokenFile": "token"})


def by_plugin(lab, token, **status):
    issued = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": {"token": token} | status}
    (lab.workdir / "issued").write_text(json.dumps(issued))
    script = f"cd {lab.workdir}; echo >>runs; cat issued"
    return log_in(lab, {"exec": {"apiVersion": EXEC_API, "command": "sh", "args": ["-c", script]}})


@SLOW
@pytest.mark.parametrize("login", [by_plugin, by_token, by_file])
def test_a_token_that_is_replaced_during_the_stop(lab, scene_of, login):
    scene = scene_of("web")
    first, second = (admin_token(lab, name) for name in ("first", "second"))
    holds = {app("web"): [beginning_of("swap")]}
    launch = Launch(lab, ["apply", "--yes"], env=login(lab, first), holds=holds)
    launch.wait_held(app("web"))
    revoke(lab, "first", first)
    launch.release()

    lab.wait("the warning", lambda: "refuses the login. Log in again" in launch.stderr)
    login(lab, second)

    launch.expect(0)
    assert scene.on_old_volumes() == []
    assert scene.judge.at_rest() == []


@SLOW
def test_a_plugin_runs_once_and_again_when_its_token_has_expired(lab, scene_of):
    scene_of("web")
    token, runs = admin_token(lab, "first"), lab.workdir / "runs"

    lab.migrate("status", env=by_plugin(lab, token))
    assert runs.read_text() == "\n"

    runs.unlink()
    expired = by_plugin(lab, token, expirationTimestamp="2020-01-01T00:00:00Z")
    lab.migrate("apply", "--yes", env=expired)
    assert len(runs.read_text()) > 1


def expired_token():
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() - 5}).encode())
    return f"e30.{claims.decode().rstrip('=')}.x"


@pytest.fixture
def issuer(lab):
    """A stand-in. Its ID token is a ServiceAccount's, which the API server knows."""
    state = SimpleNamespace(token=admin_token(lab, "first"), used=[], meanwhile=lambda: None)

    class Issuer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer({"token_endpoint": f"https://{self.headers['Host']}/token"})

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            state.used.extend(form["refresh_token"])
            state.meanwhile()
            self.answer({"id_token": state.token, "refresh_token": "rotated"})

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(text := json.dumps(body).encode())))
            self.end_headers()
            self.wfile.write(text)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.dir / "pki/tls.crt", lab.dir / "pki/tls.key")
    with serving(lab, Issuer, tls) as port:
        state.config = {
            "idp-issuer-url": f"https://127.0.0.1:{port}",
            "idp-certificate-authority": str(lab.dir / "pki/tls.crt"),
            "client-id": "kubectl",
            "id-token": expired_token(),
            "refresh-token": "original",
        }
        yield state


def by_oidc(lab, config):
    return log_in(lab, {"auth-provider": {"name": "oidc", "config": config}})


@pytest.mark.exhaustive
def test_a_rotated_oidc_refresh_token_is_saved_and_the_issuer_is_checked(lab, issuer):
    untrusted = by_oidc(lab, issuer.config | {"idp-certificate-authority": ""})
    assert "CERTIFICATE_VERIFY_FAILED" in lab.migrate("plan", env=untrusted, expect=2).stderr

    trusted = by_oidc(lab, issuer.config)
    lab.migrate("doctor", "--no-folders", env=trusted)
    lab.kubectl("get", "pv", env=trusted)

    saved = yaml.safe_load((lab.workdir / "login").read_text())["users"][0]["user"]
    renewed = {"id-token": issuer.token, "refresh-token": "rotated"}
    assert saved["auth-provider"]["config"] == issuer.config | renewed
    assert issuer.used == ["original"]


def test_an_oidc_refresh_locks_out_kubectl_and_replaces_only_the_tokens(lab, issuer):
    env, link, file = by_oidc(lab, issuer.config), lab.workdir / "login", lab.workdir / "dot/config"
    file.parent.mkdir()
    link.symlink_to(link.replace(file))
    file.write_text(before := f"# Production\n{file.read_text()}")
    file.chmod(0o640)
    os.chown(file, 1234, 5678)
    refusals = []

    def meanwhile():
        for path in (link, file):
            edit = ("config", "set-context", "other")
            refusals.append(lab.kubectl(*edit, env={"KUBECONFIG": path}, check=False).stderr)
        file.write_text(f"{before}# From an editor, which takes no lock\n")

    issuer.meanwhile = meanwhile
    with file.open() as reader:
        lab.migrate("doctor", "--no-folders", env=env)
        edited = reader.read()

    assert [".lock: file exists" in refusal for refusal in refusals] == [True, True]
    assert edited == f"{before}# From an editor, which takes no lock\n"
    expected = edited.replace(issuer.config["id-token"], f'"{issuer.token}"')
    assert file.read_text() == expected.replace("original", '"rotated"')
    status = file.stat()
    assert (link.readlink(), status.st_mode & 0o777) == (file, 0o640)
    assert (status.st_uid, status.st_gid) == (1234, 5678)
    assert [*lab.workdir.glob("*.lock"), *file.parent.iterdir()] == [file]


@pytest.mark.exhaustive
def test_no_refresh_token_is_spent_while_another_program_has_the_lock(lab, issuer):
    env, lock = by_oidc(lab, issuer.config), lab.workdir / "login.lock"
    lock.touch(0)
    assert "login.lock" in lab.migrate("plan", env=env, expect=2).stderr

    launch = Launch(lab, ["doctor", "--no-folders", "-vv"], env=env)
    lab.wait("the wait for the lock", lambda: "waiting for" in launch.stderr)
    by_oidc(lab, issuer.config | {"id-token": issuer.token, "refresh-token": "theirs"})
    theirs = (lab.workdir / "login").read_text()
    lock.unlink()

    launch.expect(0)
    assert (issuer.used, (lab.workdir / "login").read_text()) == ([], theirs)


def test_a_kubeconfig_that_is_a_mount_point_gets_its_tokens_too(lab, issuer):
    """As in a container. No other file can be renamed to its name."""
    by_oidc(lab, issuer.config)
    (mounted := lab.workdir / "mounted").touch()
    lab.run(["mount", "--bind", lab.workdir / "login", mounted])
    try:
        lab.migrate("doctor", "--no-folders", env={"KUBECONFIG": mounted})
    finally:
        lab.run(["umount", mounted])

    assert 'refresh-token: "rotated"' in (lab.workdir / "login").read_text()
