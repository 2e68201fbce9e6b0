"""Stand-ins for admission webhooks on pods. The API server that asks them is the real one."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.lab import scenes
from tests.lab.admission import ADMISSION
from tests.lab.api import ApiError
from tests.operations.webhook import serving
from tests.workloads.scenery import NS, is_ready

KRUISE_BUDGET = "policy.kruise.io/v1alpha1/PodUnavailableBudget"
ALLOWED = {"allowed": True}
FIRST_ID_OF_THE_RANGE = 1000680000


def denied(message):
    return {"allowed": False, "status": {"message": message}}


@contextmanager
def admitting(lab, judge):
    """`judge` answers each request to create, delete or evict a pod of the scene's namespace."""
    asked, turn = [], threading.Lock()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            with turn:
                asked.append(request)
                verdict = judge(request) if request.get("name") != "probe" else ALLOWED
            text = json.dumps(review | {"response": verdict | {"uid": request["uid"]}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, *_):
            pass

    def is_in_force():
        probe = scenes.manifest("v1", "Pod", "probe", NS, spec=scenes.idle_pod("none"))
        with suppress(ApiError):
            lab.api.request("POST", f"/api/v1/namespaces/{NS}/pods?dryRun=All", probe)
        return asked

    certificate, tls = lab.dir / "pki/tls.crt", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, lab.dir / "pki/tls.key")
    with serving(lab, Webhook, tls) as port:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods", "pods/eviction"]}
        webhook = {
            "name": "pods.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [rule | {"operations": ["CREATE", "DELETE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NS}},
            "clientConfig": {
                "url": f"https://127.0.0.1:{port}",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            },
        }
        kind = "MutatingWebhookConfiguration"
        lab.api.create(scenes.manifest(ADMISSION, kind, "pods", webhooks=[webhook]))
        try:
            lab.wait("the webhook to be in force", is_in_force)
            yield asked
        finally:
            lab.api.delete(kind, "pods")


def restricted_v2(request):
    """openshift/apiserver-library-go, pkg/securitycontextconstraints/sccmatching/provider.go: a pod
    with no fsGroup gets the first of its namespace's range."""
    if request["operation"] != "CREATE" or request.get("subResource"):
        return ALLOWED
    context = {"fsGroup": FIRST_ID_OF_THE_RANGE} | request["object"]["spec"]["securityContext"]
    change = [{"op": "add", "path": "/spec/securityContext", "value": context}]
    encoded = base64.b64encode(json.dumps(change).encode()).decode()
    return ALLOWED | {"patchType": "JSONPatch", "patch": encoded}


def kruise_budget(lab, name):
    """openkruise/kruise, pkg/control/pubcontrol/pub_control_utils.go, for a whole minAvailable."""
    disrupted = set()

    def judge(request):
        budget, pod = lab.api.get(KRUISE_BUDGET, name, NS), request.get("oldObject")
        notes = budget["metadata"].get("annotations", {})
        operations = notes.get("kruise.io/pub-protect-operations", "DELETE").split(",")
        if request["operation"] not in operations or not is_ready(pod):
            return ALLOWED
        ready = {one["metadata"]["uid"] for one in lab.api.list("Pod", NS) if is_ready(one)}
        if len(ready - disrupted - {pod["metadata"]["uid"]}) < budget["spec"]["minAvailable"]:
            return denied(f'podunavailablebudget.policy.kruise.io "{name}" is forbidden')
        if not request["dryRun"]:
            disrupted.add(pod["metadata"]["uid"])
        return ALLOWED

    return judge
