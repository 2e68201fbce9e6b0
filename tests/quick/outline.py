"""Tells when two moments of a lab in memory differ only in ids, times and what was written."""

import base64
import gzip
import json
import re

_UNIQUE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}")
_TIME = re.compile(r"\d{4}-?\d\d-?\d\dT?[-\d:.]+Z?")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_VERSION = re.compile(r'"(resourceVersion|generation|observedGeneration)": "?\d+')


def outline(lab):
    """The objects, the records among them, and the servers' folders. Ids are numbered as they come
    up, so what refers to what still counts. Events and the history of commands do not."""
    texts = []
    for cluster in lab.clusters:
        texts += sorted(filter(None, map(_text_of, cluster.store.everything())), key=_without_ids)
    for folder in ("srv", "srv2", "hosts"):
        texts += sorted((str(path) for path in (lab.dir / folder).rglob("*")), key=_without_ids)
    ids, text = {}, _VERSION.sub("", _TIME.sub("", "\n".join(texts)))
    return _UNIQUE.sub(lambda found: f"#{ids.setdefault(found[0], len(ids))}", text)


def _without_ids(text):
    return _UNIQUE.sub("", text)


def _text_of(obj):
    metadata = obj["metadata"]
    if obj["kind"] == "Event" or metadata.get("labels", {}).get("nfs-migrator/topic") == "history":
        return None
    if "generateName" in metadata:
        obj = obj | {"metadata": metadata | {"name": None}}
    if packed := obj.get("binaryData", {}).get("json.gz"):
        record = gzip.decompress(base64.b64decode(packed)).decode()
        return metadata["name"] + _NUMBER.sub("", _without_ids(record))
    return json.dumps(obj, sort_keys=True)
