"""Posts news to a webhook, in the form that its URL calls for."""

import html
import re
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

import requests

from migrator.model.errors import MigrateError
from migrator.model.objects import Obj

# By path, since their hosts vary with the cloud and the year, and a proxy may stand in front.
_GOOGLE_CHAT = re.compile(r"/v1/spaces/[^/]+/messages/?$")
_TEAMS_WORKFLOW = re.compile(r"/workflows/[^/]+/triggers/[^/]+/paths/invoke/?$")
_TIMEOUT = 10.0
# Google Chat and Slack take about one post a second.
_WAITS_WHEN_THROTTLED = (1.0, 2.0)


def post(url: str, text: str, facts: Mapping[str, str | None]) -> None:
    status = _send(url, text, facts)
    for seconds in _WAITS_WHEN_THROTTLED:
        if status == requests.codes.too_many_requests:
            time.sleep(seconds)
            status = _send(url, text, facts)
    if status >= 300:
        raise MigrateError(f"it answered with HTTP {status}.")


def _send(url: str, text: str, facts: Mapping[str, str | None]) -> int:
    try:
        with requests.post(
            url, json=_body(url, text, facts), timeout=_TIMEOUT, allow_redirects=False, stream=True
        ) as reply:
            return reply.status_code
    except (requests.RequestException, ValueError) as error:
        # Its own words quote the URL, which is a secret.
        raise MigrateError(f"{type(error).__name__}.") from None


def _body(url: str, text: str, facts: Mapping[str, str | None]) -> Obj:
    """To Slack and Google Chat, <...> is a link or a mention."""
    path = urlsplit(url).path
    if _GOOGLE_CHAT.search(path):  # It refuses other fields, and shows an HTML entity as it is.
        return {"text": text.replace("<", "<\N{ZERO WIDTH SPACE}")}
    body = {"text": html.escape(text, quote=False), **facts}
    return body | _as_card(text) if _TEAMS_WORKFLOW.search(path) else body


def _as_card(text: str) -> Obj:
    """A TextRun, unlike a TextBlock, is not read as Markdown."""
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}
