"""Writes the reference pages from the code. `make docs` runs this; a test holds them current."""

import pkgutil
from importlib import import_module
from pathlib import Path

import click

import migrator
from migrator.cli.main import COMMANDS, main
from migrator.model import documents
from migrator.model.doubts import DOUBTS
from migrator.model.findings import CODES, SEVERITIES
from migrator.model.options import Options
from migrator.model.units import format_bytes

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- Written by `make docs`. Do not edit. -->"

COMMANDS_INTRO = """\
`PLAN` defaults to `plans/migration.yaml`; its journal is the `.db` file beside it. Results go to
stdout and progress to stderr. A command that changes things shows the cluster and the server, then
asks; with no terminal it needs `--yes`. `NO_COLOR` is obeyed. `kubectl nfs-migrate` is the same
program. No cluster, or a login that has expired, is bad input: exit code 2.

For completion, add `eval "$(_MIGRATE_COMPLETE=bash_source migrate)"` to `~/.bashrc`. For zsh use
`zsh_source`; for fish, `_MIGRATE_COMPLETE=fish_source migrate | source`.

## JSON

With `-o json` or `-o yaml`. Keys may be added, and are never renamed or dropped.

- `plan`: `format`; `volumes[]` with `pv`, `claim` (`ns/name` or null), `source` (`server:/path`),
  `route` (`copy`, `adopt`, `repoint`, `empty`, `inline`, `skip`, `blocked`), `reason` and `app`;
  `apps[]` with `name`, `claims[]` and `workloads[]` (`Kind/ns/name`); `left_behind[]` with `server`
  and `things[]`; `findings[]`; `checksums`.
- `doctor`: `findings[]` with `code`, `severity`, `object`, `message`, `fix` and `evidence`.
- `status`, `apply`, `rollback`, `abort`, `finalize` and `pull`: `next`, `lock_holder`, `cluster`,
  `old_servers[]`, `new_servers[]` and `aborted`; `apps[]` with `name`, `wave`, `state` (`planned`,
  `staged`, `cutting-over`, `migrated`, `rolled-back`, `finalized`, `failed`, `aborted`), `side`
  (`old`, `new`), `switching`, `down`, `down_since`, `outages[]` and their sum, `downtime_seconds`.
  A rolling app may be `half-moved`, and has the same keys for each of its `pods[]`.
  Only `status` reads the pods: it sets `is_live`, and each app's `ready_pods` and `wanted_pods`.
  `receipts[]` is as for `verify`.
- `verify`: `passed`; `checks[]` with `name`, `subject`, `outcome`, `detail` and `fix`; `receipts[]`
  with `claim`, `old`, `new`, `committed_at`, `compared_at`, `files`, `bytes`, `sha256`, `equal`,
  `changed`, `added`, `removed`, `damaged` and `damage[]`.
- `finalize` adds `servers[]`, each as `doctor --server` prints it.
- `prune`: `folders[]` with `folder`, `kind`, `bytes`, `is_unique`, `why`, `outcome` and `obstacle`;
  `unchecked[]`.
- `restore`: `claim`, `pv`, `folder` and `is_bound`.
- `manifests --git`: `changes[]` with `action`, `object`, `when`, `fields`, `manifest` and `note`.
- `history`: `commands[]` with `number`, `started`, `ended`, `login`, `host`, `kubernetes_user`,
  `command`, `reason`, `exit_code` and `error`; their `apps[]` with `name`, `outcome` (a state, or
  `not done`), `side`, `downtime_seconds` and `error`.
- With `--dry-run`: `summary[]`; `steps[]` with `phase`, `key` and `description`; `findings[]`;
  `unchecked[]`, which says what only the real run checks.
"""

CONFIG_INTRO = """\
Each option of `plan` is also a variable and a key of the YAML file that `--config` names. A flag
beats a variable, which beats the file; `plan --refresh` keeps the earlier plan's value of whatever
is not given, and adds to its `--accept`. [`plans/`](../plans) has examples.

In the file, a key may be spelled with underscores, and a list of one may be a plain value. In a
variable, white space parts several values, except for a selector or a path map. Of the Select
options that are given, all must match: any value of each, and every selector.
"""


def _help(command, parent=None):
    context = click.Context(
        command,
        parent,
        command.name if parent else "migrate",
        terminal_width=100,
        **command.context_settings,
    )
    return context, f"```text\n{command.get_help(context)}\n```\n"


def commands_page():
    root, overview = _help(main)
    sections = [f"## {name}\n\n{_help(main.get_command(root, name), root)[1]}" for name in COMMANDS]
    return "\n".join([f"# Commands\n\n{NOTICE}\n", overview, COMMANDS_INTRO, *sections])


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def config_page():
    flags = {option.name: option for option in main.get_command(None, "plan").params}
    rows = []
    for name in ("filename", "out", *Options.model_fields):
        key = f"`{name.replace('_', '-')}`"
        if flag := flags.get(name):
            choices = " or ".join(getattr(flag.type, "choices", ()))
            value = "true or false" if flag.is_flag else choices or f"`{flag.metavar or 'FILE'}`"
            rows.append([key, value + ", several" * flag.multiple, f"`{flag.envvar}`", flag.help])
        else:
            rows.append([key, "file only", "", Options.model_fields[name].description])
    limits = [
        ["Size of a dump", format_bytes(documents.MAX_DUMP_BYTES)],
        ["Size of a plan", format_bytes(documents.MAX_PLAN_BYTES)],
        ["Size of a config", format_bytes(documents.MAX_CONFIG_BYTES)],
        ["Nesting", f"{documents.MAX_DEPTH} levels"],
        ["Values that YAML aliases expand to", f"{documents.MAX_ALIASED_VALUES:,}"],
    ]
    return "\n".join(
        [
            f"# Configuration\n\n{NOTICE}\n\n{CONFIG_INTRO}",
            _table(["Key", "Value", "Variable", "Meaning"], rows),
            "## Input files\n\nDumps, configs and plans are UTF-8, or UTF-16 with a byte order "
            "mark. "
            "A key given twice is an error.\nA dump may be several JSON values in a row, or a "
            "folder, whose `.json`, `.yaml` and `.yml` files are read\nat any depth. Unpack an "
            "archive first. Past these limits a file is refused, as is one with over\n500,000 "
            "lines and entries of under 6 bytes on average. In aliases, 100 characters count as "
            "a value.\n",
            _table(["What", "Limit"], limits),
        ]
    )


def findings_page():
    for module in pkgutil.walk_packages(migrator.__path__, "migrator."):
        import_module(module.name)
    codes = sorted(CODES.values(), key=lambda code: (SEVERITIES.index(code.severity), code.name))
    where = dict.fromkeys(DOUBTS, "on the command")
    rows = [[f"`{c.name}`", c.severity, where.get(c, "yes" * c.waivable), c.meaning] for c in codes]
    return (
        f"# Findings\n\n{NOTICE}\n\n"
        "Each finding names its object and its fix when it is shown. In `plan` and `apply`, an "
        "error "
        "blocks its own\napp, or the whole plan if it belongs to none. `plan --accept CODE` turns "
        "those marked yes into warnings.\nThose [about a folder or a server]"
        "(safety.md#when-a-folder-may-go) are accepted on the command that reports them.\n\n"
        + _table(["Code", "Severity", "`--accept`", "Meaning"], rows)
    )


PAGES = {"commands.md": commands_page, "config.md": config_page, "findings.md": findings_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write())
