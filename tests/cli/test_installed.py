"""The package as users get it: outside the checkout, templates and scripts included."""

import subprocess
import sys
import sysconfig

import pytest

from tests.cli.offline import ROOT
from tests.lab import scenes
from tests.lab.host import UV

SHIPPED = ("pyproject.toml", "README.md", "migrator", "templates")


def run(*command, cwd=None):
    subprocess.run([str(word) for word in command], cwd=cwd, check=True, capture_output=True)


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, which may be ahead of its last commit."""
    folder.mkdir()
    run("cp", "-r", *(ROOT / name for name in (*SHIPPED, ".gitignore")), folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-m",
        "x",
        cwd=folder,
    )
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [pytest.param(wheel, marks=pytest.mark.exhaustive), git_url])
def test_an_installed_copy_migrates_a_volume(lab, tmp_path, source):
    environment = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, environment)
    run(UV, "pip", "install", "--python", environment, "--no-deps", source(tmp_path / "source"))
    # The dependencies are borrowed, compiled as they are. The checkout itself is not on that path.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = lab.run([environment / "bin/python", "-c", "import migrator; print(migrator.__file__)"])
    assert where.stdout.startswith(str(packages))
    scenes.legacy_install(lab, running=False)
    volume = scenes.legacy_volume(lab, "shop", "uploads", files={"a": "kept"})

    plugin = ["bash", "-c", f'PATH={environment}/bin:$PATH; kubectl nfs-migrate "$@"', "-"]
    lab.run([*plugin, "plan"])
    assert "<h2>3. The window" in lab.run([*plugin, "runbook", "--format", "html"]).stdout
    lab.run([environment / "bin/migrate", "apply", "--yes"], timeout=300)

    folder = scenes.folder_of(lab, "shop", "uploads")
    assert folder != volume.folder
    assert (folder / "a").read_text() == "kept"
