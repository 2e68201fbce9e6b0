"""A login that ends in mid-run is renewed as kubectl would renew it."""

import base64
import json
import ssl
import time
from http.server import BaseHTTPRequestHandler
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
    asking = ("--token", token, "get", "pv")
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


def test_a_rotated_oidc_refresh_token_is_saved_and_the_issuer_is_checked(lab):
    token, used = admin_token(lab, "first"), []

    class Issuer(BaseHTTPRequestHandler):
        """A stand-in. Its ID token is a ServiceAccount's, which the API server knows."""

        def do_GET(self):
            self.answer({"token_endpoint": f"https://{self.headers['Host']}/token"})

        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            used.extend(form["refresh_token"])
            self.answer({"id_token": token, "refresh_token": "rotated"})

        def answer(self, body):
            self.send_response(200)
            self.send_header("Content-Length", str(len(text := json.dumps(body).encode())))
            self.end_headers()
            self.wfile.write(text)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.dir / "pki/tls.crt", lab.dir / "pki/tls.key")
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() - 5}).encode()).decode()
    with serving(lab, Issuer, tls) as port:
        config = {"idp-issuer-url": f"https://127.0.0.1:{port}", "client-id": "kubectl"}
        config |= {"id-token": f"e30.{claims.rstrip('=')}.x", "refresh-token": "original"}
        untrusted = log_in(lab, {"auth-provider": {"name": "oidc", "config": config}})
        assert "CERTIFICATE_VERIFY_FAILED" in lab.migrate("plan", env=untrusted, expect=2).stderr

        config["idp-certificate-authority"] = str(lab.dir / "pki/tls.crt")
        trusted = log_in(lab, {"auth-provider": {"name": "oidc", "config": config}})
        lab.migrate("doctor", "--no-folders", env=trusted)
        lab.kubectl("get", "pv", env=trusted)

    saved = yaml.safe_load((lab.workdir / "login").read_text())["users"][0]["user"]
    assert saved["auth-provider"]["config"] == config | {
        "id-token": token,
        "refresh-token": "rotated",
    }
    assert used == ["original"]
