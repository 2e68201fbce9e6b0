"""The agent's packed maps behave as plain ones do."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.transfer.agent import shelf
from migrator.transfer.agent.inodes import Inodes
from migrator.transfer.agent.shelf import Paths, Shelf

names = st.sampled_from([b"a", b"b", b"a b", b"\n", b"\xff"])
paths = st.lists(names, min_size=1, max_size=3).map(lambda parts: b"/".join([b".", *parts]))
edits = st.lists(st.tuples(paths, st.none() | st.binary(max_size=3), paths), max_size=80)
seeded = settings(derandomize=True, database=None, deadline=None)


@seeded
@given(edits)
def test_a_shelf_holds_what_a_dict_does_however_little_stays_unpacked(edits):
    with patch.object(shelf, "SLICE", 1):
        packed, plain = Shelf(unpacked_up_to=2), {}
        for path, value, asked in edits:
            if value is None:
                packed.discard(path)
                plain.pop(path, None)
            else:
                packed.put(path, value)
                plain[path] = value
            assert (packed.get(asked), len(packed)) == (plain.get(asked), len(plain))
        assert dict(packed.items()) == dict(Shelf(packed.packed()).items()) == plain


@seeded
@given(st.sets(paths), st.sets(paths))
def test_slices_of_a_union_have_each_path_once_and_after_its_folder(one, other):
    with patch.object(shelf, "SLICE", 2):
        union = Paths.of(one, Paths(Paths.of(other).packed()))
        order = [path for some in union.slices() for path in some]
    assert (sorted(order), len(union)) == (sorted(one | other), len(one | other))
    for place, path in enumerate(order):
        assert shelf.parent_of(path) not in order[place:]


def test_an_inode_is_not_found_in_the_bytes_between_two_records():
    inodes = Inodes()
    folder = inodes.number(("tree", b"."))
    inodes.add(0, folder)
    inodes.add(0, folder)
    inodes.discard(0, folder)
    assert inodes.places_of(0) == [("tree", b".")]
    inodes.discard(0, folder)
    inodes.add(16381 << 32, folder)
    assert 0 not in inodes
