"""Expected failures. Each carries its exit code and says what to do next."""

from typing import TYPE_CHECKING

from migrator.model.units import listed

if TYPE_CHECKING:
    from migrator.model.findings import Finding


class MigrateError(Exception):
    """The work failed part-way. `message` names the object and the cause."""

    exit_code = 1

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


class UsageError(MigrateError):
    """Bad usage or input."""

    exit_code = 2


class BlockedError(MigrateError):
    """Going on would not be safe; nothing was changed."""

    exit_code = 3


class ConflictError(MigrateError):
    """The lock is held, the cluster is another one, or the plan is stale."""

    exit_code = 4


class DeadlineError(MigrateError):
    """Stopped safely at a time limit; work remains."""

    exit_code = 5


class HeldBackError(MigrateError):
    """An app was left running where it is, because others have failed."""


class RolledBackError(MigrateError):
    """An app failed on its new volumes, and is back on the old ones."""


class InterruptError(MigrateError):
    """The operator asked to stop."""

    exit_code = 130

    def __init__(self, message: str = "Interrupted.", fix: str = "") -> None:
        super().__init__(message, fix)


class UnreachableError(MigrateError):
    """A cluster or server cannot be reached, or refuses the login."""


class WaitTimeoutError(MigrateError):
    """A bounded wait ran out."""


class FindingsError(BlockedError):
    def __init__(self, findings: "list[Finding]", message: str, fix: str) -> None:
        super().__init__(message, fix)
        self.findings = findings


class AppsError(MigrateError):
    """Some apps did not get where they were asked to."""

    def __init__(self, failures: dict[str, MigrateError], *, changed: bool, fix: str) -> None:
        super().__init__(f"Not done: {listed(list(failures))}.", fix)
        self.failures = failures
        codes = {error.exit_code for error in failures.values()}
        if len(codes) > 1:
            codes -= {DeadlineError.exit_code}
        if InterruptError.exit_code in codes:
            self.exit_code = InterruptError.exit_code
        elif len(codes) == 1 and not (changed and codes == {BlockedError.exit_code}):
            self.exit_code = codes.pop()
