"""What watching many volumes takes of a file server, on a real sshd with no cluster."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks.copying import build_tree, change_files, file_server
from benchmarks.measuring import seconds_of
from tests.transfer.hosts import Volumes

# Shared pages count once, so the figures of several processes add up.
_ALL_PROCESSES = (
    "cat /proc/[0-9]*/smaps_rollup 2>/dev/null | awk '/^{}:/ {{ n += $2 }} END {{ print n }}'"
)


def measure_watching(count=200, files=50):
    with file_server() as (host, mover), ThreadPoolExecutor(4) as threads:

        def megabytes(kind):
            return int(host.run(_ALL_PROCESSES.format(kind))) * 1024 / 1e6

        idle = {kind: megabytes(kind) for kind in ("Pss", "Rss")}
        many = [Volumes(host, name=f"volume{number}", watch=True) for number in range(count)]
        for volumes in many:
            build_tree(volumes.source, files, 0)
        figures = {"catch-up": seconds_of(lambda: list(threads.map(lambda v: v.sync(mover), many)))}
        figures["all processes, MB"] = megabytes("Pss") - idle["Pss"]
        figures["the same with shared pages counted in each, MB"] = megabytes("Rss") - idle["Rss"]
        for name, volumes in (("in memory", many[0]), ("parked", many[-1])):
            change_files(volumes.source, files, share=0.1)
            results = []
            figures[f"a last pass, {name}"] = seconds_of(
                lambda volumes=volumes, results=results: results.append(
                    volumes.sync(mover, final=True)
                )
            )
            assert (results[0].method, results[0].warnings) == ("watched changes only", ())
            volumes.assert_equal()
        return figures
