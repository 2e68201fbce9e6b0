"""One authenticated connection to an API server: raw JSON, time-outs and retries."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import urllib3
import websocket
from kubernetes.client import ApiClient, ApiException
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_delay,
    wait_random_exponential,
)
from tenacity.wait import wait_base

from migrator.cluster.credentials import Credentials
from migrator.cluster.errors import ApiError
from migrator.cluster.kubeconfig import Kubeconfig
from migrator.model.errors import UnreachableError
from migrator.model.units import format_duration

_CONNECT_AND_READ_SECONDS = (10.0, 70.0)
_LONGEST_RETRY_AFTER = 30
_TRANSIENT = frozenset({429, 500, 502, 503, 504})
_NO_ANSWER = (urllib3.exceptions.HTTPError, ApiException, OSError)

log = logging.getLogger(__name__)


class _AsAsked(wait_base):
    def __call__(self, retry_state: RetryCallState) -> float:
        error = retry_state.outcome and retry_state.outcome.exception()
        return min(error.retry_after, _LONGEST_RETRY_AFTER) if isinstance(error, ApiError) else 0


class Connection:
    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self.credentials = Credentials(kubeconfig)
        self.server: str = self.credentials.client().configuration.host
        self.on_refused_login: Callable[[str], None] | None = None
        """Once set, a 401 is retried like any passing fault: someone may yet log in again."""
        self._is_refused = False
        self.patience = 0.0
        """For how many seconds a passing fault is retried."""
        self.clock_offset = timedelta()
        """The server's clock less this machine's, to within a second or two."""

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
            retry=retry_if_exception(self._is_transient),
            wait=wait_random_exponential(multiplier=0.1, max=3) + _AsAsked(),
            stop=stop_after_delay(self.patience if patience is None else patience),
            before=lambda _state: before_each_try(),
            before_sleep=lambda state: log.info("retrying: %s", action),
            reraise=True,
        )
        return retrying(self._send_once, action, method, path, query or {}, body, content_type)

    def stream(self, path: str, query: dict[str, str]) -> Iterator[bytes]:
        """The lines of a reply as they come. One that is refused or cut simply ends."""
        client = self.credentials.client()
        with suppress(*_NO_ANSWER), self._request(client, "GET", path, query).response as response:
            log.debug("WATCH %s: %s", path, response.status)
            if response.status == 200:
                yield from response

    def open_socket(
        self, action: str, path: str, query: dict[str, str], protocol: str
    ) -> websocket.WebSocket:
        """The client library's own does not impersonate, and has no time-out."""
        client = self.credentials.client()
        _, url, headers = self._addressed(client, "GET", path, query, "application/json")
        pools = client.rest_client.pool_manager
        tls = {"context": pools.connection_pool_kw["ssl_context"]}
        tls |= {"server_hostname": client.configuration.tls_server_name}
        way: dict[str, Any] = {"http_no_proxy": ["*"]}
        if proxy := getattr(pools, "proxy", None) or getattr(pools, "proxy_url", None):
            address = urllib3.util.parse_url(str(proxy))
            way = {
                "proxy_type": address.scheme,
                "http_proxy_host": address.host,
                "http_proxy_port": address.port,
                "http_proxy_auth": tuple(address.auth.split(":", 1)) if address.auth else None,
                "http_no_proxy": ["-"],
            }
        try:
            return websocket.create_connection(
                url.replace("http", "ws", 1),
                _CONNECT_AND_READ_SECONDS[0],
                header=[f"{name}: {value}" for name, value in headers.iteritems()],
                subprotocols=[protocol],
                sslopt=tls,
                redirect_limit=0,
                suppress_origin=True,
                **way,
            )
        except websocket.WebSocketBadStatusException as error:
            raise UnreachableError(f"Cannot {action}: HTTP {error.status_code}.") from None
        except Exception as error:  # Its proxies have errors of their own, with no common base.
            raise UnreachableError(f"Cannot {action}: {error}.") from None

    def _is_transient(self, error: BaseException) -> bool:
        if not isinstance(error, ApiError):
            return isinstance(error, UnreachableError)
        if error.status == 401 and self.on_refused_login:
            if not self._is_refused:
                self._is_refused = True
                self.on_refused_login(
                    f"The API server refuses the login. Log in again within "
                    f"{format_duration(self.patience)}, and this command goes on. "
                    f"{self.credentials.trouble}".strip()
                )
            return True
        return error.status in _TRANSIENT

    def _request(
        self,
        client: ApiClient,
        method: str,
        path: str,
        query: dict[str, str],
        body: Any = None,
        content_type: str = "application/json",
    ) -> Any:
        verb, url, headers = self._addressed(client, method, path, query, content_type)
        return client.call_api(verb, url, headers, body, _request_timeout=_CONNECT_AND_READ_SECONDS)

    def _addressed(
        self, client: ApiClient, method: str, path: str, query: dict[str, str], content_type: str
    ) -> tuple[str, str, urllib3.HTTPHeaderDict]:
        verb, url, headers, _, _ = client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": "application/json, */*"},
            auth_settings=["BearerToken"],
        )
        everything = [*headers.items(), *self.credentials.impersonation()]
        return verb, url, urllib3.HTTPHeaderDict(everything)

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
            client = self.credentials.client()
            response = self._request(client, method, path, query, body, content_type)
            data: bytes = response.read()
            if response.status == 401 and self.credentials.renew(client):
                client = self.credentials.client()
                response = self._request(client, method, path, query, body, content_type)
                data = response.read()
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
            self._is_refused = False
            return data
        status = {"message": data[:300].decode(errors="replace").strip()}
        with suppress(ValueError, TypeError):
            status |= json.loads(data)
        detail = status["message"] or f"HTTP {response.status}"
        asked = response.response.headers.get("Retry-After", "")
        pause = int(asked) if asked.isdecimal() else 0
        raise ApiError(action, response.status, status.get("reason", ""), detail, pause)


def _cause(error: BaseException) -> str:
    return str(getattr(error, "reason", None) or error.__cause__ or error)
