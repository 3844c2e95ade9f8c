"""The examples in the manual's pages, and a way to run its commands."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pathrank.db.programs import conda_forge_programs

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, section=None):
    """The language and text of each code block of a page, or of its section with that heading."""
    text = (DOCS / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def needs(program):
    """Its path. Without it the test is skipped, except in CI."""
    if not (found := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def path_with_programs():
    """The PATH, with the clients that the manual uses. Missing ones are got as the server is."""
    if all(map(shutil.which, ["psql", "ogrinfo", "ogr2ogr", "curl"])):
        return os.environ["PATH"]
    return f"{os.environ['PATH']}:{conda_forge_programs('clients', ['postgresql', 'libgdal-pg', 'curl'])}"


def shell(script, folder, **variables):
    """Run it with this Python's `pathrank`, and return what it printed."""
    script = f'pathrank() {{ "{sys.executable}" -m pathrank "$@"; }}\npython() {{ "{sys.executable}" "$@"; }}\n{script}'
    environment = os.environ | {"PYTHONPATH": str(DOCS.parent), "PATH": path_with_programs()} | variables
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
