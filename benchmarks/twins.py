"""The gap between an app's last write and the first of its twin in another cluster."""

from statistics import median

from benchmarks.copying import build_tree, change_files
from benchmarks.downtime import COPY_AGAIN, gap_of, plain_restarts
from benchmarks.measuring import LONGEST_COMMAND
from tests.lab import scenes, writers
from tests.lab.second_cluster import NEW_CONTEXT, add_second_cluster
from tests.lab.servers import NEW_EXPORT

ROUTES = {"repoint": (), "copy": ("--nfs-path", NEW_EXPORT)}


def measure_another_cluster(lab, files=100_000, large_bytes=2 << 30, repeats=3):
    """Both apps note their writes in one file, so its longest gap is the one between them."""
    new = add_second_cluster(lab)
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "data")
    build_tree(volume.folder, files, large_bytes)
    writers.writing_deployment(lab, "shop", "web", "data")
    writers.writing_deployment(new, "shop", "web", "data", wait=False)

    def migrate(*arguments):
        lab.migrate(*arguments, "--yes", timeout=LONGEST_COMMAND)

    figures = plain_restarts(lab, 15)
    for route, options in ROUTES.items():
        lab.migrate("plan", "--dest-context", NEW_CONTEXT, "--route", route, *options)
        gaps = figures[f"{route}, each"] = []
        for number in range(repeats):
            migrate("apply", "--only", "shop.web", "--until", "staged", *COPY_AGAIN)
            change_files(volume.folder, files, seed=number)
            gaps.append(gap_of(lab, lambda: migrate("apply", "--only", "shop.web")))
            assert writers.lost_writes(new, "shop", "data") == []
            migrate("rollback", "--all", "--sync-back")
        migrate("abort", "--delete-copies")
        figures[route] = median(gaps)
    return figures
