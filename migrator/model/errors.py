"""Expected failures. Each carries its exit code and says what to do next."""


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


class InterruptError(MigrateError):
    """The operator asked to stop."""

    exit_code = 130

    def __init__(self, message: str = "Interrupted.", fix: str = "") -> None:
        super().__init__(message, fix)


class UnreachableError(MigrateError):
    """A cluster or server cannot be reached, or refuses the login."""


class WaitTimeoutError(MigrateError):
    """A bounded wait ran out."""
