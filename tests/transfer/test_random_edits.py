"""Random edits before, during and after passes; a comparison of its own must find nothing."""

import itertools
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.lab.servers_like import put_programs
from tests.transfer.hosts import Volumes
from tests.transfer.meddling import MOMENTS, Meddler
from tests.transfer.rigs import SSH_KINDS

NAMES = ("a", "b", "f", "new\nline\\#012\x01")
# Every file has the same size and time, so that nothing but ctime and inode gives a change away.
EDITS = (
    "echo {n} >{p}; touch -d 2020-01-01 {p}",
    "rm -rf {p}",
    "rm -rf {p}; mkdir -p {p}",
    "rm -rf {p}; echo {n} >{p}; touch -d 2020-01-01 {p}",
    "mv -T {p} {q}",
    "mv -T {p} t && mv -T {q} {p}; mv -T t {q}",
    "ln -fT {p} {q}",
    "cp -aT {p} t && mv -T t {q}; rm -rf t",
    "rm -rf {p}; ln -sT a {p}",
    "chown -h {n} {p}; chmod 7{n}0 {p}",
    "setfattr -n user.n -v {n} {p}",
    "setfacl -m u:{n}:r {p}",
    "touch -ch -d 2021-01-0{n} {p}",
    "truncate -s 2M {p}",
)
START = """mkdir -p a/a a/b b/a; n=0
for file in f a/f b/f a/a/f a/b/f b/a/f; do echo $((n += 1)) >$file; touch -d 2020-01-01 $file; done
ln a/a/f b/b"""

paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join).map(shlex.quote)
edit = st.builds(str.format, st.sampled_from(EDITS), p=paths, q=paths, n=st.integers(1, 7))
script = st.lists(edit, max_size=6).map("\n".join)
one_pass = st.tuples(script, st.dictionaries(st.sampled_from(MOMENTS), script))


@pytest.mark.parametrize("examples", [10, pytest.param(400, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("kind", ["walk", "watched", "freezing-watched", "no-python"])
@pytest.mark.timeout(1800)
def test_the_final_pass_leaves_no_difference(mover, nas, examples, kind):
    programs, flags = SSH_KINDS[kind]
    put_programs(nas.path("/usr/local/bin"), programs)
    numbers = itertools.count()

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(st.lists(one_pass, min_size=1, max_size=3), script)
    def check(passes, last_edits):
        volumes = Volumes(nas, name=f"volume-{next(numbers)}", **flags)
        meddler = Meddler(nas, volumes.copy.source)
        volumes.edit(START)
        for before, during in passes:
            volumes.edit(f"set +e; exec 2>/dev/null\n{before}\ntrue")
            for moment, edits in during.items():
                meddler.at(moment, edits)
            volumes.stage(mover)
            meddler.call_off()
        volumes.edit(f"set +e; exec 2>/dev/null\n{last_edits}\ntrue")
        volumes.sync(mover, final=True)
        volumes.assert_equal()
        mover.release(volumes.copy)

    check()


CHURN = """n=0
while [ ! -e /srv/stop ]; do
  n=$((n + 1)) d=churn/$((n % 7))
  rm -rf $d; mkdir -p $d/in
  for f in 1 2 3 4 5 6; do echo $n >$d/in/$f; done
  echo $n >>log; echo $n >next; mv next current; ln -f current $d/link
done"""


@pytest.mark.parametrize("passes", [3, pytest.param(60, marks=pytest.mark.exhaustive)])
def test_passes_succeed_under_a_writer_that_never_rests(mover, nas, volumes, passes):
    volumes.edit("mkdir quiet; cd quiet; touch $(seq 100); head -c 2M /dev/urandom >large")
    with ThreadPoolExecutor() as threads:
        writer = threads.submit(volumes.edit, CHURN)
        try:
            results = [volumes.stage(mover) for _ in range(passes)]
        finally:
            nas.path("/srv/stop").touch()
    writer.result()

    assert [result.warnings for result in results] == [()] * passes
    assert volumes.sync(mover, final=True).changed < 100
    volumes.assert_equal()
