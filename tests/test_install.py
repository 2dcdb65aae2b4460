"""The package as users get it, with only what it declares, run from outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import installation
from tests.support.installation import Installation
from tests.support.waiting import require

ROOT = Path(__file__).parents[1]


def test_it_installs_from_a_git_url_and_from_a_wheel(tmp_path, monkeypatch):
    require(shutil.which("git") and (ROOT / ".git").exists(), "run this in a git checkout")
    monkeypatch.chdir(tmp_path)
    python = tmp_path / "venv/bin/python"
    monkeypatch.setattr(installation, "COMMAND", [python.with_name("emailvalet")])

    def run(*command):
        subprocess.run(command, check=True)

    def serves(folder):
        with Installation(tmp_path / folder) as valet:
            user = valet.start().add_user()
            assert "Lunch" in user.page(user.submit())["text"]
            assert user.decision(user.submit())["reasons"] != ["it wasn't scored"]
            assert "<html" in valet.http.get(valet.url("/")).text

    run(sys.executable, "-m", "venv", "venv")
    install = (python, "-m", "pip", "install", "-q", "--no-compile")
    run(*install, "-c", ROOT / "constraints.txt", f"git+{ROOT.as_uri()}")
    serves("from git")

    run("git", "clone", "-q", ROOT, "source")
    run(sys.executable, "-m", "build", "--quiet", "source")  # the wheel is built from the sdist
    run(*install, "--force-reinstall", "--no-deps", *tmp_path.glob("source/dist/*.whl"))
    serves("from a wheel")
