"""`status` while another machine copies."""

import pytest

from tests.lab.servers import NEW_EXPORT
from tests.routes.scenarios import Scenario


@pytest.mark.exhaustive
def test_status_shows_a_running_copy_from_anywhere(lab):
    volume = Scenario("copy", ()).build(lab)
    for number in range(64):
        (volume.folder / str(number)).write_bytes(b"x" * (1 << 20))
    lab.migrate("plan", "--nfs-path", NEW_EXPORT)
    lab.spawn_migrate("apply", "--yes", "--until", "staged", "--bwlimit", "1M")
    (lab.workdir / "elsewhere.yaml").write_text((lab.workdir / "plans/migration.yaml").read_text())

    def timed_copies():
        [app] = lab.migrate("status", "elsewhere.yaml", "-o", "json").json["apps"]
        return [copy for copy in app["copies"] if copy["seconds_left"] and copy["percent"]]

    [copy] = lab.wait("a copy to show", timed_copies, 120)

    assert copy["percent"] == 100 * copy["bytes"] // copy["total_bytes"]
    assert copy["total_bytes"] >= 64 << 20
    shown = lab.migrate("status", "elsewhere.yaml").stdout
    assert " copying " in shown
    assert "Running: shop/data: " in shown
