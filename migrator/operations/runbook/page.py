"""The runbook as one self-contained, printable page."""

import re

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from migrator.model.units import format_duration
from migrator.operations.runbook.document import Runbook
from migrator.operations.runbook.folding import is_large
from migrator.provisioners.rendering import TEMPLATE_FOLDERS

_TASK = re.compile(r"<li>\[ \] ")
_SECTION = re.compile(r"(?=<h2>)")


def as_page(runbook: Runbook) -> str:
    # With raw HTML off, the only tags in the body are the renderer's own.
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(runbook.markdown)
    body = _TASK.sub('<li class="task"><input type="checkbox" aria-label="Done"> ', body)
    sections = list(map(Markup, _SECTION.split(body)))
    # The timeline follows the part that is signed or, in a large plan, the table of all apps.
    first_step = next(at for at, section in enumerate(sections) if section.startswith("<h2>1. "))
    position = len(sections) if is_large(runbook.plan) else first_step
    spans = [span for slot in runbook.slots for span in (slot.planned, *slot.actual) if span]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_FOLDERS),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = format_duration
    return environment.get_template("runbook/page.html.j2").render(
        plan=runbook.plan,
        title=runbook.title,
        before_timeline=sections[:position],
        after_timeline=sections[position:],
        slots=runbook.slots,
        length=max((span.end for span in spans), default=0),
    )
