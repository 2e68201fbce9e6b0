"""Changes a kubeconfig file that other programs read and write too."""

import errno
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from migrator.model.errors import MigrateError

_PATIENCE_WITH_A_LOCK = 10.0

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Under the name given and behind its links, since kubectl locks whichever it was given."""
    names = {path.parent.resolve() / path.name, path.resolve()}
    with ExitStack() as locks:
        for lock in sorted(Path(f"{name}.lock") for name in names):
            _take(lock)
            locks.callback(lock.unlink, missing_ok=True)
        yield


def _take(lock: Path) -> None:
    """kubectl's lock is an empty file. filelock would take that for a broken one, and remove it."""
    retrying = Retrying(
        retry=retry_if_exception_type(FileExistsError),
        wait=wait_fixed(0.2),
        stop=stop_after_delay(_PATIENCE_WITH_A_LOCK),
        before_sleep=lambda _state: log.info("waiting for %s", lock),
        reraise=True,
    )
    try:
        retrying(lock.touch, 0o600, exist_ok=False)
    except FileExistsError:
        raise MigrateError(
            f"{lock} keeps the kubeconfig locked; remove it if no program is changing that file"
        ) from None


def rewrite(path: Path, content: bytes) -> None:
    """At one stroke. In place only where no new file can stand in for it: a hard link, a mount
    point, or a file of another owner."""
    target = path.resolve()
    try:
        if target.stat().st_nlink == 1:
            _replace(target, content)
            return
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EPERM):
            raise
    with target.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def _replace(target: Path, content: bytes) -> None:
    status = target.stat()
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchown(descriptor, status.st_uid, status.st_gid)
            shutil.copystat(target, draft)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
