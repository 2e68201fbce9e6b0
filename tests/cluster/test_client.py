"""Where the API server, or a kubeconfig, asks for more than a plain request."""

import json
import socket
import ssl
import threading
from functools import partial

import pytest
import yaml

from migrator.cluster import connection
from migrator.cluster.client import Cluster
from migrator.cluster.credentials import Credentials
from migrator.cluster.kubeconfig import Kubeconfig
from tests.cli.offline import migrate
from tests.lab import scenes
from tests.lab.roles import shipped_logins
from tests.safety.proxy import api_proxy, forward, refusal


def kubeconfig_at(folder, cluster):
    entries = {"cluster": cluster, "user": {"token": "t"}, "context": {"cluster": "a", "user": "a"}}
    document = {f"{part}s": [{"name": "a", part: entry}] for part, entry in entries.items()}
    (folder / "config").write_text(yaml.safe_dump(document | {"current-context": "a"}))
    return str(folder / "config")


@pytest.mark.exhaustive
def test_as_is_obeyed_and_an_expired_page_is_read_again(lab):
    scenes.legacy_install(lab, running=False)
    for name in "ab":
        scenes.legacy_volume(lab, "shop", name)
    shipped_logins(lab)
    config = yaml.safe_load(lab.kubectl("config", "view", "--raw").stdout)

    def plan_as(user, expect):
        config["users"][0]["user"] |= user
        (lab.workdir / "as").write_text(yaml.safe_dump(config))
        return lab.migrate("plan", "--no-measure", "--kubeconfig", "as", expect=expect)

    assert 'User "nobody" cannot' in plan_as({"as": "nobody"}, 2).stderr
    plan_as({"as-groups": ["guests", "system:masters"]}, 0)

    def answer(request):
        if "continue=" in request.path:
            return refusal(410, "Expired")
        return forward(lab, request._replace(path=request.path.replace("limit=2000", "limit=1")))

    with api_proxy(lab, answer) as kubeconfig:
        plan = lab.migrate("plan", "--no-measure", "--kubeconfig", kubeconfig, "-o", "json")
    assert [volume["claim"] for volume in plan.json["volumes"]] == ["shop/a", "shop/b"]


@pytest.fixture
def listener(monkeypatch):
    for variable in (
        "no_proxy",
        "NO_PROXY",
        "https_proxy",
        "HTTPS_PROXY",
        "http_proxy",
        "HTTP_PROXY",
    ):
        monkeypatch.delenv(variable, raising=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def test_retry_after_is_waited_for(listener, tmp_path, monkeypatch):
    version = json.dumps({"gitVersion": "v1.30.0"})
    replies = ["429 Slow\r\nRetry-After: 1\r\n\r\n", f"200 OK\r\n\r\n{version}"]

    def serve():
        for reply in replies:
            with listener.accept()[0] as client:
                client.recv(65536)
                client.sendall(f"HTTP/1.0 {reply}".encode())

    pauses = []
    monkeypatch.setattr(connection, "Retrying", partial(connection.Retrying, sleep=pauses.append))
    threading.Thread(target=serve, daemon=True).start()
    Cluster(kubeconfig_at(tmp_path, {"server": f"http://127.0.0.1:{listener.getsockname()[1]}"}))
    assert [int(pause) for pause in pauses] == [1]


def test_a_socks_proxy_is_spoken_to(listener, tmp_path):
    greetings = []

    def serve():
        with listener.accept()[0] as client:
            greetings.append(client.recv(1))
        listener.close()

    threading.Thread(target=serve, daemon=True).start()
    proxy = f"socks5://127.0.0.1:{listener.getsockname()[1]}"
    kubeconfig = kubeconfig_at(tmp_path, {"server": "https://127.0.0.1:9", "proxy-url": proxy})
    result = migrate("plan", "--kubeconfig", kubeconfig, "--out", tmp_path / "p.yaml", expect=2)
    assert (greetings, "no answer" in result.stderr) == ([b"\5"], True)


def test_certificates_are_verified_but_not_more_strictly_than_by_kubectl(tmp_path):
    kubeconfig = Kubeconfig(kubeconfig_at(tmp_path, {"server": "https://127.0.0.1:9"}), None)
    pools = Credentials(kubeconfig).client().rest_client.pool_manager
    context = pools.connection_pool_kw["ssl_context"]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
