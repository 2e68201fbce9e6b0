"""`migrate runbook`."""

from pathlib import Path

import click

from migrator.cli.common import Common, common_options, plan_argument, wave_option


@click.command()
@plan_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "html"]),
    default="markdown",
    help="html is one printable page with a timeline.",
)
@wave_option
@common_options
def runbook(common: Common, plan_path: Path, form: str, wave: str | None) -> None:
    """Write the runbook for the maintenance window. Needs no cluster.

    Made again after staging, it has better estimates; after the run, it shows the actual times
    beside the planned ones, and the history. The steps for an emergency with only kubectl go into
    a file beside the plan.

    \b
    Examples:
      migrate runbook > runbook.md
      migrate runbook --format html > runbook.html
    """
    from migrator.cli.output import say, show_result
    from migrator.operations.runbook.document import write_runbook
    from migrator.operations.runbook.page import as_page

    written = write_runbook(plan_path, wave)
    if written.by_hand:
        path, steps = written.by_hand
        try:
            path.write_text(steps, encoding="utf-8")
        except OSError as error:
            say(f"warning: {path} was not written: {error.strerror}.", stderr=True)
    text = as_page(written) if form == "html" else written.markdown
    show_result(common.output, lambda: {form: text}, lambda: click.echo(text, nl=False))
