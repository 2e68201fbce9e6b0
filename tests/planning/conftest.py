import pytest

from tests.planning.clusters import Cluster


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)
