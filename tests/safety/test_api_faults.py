"""The API server refuses, loses replies, hangs and restarts."""

import itertools
import json
import threading
from collections import Counter

import pytest

from tests.safety.effects import Point
from tests.safety.proxy import api_proxy, forward, refusal
from tests.safety.scene import app
from tests.safety.sweep import end_the_run


@pytest.mark.exhaustive
def test_every_write_is_refused_once_and_then_loses_its_reply(lab, scene_of):
    # The temporary claim fills the quota, which then refuses to repeat its creation.
    scene = scene_of("web", adjust=lambda scene: scene.quota(2))
    refusals = itertools.cycle([refusal(429), refusal(500), refusal(409, "Conflict"), None])
    lost_replies = itertools.cycle([None, refusal(504, "Timeout")])
    tries, reads = Counter(), itertools.count(1)

    def answer(request):
        if request.method == "GET" or "accessreviews" in request.path:
            return refusal(503) if next(reads) % 20 == 0 else forward(lab, request)
        # Each renewal has a new time in it, and would never get to a third try.
        key = request._replace(body=b"") if "/leases" in request.path else request
        tries[key] += 1
        if tries[key] == 1:
            return next(refusals)
        reply = forward(lab, request)
        return next(lost_replies) if tries[key] == 2 else reply

    with api_proxy(lab, answer) as kubeconfig:
        scene.run("apply", "--kubeconfig", kubeconfig)
        assert scene.on_old_volumes() == []
        assert scene.judge.at_rest() == []
        scene.run("finalize", "--kubeconfig", kubeconfig)
    assert scene.judge.at_the_end() == []

    held_up = [r for r in tries if r.method == "PATCH" and "/configmaps/" in r.path]
    assert {forward(lab, request)[0] for request in held_up} == {409}


@pytest.mark.exhaustive
def test_the_commit_arrives_but_the_run_never_learns_it(lab, scene_of):
    scene = scene_of("web")
    scene.run("apply", "--until", "staged")
    committing = threading.Event()

    def answer(request):
        reply = forward(lab, request)
        return refusal(403) if committing.is_set() and "/configmaps" in request.path else reply

    with api_proxy(lab, answer) as kubeconfig:
        holds = {app("web"): [Point("before", "commit", "PATCH configmaps")]}
        dying = {app("web"): [Point("after", "start", "PATCH deployments")]}
        launch = scene.start("apply", "--kubeconfig", kubeconfig, holds=holds, kills=dying)
        launch.wait_held(app("web"))
        committing.set()
        launch.release().expect(-9)
    scene.wait_up("web")

    assert "written to after" in scene.run("apply", "--resume", expect=1).stderr
    assert scene.judge.at_rest() == []
    scene.run("apply", "--resume")
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_the_api_server_restarts_in_mid_swap(lab, scene_of):
    scene = scene_of("web")
    launch = scene.hold(
        ["apply", "-vv"], web=Point("after", "swap", "DELETE persistentvolumeclaims")
    )
    with lab.api_server_down():
        launch.release()
        lab.wait("a retry", lambda: "retrying: read" in launch.stderr)
    launch.expect(0)
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_write_that_is_never_answered_is_sent_again(lab, scene_of):
    scene = scene_of("web")
    hung, ended = threading.Event(), threading.Event()

    def answer(request):
        reply = forward(lab, request)
        stops = request.method == "PATCH" and request.path.endswith("/deployments/web")
        if stops and not hung.is_set():
            hung.set()
            ended.wait(400)
            return None
        return reply

    with api_proxy(lab, answer) as kubeconfig:
        try:
            scene.run("apply", "--kubeconfig", kubeconfig)
        finally:
            ended.set()
    assert hung.is_set()
    assert scene.on_old_volumes() == []
    end_the_run(scene)


@pytest.mark.exhaustive
def test_a_webhook_that_takes_no_dry_run_blocks_nothing(lab, scene_of):
    scene = scene_of("web")
    message = 'admission webhook "old.example.com" does not support dry run'

    def stand_in_for_the_webhook(request):
        if "dryRun" in request.path:
            return 400, json.dumps({"reason": "BadRequest", "message": message})
        return forward(lab, request)

    with api_proxy(lab, stand_in_for_the_webhook) as kubeconfig:
        scene.run("apply", "--kubeconfig", kubeconfig)
    assert scene.on_old_volumes() == []
    end_the_run(scene)
