"""Runs the commands and the Python that the manual shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def checkout(root, tmp_path):
    shutil.copytree(root / "examples", tmp_path / "examples")
    return tmp_path


def shell(commands, folder):
    """Gives all that they print."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = {"cwd": folder, "env": os.environ | {"PATH": path}, "stderr": subprocess.STDOUT}
    return "".join(
        subprocess.check_output(it, shell=True, text=True, **settings) for it in commands
    )


def test_the_readmes_commands(root, checkout):
    prose = re.sub(r"```.*?```", "", (root / "README.md").read_text(), flags=re.S)
    lines = [line.split("#")[0].strip() for line in re.findall(r"^    (\S.*)", prose, re.M)]
    # That would be this test again, and cargo would build the installed command a second time.
    lines.remove("scripts/test")
    shell([line.replace("cargo run --release --", "tfmill") for line in lines], checkout)
    assert (checkout / "model.tflite").read_bytes()[4:8] == b"TFL3"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(root, checkout, page):
    blocks = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.S)
    assert blocks
    subprocess.run([sys.executable, "-Werror", "-c", "\n".join(blocks)], check=True, cwd=checkout)


@pytest.mark.skipif(sys.platform == "win32", reason="its commands are for a POSIX shell")
def test_the_tutorial(root, checkout, litert):
    page = (root / "docs/tutorial.md").read_text()
    said = shell(re.findall(r"^    (tfmill (?:.*\\\n)*.*)", page, re.M), checkout)
    for words in ("converts to", "error of probabilities", "agreement", "ok: ", "peak activation"):
        assert words in said
    blocks = re.findall(r"```python\n(.*?)```", page, re.S)
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True, cwd=checkout)
    header = (checkout / "shapes.h").read_text()
    for name in re.findall(r"\bshapes_\w+", page, re.I):
        assert name in header
