"""Posts to stand-ins for chat services, on the loopback, which refuse what those do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from migrator.migration.webhooks import post
from migrator.model.errors import MigrateError

TEXT = "shop.web is up: <users/all> & [a](b)"
FACTS = {"event": "up", "app": "shop.web", "plan": "5c821d", "time": "2030-01-31T02:00:07+00:00"}


@pytest.fixture
def deliver(monkeypatch):
    """Posts to a path, where `answer` gives the status for a body. Returns what was accepted."""
    monkeypatch.setenv("no_proxy", "*")

    def to(path, answer):
        accepted = []

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = answer(body)
                accepted.extend([body] * (status < 300))
                self.send_response(status)
                self.end_headers()

        with HTTPServer(("127.0.0.1", 0), Receiver) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                post(f"http://127.0.0.1:{server.server_port}{path}", TEXT, FACTS)
            finally:
                server.shutdown()
        return accepted

    return to


def test_google_chat_gets_no_unknown_field_no_mention_and_no_entity(deliver):
    path = "/v1/spaces/AAAA/messages?key=k&token=t"

    (body,) = deliver(path, lambda body: 200 if set(body) <= {"text", "thread"} else 400)

    assert "<users/all>" not in body["text"]
    assert body["text"].replace("\N{ZERO WIDTH SPACE}", "") == TEXT


@pytest.mark.parametrize("prefix", ["", "/powerautomate/automations/direct"])
def test_a_teams_workflow_gets_a_card_of_plain_text_beside_the_usual_keys(deliver, prefix):
    path = f"{prefix}/workflows/0a1b/triggers/manual/paths/invoke?api-version=1&sig=s"

    (body,) = deliver(path, lambda _body: 202)

    (attachment,) = body["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert (body["type"], attachment["content"]["type"]) == ("message", "AdaptiveCard")
    assert attachment["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": TEXT}]
    assert body.items() >= FACTS.items()


def test_any_other_webhook_gets_the_documented_keys(deliver):
    escaped = "shop.web is up: &lt;users/all&gt; &amp; [a](b)"
    assert deliver("/services/T0/B0/x", lambda _body: 200) == [{"text": escaped} | FACTS]


def test_only_a_post_that_was_throttled_is_repeated(deliver):
    answers = [429, 200, 500, 200]
    assert len(deliver("/hook", lambda _body: answers.pop(0))) == 1
    with pytest.raises(MigrateError, match="HTTP 500"):
        deliver("/hook", lambda _body: answers.pop(0))
