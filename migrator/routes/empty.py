"""`empty`: disposable data gets a new, empty folder."""

from migrator.routes.route import Does, Route

ROUTE = Route(
    name="empty",
    does=Does.START_EMPTY | Does.PROVISION,
    reason=lambda _placement: "disposable: starts empty, as the config says",
    doubt=lambda _placement: "it would leave the data behind",
)
