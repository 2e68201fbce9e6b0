"""Which volumes the operator's Select options take in."""

import re
from collections.abc import Callable, Iterable

from migrator.model.errors import UsageError
from migrator.model.folders import server_key
from migrator.model.options import Options

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?/)?{_NAME}"
_VALUE = rf"\s*+(?:{_NAME})?\s*+"
_TERM = re.compile(
    rf"""\s*+(?: !\s*(?P<absent>{_KEY})
        | (?P<key>{_KEY})
          (?: \s*(?P<sign>==|=|!=)(?P<value>{_VALUE})
            | \s*(?P<order>[<>])\s*(?P<number>[0-9]{{1,18}})
            | \s+(?P<word>in|notin)\s*\((?P<values>{_VALUE}(?:,{_VALUE})*)\)
          )?
    )\s*+(?:,(?!\s*$)|$)""",
    re.VERBOSE,
)

Requirement = Callable[[dict[str, str]], bool]


def parse_selector(text: str) -> list[Requirement]:
    """A label selector, as kubectl takes it."""
    requirements, position = [], 0
    while position < len(text.rstrip()):
        term = _TERM.match(text, position)
        if not term:
            raise UsageError(
                f"{text!r} is not a label selector.",
                "Write it as for kubectl: -l 'tier=db,env in (prod,staging)'.",
            )
        requirements.append(_requirement(term))
        position = term.end()
    return requirements


def _requirement(term: re.Match[str]) -> Requirement:
    key, operator = term["key"], term["sign"] or term["word"]
    if term["absent"]:
        return lambda labels: term["absent"] not in labels
    if term["order"]:
        bound, sign = int(term["number"]), 1 if term["order"] == ">" else -1
        return lambda labels: (
            labels.get(key, "").isdecimal() and (int(labels[key]) - bound) * sign > 0
        )
    if not operator:
        return lambda labels: key in labels
    values = {value.strip() for value in (term["values"] or term["value"] or "").split(",")}
    wanted = operator in ("=", "==", "in")
    return lambda labels: (labels.get(key) in values) == wanted


class Selection:
    """Every option that is given must match: any of its values, but all of the selectors."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._claims = set(options.claim)
        self._servers = set(map(server_key, options.from_server))
        self._requirements = [term for text in options.selector for term in parse_selector(text)]

    @property
    def narrows_claims(self) -> bool:
        return bool(self._options.namespace or self._requirements or self._claims)

    def takes_server(self, server: str) -> bool:
        return not self._servers or server_key(server) in self._servers

    def takes_any_server(self, servers: Iterable[str]) -> bool:
        return not self._servers or any(map(self.takes_server, servers))

    def takes_class(self, name: str, provisioner: str | None) -> bool:
        classes, provisioners = self._options.source_class, self._options.source_provisioner
        return (not classes or name in classes) and (
            not provisioners or provisioner in provisioners
        )

    def takes_claim(self, key: str | None, labels: dict[str, str]) -> bool:
        if key is None:
            return not self.narrows_claims
        namespaces = self._options.namespace
        return (
            (not namespaces or key.partition("/")[0] in namespaces)
            and (not self._claims or key in self._claims)
            and all(requirement(labels) for requirement in self._requirements)
        )

    def names_claim(self, key: str | None) -> bool:
        """Whether it moves whoever made its volume, provided that it is selected."""
        return key in self._claims or bool(self._servers) or self._options.has_twins

    def names_source(self, class_name: str, provisioner: str | None) -> bool:
        options = self._options
        return class_name in options.source_class or provisioner in options.source_provisioner
