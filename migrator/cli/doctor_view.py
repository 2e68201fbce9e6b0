"""A diagnosis for people: causes first, repeats folded, and the next command last."""

import click

from migrator.cli.output import plain, say, show_findings
from migrator.diagnosis.checks.folders import ARCHIVED, LEFT_BY_A_RUN, ORPHANED
from migrator.diagnosis.checks.gaps import NOT_CHECKED
from migrator.diagnosis.observed import Observed
from migrator.diagnosis.server import Verdict
from migrator.model.findings import Finding, errors
from migrator.model.units import count, format_bytes, listed
from migrator.planning.leaving import servers_in

_ALIKE_SHOWN = 3


def show_diagnosis(observed: Observed, findings: list[Finding], *, everything: bool) -> None:
    version = observed.view.snapshot.identity.version or "of unknown version"
    say(
        f"Kubernetes {version}: {count(len(observed.claims), 'claim')}, "
        f"{len(observed.pending):,} Pending; {count(len(observed.view.user_pvs), 'NFS volume')}."
    )
    by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        by_code.setdefault(finding.code, []).append(finding)
    gaps = by_code.pop(NOT_CHECKED.name, [])
    notes = [] if everything else [same for same in by_code.values() if same[0].severity == "info"]
    for same in by_code.values():
        if everything or same[0].severity != "info":
            click.echo()
            show_findings(same if everything else _folded(same), everything=everything)
    if notes:
        click.echo()
        say(plain("Also", "bold"), " (-v shows each, with its fix):")
    for same in notes:
        _show_note(observed, same)
    _show_gaps(gaps)
    click.echo()
    if servers := servers_in(observed.view):
        say(
            f"NFS servers in use: {listed(servers)}. Before you switch one off, run `migrate "
            "doctor --server HOST`."
        )
    _show_verdict(findings, partial=bool(gaps))


def _show_gaps(gaps: list[Finding]) -> None:
    if gaps:
        click.echo()
        say(plain("Not checked, so unknown:", "bold"))
    for gap in gaps:
        say(f"{gap.object}: {(gap.evidence or '').rstrip('.')}. {gap.fix}", indent=2)


def show_server_verdict(verdict: Verdict, *, everything: bool) -> None:
    gaps = verdict.gaps
    also = f", also known as {listed(verdict.other_names)}" if verdict.other_names else ""
    say(plain(f"Server {verdict.server}", "bold"), also)
    known = [finding for finding in verdict.findings if finding not in gaps]
    show_findings(known, everything=everything)
    _show_gaps(gaps if everything else _folded(gaps))
    click.echo()
    if needs := errors(known):
        say(
            plain(f"Do not switch {verdict.server} off", "bold red"),
            f": it is needed for {count(len(needs), 'thing')}.",
        )
        say(plain("Next: ", "bold"), needs[0].fix)
    elif errors(gaps):
        say(
            plain(f"Nothing that could be checked needs {verdict.server}", "bold yellow"),
            ". Look into the rest before you switch it off.",
        )
        say(plain("Next: ", "bold"), errors(gaps)[0].fix)
    else:
        but = ", apart from what you have accepted" * bool(gaps)
        say(
            plain(f"Nothing needs {verdict.server}", "bold green"),
            f"{but}. It can be switched off.",
        )


def _folded(same: list[Finding]) -> list[Finding]:
    """Findings that differ only in object and evidence are shown once."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in same:
        alike.setdefault((finding.message, finding.fix), []).append(finding)
    return [
        first.model_copy(update={"object": f"{first.object} and {len(rest):,} more (-v)"})
        if rest
        else first
        for first, *rest in alike.values()
    ]


def _show_note(observed: Observed, same: list[Finding]) -> None:
    first = same[0]
    label = plain(first.code, "cyan")
    if first.code not in (ARCHIVED.name, ORPHANED.name, LEFT_BY_A_RUN.name):
        name = first.object.partition("/")[2]
        more = f" and {len(same) - 1:,} more" if same[1:] else ""
        say(label, f"  {name}{more}: " if name else "  ", first.message, indent=2)
        return
    by_name = {str(folder): size for folder, size in observed.disk.sizes.items()}
    sizes = [by_name.get(finding.object) for finding in same]
    total = "size unknown" if None in sizes else format_bytes(sum(filter(None, sizes)))
    say(label, f"  {count(len(same), 'folder')}, {total}", indent=2)
    for finding, size in list(zip(same, sizes, strict=True))[:_ALIKE_SHOWN]:
        say(f"{format_bytes(size):>10}  {finding.object}", indent=4)


def _show_verdict(findings: list[Finding], *, partial: bool) -> None:
    found = errors(findings)
    warnings = count(sum(finding.severity == "warning" for finding in findings), "warning")
    if not found:
        scope = " in what could be checked" if partial else ""
        say(plain(f"No errors{scope}", "bold green"), f"; {warnings}.")
        return
    first = found[0]
    tally = plain(count(len(found), "error"), "bold red")
    say(tally, f", {warnings}. Start with {first.code} on {first.object}.")
    say(plain("Next: ", "bold"), first.fix)
