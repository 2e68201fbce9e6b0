"""One authenticated connection to an API server: raw JSON, time-outs and retries."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import kubernetes.config
import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random_exponential

from migrator.cluster.errors import ApiError
from migrator.cluster.kubeconfig import Kubeconfig
from migrator.model.errors import UnreachableError

_CONNECT_AND_READ_SECONDS = (10.0, 70.0)
_TRANSIENT = frozenset({429, 500, 502, 503, 504})
_PARALLEL_REQUESTS = 64
_NO_ANSWER = (urllib3.exceptions.HTTPError, ApiException, OSError)

log = logging.getLogger(__name__)


class Connection:
    def __init__(self, kubeconfig: Kubeconfig) -> None:
        configuration = Configuration()
        try:
            kubernetes.config.load_kube_config_from_dict(
                kubeconfig.merged, kubeconfig.context, configuration, persist_config=False
            )
        except (kubernetes.config.ConfigException, OSError, TypeError, ValueError) as error:
            raise kubeconfig.unusable(error) from None
        configuration.retries = False
        configuration.connection_pool_maxsize = _PARALLEL_REQUESTS
        self.server: str = configuration.host
        self.patience = 0.0
        """For how many seconds a passing fault is retried."""
        self.clock_offset = timedelta()
        """The server's clock less this machine's, to within a second or two."""
        self._client = ApiClient(configuration)
        self._client.user_agent = "nfs-migrator"

    def send(
        self,
        action: str,
        method: str,
        path: str,
        *,
        query: dict[str, str] | None = None,
        body: Any = None,
        content_type: str = "application/json",
        patience: float | None = None,
        before_each_try: Callable[[], None] = lambda: None,
    ) -> bytes:
        """A write may arrive more than once, so each caller's must be safe to repeat."""
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            wait=wait_random_exponential(multiplier=0.1, max=3),
            stop=stop_after_delay(self.patience if patience is None else patience),
            before=lambda _state: before_each_try(),
            before_sleep=lambda state: log.info("retrying: %s", action),
            reraise=True,
        )
        return retrying(self._send_once, action, method, path, query or {}, body, content_type)

    def stream(self, path: str, query: dict[str, str]) -> Iterator[bytes]:
        """The lines of a reply as they come. One that is refused or cut simply ends."""
        with suppress(*_NO_ANSWER), self._request("GET", path, query).response as response:
            log.debug("WATCH %s: %s", path, response.status)
            if response.status == 200:
                yield from response

    def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str],
        body: Any = None,
        content_type: str = "application/json",
    ) -> Any:
        verb, url, headers, _, _ = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": "application/json, */*"},
            auth_settings=["BearerToken"],
        )
        return self._client.call_api(
            verb, url, headers, body, _request_timeout=_CONNECT_AND_READ_SECONDS
        )

    def _send_once(
        self,
        action: str,
        method: str,
        path: str,
        query: dict[str, str],
        body: Any,
        content_type: str,
    ) -> bytes:
        try:
            response = self._request(method, path, query, body, content_type)
            data: bytes = response.read()
        except _NO_ANSWER as error:
            raise UnreachableError(
                f"Cannot {action}: no answer from {self.server} ({_cause(error)}).",
                "Check the network, the certificate and --context; "
                "`kubectl get pv` shows when it works.",
            ) from None
        log.debug("%s %s: %s", method, path, response.status)
        if path == "/version":  # A small reply, so it arrives when it says.
            with suppress(TypeError, ValueError):
                said = parsedate_to_datetime(response.response.headers.get("Date"))
                self.clock_offset = said - datetime.now(UTC)
        if response.status < 300:
            return data
        status = {"message": data[:300].decode(errors="replace").strip()}
        with suppress(ValueError, TypeError):
            status |= json.loads(data)
        detail = status["message"] or f"HTTP {response.status}"
        raise ApiError(action, response.status, status.get("reason", ""), detail)


def _cause(error: BaseException) -> str:
    return str(getattr(error, "reason", None) or error.__cause__ or error)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.status in _TRANSIENT
    return isinstance(error, UnreachableError)
