"""How two fingerprints of one folder are judged."""

import pytest

from migrator.transfer.fingerprints import judge
from migrator.transfer.script import Record

PLAIN = "job2:stamps:1:content:timeless"
CAUGHT_UP = "job2:moved:2:content:timeless"


@pytest.mark.parametrize(
    ("earlier", "readings", "changed"),
    [
        (PLAIN, [PLAIN], False),
        (PLAIN, [CAUGHT_UP, CAUGHT_UP], False),
        pytest.param(
            PLAIN,
            [CAUGHT_UP, "job2:moved:2:rewritten:timeless"],
            True,
            id="written to just after it was read",
        ),
        (PLAIN, ["job2:stamps:1:rewritten:timeless"], True),
        (PLAIN, ["job2:moved:2:content:chmod"], True),
        pytest.param(PLAIN, ["job2:moved:2"], True, id="a quick look cannot excuse times"),
        pytest.param(PLAIN, ["job2:stamps:1"], None, id="nor vouch for content"),
        ("job2:stamps:1:content", [CAUGHT_UP], True),
        ("sh2:stamps:1:content", ["sh2:moved:2:content"], True),
        ("2:stamps:1:content", ["2:moved:2:content"], False),
        ("2:stamps:1:content", ["2:stamps:1:rewritten"], True),
    ],
)
def test_moved_times_are_excused_only_where_all_else_is_known_to_be_the_same(
    earlier, readings, changed
):
    unread = list(readings)
    assert judge(earlier, lambda: [Record("fingerprint", unread.pop(0))]).changed is changed
    assert unread == []
