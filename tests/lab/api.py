"""A small Kubernetes client for tests. It shares no code with the product that it judges."""

import http.client
import json
import ssl
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.lab.namespaces import socket_within
from tests.lab.waiting import wait

LOOPBACK = "127.0.0.1"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool

    def path(self, namespace=None, name=None, subresource=None):
        root = "/apis" if "/" in self.api_version else "/api"
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = [root, self.api_version, *scope, self.plural, name, subresource]
        return "/".join(filter(None, parts))


def exchange(
    lab_pid, port, method, path, body=None, headers=None, tls=None, timeout=60, host=LOOPBACK
):
    """One HTTP request to the lab's own loopback. Returns the reply's bytes."""
    connection = http.client.HTTPConnection(host, port)
    connection.sock = socket_within(lab_pid)
    try:
        connection.sock.settimeout(timeout)
        connection.sock.connect((host, port))
        if tls:
            connection.sock = tls.wrap_socket(connection.sock, server_hostname=host)
        payload = None if body is None else json.dumps(body).encode()
        connection.request(method, path, payload, headers or {})
        reply = connection.getresponse()
        content = reply.read()
    finally:
        connection.close()
    if reply.status >= 400:
        raise ApiError(reply.status, f"{method} {path}: {content.decode()}")
    return content


class Api:
    """Objects are dicts. A kind is "Deployment", or "apps.kruise.io/v1beta1/StatefulSet"."""

    def __init__(self, lab_pid, pki, host=LOOPBACK):
        self._lab_pid, self._host = lab_pid, host
        self._token = (pki / "token").read_text().strip()
        self._tls = ssl.create_default_context(cafile=pki / "tls.crt")
        self._resources = {}

    def get(self, kind, name, namespace=None):
        """The object, or None when there is none."""
        return self._unless_missing("GET", self._path(kind, name, namespace))

    def list(self, kind, namespace=None, *, labels="", fields=""):
        resource = self._resource(kind)
        query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        items = self.request("GET", f"{resource.path(namespace)}?{query}")["items"]
        return [{"apiVersion": resource.api_version, "kind": resource.kind} | i for i in items]

    def create(self, manifest):
        namespace = manifest["metadata"].get("namespace")
        created = self.request("POST", self._path(_kind_of(manifest), None, namespace), manifest)
        return self._once_usable(created)

    def apply(self, manifest, manager="lab"):
        """Server-side apply: creates the object or updates it."""
        metadata = manifest["metadata"]
        path = self._path(_kind_of(manifest), metadata["name"], metadata.get("namespace"))
        path += f"?fieldManager={manager}&force=true"
        applied = self.request("PATCH", path, manifest, "application/apply-patch+yaml")
        return self._once_usable(applied)

    def patch(self, kind, name, patch, namespace=None, *, subresource=None, type="merge"):
        path = self._path(kind, name, namespace, subresource)
        return self.request("PATCH", path, patch, PATCH_TYPES[type])

    def delete(self, kind, name, namespace=None, **options):
        """Does not wait. Options are DeleteOptions, such as gracePeriodSeconds=0."""
        options = {"propagationPolicy": "Background"} | options
        return self._unless_missing("DELETE", self._path(kind, name, namespace), options)

    def request(self, method, path, body=None, content_type="application/json"):
        return json.loads(self.text(method, path, body, content_type))

    def text(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        return exchange(
            self._lab_pid, 443, method, path, body, headers, self._tls, host=self._host
        ).decode()

    def is_ready(self):
        try:
            return self.text("GET", "/readyz") == "ok"
        except (OSError, ApiError, http.client.HTTPException):
            return False

    def forget_custom_kinds(self):
        self._resources = {
            key: resource
            for key, resource in self._resources.items()
            if _is_built_in(resource.api_version)
        }

    def _unless_missing(self, method, path, body=None):
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _once_usable(self, created):
        """A new namespace takes no pod, and a new CRD no object, until a controller has seen it."""
        name = created["metadata"]["name"]
        if created["kind"] == "Namespace":
            wait(f"namespace {name}", lambda: self.get("ServiceAccount", "default", name))
        if created["kind"] == "CustomResourceDefinition":
            spec = created["spec"]
            version = next(version["name"] for version in spec["versions"] if version["served"])
            self._resource(f"{spec['group']}/{version}/{spec['names']['kind']}")
        return created

    def _path(self, kind, name, namespace, subresource=None):
        return self._resource(kind).path(namespace or "default", name, subresource)

    def _resource(self, kind):
        def discovered():
            self._discover()
            return self._resources.get(kind)

        return self._resources.get(kind) or wait(f"the API to serve {kind}", discovered, 15)

    def _discover(self):
        # Built-in groups and preferred versions are listed first, so they get the bare kind name.
        groups = self.request("GET", "/apis")["groups"]
        versions = [version["groupVersion"] for group in groups for version in group["versions"]]
        for version in ["v1", *versions]:
            listing = self._unless_missing(
                "GET", f"/{'api' if version == 'v1' else 'apis'}/{version}"
            )
            for entry in listing["resources"] if listing else []:
                if "/" not in entry["name"]:
                    resource = Resource(version, entry["kind"], entry["name"], entry["namespaced"])
                    self._resources.setdefault(resource.kind, resource)
                    self._resources[f"{version}/{resource.kind}"] = resource


def _kind_of(manifest):
    return f"{manifest['apiVersion']}/{manifest['kind']}"


def _is_built_in(api_version):
    group = api_version.rpartition("/")[0]
    return "." not in group or group.endswith(".k8s.io")
