"""The kubeconfig's login, renewed as kubectl renews it: when it expires, and after a 401."""

import base64
import math
import ssl
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import kubernetes.config
from cryptography import x509
from kubernetes.client import ApiClient, Configuration
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode
from urllib3.util import create_urllib3_context

from migrator.cluster import oidc
from migrator.cluster.errors import LOG_IN_AGAIN
from migrator.cluster.kubeconfig import Kubeconfig
from migrator.model.errors import MigrateError, UsageError
from migrator.model.objects import Obj, dig
from migrator.model.well_known import FIELD_MANAGER

_PARALLEL_REQUESTS = 64
_TOKEN_FILE_LIFETIME = 60.0
_MARGIN = 10.0
_SHORTEST_LIFE = 1.0
_FAULTS = (kubernetes.config.ConfigException, OSError, TypeError, ValueError, KeyError)


class Credentials:
    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self._kubeconfig = kubeconfig
        self._turn = threading.Lock()
        self._user: Obj | None = None
        """With a plain token or certificate in place of whatever yields one."""
        self._expires = math.inf
        self.trouble = ""
        """Why the last renewal failed."""
        try:
            self._log_in(is_refused=False)
        except _FAULTS as error:
            raise kubeconfig.unusable(error) from None
        except MigrateError as error:
            raise UsageError(f"Cannot log in: {error}.", LOG_IN_AGAIN) from None

    def client(self) -> ApiClient:
        if time.time() > self._expires:
            self.renew(self._client, is_refused=False)
        return self._client

    def renew(self, stale: ApiClient, *, is_refused: bool = True) -> bool:
        """Whether there is another login to try. Threads that meet the same 401 renew it once."""
        with self._turn:
            if self._client is stale and (is_refused or time.time() > self._expires):
                try:
                    self._kubeconfig.read_user_again()
                    self._log_in(is_refused)
                    self.trouble = ""
                except (*_FAULTS, MigrateError) as error:
                    self.trouble, self._expires = str(error), time.time() + _MARGIN
            return self._client is not stale

    def impersonation(self) -> list[tuple[str, str]]:
        """The headers for the kubeconfig's `as` and its like."""
        user = self._kubeconfig.user
        values = {"User": [user.get("as")], "Uid": [user.get("as-uid")]}
        values["Group"] = user.get("as-groups") or []
        for key, extra in (user.get("as-user-extra") or {}).items():
            values[f"Extra-{quote(key, safe='')}"] = extra
        return [(f"Impersonate-{k}", str(v)) for k, some in values.items() for v in some if v]

    def claimed_name(self) -> str:
        """For an API server too old to say who the user is."""
        if name := self._kubeconfig.user.get("as"):
            return str(name)
        user, certificate = self._user or {}, self._client.configuration.cert_file
        with suppress(OSError, ValueError, IndexError):
            if certificate:
                subject = x509.load_pem_x509_certificate(Path(certificate).read_bytes()).subject
                return str(subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value)
        claims = oidc.claims_of(user.get("token", ""))
        name = claims.get("email") or claims.get("sub") or user.get("username")
        return str(name or f"the kubeconfig's user {self._kubeconfig.user_name}")

    def _log_in(self, is_refused: bool) -> None:
        user, expires = self._resolved()
        self._expires = max(expires, time.time() + _SHORTEST_LIFE)
        # Certificate files may have been replaced under their names.
        if user == self._user and not (
            is_refused and {"client-certificate", "auth-provider"} & set(user)
        ):
            return
        parts = {
            "cluster": self._kubeconfig.cluster,
            "user": user,
            "context": {"cluster": "it", "user": "it"},
        }
        document = {f"{part}s": [{"name": "it", part: entry}] for part, entry in parts.items()}
        configuration = Configuration()
        kubernetes.config.load_kube_config_from_dict(
            document, "it", configuration, persist_config=False
        )
        configuration.retries = False
        configuration.connection_pool_maxsize = _PARALLEL_REQUESTS
        client = ApiClient(configuration)
        _verify_as_kubectl(client)
        client.user_agent = FIELD_MANAGER
        self._user, self._client = user, client

    def _resolved(self) -> tuple[Obj, float]:
        """With when to ask again. The client library would do each of these only once."""
        user = dict(self._kubeconfig.user)
        token_file, plugin = user.pop("tokenFile", None), user.pop("exec", None)
        if dig(user, "auth-provider", "name") == "oidc":
            del user["auth-provider"]
            token = oidc.token_valid_at(time.time() + _MARGIN, self._kubeconfig)
            return user | {"token": token}, oidc.expiry_of(token) - _MARGIN
        if token_file:
            token = Path(token_file).read_text("utf-8").strip()
            return user | {"token": token}, time.time() + _TOKEN_FILE_LIFETIME
        if plugin and not user.get("token"):
            issued, expires = self._run_plugin(plugin)
            return user | issued, expires
        return user, math.inf

    def _run_plugin(self, plugin: Obj) -> tuple[Obj, float]:
        cluster = ConfigNode("cluster", self._kubeconfig.cluster)
        try:
            status = ExecProvider(ConfigNode("exec", plugin), None, cluster).run()
        # On a terminal, the library fails to quote the plugin's error.
        except (AttributeError, kubernetes.config.ConfigException, OSError) as error:
            cause = "" if isinstance(error, AttributeError) else f" ({error})"
            raise MigrateError(f"the plugin {plugin.get('command')} failed{cause}") from None
        issued = {"token": status["token"]} if status.get("token") else {}
        if certificate := status.get("clientCertificateData"):
            pair = {
                "client-certificate-data": certificate,
                "client-key-data": status["clientKeyData"],
            }
            issued |= {key: base64.b64encode(text.encode()).decode() for key, text in pair.items()}
        until = status.get("expirationTimestamp")
        return issued, datetime.fromisoformat(until).timestamp() if until else math.inf


def _verify_as_kubectl(client: ApiClient) -> None:
    """From Python 3.13 on, the default wants extensions that an old kubeadm's CA lacks."""
    settings = client.rest_client.pool_manager.connection_pool_kw
    context = create_urllib3_context(cert_reqs=settings["cert_reqs"])
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if authority := settings.pop("ca_certs", None):
        context.load_verify_locations(authority)
    else:
        context.load_default_certs()
    if certificate := settings.pop("cert_file", None):
        context.load_cert_chain(certificate, settings.pop("key_file", None))
    settings["ssl_context"] = context
