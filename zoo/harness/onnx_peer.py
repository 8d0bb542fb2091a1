"""onnx2tf, which `bench` times on the ONNX models that the official converter does not read."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from .case import CACHE, Case

ZOO = Path(__file__).resolve().parents[1]
VENV = CACHE.parent / "venv-onnx2tf"
# It takes longer on a few models than on all the others together.
MOST_SECONDS = 90


def is_for(case: Case) -> bool:
    return case.model.endswith(".onnx") and bool(case.calls)


def install() -> None:
    """It has no wheel for another Python than 3.12. uv finds an installed one, or fetches it."""
    venv, uv = ZOO.parent / "scripts/venv", CACHE.parent / "venv-uv"
    subprocess.run([venv, uv, ZOO / "requirements-uv.txt"], check=True)
    within = ["env", "PYENV_VERSION=3.12", str(uv / "bin/uv"), "run", "--no-project"]
    where = ["--python", "3.12", "python", "-c", "import sys; print(sys.executable)"]
    python = subprocess.check_output(within + where, text=True).strip()
    requirements = ZOO / "requirements-onnx2tf.txt"
    subprocess.run(["env", f"PYTHON={python}", venv, VENV, requirements], check=True)


def command(folder: Path, case: Case, scratch: Path) -> list[str]:
    """With its defaults. It rewrites the file that it is given, so it gets a copy."""
    for file in folder.glob(case.model + "*"):
        shutil.copyfile(file, scratch / file.name)
    # It starts onnxsim by name.
    within = ["env", "-C", str(scratch), "-u", "PYTHONPATH", f"PATH={VENV / 'bin'}:/usr/bin:/bin"]
    return [*within, "timeout", str(MOST_SECONDS), "onnx2tf", "-i", case.model, "-o", "out"]
