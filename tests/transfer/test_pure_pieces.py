"""rsync's output, logins, path maps, records and turns."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from migrator.model.errors import UsageError
from migrator.model.folders import Folder
from migrator.model.options import Options
from migrator.transfer import rsync
from migrator.transfer.script import RecordReader, printable
from migrator.transfer.ssh.path_map import PathMap
from migrator.transfer.turns import Turns
from tests.transfer.hosts import ssh_mover

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
counts = st.integers(0, 10**15)


@seeded
@given(st.lists(st.tuples(counts, st.none() | counts), min_size=1), st.booleans(), st.text())
def test_progress_is_the_last_size_and_the_last_count(reports, commas, noise):
    output = noise.replace("%", "") + "\n"
    for size, files in reports:
        done = "  " if files is None else f" (xfr#{files}, ir-chk=1000/2000)"
        output += f"\r{size:15{',' if commas else ''}}  42%  118.04MB/s    0:01:07{done}"
    files = [files for _, files in reports if files is not None]
    assert rsync.parse_progress(output) == (reports[-1][0], files[-1] if files else 0)


@seeded
@given(st.text() | st.text("0123456789,.% \r\n:/sxfr#()"))
def test_no_output_upsets_the_parsers(output):
    assert min(rsync.parse_progress(output) or (0, 0)) >= 0
    assert rsync.parse_version(output) is None or "version" in output


@pytest.mark.parametrize(("limit", "kib"), [(None, 0), ("0", 0), ("500", 500), ("1.5m", 1536)])
def test_bandwidth(limit, kib):
    assert (Options(bwlimit=limit).bwlimit_bytes or 0) == kib * 1024


@pytest.mark.parametrize(
    ("options", "server", "login"),
    [
        ({}, "nas", "nas"),
        ({}, "[fd00::1]", "[fd00::1]"),
        ({"ssh": ["admin@gate:2222"]}, "nas", "admin@gate:2222"),
        ({"ssh": ["a", "NAS=me@corp@[::1]:22"]}, "nas", "me@corp@[::1]:22"),
        ({"ssh": ["a"], "nfs_server": "new", "dest_ssh": "b"}, "new", "b"),
        ({"ssh": ["a"], "nfs_server": "new", "dest_ssh": "b"}, "nas", "a"),
    ],
)
def test_each_server_gets_its_login(options, server, login):
    assert ssh_mover(**options).describe(server) == f"ssh {login}"


@pytest.mark.parametrize(
    "options",
    [
        *({"ssh": bad} for bad in ("", "-oProxyCommand=x", "a b", "a:0", "a:x", "@a", "$(x)@a")),
        {"ssh": ["a", "b"]},
        {"dest_ssh": "b"},
        *({"path_map": bad} for bad in ("/a", "a=/b", "/a=b", ["/a=/b", "/a/=/c"])),
    ],
    ids=str,
)
def test_a_malformed_option_is_refused_at_once(options):
    with pytest.raises(UsageError):
        ssh_mover(**options)


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("/data/v", ("/disk", "/disk/v")),
        ("/data/deep/v", ("/far", "/far/v")),
        ("/database/v", ("/database", "/database/v")),
    ],
)
def test_the_longest_mapping_of_whole_names_wins(path, place):
    paths = PathMap(["/data=/elsewhere", "nas:/data/=/disk", "/data/deep=/far"])
    assert paths.place(Folder.at("nas", path, "/data"))[:2] == place


@seeded
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"))), st.integers(1, 9))
def test_records_survive_noise_and_any_chunking(values, size):
    stream = b"".join(b"noise migrate:x=\0migrate:v=%s\0" % value.encode() for value in values)
    reader = RecordReader()
    chunks = (stream[start : start + size] for start in range(0, len(stream), size))
    records = [record for chunk in chunks for record in reader.feed(chunk)]
    assert records == [("v", value) for value in values]


def test_a_name_cannot_drive_the_terminal():
    assert printable("é\x1b[2J\n\udcff") == "é\\x1b[2J\\n\\udcff"


def test_a_final_pass_has_the_bandwidth_to_itself():
    turns, staging, final = Turns(), object(), object()
    turns.join(staging, urgent=False)
    turns.join(final, urgent=True)
    assert (turns.may_run(staging), turns.may_run(final)) == (False, True)
    turns.leave(final)
    assert turns.may_run(staging)
