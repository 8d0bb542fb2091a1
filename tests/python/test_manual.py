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


def test_the_readmes_commands(root, checkout):
    prose = re.sub(r"```.*?```", "", (root / "README.md").read_text(), flags=re.S)
    lines = [line.split("#")[0].strip() for line in re.findall(r"^    (\S.*)", prose, re.M)]
    # That would be this test again, and cargo would build the installed command a second time.
    lines.remove("scripts/test")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for line in lines:
        command = line.replace("cargo run --release --", "tfmill")
        subprocess.run(command, shell=True, check=True, cwd=checkout, env={"PATH": path})
    assert (checkout / "model.tflite").read_bytes()[4:8] == b"TFL3"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(root, checkout, page):
    blocks = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.S)
    assert blocks
    subprocess.run([sys.executable, "-Werror", "-c", "\n".join(blocks)], check=True, cwd=checkout)
