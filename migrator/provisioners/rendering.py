"""Renders the Jinja2 templates that ship with the package."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import yaml

from migrator.model.objects import Obj

_PACKAGE = Path(__file__).parents[1]
TEMPLATE_FOLDERS = [_PACKAGE / "templates", _PACKAGE.parent / "templates"]
"""Inside the package when installed from a wheel; beside it in a checkout."""


@cache
def _environment() -> jinja2.Environment:
    # Every {{ value }} is written as JSON, so that no text can become YAML structure.
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_FOLDERS),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: json.dumps(value, ensure_ascii=False),
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_manifests(template: str, **values: Any) -> list[Obj]:
    text = _environment().get_template(template).render(**values)
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]
