"""Runs a STAND-IN as a process in the lab."""

import os
import shutil
import sys
import tempfile
import time
from functools import cache
from http.client import HTTPException
from pathlib import Path

from tests.lab.api import Api, ApiError

LAB_DIR = Path(os.environ["LAB_DIR"])
ADMIN = Api("self", LAB_DIR / "pki")


def run_forever(step):
    while True:
        try:
            step(ADMIN.list("Pod"))
        except (ApiError, OSError, HTTPException) as error:
            print(error, file=sys.stderr, flush=True)
        time.sleep(0.25)


def api_of(container):
    return _api_of(container.namespace, container.pod["spec"]["serviceAccountName"])


@cache
def _api_of(namespace, account):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    grant = ADMIN.request("POST", path, {"spec": {"expirationSeconds": 86400}})
    with tempfile.TemporaryDirectory(dir=LAB_DIR) as folder:
        shutil.copy(LAB_DIR / "pki/tls.crt", folder)
        Path(folder, "token").write_text(grant["status"]["token"])
        return Api("self", Path(folder))
