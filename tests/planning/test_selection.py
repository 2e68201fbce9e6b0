"""The Select options."""

import random

import pytest

from migrator.model.errors import UsageError
from migrator.planning.selection import parse_selector
from tests.lab.api import ApiError
from tests.lab.scenes import manifest
from tests.planning.clusters import CLASS

ALL = {"db", "web", "blog/db", "blog/logs"}


@pytest.fixture
def two_teams(cluster):
    cluster.install()
    cluster.provisioner("logs", path="/logs")
    cluster.storage_class("logs", "logs")
    cluster.volume("db", labels={"tier": "db", "env": "prod"})
    cluster.volume("web", labels={"tier": "web"})
    cluster.volume("blog/db", labels={"tier": "db"})
    cluster.volume("blog/logs", "logs", "logs", export="/logs")
    return cluster


@pytest.mark.parametrize(
    ("options", "claims", "classes"),
    [
        ([], ALL, {CLASS, "logs"}),
        (["-n", "shop"], {"db", "web"}, {CLASS}),
        (["-n", "shop", "--namespace", "blog"], ALL, {CLASS, "logs"}),
        (["-l", "tier=db"], {"db", "blog/db"}, {CLASS}),
        (["-l", "tier in (db, web)", "-l", "!env"], {"web", "blog/db"}, {CLASS}),
        (["--source-class", "logs"], {"blog/logs"}, {"logs"}),
        (["--source-provisioner", "fuseim.pri/ifs", "-n", "blog"], {"blog/db"}, {CLASS}),
        (["--claim", "shop/web", "--claim", "blog/logs"], {"web", "blog/logs"}, {CLASS, "logs"}),
    ],
)
def test_values_of_one_option_add_up_and_different_options_narrow(
    two_teams, options, claims, classes
):
    plan = two_teams.plan(*options)

    assert (set(plan.routes), set(plan.classes)) == (claims, classes)
    assert not plan.findings("nothing-matches")


@pytest.mark.parametrize(
    "flag", ["--namespace", "--selector", "--source-class", "--source-provisioner"]
)
def test_a_value_that_matches_nothing_is_pointed_out(two_teams, flag):
    plan = two_teams.plan(flag, "typo")

    assert plan.routes == plan.classes == {}
    assert f"{flag} typo" in plan.said("nothing-matches")


def test_a_missing_claim_and_a_malformed_selector_are_refused(two_teams):
    assert "no claim shop/typo" in two_teams.refusal("--claim", "shop/typo")
    assert "not a label selector" in two_teams.refusal("-l", "tier in db")


def test_a_pending_claim_in_the_selection_brings_its_class_along(two_teams):
    two_teams.claim("new/waiting", "logs")

    assert set(two_teams.plan("-n", "new").classes) == {"logs"}


def random_selector(chance):
    def word():
        return chance.choice(["a", "b", "1", "10", "", "a", "x.io/a", "-a"])

    def term():
        values = chance.choice([",", " , "]).join(
            word() or "b" for _ in range(chance.randint(0, 2))
        )
        sign = chance.choice(["=", "==", "!=", " = ", ">", "<"])
        forms = [
            "{0}",
            "!{0}",
            "{0}{sign}{1}",
            "{0}{sign}{1}",
            "{0} in ({values})",
            "{0} notin({values})",
        ]
        return chance.choice(forms).format(word(), word(), sign=sign, values=values)

    return chance.choice([",", ", "]).join(term() for _ in range(chance.randint(1, 2)))


def test_a_selector_means_what_it_means_to_kubernetes(lab):
    labels = [
        {},
        {"a": ""},
        {"a": "a"},
        {"a": "10", "b": "a"},
        {"a": "1", "b": "b"},
        {"x.io/a": "2"},
    ]
    for number, given in enumerate(labels):
        lab.api.create(
            manifest("v1", "ConfigMap", f"m{number}", "kube-public", metadata={"labels": given})
        )
    everything = lab.api.list("ConfigMap", "kube-public")

    def theirs(text):
        try:
            return lab.api.list("ConfigMap", "kube-public", labels=text)
        except ApiError as error:
            assert error.status == 400
            return "refused"

    def ours(text):
        try:
            terms = parse_selector(text)
        except UsageError:
            return "refused"
        return [m for m in everything if all(t(m["metadata"].get("labels", {})) for t in terms)]

    chance = random.Random(1)
    odd = [" ", "a,", ",a", "a b", "a in (a", "a in (a b)", "a in (a,)", "!a=b", "a=b=c", "A/b"]
    selectors = {*odd, *(random_selector(chance) for _ in range(200))}
    assert [text for text in selectors if ours(text) != theirs(text)] == []
