"""`copy`: a new folder gets the data, and the old one stays as it is."""

from migrator.routes.route import Does, Route

ROUTE = Route(
    name="copy",
    does=Does.COPY_DATA | Does.PROVISION,
    reason=lambda _placement: "copied to a new folder; the old one stays to go back to",
)
