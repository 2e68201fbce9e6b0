from tests.lab import demo


def test_with_no_lab_the_demo_plans_the_bundled_dump(capfd, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "/dev/null")

    assert demo.plan_bundled_dump() == 0

    shown = capfd.readouterr().out
    assert "shop.web" in shown
    assert "Nothing in the cluster was changed." in shown
