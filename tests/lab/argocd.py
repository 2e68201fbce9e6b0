"""The real Argo CD, as processes on the lab's kubeconfig, which the next reset ends."""

from tests.lab import install
from tests.lab.scenes import ensure_namespace, manifest

VERSION = "argoproj.io/v1alpha1"
APPLICATION, APPLICATION_SET = f"{VERSION}/Application", f"{VERSION}/ApplicationSet"
NAMESPACE = "argocd"
HERE = "https://kubernetes.default.svc"
SELF_HEAL = {"automated": {"selfHeal": True, "prune": True}}

_REFRESH = "argocd.argoproj.io/refresh"


def define(lab):
    """Its CRDs, which the package lacks: with open schemas, and upstream's subresources."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    for kind in ("Application", "ApplicationSet", "AppProject"):
        served = {"name": "v1alpha1", "served": True, "storage": True}
        served["schema"] = {"openAPIV3Schema": schema}
        served["subresources"] = {"status": {}} if kind == "ApplicationSet" else {}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": "argoproj.io", "names": names, "scope": "Namespaced", "versions": [served]}
        name = f"{names['plural']}.argoproj.io"
        lab.api.create(
            manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
        )


def application_spec(repository, folder, policy=SELF_HEAL):
    return {
        "project": "default",
        "source": {"repoURL": repository.url, "path": folder, "targetRevision": "main"},
        "destination": {"server": HERE, "namespace": "default"},
        "syncPolicy": policy,
    }


def application(repository, name):
    """Of the repository's folder with that name."""
    spec = application_spec(repository, name)
    return manifest(VERSION, "Application", name, NAMESPACE, spec=spec)


class ArgoCD:
    def __init__(self, lab, major=3, *, application_sets=False, ports_from=8079):
        """A second one in a lab needs other ports."""
        cache, repo, metrics, own_metrics = range(ports_from, ports_from + 4)
        redis_address, repo_server = f"127.0.0.1:{cache}", f"127.0.0.1:{repo}"
        self._lab = lab
        self._program, redis = install.argocd(major)
        define(lab)
        self._configure()
        # /tmp is the machine's, where labs would take each other's clones and sockets.
        self._scratch = lab.run(["mktemp", "-d", "/run/argocd.XXXXXX"]).stdout.strip()
        self._processes = [
            lab.spawn([redis, "--bind", "127.0.0.1", "--port", str(cache), "--save", ""])
        ]
        self._start(
            "repo-server",
            "--redis",
            redis_address,
            "--address",
            "127.0.0.1",
            f"--port={repo}",
            f"--metrics-port={metrics}",
        )
        for address in (redis_address, repo_server):
            probe = ["bash", "-c", f": </dev/tcp/{address.replace(':', '/')}"]
            self._wait(address, lambda probe=probe: not lab.run(probe, check=False).code)
        cluster = ("--kubeconfig", lab.kubeconfig, "--namespace", NAMESPACE)
        self._start(
            "application-controller",
            *cluster,
            "--redis",
            redis_address,
            "--repo-server",
            repo_server,
            f"--metrics-port={own_metrics}",
        )
        if application_sets:
            ports = ("--probe-addr=127.0.0.1:8091", "--metrics-addr=127.0.0.1:8090")
            self._start(
                "applicationset-controller", *cluster, *ports, "--argocd-repo-server", repo_server
            )

    def _configure(self):
        ensure_namespace(self._lab, NAMESPACE)
        own = {"labels": {"app.kubernetes.io/part-of": "argocd"}}
        anything = {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        }
        key = {"server.secretkey": "for-the-lab"}
        for obj in (
            manifest("v1", "ConfigMap", "argocd-cm", NAMESPACE, metadata=own),
            manifest("v1", "Secret", "argocd-secret", NAMESPACE, metadata=own, stringData=key),
            manifest(VERSION, "AppProject", "default", NAMESPACE, spec=anything),
        ):
            self._lab.api.create(obj)

    def _start(self, component, *flags):
        env = {
            "ARGOCD_BINARY_NAME": f"argocd-{component}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_ASK_PASS_SOCK": f"{self._scratch}/ask-pass.sock",
            "TMPDIR": self._scratch,
            "GOGC": 400,
        }
        self._processes.append(self._lab.spawn([self._program, *flags], env=env))

    def _wait(self, what, predicate):
        def reached():
            for process in self._processes:
                assert process.running, process.wait()
            return predicate()

        return self._lab.wait(what, reached, 120)

    def get(self, name):
        return self._lab.api.get(APPLICATION, name, NAMESPACE)

    def is_automated(self, name):
        return "automated" in self.get(name)["spec"].get("syncPolicy", {})

    def tell_of_commit(self, name):
        """As a Git host's webhook would. By itself, Argo CD looks every few minutes."""
        refresh = {"metadata": {"annotations": {_REFRESH: "normal"}}}
        self._lab.api.patch(APPLICATION, name, refresh, NAMESPACE)

    def wait_until_content(self, *names):
        """Synced with the newest commit, Healthy and idle."""
        for name in names:
            self._wait(f"the Application {name}", lambda name=name: self.get(name))
            self.tell_of_commit(name)
            try:
                self._wait(f"{name} to be content", lambda name=name: not self._complaints(name))
            except (AssertionError, TimeoutError) as error:
                error.add_note(f"{self._complaints(name)}\n{self.get(name).get('status')}")
                raise

    def _complaints(self, name):
        live = self.get(name)
        status = live.get("status", {})
        seen = {
            "sync": status.get("sync", {}).get("status"),
            "health": status.get("health", {}).get("status"),
            "last sync": status.get("operationState", {}).get("phase", "Succeeded"),
            "conditions": status.get("conditions"),
            "operation": live.get("operation"),
            "refresh": live["metadata"].get("annotations", {}).get(_REFRESH),
        }
        wanted = {"sync": "Synced", "health": "Healthy", "last sync": "Succeeded"}
        return {key: value for key, value in seen.items() if value != wanted.get(key)}
