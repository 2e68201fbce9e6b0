"""The store behind Kubernetes's URLs, with discovery, selectors and RBAC."""

import re
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from tests.lab.api import Resource
from tests.memory.kinds import RESOURCES, labels, name, namespace
from tests.memory.store import Refused

VERSION = "v1.34.3"
ADMIN = "admin"
_URL = re.compile(
    r"/(?:api|apis(?=/[^/]+/v))/(v1|[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(/.+)?"
)
_BY_PLURAL = {(found.api_version, found.plural): found for found in RESOURCES.values()}
_EVICTION = Resource("v1", "Eviction", "pods/eviction", True)
_TERM = re.compile(r"(!?)([^,=! ]+)(?:(!?)==?([^,]*)| (not)?in \(([^)]*)\))?")
_VERBS = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}


class Request(NamedTuple):
    verb: str
    resource: Resource
    namespace: str | None
    name: str | None
    query: dict

    @property
    def is_a_write(self):
        is_a_question = "dryRun" in self.query or self.resource.kind.endswith("Review")
        return self.verb in ("create", "patch", "delete") and not is_a_question


@cache
def _discovery():
    versions = dict.fromkeys(found.api_version for found in RESOURCES.values())
    entries = {v.partition("/")[0]: {"groupVersion": v} for v in versions if "/" in v}
    groups = [{"name": n, "preferredVersion": e, "versions": [e]} for n, e in entries.items()]
    return {"/version": {"gitVersion": VERSION}, "/apis": {"groups": groups}} | {
        f"/{'apis' if '/' in version else 'api'}/{version}": {
            "resources": [
                {"name": found.plural, "kind": found.kind, "namespaced": found.namespaced}
                for found in RESOURCES.values()
                if found.api_version == version
            ]
        }
        for version in versions
    }


@lru_cache(maxsize=1024)
def parse(method, url):
    """None for discovery. What the stand-in lacks fails the test, and is never a 404."""
    path, _, query = url.partition("?")
    if path in _discovery():
        return None
    version, home, plural, own_name, subresource = _URL.fullmatch(path).groups()
    query, verb = dict(parse_qsl(query)), _VERBS[method]
    if subresource == "/eviction" and "dryRun" in query:
        return Request(verb, _EVICTION, home, unquote(own_name), query)
    assert not subresource, f"the API server in memory has no {url}"
    if verb == "get" and not own_name:
        verb = "watch" if "watch" in query else "list"
    return Request(verb, _BY_PLURAL[version, plural], home, own_name and unquote(own_name), query)


def discover(url):
    return _discovery()[url.partition("?")[0]]


def answer(store, request, body, user=ADMIN, manager="lab"):
    verb, resource, home, own_name, query = request
    kind, is_dry = resource.kind, "dryRun" in query
    if kind == "SelfSubjectReview":
        return {"status": {"userInfo": {"username": user}}}
    if kind == "SelfSubjectAccessReview":
        asked = body["spec"]["resourceAttributes"]
        words = (asked.get(key) for key in ("verb", "group", "resource", "namespace"))
        return {"status": {"allowed": may(store, user, *words)}}
    if not may(store, user, verb, resource.api_version.rpartition("/")[0], resource.plural, home):
        raise Refused(403, "Forbidden", f'User "{user}" cannot {verb} resource {resource.plural}')
    if resource is _EVICTION:  # No budget is ever spent.
        return store.require("Pod", own_name, home)
    if verb == "get":
        return store.require(kind, own_name, home)
    if verb == "create":
        more = {"namespace": home, "managedFields": [_entry_of(manager)]}
        return store.create(body | {"metadata": body["metadata"] | more}, is_dry)
    if verb == "patch":
        known = store.require(kind, own_name, home)["metadata"].get("managedFields", [])
        if _entry_of(manager) not in known:
            more = {"managedFields": [*known, _entry_of(manager)]}
            body = body | {"metadata": more | body.get("metadata", {})}
        return store.patch(kind, own_name, body, home, is_dry)
    if verb == "delete":
        return store.delete(kind, own_name, home, is_dry, **body or {})
    items = [obj for obj in store.list(kind, home) if _is_selected(obj, query)]
    items.sort(key=lambda obj: (namespace(obj), name(obj)))
    return {"metadata": {"resourceVersion": str(store.revision)}, "items": items}


def _entry_of(manager):
    """It tells who has written, but not which fields."""
    return {"manager": manager, "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": {}}


def _is_selected(obj, query):
    def field(path):
        value = obj
        for key in path.split("."):
            value = (value or {}).get(key)
        return value

    return _matches(query.get("labelSelector", ""), labels(obj).get) and _matches(
        query.get("fieldSelector", ""), field
    )


def _matches(selector, value_of):
    for term in _TERM.finditer(selector):
        absent, key, unequal, one, outside, several = term.groups()
        wanted = [one] if one is not None else several and several.split(",")
        is_met = value_of(key) in wanted if wanted else value_of(key) is not None
        if is_met == bool(absent or unequal or outside):
            return False
    return True


def may(store, user, verb, group, plural, home):
    """Any user but the admin is `NAMESPACE:ACCOUNT`."""
    if user == ADMIN:
        return True
    bindings = store.list("ClusterRoleBinding") + (store.list("RoleBinding", home) if home else [])
    for binding in bindings:
        if any(f"{s.get('namespace')}:{s['name']}" == user for s in binding["subjects"]):
            role = store.get(binding["roleRef"]["kind"], binding["roleRef"]["name"], home)
            for rule in role["rules"] if role else ():
                is_about = plural in rule["resources"] and (group or "") in rule["apiGroups"]
                if is_about and verb in rule["verbs"]:
                    return True
    return False
