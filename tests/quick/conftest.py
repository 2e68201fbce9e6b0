import pytest

from tests.memory.lab import memory_lab


@pytest.fixture
def memory():
    with memory_lab() as lab:
        yield lab


@pytest.fixture(params=["memory", pytest.param("lab", marks=pytest.mark.twin)])
def either(request):
    """The lab in memory, and then the real one."""
    return request.getfixturevalue(request.param)
