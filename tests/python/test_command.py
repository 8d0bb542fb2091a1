"""The command at a terminal, in a pipe, and when things go wrong around it."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import pytest

pty, resource = pytest.importorskip("pty"), pytest.importorskip("resource")


@contextmanager
def at_terminal(arguments, **variables):
    """The process, and a function that reads the screen up to some text, or to its end."""
    screen, its_end = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if "COLOR" not in k} | {"TERM": "xterm"}
    with subprocess.Popen(arguments, stderr=its_end, env=environment | variables) as process:
        os.close(its_end)

        def read(until=None):
            text = b""
            try:
                while not (until and until in text) and (more := os.read(screen, 4096)):
                    text += more
            except OSError:
                pass
            return text

        try:
            yield process, read
        finally:
            process.kill()
            os.close(screen)


def test_colour_is_for_terminals_that_want_it(command):
    failing = [*command, "convert", "absent\x1b[2J", "-o", "out"]
    with at_terminal(failing) as (_, read):
        assert read().startswith(b"\x1b[1m\x1b[31merror:\x1b[0m cannot read absent\\u{1b}[2J")
    with at_terminal(failing, NO_COLOR="1") as (_, read):
        assert read().startswith(b"error: ")
    assert subprocess.run(failing, capture_output=True).stderr.startswith(b"error: ")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_long_work_shows_progress_and_a_signal_ends_it(command, classifier, tmp_path, number):
    np.savez(tmp_path / "in.npz", image=np.ones((1000, 28, 28, 1), np.uint8))
    (tmp_path / "out").write_text("old")
    flags = ["-o", tmp_path / "out", "--quantize=int8", *[f"--calibration={tmp_path}/in.npz"] * 500]
    start = time.monotonic()
    with at_terminal([*command, "convert", classifier, *flags]) as (process, read):
        assert b" s: " in read(b" s: ") and time.monotonic() - start > 1
        process.send_signal(number)
        assert read().endswith(b"\r\x1b[K") and process.wait(10) == -number
    assert sorted(os.listdir(tmp_path)) == ["in.npz", "out"]
    assert (tmp_path / "out").read_text() == "old"


def test_a_signal_while_writing_leaves_no_temporary_file(command, tmp_path):
    shape = "tensor<200000000xf32>"
    (tmp_path / "in.mlir").write_text(
        f"""func.func @main(%x: {shape}) -> {shape} {{
          %0 = "tf.Const"() {{value = dense<2.0> : {shape}}} : () -> {shape}
          %1 = "tf.Atan2"(%x, %0) : ({shape}, {shape}) -> {shape}
          return %1 : {shape}
        }}"""
    )
    with subprocess.Popen([*command, "convert", "in.mlir", "-o", "out"], cwd=tmp_path) as process:
        while len(os.listdir(tmp_path)) == 1 and process.poll() is None:
            time.sleep(0.001)
        process.terminate()
    assert (process.returncode, os.listdir(tmp_path)) == (-signal.SIGTERM, ["in.mlir"])


def test_a_write_that_fails_keeps_the_old_file(command, classifier, tmp_path):
    (output := tmp_path / "out").write_text("old")
    output.chmod(0o600)
    converting = [*command, "convert", classifier, "-o", output]
    done = subprocess.run(
        converting,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 1 and f"cannot write {output}" in done.stderr
    assert os.listdir(tmp_path) == ["out"] and output.read_text() == "old"
    subprocess.run(converting, check=True)
    assert output.stat().st_mode & 0o777 == 0o600


def test_quiet(command, classifier, tmp_path):
    for words in (["-q", "convert"], ["convert", "--quiet"]):
        done = subprocess.run([*command, *words, classifier, "-o", tmp_path / "out"], stderr=-1)
        assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("line", ["--help", "opt --list-passes", "completions bash", "convert"])
def test_closed_pipes_change_nothing(command, line):
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.run([*command, *line.split()], stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert status == (2 if line == "convert" else 0)


def test_bash_completes_flags(command):
    script = subprocess.check_output([*command, "completions", "bash"], text=True)
    script += "COMP_WORDS=(tfmill convert --quan); COMP_CWORD=2; _tfmill tfmill --quan convert\n"
    assert subprocess.check_output(["bash"], input=script + "echo $COMPREPLY", text=True) == (
        "--quantize\n"
    )
