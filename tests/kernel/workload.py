"""workload.py FOLDER NFS_VERSION busy|quiet: the program in a pod. It takes orders in /control.

now.ROUND, at-stop.ROUND   make that round of edits; becomes done.ROUND
linger                     after TERM, write `stopping` and wait until this file has gone
"""

import os
import signal
import sys
import time
from itertools import count
from pathlib import Path

import edits

CONTROL = Path("/control")


def main(folder, nfs_version, pace):
    pod, signals = os.uname().nodename, []
    signal.signal(signal.SIGTERM, lambda number, _frame: signals.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    # A client that knows a file opens it by its handle, so the server need not look its name up.
    for path in folder.rglob("*"):
        path.lstat()
    held = {path.parts[-3]: os.open(path, os.O_RDWR) for path in folder.glob("*/files/held")}

    def obey(when):
        for order in CONTROL.glob(f"{when}.*"):
            name = order.suffix[1:]
            edits.make_round(folder / name, nfs_version, held[name])
            order.rename(CONTROL / f"done.{name}")

    for number in count():
        if pace == "busy":
            write_and_acknowledge(folder / "writes.log", f"{pod} {number}\n")
        if number == 0:
            (CONTROL / f"running.{pod}").touch()
        if signals:
            break
        obey("now")
        time.sleep(0.5)
    while (CONTROL / "linger").exists():
        (CONTROL / "stopping").touch()
        time.sleep(0.5)
    obey("at-stop")
    os._exit(0)  # with files still open, as most programs do


def write_and_acknowledge(log, line):
    with log.open("a") as file:
        file.write(line)
        file.flush()
        os.fsync(file.fileno())
    with (CONTROL / "acknowledged").open("a") as file:
        file.write(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
