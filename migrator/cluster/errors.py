"""The API server's refusals, as the product's own errors."""

import re

from migrator.model.errors import MigrateError

LOG_IN_AGAIN = (
    "The login has expired or failed. Log in again; `kubectl get pv` shows when it works."
)


class ApiError(MigrateError):
    """The API server answered, and said no."""

    def __init__(
        self, action: str, status: int, reason: str, detail: str, retry_after: int = 0
    ) -> None:
        super().__init__(f"Cannot {action}: {detail}", _fix(status, detail))
        self.status = status
        self.reason = reason
        self.detail = detail
        self.retry_after = retry_after

    @property
    def over_quota(self) -> bool:
        return self.status == 403 and "exceeded quota" in self.detail

    @property
    def lacks_right(self) -> bool:
        return self.status == 403 and bool(re.search(r'User ".*" cannot \w+ resource', self.detail))


def _fix(status: int, detail: str) -> str:
    if status == 401 or "system:anonymous" in detail:
        return LOG_IN_AGAIN
    if status == 403 and "exceeded quota" in detail:
        return "Raise the quota: `kubectl describe quota -A` shows what is used."
    if status == 403 and (" cannot " in detail or "not currently held" in detail):
        return "Grant the right. `migrate manifests --rbac` prints the roles that migrate needs."
    if status == 429 or status >= 500:
        return "Check the API server (`kubectl get --raw /readyz`)."
    return "Fix what the API server's message names."
