"""Opens a page in headless Chromium, uses it, and reports what a person would find."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

PROBE = """<script>
  const all = selector => [...document.querySelectorAll(selector)];
  const copied = all("pre button").map(button => (button.click(), getSelection().toString()));
  all(".task input")[0].click();
  document.body.textContent = "PROBE" + JSON.stringify({
    text: document.body.innerText,
    copied,
    commands: all("pre code").map(code => code.textContent),
    ticked: all(".task input").map(box => box.checked),
    stored: Object.values(localStorage),
    bars: all(".track div").filter(bar => bar.offsetWidth > 2).map(bar => bar.className),
    tags: [...new Set(all("body *").map(element => element.localName))],
    overflows: document.documentElement.scrollWidth > innerWidth,
    outside: all("[src], [href]").length,
  });
</script>"""


def measure_page(page, folder):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("CHROMIUM IS NOT ON THE PATH")
    file = folder / "probed.html"
    file.write_text(page.replace("</body>", f"{PROBE}</body>"))
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1000,800",
        "--dump-dom",
    ]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, f"--user-data-dir={folder / 'profile'}", file.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>PROBE(.*)</body>", dom, re.S)[1]))
