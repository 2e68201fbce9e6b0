"""`inline`: the folder of an `nfs` volume in a pod template is copied, and the template edited."""

from migrator.routes.route import Does, Route

ROUTE = Route(
    name="inline",
    does=Does.COPY_DATA | Does.EDIT_TEMPLATES,
    reason=lambda _placement: "copied, and its workloads edited",
    obstacle=lambda _placement: "it is for volumes that have no PVC",
)
