"""The walk-through's commands run in the sandbox's scene, and print what the page shows."""

import re

from tests.docs.references import DOCS
from tests.lab import demo, writers

PAGE = (DOCS / "walkthrough.md").read_text()
_VARYING = re.compile(r"[0-9a-f-]*\d[0-9a-f-]*(\.\d+)?( ?(s|m|min|[KMGT]?i?B)\b)?|\b[a-f]{6}\b|─+")


def in_general(line):
    """Without ids, times and sizes."""
    return " ".join(_VARYING.sub("#", line).split())


def test_each_command_prints_what_the_page_shows(lab):
    demo.set_scene(lab)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", PAGE, re.MULTILINE)
    assert [command.split()[1] for command, _ in steps if "migrate" in command][-1] == "finalize"

    for command, shown in steps:
        result = lab.run(["sh", "-c", f"{command} 2>&1"], cwd=lab.workdir, check=False)
        assert result.code == (3 if command == "migrate doctor" else 0), result
        printed = set(map(in_general, result.stdout.splitlines()))
        lines = [line for line in shown.splitlines() if line not in ("...", "")]
        assert [line for line in lines if in_general(line) not in printed] == [], result

    assert writers.lost_writes(lab, "shop", "uploads") == []


def test_a_newcomer_meets_no_inner_word():
    for text in (PAGE, (DOCS.parent / "README.md").read_text()):
        assert re.findall(r"\b(?:watcher|ctime|format)\b", text, re.IGNORECASE) == []
