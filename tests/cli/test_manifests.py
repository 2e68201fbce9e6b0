import pytest

from migrator.transfer.job.image import DEFAULT_IMAGE
from tests.cli.offline import EXAMPLE_DUMP, migrate


@pytest.mark.parametrize("route", ["copy", "adopt"])
def test_the_images_include_the_one_that_verify_runs(tmp_path, route):
    migrate("plan", "-f", EXAMPLE_DUMP, "--route", route, "--out", tmp_path / "p.yaml")

    assert DEFAULT_IMAGE in migrate("manifests", tmp_path / "p.yaml", "--images").stdout.split()
