"""Builds the wheel, the source distribution and an archive of the binary, and tries them out.

On Linux, Zig links against an old glibc, so that the files run on nearly every distribution.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
MOST_WHEEL_BYTES = 12_000_000
PORTABLE = ["--zig", "--compatibility", "manylinux2014"] if sys.platform == "linux" else []
# One of each format that needs no other program to be read.
EXAMPLES = ("classifier", "shapes.keras", "tagger.onnx")


def run(*command: str | Path, path: str | None = None, folder: Path = ROOT) -> None:
    environment = os.environ | ({} if path is None else {"PATH": path})
    subprocess.run(command, check=True, cwd=folder, env=environment)


def environment(folder: Path, *packages: str | Path) -> Path:
    """Makes a virtual environment with these packages, and gives the folder of its programs."""
    venv.create(folder, with_pip=True)
    programs = folder / Path(sysconfig.get_path("scripts", "venv")).name
    run(programs / "python", "-m", "pip", "install", "-q", "--disable-pip-version-check", *packages)
    return programs


def build(dist: Path) -> None:
    tools = environment(TARGET / "venv-release", "-r", ROOT / "scripts/release-requirements.txt")

    def maturin(*arguments: str | Path, folder: Path = ROOT) -> None:
        path = f"{tools}{os.pathsep}{os.environ['PATH']}"
        run(tools / "maturin", *arguments, path=path, folder=folder)

    maturin("build", "--release", *PORTABLE, "--out", dist)
    maturin("sdist", "--out", dist)
    with tempfile.TemporaryDirectory() as scratch:
        # As a wheel too, for then it shares the compiled crates and gets the same check of glibc.
        binary = ["--release", "--locked", "--bindings", "bin", *PORTABLE, "--out", scratch]
        maturin("build", *binary, folder=ROOT / "crates/cli")
        archive(only(Path(scratch), "*.whl"), dist)


def archive(binary_wheel: Path, dist: Path) -> None:
    _, version, *_, platform = binary_wheel.stem.split("-")
    name = f"tfmill-{version}-{platform.split('.')[0]}"
    folder = binary_wheel.parent / name
    folder.mkdir()
    with zipfile.ZipFile(binary_wheel) as wheel:
        (member,) = (it for it in wheel.namelist() if ".data/scripts/" in it)
        (program := folder / Path(member).name).write_bytes(wheel.read(member))
    program.chmod(0o755)
    for file in ("LICENSE", "NOTICE", "README.md"):
        shutil.copy(ROOT / file, folder)
    try_out(program)
    form = "zip" if sys.platform == "win32" else "gztar"
    shutil.make_archive(str(dist / name), form, folder.parent, name)


def try_out(program: Path) -> None:
    """Converts the examples outside the checkout, with nothing else on the path."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(ROOT / "examples", Path(scratch, "examples"))
        for model in EXAMPLES:
            for arguments in (["convert", model, "-o"], ["verify", model]):
                run(program, *arguments, "out.tflite", path=str(program.parent), folder=folder)


def check_wheel(wheel: Path) -> None:
    if (size := wheel.stat().st_size) >= MOST_WHEEL_BYTES:
        raise SystemExit(f"{wheel.name} has {size} bytes, and may have {MOST_WHEEL_BYTES}")
    with tempfile.TemporaryDirectory() as scratch:
        try_out(environment(Path(scratch), "--only-binary", ":all:", wheel) / "tfmill")


def check_source(source: Path) -> None:
    """Without optimization, which takes a third of the time."""
    with tempfile.TemporaryDirectory() as scratch:
        quickly = "--config-settings=build-args=--profile dev"
        try_out(environment(Path(scratch), quickly, source) / "tfmill")


def only(folder: Path, pattern: str) -> Path:
    (file,) = folder.glob(pattern)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/release", description=__doc__)
    parser.add_argument("--skip-source-check", action="store_true", help="saves a second build")
    args = parser.parse_args()
    (ROOT / "dist").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        build(built := Path(scratch))
        check_wheel(only(built, "*.whl"))
        if not args.skip_source_check:
            version = only(built, "*.whl").name.split("-")[1]
            check_source(built / f"tfmill-{version}.tar.gz")
        for file in sorted(built.iterdir()):
            shutil.copy(file, ROOT / "dist")
            print(f"dist/{file.name}: {file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
