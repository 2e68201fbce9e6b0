"""Draws a run of the demo for the README: python -m tests.docs.picture"""

import io
import os
import pty
import re
import sys

from rich.console import Console
from rich.text import Text

from tests.docs.references import DOCS

COLUMNS = 100
_WEB_FONT = re.compile(r"@font-face \{.*?\}", re.S)
_ERASED_LINE = "\x1b[2K"


def main():
    os.environ |= {"COLUMNS": str(COLUMNS), "TERM": "xterm-256color"}
    chunks = []

    def read(terminal):
        chunks.append(os.read(terminal, 65536))
        return chunks[-1]

    if pty.spawn([sys.executable, "-m", "tests.lab.demo"], read):
        sys.exit("the demo failed")
    output = b"".join(chunks).decode().replace("\r\n", "\n")
    start, end = (
        output.rindex("\n", 0, output.index(f"$ migrate {word}")) for word in ("plan", "status")
    )
    verdict = output.rindex("\n", 0, output.rindex("acknowledged writes"))
    # What stays on the screen: a progress bar is erased by whatever follows it on its line.
    lines = (output[start:end] + output[verdict:]).strip().split("\n")
    shown = [line.rpartition(_ERASED_LINE)[2] for line in lines]
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi("\n".join(line for line in shown if "━" not in line)))
    (DOCS / "demo.svg").write_text(_WEB_FONT.sub("", console.export_svg(title="make demo")))


if __name__ == "__main__":
    main()
