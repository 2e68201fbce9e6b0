"""The kubeconfig's `oidc` auth provider. The client library checks no TLS and saves no token."""

import base64
import json
import tempfile
from contextlib import suppress

import requests

from migrator.cluster.kubeconfig import Kubeconfig
from migrator.model.errors import MigrateError
from migrator.model.objects import Obj, dig

_TIMEOUT = 30.0


def claims_of(token: str) -> Obj:
    """Unverified; none unless it is a JWT."""
    with suppress(ValueError, IndexError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return claims if isinstance(claims, dict) else {}
    return {}


def expiry_of(token: str) -> float:
    return float(claims_of(token).get("exp", 0))


def token_valid_at(moment: float, kubeconfig: Kubeconfig) -> str:
    """An ID token. A refresh token may work only once, so its successor is saved."""
    token = str(dig(kubeconfig.user, "auth-provider", "config", "id-token", default=""))
    if expiry_of(token) >= moment:
        return token
    with kubeconfig.editing_auth_provider() as config, tempfile.NamedTemporaryFile() as authority:
        if expiry_of(token := config.get("id-token") or "") >= moment:
            return token  # Another program has just renewed it.
        if not config.get("refresh-token"):
            raise MigrateError("the OIDC token has expired, and there is no refresh token")
        verify: str | bool = config.get("idp-certificate-authority") or True
        if data := config.get("idp-certificate-authority-data"):
            authority.write(base64.b64decode(data))
            authority.flush()
            verify = authority.name
        issued = _ask_the_issuer(config, verify)
        config["id-token"] = token = str(issued["id_token"])
        config["refresh-token"] = issued.get("refresh_token") or config["refresh-token"]
    return token


def _ask_the_issuer(config: Obj, verify: str | bool) -> Obj:
    issuer = config["idp-issuer-url"].rstrip("/")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    client = (config["client-id"], config["client-secret"]) if config.get("client-secret") else None
    try:
        about = requests.get(
            f"{issuer}/.well-known/openid-configuration", verify=verify, timeout=_TIMEOUT
        )
        about.raise_for_status()
        reply = requests.post(
            about.json()["token_endpoint"],
            data=form if client else form | {"client_id": config["client-id"]},
            auth=client,
            verify=verify,
            timeout=_TIMEOUT,
        )
        reply.raise_for_status()
        issued: Obj = reply.json()
    except requests.RequestException as error:
        raise MigrateError(f"{issuer} did not renew the OIDC token ({error})") from None
    return issued
