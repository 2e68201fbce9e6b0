"""Writes the reference pages from the code. `make docs` runs this; a test holds them current."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import migrator
from migrator.cli.main import COMMANDS, main
from migrator.model import documents
from migrator.model.doubts import DOUBTS
from migrator.model.findings import CODES, SEVERITIES
from migrator.model.options import Options
from migrator.model.units import format_bytes

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- Written by `make docs`. Do not edit. -->"

_OPTION = re.compile(r"^  --?\w.*\n(?: {6,}\S.*\n)*", re.MULTILINE)
COMMANDS_INTRO = """\
`PLAN` defaults to `plans/migration.yaml`; its journal is the `.db` file beside it. Results go to
stdout and progress to stderr. A command that changes things shows the cluster and the server, then
asks; with no terminal it needs `--yes`. `NO_COLOR` is obeyed. `kubectl nfs-migrate` is the same
program. No cluster, or a login that has expired, is bad input: exit code 2.

For completion, add `eval "$(_MIGRATE_COMPLETE=bash_source migrate)"` to `~/.bashrc`. For zsh use
`zsh_source`; for fish, `_MIGRATE_COMPLETE=fish_source migrate | source`. It completes
commands, options, and the plan's apps and waves.

## JSON

With `-o json` or `-o yaml`. Keys may be added, and are never renamed or dropped.

- `plan`: `format`; `volumes[]` with `pv`, `claim` (`ns/name` or null), `source` (`server:/path`),
  `route` (`copy`, `adopt`, `repoint`, `empty`, `inline`, `rebind`, `skip`, `blocked`), `reason`,
  `app` and `twin_claim`;
  `apps[]` with `name`, `claims[]` and `workloads[]` (`Kind/ns/name`); `left_behind[]` with `server`
  and `things[]`; `findings[]`; `checksums`.
- `doctor`: `findings[]` with `code`, `severity`, `object`, `message`, `fix` and `evidence`.
- `status`, `apply`, `rollback`, `abort`, `finalize` and `pull`: `next`, `lock_holder`, `cluster`,
  `old_servers[]`, `new_servers[]` and `aborted`; `apps[]` with `name`, `wave`, `state` (`planned`,
  `staged`, `cutting-over`, `migrated`, `rolled-back`, `finalized`, `failed`, `aborted`), `side`
  (`old`, `new`), `switching`, `down`, `down_since`, `outages[]` and their sum, `downtime_seconds`.
  A rolling app may be `half-moved`, and has the same keys for each of its `pods[]`.
  Only `status` reads the pods: it sets `is_live`, and each app's `ready_pods` and `wanted_pods`.
  It also sets `old_app_runs`, and `copies[]` with `claim`, `phase`, `bytes`, `total_bytes`,
  `percent`, `bytes_per_second` and `seconds_left`. `receipts[]` is as for `verify`.
- `verify`: `passed`; `checks[]` with `name`, `subject`, `outcome`, `detail` and `fix`; `receipts[]`
  with `claim`, `old`, `new`, `committed_at`, `compared_at`, `files`, `bytes`, `sha256`, `equal`,
  `changed`, `added`, `removed`, `damaged` and `damage[]`.
- `finalize` adds `servers[]`, each as `doctor --server` prints it.
- `prune`: `folders[]` with `folder`, `kind`, `bytes`, `is_unique`, `why`, `outcome` and `obstacle`;
  `unchecked[]`.
- `restore`: `claims[]` with `claim`, `pv`, `folder`, `is_bound` and `old_pv`. The first one's keys
  also stand at the top.
- `manifests --git`: `changes[]` with `action`, `object`, `when`, `fields`, `manifest` and `note`.
- `history`: `commands[]` with `number`, `started`, `ended`, `login`, `host`, `kubernetes_user`,
  `command`, `reason`, `exit_code` and `error`; their `apps[]` with `name`, `outcome` (a state, or
  `not done`), `side`, `downtime_seconds` and `error`.
- With `--dry-run`: `go`; `summary[]`; `steps[]` with `phase`, `key` and `description`;
  `findings[]`; `unchecked[]`, which says what only the real run checks.
"""

CONFIG_INTRO = """\
`--out`, `--filename` and the grouped [options of `plan`](commands.md#plan) are also variables, and
keys of the YAML file that `--config` names: `--nfs-path` is `MIGRATE_NFS_PATH` and `nfs-path`. A
flag beats a variable, which beats the file. `plan --refresh` keeps the earlier value of whatever is
not given, and adds to `--accept`. With `--config`, it drops each key that has left the file.
[`plans/`](../plans) has examples.

In the file, a key may be spelled with underscores, and a list of one may be a plain value. In a
variable, white space parts several values, except for a selector or a path map.

The keys below exist only in the file. There, in `rolling`, and in `--only` and `--exclude`, `*` and
`?` make a pattern, such as `*/workspace-lab`. A name beats a pattern, and the first pattern beats
the later ones.
"""


def _help(command, parent=None):
    context = command.context_class(
        command,
        parent,
        command.name if parent else "migrate",
        terminal_width=100,
        **command.context_settings,
    )
    return context, command.get_help(context)


def _block(text):
    return f"```text\n{text.strip()}\n```\n"


def _options_in(text):
    return [" ".join(found.split()) for found in _OPTION.findall(text + "\n")]


def commands_page():
    """Each option stands once: with its command or, if four or more have it, at the end."""
    root, overview = _help(main)
    helps = {name: _help(main.get_command(root, name), root)[1] for name in COMMANDS}
    takers = {}
    for name, text in helps.items():
        for option in _options_in(text):
            takers.setdefault(option, []).append(name)
    shared = {}
    for option, names in takers.items():
        if names[3:]:
            shared.setdefault(tuple(names), []).append(option)

    def own(text):
        text = _OPTION.sub(
            lambda one: one[0] * (not takers[_options_in(one[0])[0]][3:]), text + "\n"
        )
        return re.sub(r"^\w[^\n]*:\n(\n|$(?!\n))", "", text, flags=re.MULTILINE)

    sections = [f"## {name}\n\n{_block(own(text))}" for name, text in helps.items()]
    sections.append("## Shared options\n")
    for names, options in shared.items():
        who = "Every command" if names == COMMANDS else ", ".join(f"`{name}`" for name in names)
        as_shown = (
            o for o in _OPTION.findall(helps[names[0]] + "\n") if _options_in(o)[0] in options
        )
        sections.append(f"{who}:\n\n{_block(dedent(''.join(as_shown)))}")
    return "\n".join([f"# Commands\n\n{NOTICE}\n", _block(overview), COMMANDS_INTRO, *sections])


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def config_page():
    rows = [
        [f"`{name.replace('_', '-')}`", Options.model_fields[name].description]
        for name in Options.FILE_ONLY
    ]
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
            _table(["Key", "Value"], rows),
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
