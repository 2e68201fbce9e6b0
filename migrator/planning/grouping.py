"""Groups claims into apps, and names the apps."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from migrator.model.objects import Ref


def connected_groups(links: Mapping[str, Iterable[Hashable]]) -> list[list[str]]:
    """Joins the claims that share a link, directly or through others. A claim is a link too."""
    leader: dict[Hashable, Hashable] = {}

    def find(node: Hashable) -> Hashable:
        while (parent := leader.setdefault(node, node)) != node:
            leader[node] = leader[parent]
            node = leader[node]
        return node

    for claim, linked in links.items():
        for link in linked:
            leader[find(link)] = find(claim)
    groups: dict[Hashable, list[str]] = {}
    for claim in sorted(links):
        groups.setdefault(find(claim), []).append(claim)
    return list(groups.values())


class Group(NamedTuple):
    claims: list[str]
    workloads: list[Ref]
    """Best first."""


def name_groups(groups: list[Group], earlier: Mapping[str, str], taken: set[str]) -> list[str]:
    """`namespace.workload`, or `namespace.claim`. `earlier` maps claims to names that must stay."""
    taken = set(taken)
    names: dict[int, str] = {}
    for position, group in enumerate(groups):
        known = (earlier.get(claim) for claim in group.claims)
        if kept := next((name for name in known if name and name not in taken), None):
            names[position] = kept
            taken.add(kept)
    wanted = {at: _plain_name(group) for at, group in enumerate(groups) if at not in names}
    demand = Counter(wanted.values())
    for position, name in wanted.items():
        if demand[name] > 1 or name in taken:
            name = f"{name}.{groups[position].claims[0].partition('/')[2]}"
            while name in taken or name in demand:
                name += ".claim"
        names[position] = name
        taken.add(name)
    return [names[position] for position in range(len(groups))]


def _plain_name(group: Group) -> str:
    namespace, _, claim = group.claims[0].partition("/")
    local = (workload.name for workload in group.workloads if workload.namespace == namespace)
    return f"{namespace}.{next(local, claim)}"
