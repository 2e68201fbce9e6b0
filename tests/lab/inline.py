"""Writers whose pod templates name an NFS folder by themselves."""

from tests.lab import writers
from tests.lab.servers import FIRST_SERVER, OLD_EXPORT


def inline_pod(lab, namespace, name, path=None, files=None):
    """Makes the folder too. Its writes are noted as those of a claim called `name`."""
    path = path or f"{OLD_EXPORT}/inline-{name}"
    lab.path(path).mkdir(parents=True, exist_ok=True)
    for file, text in (files or {"kept.txt": name}).items():
        (lab.path(path) / file).write_text(text)
    pod = writers.writer_pod(namespace, [name])
    writers.slow_down(pod)
    pod["volumes"][0] = {"name": "volume0", "nfs": {"server": FIRST_SERVER, "path": path}}
    return pod


def inline_deployment(lab, namespace, name, **options):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": inline_pod(lab, namespace, name, **options),
    }
    return writers.writing_deployment(lab, namespace, name, name, wait=False, template=template)


def inline_source(lab, kind, namespace, name):
    spec = lab.api.get(kind, name, namespace)["spec"]
    spec = spec.get("jobTemplate", {}).get("spec", spec)
    return spec.get("template", {}).get("spec", spec)["volumes"][0]["nfs"]


def inline_folder(lab, namespace, name, kind="Deployment"):
    """The one that its template names right now, as seen from outside the lab."""
    source = inline_source(lab, kind, namespace, name)
    return lab.path(lab.servers.disk_path(source["server"], source["path"]), source["server"])
